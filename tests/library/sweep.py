"""Print each maths function's worst error on the current device, as a Markdown table.

    python tests/library/sweep.py [--count N] [--jobs N] [NAME ...]

Results outside their bounds are marked, described on standard error, and fail the run.
"""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

from accuracy import FLOATING_TYPES, HAS_EXTENDED_PRECISION, Array, describe_worst, evaluate
from references import FUNCTIONS

BY_NAME = {function.name: function for function in FUNCTIONS}


def worst_error(name: str, dtype: Any, count: int, results: Array) -> tuple[float, str]:
    """Runs in a worker, which draws the same seeded inputs again and never opens the device."""
    call = BY_NAME[name].call(dtype, count)
    errors = BY_NAME[name].errors(call, results)
    return float(errors.max()), describe_worst(call, results, errors)


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure the maths functions' worst errors.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="functions; all by default")
    parser.add_argument("--count", type=int, default=200_000, help="random inputs a function")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="reference processes")
    options = parser.parse_args()
    if unknown := sorted(set(options.names) - set(BY_NAME)):
        parser.error(f"no such function: {', '.join(unknown)}")
    if not HAS_EXTENDED_PRECISION:
        parser.error("the references for double need a numpy with a wider longdouble")
    functions = [BY_NAME[name] for name in options.names or BY_NAME]

    measurements = {}
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        for dtype in FLOATING_TYPES.values():
            calls = [function.call(dtype, options.count) for function in functions]
            for function, results in zip(functions, evaluate(calls), strict=True):
                measurements[function.name, dtype] = pool.submit(
                    worst_error, function.name, dtype, options.count, results
                )

    failed = False
    print(f"| Function | Bound | {' | '.join(FLOATING_TYPES)} |\n|---|---|---|---|---|")
    for function in functions:
        bounds = [f"{function.bound_for(dtype):g}" for dtype in FLOATING_TYPES.values()]
        cells = [f"`{function.name}`", bounds[0] if len(set(bounds)) == 1 else ", ".join(bounds)]
        for dtype in FLOATING_TYPES.values():
            error, description = measurements[function.name, dtype].result()
            if error <= function.bound_for(dtype):
                cells.append(f"{error:.2f}")
            else:
                failed = True
                cells.append(f"**{error:.2f}**")
                print(description, file=sys.stderr)
        print(f"| {' | '.join(cells)} |")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

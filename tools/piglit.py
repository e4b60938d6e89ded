"""Run piglit's portable OpenCL program tests on clnb, and count the files that pass.

apt-get install piglit
python tools/piglit.py -j 4
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import signal
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from math import inf, nan
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from piglit_format import Argument, Case, parse_file

import clnb

CHECKS: dict[str, Any] = {"0": False, "1": True, "all": "all"}
# Twelve files: eight for AMD's GPUs, three for OpenCL C 2.0, and one that no device can launch.
NOT_PORTABLE = "*amdgcn*", "*16-generic.cl", "*-should-skip.cl"
# Each of these files has one result that breaks C99's Annex F, and piglit never finds out, since it
# lets anything stand for a NaN or an infinity. By file: the operands, then the true result.
CORRECTIONS: dict[str, tuple[float, ...]] = {
    "builtin-float-copysign-1.0.generated.cl": (-4, nan, 4),
    "builtin-float-fmod-1.0.generated.cl": (3, inf, 3),
    "builtin-float-lgamma-1.0.generated.cl": (0, inf),
    "builtin-float-lgamma_r-1.0.generated.cl": (0, inf),
    "builtin-float-pow-1.0.generated.cl": (2**31, -inf, 0),
    "builtin-float-tgamma-1.0.generated.cl": (0, inf),
    "fdiv-modifiers-f32.cl": (0, inf),  # the kernel divides 4 by its operand
    "fdiv-modifiers-f64.cl": (0, inf),
}


def apply_correction(case: Case, correction: tuple[float, ...]) -> None:
    *operands, result = correction
    inputs = [case.given[position].slots for position in sorted(case.given)]
    if len(inputs) == len(operands):
        hits = [
            np.isclose(a, b, 0, 0, equal_nan=True) for a, b in zip(inputs, operands, strict=True)
        ]
        case.expected[0].slots[np.logical_and.reduce(hits)] = result


def is_acceptable(got: Any, wanted: Any, expected: Argument) -> bool:
    if not isinstance(wanted, np.floating):
        return abs(int(got) - int(wanted)) <= expected.tolerance
    if not (np.isfinite(got) and np.isfinite(wanted)):
        return bool(got == wanted or (np.isnan(got) and np.isnan(wanted)))
    unit = 1.0
    if expected.in_ulps:
        # From the exponent, since np.spacing overflows at the largest number.
        limits = np.finfo(wanted.dtype)
        exponent = int(np.frexp(max(abs(wanted), limits.tiny))[1])
        unit = 2.0 ** (exponent - 1 - limits.nmant)
    return abs(float(got) - float(wanted)) <= expected.tolerance * unit


def for_launch(argument: Argument, memory: NDArray[Any], parameter: clnb.ArgInfo) -> Any:
    if argument.kind == "sampler":
        return clnb.Sampler(
            normalized=argument.settings["normalized_coords"] in ("1", "true"),
            addressing=argument.settings["addressing_mode"],
            filter=argument.settings["filter_mode"],
        )
    if argument.kind == "image":
        return clnb.Image(memory, normalized="norm" in argument.settings["image_channel_data_type"])
    if argument.kind == "null":
        # The format has no word for local memory: piglit sets aside as much as a pointer takes.
        return clnb.Local(max(8, memory.nbytes)) if parameter.address_space == "local" else None
    return clnb.Raw(memory)  # a test's types often differ from its kernel's


def run_case(program: clnb.Program, case: Case) -> str:
    # An output begins as the complement of its answer, so a kernel that skips it fails.
    memory = {
        position: np.invert(output.slots.view(np.uint8)).view(output.slots.dtype)
        for position, output in case.expected.items()
    } | {position: argument.slots for position, argument in case.given.items()}
    kernel, arguments = program[case.kernel], case.expected | case.given
    launch_sizes: dict[str, Any] = case.sizes
    kernel(
        *(for_launch(arguments[i], memory[i], each) for i, each in enumerate(kernel.args)),
        **launch_sizes,
    )
    for position, expected in case.expected.items():
        slots = np.frombuffer(memory[position], expected.slots.dtype).reshape(expected.slots.shape)
        pairs = zip(slots[..., : expected.lanes].flat, expected.values.flat, strict=True)
        for index, (got, wanted) in enumerate(pairs):
            if not is_acceptable(got, wanted, expected):
                return f"value {index} of argument {position} is {got!s}, not {wanted!s}"
    return ""


def run_file(path: Path, check: str, headers: str) -> str:
    """Why the file fails, or nothing if it passes."""
    test = parse_file(path)
    # Only where it is needed: the folder is new at each run, which defeats clnb's cache.
    options = [test.options, "-I", headers] if "-I" in test.options else test.options
    try:
        program = clnb.compile(test.source, options, check=CHECKS[check])
    except clnb.CompileError as error:
        return f"CompileError: {error}" if test.must_build else ""
    if not test.must_build:
        return "it compiles, and should not"
    for case in test.cases:
        if path.name in CORRECTIONS:
            apply_correction(case, CORRECTIONS[path.name])
        try:
            problem = run_case(program, case)
        except clnb.ClnbError as error:
            problem = f"{type(error).__name__}: {error}"
        if problem:
            return f"[{case.name}] {problem}"
    return ""


def work(answer: Connection, root: Path, path: Path, check: str, headers: str) -> None:
    os.setpgrp()  # a timeout must end clang too
    os.chdir(root)  # where the tests' -I options start from
    warnings.simplefilter("ignore", clnb.CompilerWarning)
    try:
        problem = run_file(path, check, headers)
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
    answer.send(problem.partition("\n")[0])


def end(worker: BaseProcess) -> None:
    assert worker.pid
    with suppress(ProcessLookupError):
        os.killpg(worker.pid, signal.SIGKILL)
    worker.kill()  # in case it has not made its group yet
    worker.join()


def run_all(
    paths: list[Path], options: argparse.Namespace, headers: str
) -> Iterator[tuple[Path, str]]:
    """Each file and its problem. No process serves two files, so none can spoil another."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["clnb.program"])  # imported once, not once a file
    waiting = paths[::-1]
    running: dict[Connection, tuple[Path, BaseProcess, float]] = {}
    worker: BaseProcess
    try:
        while waiting or running:
            while waiting and len(running) < options.jobs:
                path = waiting.pop()
                reader, writer = context.Pipe(duplex=False)
                arguments = writer, options.root, path, options.check, headers
                worker = context.Process(target=work, args=arguments)
                worker.start()
                writer.close()  # or a crash would not close the pipe
                running[reader] = path, worker, time.monotonic() + options.timeout
            wait(list(running), timeout=0.5)
            for reader, (path, worker, deadline) in list(running.items()):
                problem = f"timed out after {options.timeout:g} s"
                if reader.poll():
                    try:
                        problem = reader.recv()
                    except EOFError:
                        worker.join(5)
                        problem = f"crashed with exit code {worker.exitcode}"
                elif time.monotonic() < deadline:
                    continue
                end(worker)
                del running[reader]
                yield path, problem
    finally:
        for _, worker, _ in running.values():
            end(worker)


def group(path: Path) -> str:
    if path.name.startswith(("image-", "sampler")):
        return "image"
    return "build" if path.parent.name == "fail" else path.parent.name


def find_tests(root: Path, globs: list[str]) -> list[Path]:
    def is_named(path: Path, glob: str) -> bool:
        return any(fnmatch(n, glob) for n in (group(path), path.name, str(path.relative_to(root))))

    paths = [
        path
        for folder in ("tests/cl/program", "generated_tests/cl")
        for path in sorted((root / folder).rglob("*"))
        if path.suffix in (".cl", ".program_test") and not any(map(path.match, NOT_PORTABLE))
    ]
    if not paths:
        sys.exit(f"No tests in {root}. Install Debian's piglit package, or give --root.")
    for glob in globs:
        if not any(is_named(path, glob) for path in paths):
            sys.exit(f"No portable test matches {glob}")
    return [path for path in paths if any(is_named(path, glob) for glob in globs or ["*"])]


def main() -> int:
    installed = min(Path("/usr/lib").glob("*/piglit"), default=Path("/usr/lib/piglit"))
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    option = parser.add_argument
    option("--root", type=Path, default=installed, help="piglit's folder (%(default)s)")
    option("--only", action="append", default=[], metavar="GLOB", help="a group, name or path")
    option("--check", choices=CHECKS, default="0", help="off by default: some tests overrun")
    option("--timeout", type=float, default=300, metavar="SECONDS", help="for each file (300)")
    option("-j", dest="jobs", type=int, default=1, metavar="N", help="files at a time (1)")
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("-j must be 1 or more")
    options.root = options.root.resolve()
    paths = find_tests(options.root, options.only)

    # The workers are in groups of their own, so only run_all's cleanup can end them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    passed: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as headers:
        # Debian ships include-directories.cl without the header that it includes.
        Path(headers, "include_test.h").write_text("#define BUILD_OPT 1\n")
        for path, problem in run_all(paths, options, headers):
            passed[group(path)] += not problem
            if problem:
                print(f"FAIL {path.relative_to(options.root)}: {problem}", flush=True)

    rows = [(name, passed[name], n) for name, n in sorted(Counter(map(group, paths)).items())]
    for row in ("group", "passed", "files"), *rows, ("total", passed.total(), len(paths)):
        print("{:<12}{:>7}{:>7}".format(*row))
    return 0 if passed.total() == len(paths) else 1


if __name__ == "__main__":
    sys.exit(main())

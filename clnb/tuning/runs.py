"""Run, judge and time one combination."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any

import numpy as np

from clnb.kernel import Kernel
from clnb.runtime.arguments import Raw, unwrapped
from clnb.runtime.arrays import DeviceArray, as_array, is_tensor
from clnb.runtime.by_value import describe
from clnb.runtime.images import Image
from clnb.runtime.launching.stand_ins import StandIns
from clnb.runtime.launching.variables import variables_restored
from clnb.runtime.signatures import SIZE_NAMES, in_source_order
from clnb.tuning.agreement import Agreement, Results, difference
from clnb.tuning.builder import WrongCall
from clnb.tuning.copies import with_copies


def resolve(given: Any, values: Mapping[str, Any]) -> Any:
    return given(dict(values)) if callable(given) else given


class Run:
    """What is known so far of one combination."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values
        self.seconds = math.inf
        self.problem = ""
        self.outcome: int | None = None  # equal for runs whose results agree
        self.program = 0  # a hash of the code of all its kernels
        self.digest = sha256()  # of the kernel's own code, and of the launch

    def note(self, part: object) -> None:
        array = unwrapped(part)
        if isinstance(array, np.ndarray | DeviceArray) or is_tensor(array):
            array = np.asarray(as_array(array))
            part = array.shape, array.dtype, sha256(array.tobytes()).digest()
        self.digest.update(ascii(part).encode())

    def resolve(self, given: Any) -> Any:
        value = resolve(given, self.values)
        if callable(given):
            self.note(value)
        return value


def try_combination(
    run: Run,
    kernel: Kernel,
    args: list[Any],
    keywords: dict[str, Any],
    expected: Mapping[str, Any],
    agreement: Agreement,
) -> None:
    """Launch on copies, judge the results, and time the combination unless they are wrong."""
    sizes = {name: keywords.pop(name, run.values.get(name)) for name in SIZE_NAMES}
    args = in_source_order(kernel._interface, args, keywords)
    on_host = {
        name: np.asarray(as_array(each, "expected")) if is_tensor(each) else each
        for name, each in expected.items()
    }
    with StandIns(kernel._interface, kernel._device).sharing(args) as arrays:
        _judge_and_time(run, kernel, arrays, sizes, on_host, agreement)


def _judge_and_time(
    run: Run,
    kernel: Kernel,
    args: Sequence[Any],
    sizes: dict[str, Any],
    expected: Mapping[str, Any],
    agreement: Agreement,
) -> None:
    if not kernel._instruments and kernel._compilation.source.text:
        with variables_restored(kernel._compilation):
            kernel(*with_copies(kernel, args), check=True, **sizes).wait()
    # The results that count are those of the code that is timed.
    copies = with_copies(kernel, args)
    with variables_restored(kernel._compilation):
        written = kernel(*copies, **sizes).wait().outputs
    arrays = {
        arg.name: value.array if isinstance(value, Raw) else value
        for arg, value in zip(kernel.args, copies, strict=True)
        if isinstance(value, np.ndarray | DeviceArray | Image | Raw)
    }
    for name, right in expected.items():
        if name not in arrays:
            message = f"expected names {name!r}, but the kernel's arrays are {', '.join(arrays)}."
            raise WrongCall(message, "expected")
        if np.asarray(right).dtype.kind in "OU":
            raise WrongCall(
                f"expected[{name!r}] takes numbers; it got {describe(right)}.", "expected"
            )
        if found := difference(np.asarray(arrays[name]), np.asarray(right), agreement.tolerance):
            run.problem = f"'{name}' is not as expected: {found}"
            return
    run.seconds = kernel.benchmark(*args, **sizes).seconds
    if not expected:
        run.outcome = agreement.add(Results(arrays, frozenset(written)))

"""One launch of a student's kernel: what it should give, and what can be learnt by repeating it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

import clnb
from course.comparison import UNWRITTEN, Array, Comparison

Id = tuple[int, ...]
RaceHint = str | Callable[[clnb.KernelFault], str]


@dataclass(frozen=True)
class Output:
    """Stands for an array that the kernel must fill with `expected`."""

    expected: Array
    start: Array | None = None  # what it holds at first, if the kernel updates it
    # Hints, each with the result that it describes, or with a test of the result.
    mistakes: Mapping[str, Array | Callable[[Array], Any]] = field(default_factory=dict)
    tolerance: float = 1e-4  # of floats: room for a few roundings, or another order of adding
    in_any_order: bool = False  # then `expected` is sorted
    # From an element's indices: for each input array, the flat indices that it depends on.
    needs: Callable[..., Sequence[Iterable[int]]] | None = None
    race_hint: RaceHint = ""  # for a race on this array

    def fresh(self) -> Array:
        if self.start is not None:
            return self.start.copy()
        return np.full(self.expected.shape, UNWRITTEN).astype(self.expected.dtype)


@dataclass(frozen=True)
class Launch:
    """A kernel, its arguments with an `Output` for each that it writes, and its sizes."""

    kernel: clnb.Kernel
    args: Sequence[Any]
    sizes: Mapping[str, Any]
    spare_rows: int = 0  # added to each buffer, to see what a kernel that overruns one computes

    def values(self) -> list[Any]:
        """New arrays each time, so that no launch can change what a later one is judged by."""

        def value(info: clnb.ArgInfo, arg: Any) -> Any:
            array = arg.fresh() if isinstance(arg, Output) else arg
            if not isinstance(array, np.ndarray):
                return arg
            rows = 0 if info.image else self.spare_rows
            padded = np.zeros((len(array) + rows, *array.shape[1:]), array.dtype)
            padded[: len(array)] = array
            return padded

        return [value(*each) for each in zip(self.kernel.args, self.args, strict=True)]

    def named(self, kind: type) -> dict[str, Any]:
        """The arguments of one type, under the names that the student gave them."""
        pairs = zip(self.kernel.args, self.args, strict=True)
        return {info.name: arg for info, arg in pairs if isinstance(arg, kind)}

    def compare(self, values: Sequence[Any]) -> list[Comparison]:
        """One for each `Output`, given the values after a launch."""
        results = []
        for info, arg, value in zip(self.kernel.args, self.args, values, strict=True):
            if isinstance(arg, Output):
                got = value[: len(arg.expected)]
                got = np.sort(got) if arg.in_any_order else got
                results.append(Comparison(info.name, got, arg.expected, arg.fresh(), arg.tolerance))
        return results

    @property
    def global_size(self) -> Id:
        """Empty if clnb chooses it. The same goes for `local_size`."""
        return as_tuple(self.sizes.get("global_size"))

    @property
    def local_size(self) -> Id:
        return as_tuple(self.sizes.get("local_size"))

    @cached_property
    def trace(self) -> clnb.Trace:
        return self.kernel.trace(*self.values(), **self.sizes)

    def writer(self, result: Comparison, at: Id) -> Any:
        """The access that last wrote an element. None if the trace cannot tell."""
        if self.trace.is_cut or self.named(Output)[result.name].in_any_order:
            return None
        accesses = self.trace.accesses
        offset = np.ravel_multi_index(at, result.got.shape) * result.got.itemsize
        within = offset - accesses["offset_bytes"]
        writes = accesses[
            (accesses["variable"] == result.name)
            & (accesses["action"] != "read")
            & (within >= 0)
            & (within < accesses["size_bytes"])
        ]
        is_one_writer = len(np.unique(writes["global_id"], axis=0)) == 1
        return writes[-1] if is_one_writer else None

    def work_item(self, global_id: Iterable[int]) -> str:
        """Its id as the lessons write it: a number, or a pair in two dimensions."""
        ids = tuple(map(int, global_id))[: len(self.global_size) or 1]
        return str(ids[0] if len(ids) == 1 else ids)

    def debugger(self, global_id: Iterable[int]) -> Callable[[], Any]:
        item = tuple(map(int, global_id))[: len(self.global_size) or 1]
        return lambda: self.kernel.debug(*self.values(), item=item, **self.sizes)

    def __str__(self) -> str:
        words = []
        for info, arg in zip(self.kernel.args, self.args, strict=True):
            value = arg.expected if isinstance(arg, Output) else arg
            if isinstance(value, np.ndarray):
                words.append(info.name + "".join(f"[{side}]" for side in value.shape))
            else:
                is_plain = isinstance(value, int | float | tuple | dict)
                words.append(f"{info.name}={value}" if is_plain else info.name)
        words += [f"{key}={size}" for key, size in self.sizes.items()]
        return f"The launch was {self.kernel.name}({', '.join(words)})."


def as_tuple(size: Any) -> Id:
    return () if size is None else tuple(np.atleast_1d(size).tolist())


def uses(kernel: Any, pattern: str) -> bool:
    """Whether the kernel's source, without its comments, holds the regular expression."""
    code = re.sub(r"(?s)//[^\n]*|/\*.*?\*/", " ", getattr(kernel, "source", ""))
    return bool(re.search(pattern, code))

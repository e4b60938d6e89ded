"""How fast a device reads memory and multiplies floats, measured once in a process."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from clnb.interface.instruments import UNCHECKED
from clnb.interface.options import parse_options
from clnb.interface.source import Source
from clnb.runtime.arrays import DeviceArray
from clnb.runtime.launcher import Launcher
from clnb.saved.cached import compile_source

if TYPE_CHECKING:
    from clnb.runtime.context import DeviceContext

_OPERATIONS_PER_ITEM = 1024
# More than the caches hold.
_GPU_BYTES, _SOFTWARE_BYTES = 512 << 20, 64 << 20
_LONG_ENOUGH_S = 1e-3
_RANGES = (1 << 14, 1 << 18, 1 << 22, 1 << 25)


class Peaks(NamedTuple):
    bytes_per_second: float
    operations_per_second: float
    empty_seconds: float


@cache
def find_peaks(context: DeviceContext) -> Peaks:
    source = Source(Path(__file__).with_suffix(".cl").read_text(encoding="utf-8"))
    compiled = compile_source(source, parse_options(["-merge-work-items=0"]), context.target)
    reader, multiplier = (
        Launcher(compiled, name, None, UNCHECKED) for name in ("read_memory", "multiply_add")
    )

    def best_time(launcher: Launcher, items: int, *args: object) -> float:
        return min(launcher.measure(args, {}, (items, None, None)).timing.samples)

    size = _SOFTWARE_BYTES if context.adapter.kind == "software" else _GPU_BYTES
    size = min(size, context.limits.buffer_bytes, context.adapter.largest_heap_bytes // 8)
    vectors = size // 16 & -1024
    data = DeviceArray._on(context, (vectors * 4,), np.dtype(np.float32))._cleared()
    never = data._new((1,), data.dtype)._cleared()
    for items in _RANGES:
        seconds = best_time(multiplier, items, never, 0.0, 0.0)
        if seconds >= _LONG_ENOUGH_S:
            break
    return Peaks(
        bytes_per_second=data.nbytes / best_time(reader, vectors, data, never),
        operations_per_second=items * _OPERATIONS_PER_ITEM / seconds,
        empty_seconds=best_time(reader, 1, data, never),
    )

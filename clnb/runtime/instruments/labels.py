"""Say which launch a message is about."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from clnb.interface.records import ArgInfo, KernelInterface


class LaunchLabel(NamedTuple):
    """Every checked launch makes one, so its text is put together only when it is needed."""

    kernel: KernelInterface
    occasion: int | str  # the launch's number, or words such as "a trace"
    global_size: tuple[int, ...]
    values: Mapping[int, bytes]  # the by-value arguments, by ordinal

    def __str__(self) -> str:
        occasion = f"launch {self.occasion}" if isinstance(self.occasion, int) else self.occasion
        text = f"{occasion} of '{self.kernel.name}' over {self.global_size}"
        settings = [
            f"{arg.name}={value}"
            for arg in self.kernel.args
            if arg.ordinal in self.values and (value := value_text(arg, self.values[arg.ordinal]))
        ]
        return f"{text}, with {', '.join(settings)}" if settings else text


def value_text(arg: ArgInfo, data: bytes) -> str:
    """A struct is left out, since it may have any length."""
    type = arg.data_type
    if type is None or type.kind not in ("scalar", "vector"):
        return ""
    if type.kind == "scalar":
        return str(np.frombuffer(data, type.dtype, 1)[0])
    return f"({', '.join(map(str, np.frombuffer(data, type.dtype.base, type.count)))})"

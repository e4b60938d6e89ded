"""The buffer of a program's writable variables, which keep their values between launches."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from clnb.interface.compiled import Compiled

if TYPE_CHECKING:
    from clnb.runtime.context import DeviceContext
    from clnb.runtime.vulkan.memory import Span

_spans: WeakKeyDictionary[Compiled, dict[DeviceContext, Span]] = WeakKeyDictionary()


def variables_span(context: DeviceContext, compiled: Compiled) -> Span:
    """All the program's kernels on this device share it, and it goes when the program does."""
    on_devices = _spans.setdefault(compiled, {})
    if context not in on_devices:
        data = _first_values(compiled)
        span = context.buffers.take(data.nbytes)
        context.when_dropped(compiled, span.buffer.give_back)
        context.transfers.upload([(span, data)])
        on_devices[context] = span
    return on_devices[context]


def _first_values(compiled: Compiled) -> NDArray[np.uint8]:
    assert compiled.interface.variables
    return np.frombuffer(bytes.fromhex(compiled.interface.variables.hexbytes), np.uint8)


@contextmanager
def variables_restored(compiled: Compiled) -> Iterator[None]:
    """Afterwards the program's variables are as they were, whatever was launched meanwhile."""
    before = {}
    for context, span in _spans.get(compiled, {}).items():
        before[context] = np.empty_like(_first_values(compiled))
        with context.lock():
            context.transfers.download([(span, before[context])])
    try:
        yield
    finally:
        for context, span in _spans.get(compiled, {}).items():
            with context.lock():
                context.transfers.upload([(span, before.get(context, _first_values(compiled)))])

"""Stand-ins for the arguments that no binding can take as they are.

A view with gaps, or at an offset that the device cannot bind, is gathered into an array of its
own before the launch, and scattered back after it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from clnb.interface.records import ArgInfo
from clnb.runtime.arguments import Raw, find_owners, memory_of
from clnb.runtime.arrays import DeviceArray
from clnb.runtime.images import Image
from clnb.runtime.storage.layouts import Layout

_VECTOR_BYTES = 16  # a binding's size is rounded up to this
_LARGEST_ALIGNMENT = 256  # that Vulkan lets a device ask of a uniform or texel buffer


class StandIns:
    """Finds them for one kernel. `memories` are the buffers and images that it uses."""

    def __init__(self, memories: Sequence[ArgInfo]) -> None:
        self._memories = memories

    def are_needed(self, args: Sequence[Any]) -> bool:
        return not all(self._can_bind(*each) for each in self._device_arrays(args))

    @contextmanager
    def replacing(self, args: Sequence[Any]) -> Iterator[Sequence[Any]]:
        """Gives arguments that can all be bound. Unless the block raises, writes are passed on."""
        arrays = self._device_arrays(args)
        groups: dict[int, list[tuple[ArgInfo, DeviceArray]]] = {}
        for owner, member in zip(find_owners(arrays), arrays, strict=True):
            groups.setdefault(owner, []).append(member)
        replaced, written = list(args), []
        for group in groups.values():
            if all(self._can_bind(*each) for each in group):
                continue
            view = group[0][1]
            gathered = view.copy()
            for arg, array in group:
                stand_in = gathered._view(Layout.packed(array.shape, array.dtype))
                replaced[arg.ordinal] = _wrapped_like(args[arg.ordinal], stand_in)
            if any(arg.written for arg, _ in group):
                written.append((view, gathered))
        yield replaced
        for view, gathered in written:
            view[...] = gathered

    def _device_arrays(self, args: Sequence[Any]) -> list[tuple[ArgInfo, DeviceArray]]:
        arrays = ((arg, memory_of(args[arg.ordinal])) for arg in self._memories)
        return [(arg, array) for arg, array in arrays if isinstance(array, DeviceArray)]

    def _can_bind(self, arg: ArgInfo, array: DeviceArray) -> bool:
        layout, limits = array._layout, array._context.adapter.properties.limits
        alignment = max(limits.minStorageBufferOffsetAlignment, _VECTOR_BYTES)
        if layout.offset % (alignment if arg.kind == "buffer" else _LARGEST_ALIGNMENT):
            return False
        size, room = layout.nbytes, array._storage.span.nbytes - layout.offset
        if not size:
            return not array._storage.span.nbytes
        # An overrun would write the elements that rounding adds to the binding.
        is_confined = not arg.written or size == room or size % _VECTOR_BYTES == 0
        return is_confined and layout.is_contiguous


def _wrapped_like(given: Any, array: DeviceArray) -> Any:
    if isinstance(given, Image):
        return Image(array, given.normalized)
    return Raw(array) if isinstance(given, Raw) else array

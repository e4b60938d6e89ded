"""Stand-ins for the arguments that no binding can take as they are.

Another library's tensor becomes a numpy or a device array. On memory that such a library has
borrowed, the launch takes its turn. A view with gaps, or at an offset that the device cannot bind,
is gathered into an array of its own before the launch, and scattered back after it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from clnb.interface.records import BUFFER_KINDS, ArgInfo, KernelInterface
from clnb.runtime.arguments import Raw, find_owners, memory_of, unwrapped, validate_writable
from clnb.runtime.arrays import DeviceArray, is_tensor
from clnb.runtime.devices import Device, open_device
from clnb.runtime.images import Image
from clnb.runtime.storage.dlpack import read_tensor
from clnb.runtime.storage.layouts import Layout
from clnb.runtime.storage.storage import Storage
from clnb.runtime.storage.tensors import TensorArrays

_VECTOR_BYTES = 16  # a binding's size is rounded up to this
_LARGEST_ALIGNMENT = 256  # that Vulkan lets a device ask of a uniform or texel buffer


class StandIns:
    """Finds them for one kernel. It runs on `device`, unless its device arrays are on another."""

    def __init__(self, kernel: KernelInterface, device: Device | None) -> None:
        self._device = device
        self._memories = [arg for arg in kernel.args if arg.kind in BUFFER_KINDS or arg.image]
        self._used = [arg for arg in self._memories if arg.used]

    def are_needed(self, args: Sequence[Any]) -> bool:
        can_bind = all(_can_bind(*each) for each in self._device_arrays(args))
        return not can_bind or self._has_shared_memory(args)

    @contextmanager
    def replacing(self, args: Sequence[Any]) -> Iterator[Sequence[Any]]:
        """Gives arguments that can all be bound. Unless the block raises, writes are passed on."""
        with self.sharing(args) as own, self._gathering(own) as ready:
            yield ready

    def _has_shared_memory(self, args: Sequence[Any]) -> bool:
        arrays = (unwrapped(args[arg.ordinal]) for arg in self._memories)
        return any(is_tensor(each) or _is_lent(each) for each in arrays)

    @contextmanager
    def sharing(self, args: Sequence[Any]) -> Iterator[Sequence[Any]]:
        """Gives arguments with no tensor and no lent memory. It waits, as for numpy arrays."""
        if not self._has_shared_memory(args):
            yield args
            return
        given = {arg.ordinal: unwrapped(args[arg.ordinal]) for arg in self._memories}
        tensors = self._open_tensors(given)
        arrays = given | tensors.arrays
        storages = {each._storage for each in arrays.values() if isinstance(each, DeviceArray)}
        for storage in storages:
            storage.settle()
        lent = [storage for storage in storages if storage.is_lent]
        for arg in self._memories:
            arrays[arg.ordinal] = _in_its_lender(arg, arrays[arg.ordinal], lent)
        turns = {storage: storage.take_turn() for storage in lent}
        replaced = list(args)
        for ordinal, array in arrays.items():
            if isinstance(array, DeviceArray) and array._storage in turns:
                array = DeviceArray._over(turns[array._storage], array._layout)
            if array is not given[ordinal]:
                replaced[ordinal] = _wrapped_like(args[ordinal], array)
        yield replaced
        for storage in storages:
            storage.settle()
        for arg in self._memories:
            if arg.written:
                tensors.write_back(arg.ordinal)

    def _open_tensors(self, given: dict[int, Any]) -> TensorArrays:
        tensors = {}
        for arg in self._memories:
            if is_tensor(given[arg.ordinal]):
                tensors[arg.ordinal] = tensor = read_tensor(given[arg.ordinal], arg.name)
                validate_writable(arg, tensor.layout, tensor.is_writable)
        used = (given[arg.ordinal] for arg in self._used)
        home = next((each._context for each in used if isinstance(each, DeviceArray)), None)
        return TensorArrays(tensors, lambda: home or open_device(self._device), DeviceArray._over)

    @contextmanager
    def _gathering(self, args: Sequence[Any]) -> Iterator[Sequence[Any]]:
        arrays = self._device_arrays(args)
        groups: dict[int, list[tuple[ArgInfo, DeviceArray]]] = {}
        for owner, member in zip(find_owners(arrays), arrays, strict=True):
            groups.setdefault(owner, []).append(member)
        replaced, written = list(args), []
        for group in groups.values():
            if all(_can_bind(*each) for each in group):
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
        given = ((arg, args[arg.ordinal]) for arg in self._used)
        return [
            (arg, memory_of(each))
            for arg, each in given
            if isinstance(unwrapped(each), DeviceArray)
        ]


def _is_lent(value: object) -> bool:
    return isinstance(value, DeviceArray) and value._storage.is_lent


def _in_its_lender(arg: ArgInfo, array: Any, lent: Sequence[Storage]) -> Any:
    """A numpy array in another argument's memory becomes a view of it, so that overlap is seen."""
    for storage in lent:
        if type(array) is np.ndarray and storage.has_lent(array):
            offset = array.ctypes.data - storage.addresses.start
            layout = Layout(array.shape, array.strides, offset, array.dtype)
            validate_writable(arg, layout, array.flags.writeable)
            return DeviceArray._over(storage, layout)
    return array


def _can_bind(arg: ArgInfo, array: DeviceArray) -> bool:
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


def _wrapped_like(given: Any, array: Any) -> Any:
    if isinstance(given, Image):
        return Image(array, given.normalized)
    return Raw(array) if isinstance(given, Raw) else array

"""Other libraries' tensors as arrays that clnb can use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from clnb.runtime.storage.dlpack import Tensor
from clnb.runtime.storage.layouts import Layout
from clnb.runtime.storage.lending import find_lender
from clnb.runtime.storage.mirrors import Mirror
from clnb.runtime.storage.storage import Storage

if TYPE_CHECKING:
    from clnb.runtime.context import DeviceContext


class TensorArrays:
    """`arrays` has a numpy or device array for each tensor. Where tensors overlap, so do those.

    One on the host, or in memory that clnb has lent, is used where it lies. Any other is mirrored
    for the device that `find_context` gives. `on_device` makes a device array.
    """

    def __init__(
        self,
        tensors: Mapping[int, Tensor],
        find_context: Callable[[], DeviceContext],
        on_device: Callable[[Storage, Layout], Any],
    ) -> None:
        self._tensors, self._on_device = tensors, on_device
        self._mirrors: dict[int, Mirror] = {}
        self.arrays: dict[int, Any] = {}
        for key, tensor in tensors.items():
            layout = tensor.layout
            if not layout.nbytes:  # it may have no address
                self.arrays[key] = np.empty(layout.shape, layout.dtype)
            elif tensor.cuda_ordinal is None:
                self.arrays[key] = layout.at_address(
                    tensor.address, tensor.capsule, tensor.is_writable
                )
            elif lender := find_lender(find_context(), tensor.extent):
                self.arrays[key] = self._array(tensor, lender, lender.addresses)
        for addresses, keys in self._overlapping(tensors.keys() - self.arrays.keys()):
            mirror = Mirror(find_context(), tensors[keys[0]].cuda_ordinal or 0, addresses)
            for key in keys:
                self._mirrors[key] = mirror
                self.arrays[key] = self._array(tensors[key], mirror.memory, addresses)

    def _array(self, tensor: Tensor, memory: Any, addresses: range) -> Any:
        """The tensor, in memory that holds what is at those addresses."""
        layout = tensor.layout._replace(offset=tensor.address - addresses.start)
        if isinstance(memory, Storage):
            return self._on_device(memory, layout)
        return layout.at_address(memory.ctypes.data, memory)

    def _overlapping(self, keys: Iterable[int]) -> list[tuple[range, list[int]]]:
        """Each run of addresses that these tensors cover, with its tensors."""
        runs: list[tuple[range, list[int]]] = []
        for key in sorted(keys, key=lambda each: self._tensors[each].extent.start):
            addresses, members = self._tensors[key].extent, [key]
            if runs and addresses.start < runs[-1][0].stop:
                earlier, others = runs.pop()
                addresses = range(earlier.start, max(earlier.stop, addresses.stop))
                members += others
            runs.append((addresses, members))
        return runs

    def write_back(self, key: int) -> None:
        """Pass on what was written to that array. If that met a fault, raise it instead."""
        if mirror := self._mirrors.get(key):
            if isinstance(mirror.memory, Storage):
                mirror.memory.settle()
            mirror.write_back(self._tensors[key].extent)

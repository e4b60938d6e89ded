"""Copies of CUDA's memory, since Vulkan cannot import what CUDA allocated."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clnb.runtime.storage.cuda import open_gpu
from clnb.runtime.storage.lending import shared_with_cuda
from clnb.runtime.storage.storage import Storage

if TYPE_CHECKING:
    from clnb.runtime.context import DeviceContext

_STAGE_BYTES = 256 << 20


class Mirror:
    """A copy of these addresses of one of CUDA's GPUs.

    `memory` is a storage if the device is that same GPU, and otherwise bytes on the host. One that
    is too large for a shared allocation passes through such an allocation in pieces.
    """

    def __init__(self, context: DeviceContext, ordinal: int, addresses: range) -> None:
        self.addresses = addresses
        self._gpu, self._cuda = open_gpu(ordinal), shared_with_cuda(context)
        self._start: int | None = None  # where CUDA finds the copy, if it can
        self.memory: Storage | NDArray[Any]
        if not self._cuda or self._cuda.gpu is not self._gpu:
            self.memory = np.empty(len(addresses), np.uint8)
            self._start = self.memory.ctypes.data
        elif len(addresses) <= self._cuda.largest_bytes:
            self.memory = Storage(context, len(addresses), self._cuda)
            self._start = self.memory.addresses.start
        else:
            self.memory = Storage(context, len(addresses))
        self._fill()

    def _fill(self) -> None:
        if self._start is not None:
            self._gpu.copy(self._start, self.addresses.start, len(self.addresses))
            return
        for piece, offset, whole, stage in self._pieces(self.addresses):
            self._gpu.copy(stage.addresses.start, piece.start, len(piece))
            whole.copy_from(stage, offset, 0, len(piece))
            whole.settle()

    def write_back(self, part: range) -> None:
        """The launches that wrote the copy must be done."""
        if self._start is not None:
            self._gpu.copy(part.start, self._start + part.start - self.addresses.start, len(part))
            return
        for piece, offset, whole, stage in self._pieces(part):
            stage.copy_from(whole, 0, offset, len(piece))
            stage.settle()
            self._gpu.copy(piece.start, stage.addresses.start, len(piece))

    def _pieces(self, part: range) -> Iterator[tuple[range, int, Storage, Storage]]:
        """Each one's addresses and its offset in the copy, with the copy and the stage."""
        assert isinstance(self.memory, Storage)
        stage = Storage(self.memory.context, min(_STAGE_BYTES, len(part)), self._cuda)
        for start in range(0, len(part), _STAGE_BYTES):
            piece = part[start : start + _STAGE_BYTES]
            yield piece, piece.start - self.addresses.start, self.memory, stage

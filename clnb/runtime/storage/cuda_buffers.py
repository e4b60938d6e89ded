"""Buffers that Vulkan and CUDA both reach. Making one takes milliseconds, so they are reused."""

from __future__ import annotations

from contextlib import suppress
from functools import cache, partial

from clnb.errors import DeviceError
from clnb.interface.data_types import round_up
from clnb.runtime.context import DeviceContext
from clnb.runtime.storage.cuda import Gpu, find_ordinal, open_gpu
from clnb.runtime.vulkan.exporting import ExportableBuffer, exporting_uuid
from clnb.runtime.vulkan.memory import Span
from clnb.runtime.vulkan.vk import OutOfMemory

_PAGE_BYTES = 64 << 10
_KEPT_BUFFERS, _KEPT_SHARE_OF_HEAP, _KEPT_BYTES = 16, 16, 2 << 30


class CudaBuffer(ExportableBuffer):
    """Vulkan's buffer, imported into CUDA. Its pool destroys it."""

    def __init__(self, pool: CudaBuffers, capacity: int) -> None:
        super().__init__(pool.context.api, pool.context.adapter, capacity)
        self.pool = pool
        try:
            self.imported = pool.gpu.import_memory(self.new_file_descriptor(), self.allocated_bytes)
        except DeviceError:
            super().destroy()
            raise

    def give_back(self) -> None:
        self.pool.context.queue.when_done(partial(self.pool.keep, self))

    def destroy(self) -> None:
        with suppress(DeviceError):  # a kernel of CUDA's may have broken its context
            self.pool.gpu.release(self.imported)
        super().destroy()


class CudaBuffers:
    """Those of one device. Callers hold its lock."""

    def __init__(self, context: DeviceContext, gpu: Gpu) -> None:
        self.context, self.gpu = context, gpu
        self.largest_bytes = context.adapter.max_allocation_bytes - _PAGE_BYTES
        self._limit = min(_KEPT_BYTES, context.adapter.largest_heap_bytes // _KEPT_SHARE_OF_HEAP)
        self._kept: list[CudaBuffer] = []  # that Vulkan is done with, the oldest first

    def take(self, size: int) -> Span:
        """A span of a buffer that neither side still uses, which the caller gives back."""
        capacity = round_up(max(size, 1), _PAGE_BYTES)
        self.gpu.wait()
        self.context.queue.collect()
        for buffer in reversed(self._kept):
            if capacity <= buffer.capacity < 2 * capacity:
                self._kept.remove(buffer)
                return Span(buffer, 0, size)
        try:
            return Span(CudaBuffer(self, capacity), 0, size)
        except OutOfMemory:
            self.context.queue.wait()
            self.context.buffers.trim(0)
            self._trim(0)
            return Span(CudaBuffer(self, capacity), 0, size)

    def address_of(self, span: Span) -> int:
        """Where CUDA finds its first byte."""
        assert isinstance(span.buffer, CudaBuffer)
        return span.buffer.imported.address + span.offset

    def keep(self, buffer: CudaBuffer) -> None:
        self._kept.append(buffer)
        self._trim(self._limit)

    def _trim(self, limit: int) -> None:
        kept = self._kept
        while len(kept) > _KEPT_BUFFERS or sum(each.capacity for each in kept) > limit:
            kept.pop(0).destroy()


@cache
def cuda_buffers(context: DeviceContext) -> CudaBuffers | None:
    """None unless the device is one of CUDA's too, and can export its memory."""
    uuid = exporting_uuid(context.adapter)
    ordinal = find_ordinal(uuid) if uuid else None
    return None if ordinal is None else CudaBuffers(context, open_gpu(ordinal))

"""Buffers, carved out of few allocations and kept for reuse."""

from __future__ import annotations

import _thread
import itertools
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.errors import DeviceError
from clnb.interface.data_types import round_up
from clnb.runtime.vulkan import vk
from clnb.runtime.vulkan.adapters import Adapter
from clnb.runtime.vulkan.pipelines import Resource
from clnb.runtime.vulkan.queue import Queue
from clnb.runtime.vulkan.vk import Handle
from clnb.runtime.vulkan.vk import constants as c

DEVICE_LOCAL = c.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
MAPPABLE = c.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | c.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
CACHED = MAPPABLE | c.VK_MEMORY_PROPERTY_HOST_CACHED_BIT

_USAGE = (
    c.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | c.VK_BUFFER_USAGE_TRANSFER_DST_BIT
    | c.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | c.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
    | c.VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT
    | c.VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT
)
_USAGE_BY_ADDRESS, _ALLOCATE_WITH_ADDRESS = 0x20000, 0x2  # the bindings lack these two
_SPECIAL_MEMORY = 0x10 | 0x20 | 0x40  # lazily allocated, protected, and AMD's device-coherent
# One live buffer holds its whole slab, so slabs are small. But drivers may allow as few as 4,096
# allocations, so they double with each so many.
_FIRST_SLAB_BYTES, _LARGEST_SLAB_BYTES = 1 << 20, 64 << 20
_ALLOCATIONS_PER_DOUBLING = 256
_SLAB_SLOTS = 256
_KEPT_BUFFERS = 256
# With what is kept for reuse, a pool holds this much of what was in use within the last moments.
# Sizes are rounded up by an eighth at most, so that stays under twice the arrays' own bytes.
_HELD_PER_USED = 1.75
_RECENT_S = 1.0

Bytes = NDArray[np.uint8]
_serials = itertools.count()


@dataclass(eq=False)
class _Slab:
    memories: list[Handle]  # several only for one buffer that no allocation can hold
    mapped: Bytes | None
    free_offsets: list[int]
    slots: int


class Buffer:
    """A VkBuffer, which is what robustBufferAccess confines to. Its one owner gives it back."""

    def __init__(self, handle: Handle, mapped: Bytes | None) -> None:
        self.handle = handle
        self.mapped = mapped  # its bytes, if the host can reach them
        self.serial = next(_serials)  # handles get reused; these do not

    def give_back(self) -> None:
        raise NotImplementedError


def bound_size(size: int) -> int:
    """A driver may drop a whole vector access if just its padding is out of range."""
    return round_up(max(size, 1), 16)


class Span(NamedTuple):
    """Bytes of a buffer: what every array holds, and every binding takes.

    Equal spans are the same memory. A span does not own its buffer.
    """

    buffer: Buffer
    offset: int
    nbytes: int

    @property
    def mapped(self) -> Bytes | None:
        whole = self.buffer.mapped
        return None if whole is None else whole[self.offset : self.offset + self.nbytes]

    @property
    def resource(self) -> Resource:
        size = bound_size(self.nbytes)
        key = self.buffer.serial, self.offset, size
        return Resource(key, self.buffer.handle, size, self.offset)

    def view(self, shape: int | tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        """A numpy array over its first bytes, which must be mapped."""
        return np.ndarray(shape, dtype, self.mapped)

    def part(self, start: int, nbytes: int) -> Span:
        return Span(self.buffer, self.offset + start, nbytes)


class _PooledBuffer(Buffer):
    def __init__(
        self, handle: Handle, capacity: int, pool: BufferPool, slab: _Slab, slab_offset: int
    ) -> None:
        mapped = None if slab.mapped is None else slab.mapped[slab_offset : slab_offset + capacity]
        super().__init__(handle, mapped)
        self.capacity = capacity
        self.slab = slab
        self.slab_offset = slab_offset
        self.last_batch = 0  # that may use it, from before it was given back
        self._pool = pool

    def give_back(self) -> None:
        self._pool.keep(self)


@lru_cache(1024)
def _capacity(size: int) -> int:
    """Sizes come in steps, so that a buffer can serve a later array of about the same size."""
    power = 1 << max(size - 1, 255).bit_length()
    return power if power <= 1 << 16 else round_up(size, min(power // 16, _LARGEST_SLAB_BYTES))


def buffer_usage(adapter: Adapter) -> int:
    return int(_USAGE | _USAGE_BY_ADDRESS if adapter.has_addresses else _USAGE)


def create_buffer(api: vk.Objects, adapter: Adapter, size: int, **fields: object) -> Handle:
    return api.create("Buffer", size=size, usage=buffer_usage(adapter), **fields)


def address_of(api: vk.Objects, buffer: Handle) -> int:
    info = vk.new("BufferDeviceAddressInfo", buffer=buffer)
    return int(api.GetBufferDeviceAddressKHR(api.device, info))


def allocate(
    api: vk.Objects,
    adapter: Adapter,
    size: int,
    allowed: int,
    choices: tuple[int, ...],
    imported: Handle = vk.NULL,
    may_spill: bool = True,
    owner: Handle = vk.NULL,
) -> Handle:
    """Memory of an allowed type that has the first of these sets of properties that any has.

    If its heap is full and it may spill, the best type of each other heap is tried in turn.

    `owner` is a MemoryDedicatedAllocateInfo. Only memory with one gets large pages from NVIDIA's
    driver. In any other, reads that are scattered over 16 MiB take two or three times as long.
    """
    types, best_by_heap = adapter.memory.memoryTypes, dict[int, int]()
    for wanted, index in itertools.product(choices, range(adapter.memory.memoryTypeCount)):
        if (
            allowed >> index & 1
            and types[index].propertyFlags & (wanted | _SPECIAL_MEMORY) == wanted
        ):
            best_by_heap.setdefault(types[index].heapIndex, index)
    if not best_by_heap:
        raise DeviceError(f"{adapter.name} has no suitable kind of memory.")
    *earlier, last = list(best_by_heap.values())[: None if may_spill else 1]
    for index in earlier:
        with suppress(vk.OutOfMemory):
            return _allocate_of_type(api, adapter, size, index, imported, owner)
    return _allocate_of_type(api, adapter, size, last, imported, owner)


def _allocate_of_type(
    api: vk.Objects, adapter: Adapter, size: int, index: int, imported: Handle, owner: Handle
) -> Handle:
    doing = f"allocate {size:,} bytes on {adapter.name}"
    # A driver for CPUs would promise more than there is, and the system would end the process.
    heap, is_new = adapter.memory.memoryTypes[index].heapIndex, imported == vk.NULL
    used = sum(taken for where, taken in api.allocations.values() if is_new and where == heap)
    if used + size > adapter.memory.memoryHeaps[heap].size:
        vk.check(c.VK_ERROR_OUT_OF_DEVICE_MEMORY, doing)
    memory = vk.ffi.new("VkDeviceMemory*")
    flags = vk.new(
        "MemoryAllocateFlagsInfo",
        pNext=owner if is_new else imported,
        flags=_ALLOCATE_WITH_ADDRESS if adapter.has_addresses else 0,
    )
    info = vk.new("MemoryAllocateInfo", pNext=flags, allocationSize=size, memoryTypeIndex=index)
    vk.check(api.AllocateMemory(api.device, info, vk.NULL, memory), doing)
    api.allocations[memory[0]] = heap, size if is_new else 0
    return api.created("Memory", memory[0])


class BufferPool:
    """Buffers in one kind of memory. The device's context owns it."""

    def __init__(
        self,
        adapter: Adapter,
        queue: Queue,
        choices: tuple[int, ...],
        kept_bytes: int,
        spare_bytes: int = 0,
    ) -> None:
        """It keeps up to `kept_bytes` for reuse, and `spare_bytes` however little is in use."""
        self._adapter = adapter
        self._queue = queue
        self._choices = choices
        self.is_mapped = all(flags & MAPPABLE == MAPPABLE for flags in choices)
        self._limit, self._spare_bytes = kept_bytes, spare_bytes
        self._used_bytes = self._recently_used_bytes = 0
        self._has_timer = False
        self._kept: dict[_PooledBuffer, None] = {}  # oldest first
        self._kept_by_capacity: dict[int, list[_PooledBuffer]] = defaultdict(list)
        self._kept_bytes = 0
        self._slabs: dict[int, list[_Slab]] = defaultdict(list)  # by their buffers' capacity

    def take(self, size: int, idle: bool = False) -> Span:
        """A span of a buffer of its own, which the caller gives back.

        Commands run in order, so only a buffer that the host will write must be `idle`.
        """
        limit = self._adapter.max_buffer_bytes
        if size > limit:
            raise DeviceError(
                f"{size:,} bytes are more than the {limit:,} that {self._adapter.name} can "
                "allocate at once. Work on the data in parts."
            )
        capacity = min(_capacity(size), limit)
        for buffer in reversed(self._kept_by_capacity[capacity]):
            if not idle or buffer.last_batch <= self._queue.completed:
                self._unkeep(buffer)
                break
        else:
            buffer = self._create_anywhere(capacity)
        self._note_use(capacity)
        return Span(buffer, 0, size)

    def take_again(self, buffer: Buffer) -> bool:
        """Whether a buffer that was given back is still kept. If so, the caller owns it again."""
        if not isinstance(buffer, _PooledBuffer) or buffer not in self._kept:
            return False
        self._unkeep(buffer)
        self._note_use(buffer.capacity)
        return True

    def _note_use(self, capacity: int) -> None:
        self._used_bytes += capacity
        if self._used_bytes > self._recently_used_bytes:
            self._recently_used_bytes = self._used_bytes

    def _create_anywhere(self, capacity: int) -> _PooledBuffer:
        """What is kept gives way before a slower heap is used."""
        self.trim(self._may_keep(self._used_bytes + capacity) - capacity)
        try:
            return self._create(capacity, may_spill=False)
        except vk.OutOfMemory:
            self._queue.wait()
            self.trim(0)
            return self._create(capacity, may_spill=True)

    def _may_keep(self, used_bytes: int) -> int:
        """Beside what is in use now, if this much has been."""
        held = int(_HELD_PER_USED * max(used_bytes, self._recently_used_bytes))
        return max(held - self._used_bytes, 0) + self._spare_bytes

    def keep(self, buffer: _PooledBuffer) -> None:
        buffer.last_batch = self._queue.recorded
        # Here and in `_unkeep` the one call comes last, so that no interrupt parts these.
        self._kept[buffer] = None
        self._kept_bytes += buffer.capacity
        self._used_bytes -= buffer.capacity
        self._kept_by_capacity[buffer.capacity].append(buffer)
        self.trim(self._limit)
        if self._kept_bytes > self._spare_bytes and not self._has_timer:
            _thread.start_new_thread(self._shrink_when_unused, ())  # as in Queue.submit_soon
            self._has_timer = True

    def _shrink_when_unused(self) -> None:
        """Let go of what was kept for work that has ended."""
        is_settled = False
        while not is_settled:
            time.sleep(_RECENT_S)
            with self._queue.lock:
                if self._queue.is_lost:
                    return
                is_settled = self._recently_used_bytes == self._used_bytes
                self._queue.collect()  # or it could not tell that the buffers are idle
                self.trim(self._may_keep(0))
                self._recently_used_bytes = self._used_bytes
                self._has_timer = not is_settled

    def trim(self, limit: int) -> None:
        while self._kept_bytes > max(limit, 0) or len(self._kept) > _KEPT_BUFFERS:
            oldest = next(iter(self._kept))
            self._unkeep(oldest)
            self._queue.when_done(partial(self._destroy, oldest))

    def _unkeep(self, buffer: _PooledBuffer) -> None:
        del self._kept[buffer]
        self._kept_bytes -= buffer.capacity
        self._kept_by_capacity[buffer.capacity].remove(buffer)

    def _create(self, capacity: int, may_spill: bool) -> _PooledBuffer:
        api = self._queue.api
        is_sparse = capacity > self._adapter.max_allocation_bytes
        flags = c.VK_BUFFER_CREATE_SPARSE_BINDING_BIT if is_sparse else 0
        handle = create_buffer(api, self._adapter, capacity, flags=flags)
        needs = vk.new("MemoryRequirements")
        api.GetBufferMemoryRequirements(api.device, handle, needs)
        slabs = self._slabs[capacity]
        slab = next((each for each in reversed(slabs) if each.free_offsets), None)
        try:
            if is_sparse:
                pieces = self._new_pieces(handle, needs, may_spill)
                return _PooledBuffer(handle, capacity, self, pieces, 0)
            if slab is None:
                slab = self._new_slab(handle, needs, may_spill)
                slabs.append(slab)
        except DeviceError:
            api.destroy("Buffer", handle)
            raise
        offset = slab.free_offsets.pop()
        vk.check(api.BindBufferMemory(api.device, handle, slab.memories[0], offset), "bind memory")
        return _PooledBuffer(handle, capacity, self, slab, offset)

    def _new_slab(self, buffer: Handle, needs: Handle, may_spill: bool) -> _Slab:
        api, stride = self._queue.api, round_up(needs.size, needs.alignment)
        doublings = len(api.allocations) // _ALLOCATIONS_PER_DOUBLING
        slab_bytes = min(_FIRST_SLAB_BYTES << doublings, _LARGEST_SLAB_BYTES)
        slots = max(min(slab_bytes // stride, _SLAB_SLOTS << doublings), 1)
        size, mapped, owner = slots * stride, None, vk.NULL
        if slots == 1:
            size, owner = needs.size, vk.new("MemoryDedicatedAllocateInfo", buffer=buffer)
        memory = allocate(
            api,
            self._adapter,
            size,
            needs.memoryTypeBits,
            self._choices,
            may_spill=may_spill,
            owner=owner,
        )
        if self.is_mapped:
            address = vk.ffi.new("void**")
            vk.check(api.MapMemory(api.device, memory, 0, size, 0, address), "map memory")
            mapped = np.frombuffer(vk.ffi.buffer(address[0], size), np.uint8)
        return _Slab([memory], mapped, list(range(0, size, stride))[::-1], slots)

    def _new_pieces(self, buffer: Handle, needs: Handle, may_spill: bool) -> _Slab:
        api, pieces = self._queue.api, []
        step = self._adapter.max_allocation_bytes // needs.alignment * needs.alignment
        with ExitStack() as undo:
            for start in range(0, needs.size, step):
                size = min(step, needs.size - start)
                memory = allocate(
                    api,
                    self._adapter,
                    size,
                    needs.memoryTypeBits,
                    self._choices,
                    may_spill=may_spill,
                )
                undo.callback(api.destroy, "Memory", memory)
                pieces.append((memory, size))
            self._queue.bind_pieces(buffer, pieces)
            undo.pop_all()
        return _Slab([memory for memory, _ in pieces], None, [], 1)

    def _destroy(self, buffer: _PooledBuffer) -> None:
        slab, slabs = buffer.slab, self._slabs[buffer.capacity]
        self._queue.api.destroy("Buffer", buffer.handle)
        slab.free_offsets.append(buffer.slab_offset)
        if len(slab.free_offsets) == slab.slots:
            slabs[:] = [each for each in slabs if each is not slab]  # a sparse one is not listed
            for memory in slab.memories:
                self._queue.api.destroy("Memory", memory)

"""Move arrays between the host and buffers, in bounded staging memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.interface.data_types import round_up
from clnb.runtime.vulkan import vk
from clnb.runtime.vulkan.copy_threads import Copy, CopyThreads
from clnb.runtime.vulkan.memory import BufferPool, Span
from clnb.runtime.vulkan.queue import Queue

# Waking a thread takes as long as copying a megabyte, so the host's work comes in large parts.
CHUNK_BYTES, _PARTS_IN_A_CHUNK, _SMALLEST_PART_BYTES = 8 << 20, 8, 1 << 20
LARGE_BYTES = 4 << 20  # from which the threads help
# The bus is idle while the host copies the first chunk or the last, so those must be a small share.
_FEWEST_CHUNKS, _SMALLEST_CHUNK_BYTES = 8, 4 << 20
_CHUNKS_ON_HOST, _CHUNKS_ON_DEVICE = 3, 2  # that are being copied at one time
STAGING_BYTES = 12 * CHUNK_BYTES

Transfer = tuple[Span, NDArray[Any]]  # the span holds the array's items in C order


class _Chunk(NamedTuple):
    span: Span
    data: NDArray[Any]


def _pieces(array: NDArray[Any], most_bytes: int) -> Iterator[NDArray[Any]]:
    """Views that cover the array in C order, so that no layout needs a whole copy."""
    if array.flags.c_contiguous:
        array = np.frombuffer(array, np.uint8)
    rows = most_bytes // (array.nbytes // len(array))
    if rows:
        yield from (array[first : first + rows] for first in range(0, len(array), rows))
    else:
        for index in range(len(array)):
            yield from _pieces(array[index, ...], most_bytes)


def _chunks(transfers: Sequence[Transfer], most_bytes: int) -> Iterator[_Chunk]:
    for span, array in transfers:
        # As opaque items, so that a struct's padding is copied too.
        items, at = np.asarray(array).view(f"V{array.itemsize}"), 0
        for piece in _pieces(items, most_bytes) if array.nbytes else ():
            yield _Chunk(span.part(at, piece.nbytes), piece)
            at += piece.nbytes


class Transfers:
    """Copies and fills on one device, whose context owns it.

    A large copy is a stream of chunks: threads fill or empty some while the device moves others.
    """

    def __init__(self, queue: Queue, staging: BufferPool) -> None:
        self._queue = queue
        self._staging = staging
        self._region = vk.new("BufferCopy")
        self._threads = CopyThreads()
        self._is_large = False  # the transfer that is under way, which then uses the threads
        self._stages: deque[Span] = deque()  # that it holds, the oldest first
        self._sent: deque[int] = deque()  # the batch of each of the latest large uploads' chunks

    def copy(self, pairs: Sequence[tuple[Span, Span]]) -> None:
        """In one step, fill the first span of each pair from the second."""
        region, api, commands = self._region, self._queue.api, self._queue.step()
        for (target, to, size), (source, at, _) in pairs:
            if size:
                region.srcOffset, region.dstOffset, region.size = at, to, size
                api.CmdCopyBuffer(commands, source.handle, target.handle, 1, region)

    def clear(self, spans: Sequence[Span]) -> None:
        """In one step, fill the spans with zeros, up to a whole word."""
        api, commands = self._queue.api, self._queue.step()
        for buffer, offset, size in spans:
            if size:
                api.CmdFillBuffer(commands, buffer.handle, offset, round_up(size, 4), 0)

    def update(self, pairs: Sequence[tuple[Span, bytes]]) -> None:
        """In one step, write whole words, up to 64 KiB, that travel with the commands."""
        api, commands = self._queue.api, self._queue.step()
        for (buffer, offset, _), data in pairs:
            api.CmdUpdateBuffer(commands, buffer.handle, offset, len(data), data)

    def upload(self, transfers: Sequence[Transfer]) -> None:
        """When this returns, the host's arrays are free to change."""
        self._move(transfers, is_upload=True)

    def download(self, transfers: Sequence[Transfer]) -> None:
        """Wait for all commands, and fill the host's arrays."""
        self._move(transfers, is_upload=False)
        self._queue.wait()

    def _move(self, transfers: Sequence[Transfer], is_upload: bool) -> None:
        total = sum(array.nbytes for _, array in transfers)
        # Whole multiples, since a device is slow to copy from an odd offset.
        share = round_up(max(total // _FEWEST_CHUNKS, 1), _SMALLEST_CHUNK_BYTES)
        chunk_bytes = min(share, CHUNK_BYTES)
        self._is_large = total >= LARGE_BYTES
        chunks = list(_chunks(transfers, chunk_bytes))
        try:
            if staged := [each for each in chunks if each.span.buffer.mapped is None]:
                (self._upload_staged if is_upload else self._download_staged)(staged)
            if direct := [each for each in chunks if each.span.buffer.mapped is not None]:
                self._queue.wait()
                for copies in [self._start(each, each.span, is_upload) for each in direct]:
                    self._threads.finish(copies)
        except BaseException:
            self._threads.cancel()
            while self._stages:
                self._give_back_stage()
            raise

    def _start(self, chunk: _Chunk, mapped: Span, is_upload: bool) -> list[Copy]:
        """Start the host's part of the work, between the chunk's data and mapped memory."""
        there = np.ndarray(chunk.data.shape, chunk.data.dtype, mapped.mapped)
        target, source = (there, chunk.data) if is_upload else (chunk.data, there)
        if not self._is_large:
            target[...] = source
            return []
        part_bytes = max(there.nbytes // _PARTS_IN_A_CHUNK, _SMALLEST_PART_BYTES)
        rows = -(-len(there) * part_bytes // there.nbytes)
        parts = (slice(first, first + rows) for first in range(0, len(there), rows))
        copies = [Copy(target[each], source[each]) for each in parts]
        self._threads.start(copies)
        return copies

    def _take_stage(self, chunk: _Chunk, idle: bool = False) -> Span:
        """Those of large transfers have one size, so that all share a few allocations."""
        size = chunk.data.nbytes
        stage = self._staging.take(CHUNK_BYTES if self._is_large else size, idle).part(0, size)
        self._stages.append(stage)
        return stage

    def _give_back_stage(self) -> None:
        self._stages.popleft().buffer.give_back()

    def _upload_staged(self, chunks: list[_Chunk]) -> None:
        queue = self._queue
        filling: deque[tuple[list[Copy], Span, Span]] = deque()

        def send() -> None:
            copies, target, stage = filling.popleft()
            self._threads.finish(copies)
            self.copy([(target, stage)])
            self._give_back_stage()
            if self._is_large:
                queue.submit()
                self._sent.append(queue.recorded)

        for chunk in chunks:
            while self._is_large and len(self._sent) > _CHUNKS_ON_DEVICE:
                queue.wait(self._sent.popleft())
            stage = self._take_stage(chunk, idle=True)
            filling.append((self._start(chunk, stage, is_upload=True), chunk.span, stage))
            if len(filling) >= _CHUNKS_ON_HOST:
                send()
        while filling:
            send()

    def _download_staged(self, chunks: list[_Chunk]) -> None:
        queue = self._queue
        requested: deque[tuple[int, _Chunk, Span]] = deque()
        emptying: deque[list[Copy]] = deque()

        def receive() -> None:
            batch, chunk, stage = requested.popleft()
            queue.wait(batch)
            emptying.append(self._start(chunk, stage, is_upload=False))

        def finish() -> None:
            self._threads.finish(emptying.popleft())
            self._give_back_stage()

        for chunk in chunks:
            stage = self._take_stage(chunk)
            self.copy([(stage, chunk.span)])
            if self._is_large:
                queue.submit()
            requested.append((queue.recorded, chunk, stage))
            if len(emptying) >= _CHUNKS_ON_HOST:
                finish()
            if len(requested) >= _CHUNKS_ON_DEVICE:
                receive()
        while requested:
            receive()
        while emptying:
            finish()

"""Move arrays between the host and buffers, in bounded staging memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.interface.data_types import round_up
from clnb.runtime.vulkan import vk
from clnb.runtime.vulkan.copy_threads import CopyThreads
from clnb.runtime.vulkan.memory import BufferPool, Span
from clnb.runtime.vulkan.queue import Queue

CHUNK_BYTES = 4 << 20
CHUNKS_IN_FLIGHT = 24
STAGING_BYTES = CHUNK_BYTES * CHUNKS_IN_FLIGHT * 2

Transfer = tuple[Span, NDArray[Any]]  # the span holds the array's items in C order


class _Chunk(NamedTuple):
    span: Span
    data: NDArray[Any]

    def seen_in(self, span: Span) -> NDArray[Any]:
        return np.ndarray(self.data.shape, self.data.dtype, span.mapped)


def _pieces(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Views that cover the array in C order, so that no layout needs a whole copy."""
    if array.flags.c_contiguous:
        array = np.frombuffer(array, np.uint8)
    rows = CHUNK_BYTES // (array.nbytes // len(array))
    if rows:
        yield from (array[first : first + rows] for first in range(0, len(array), rows))
    else:
        for index in range(len(array)):
            yield from _pieces(array[index, ...])


def _chunks(transfers: Sequence[Transfer]) -> tuple[list[_Chunk], list[_Chunk]]:
    """Those whose buffers the host can reach, and those that must be staged."""
    direct: list[_Chunk] = []
    staged: list[_Chunk] = []
    for span, array in transfers:
        at = 0
        # As opaque items, so that a struct's padding is copied too.
        for piece in _pieces(np.asarray(array).view(f"V{array.itemsize}")) if array.nbytes else ():
            chunks = staged if span.buffer.mapped is None else direct
            chunks.append(_Chunk(span.part(at, piece.nbytes), piece))
            at += piece.nbytes
    return direct, staged


class Transfers:
    """Copies and fills on one device, whose context owns it.

    Large copies are cut into chunks: threads fill some while the device reads others.
    """

    def __init__(self, queue: Queue, staging: BufferPool) -> None:
        self._queue = queue
        self._staging = staging
        self._region = vk.new("BufferCopy")
        self._threads = CopyThreads()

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

    def _copy_on_host(self, pairs: list[tuple[NDArray[Any], NDArray[Any]]]) -> None:
        if sum(target.nbytes for target, _ in pairs) > CHUNK_BYTES:
            self._threads.copy(pairs)
        else:
            for target, source in pairs:
                target[...] = source

    def upload(self, transfers: Sequence[Transfer]) -> None:
        """When this returns, the host's arrays are free to change."""
        queue, (direct, staged) = self._queue, _chunks(transfers)
        if direct:
            queue.wait()
            self._copy_on_host([(each.seen_in(each.span), each.data) for each in direct])
        for first in range(0, len(staged), CHUNKS_IN_FLIGHT):
            if first:  # let the device take the last group while this one is filled
                queue.submit()
                queue.wait(queue.recorded - 1)
            self._upload_group(staged[first : first + CHUNKS_IN_FLIGHT])
        if sum(each.data.nbytes for each in staged) > CHUNK_BYTES:
            queue.submit()
            queue.wait(queue.recorded - 1)

    def _upload_group(self, chunks: list[_Chunk]) -> None:
        pairs: list[tuple[Span, _Chunk]] = []
        try:
            pairs += ((self._staging.take(each.data.nbytes, idle=True), each) for each in chunks)
            self._copy_on_host([(chunk.seen_in(stage), chunk.data) for stage, chunk in pairs])
            self.copy([(chunk.span, stage) for stage, chunk in pairs])
        finally:
            for stage, _ in pairs:
                stage.buffer.give_back()

    def download(self, transfers: Sequence[Transfer]) -> None:
        """Wait for all commands, and fill the host's arrays."""
        direct, staged = _chunks(transfers)
        size = CHUNKS_IN_FLIGHT // 2
        groups = deque(staged[first : first + size] for first in range(0, len(staged), size))
        requested: deque[tuple[int, list[tuple[Span, _Chunk]]]] = deque()
        try:
            while groups or requested:
                while groups and len(requested) < 2:
                    requested.append(self._request(groups.popleft()))
                batch, pairs = requested[0]
                self._queue.wait(batch)
                self._copy_on_host([(chunk.data, chunk.seen_in(stage)) for stage, chunk in pairs])
                for stage, _ in requested.popleft()[1]:
                    stage.buffer.give_back()
        finally:  # an interrupt leaves some
            for _, pairs in requested:
                for stage, _ in pairs:
                    stage.buffer.give_back()
        self._queue.wait()
        self._copy_on_host([(each.data, each.seen_in(each.span)) for each in direct])

    def _request(self, chunks: list[_Chunk]) -> tuple[int, list[tuple[Span, _Chunk]]]:
        pairs = [(self._staging.take(each.data.nbytes), each) for each in chunks]
        self.copy([(stage, chunk.span) for stage, chunk in pairs])
        self._queue.submit()
        return self._queue.recorded, pairs

"""Move arrays between the host and buffers, in bounded staging memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.runtime import vk
from clnb.runtime.copy_threads import CopyThreads
from clnb.runtime.memory import Buffer, BufferPool
from clnb.runtime.queue import Queue

CHUNK_BYTES = 4 << 20
CHUNKS_IN_FLIGHT = 24
STAGING_BYTES = CHUNK_BYTES * CHUNKS_IN_FLIGHT * 2

Transfer = tuple[Buffer, NDArray[Any]]  # the buffer holds the array's items in C order


class _Chunk(NamedTuple):
    buffer: Buffer
    at: int
    data: NDArray[Any]

    def seen_in(self, buffer: Buffer, at: int = 0) -> NDArray[Any]:
        assert buffer.mapped is not None
        return np.ndarray(self.data.shape, self.data.dtype, buffer.mapped, at)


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
    for buffer, array in transfers:
        at = 0
        # As opaque items, so that a struct's padding is copied too.
        for piece in _pieces(np.asarray(array).view(f"V{array.itemsize}")) if array.nbytes else ():
            (staged if buffer.mapped is None else direct).append(_Chunk(buffer, at, piece))
            at += piece.nbytes
    return direct, staged


class Transfers:
    """Large copies are cut into chunks: threads fill some while the device reads others."""

    def __init__(self, queue: Queue, staging: BufferPool) -> None:
        self._queue = queue
        self._staging = staging
        self._region = vk.new("BufferCopy")
        self._threads = CopyThreads()

    def copy(
        self,
        commands: vk.Handle,
        target: Buffer,
        source: Buffer,
        size: int,
        to: int = 0,
        at: int = 0,
    ) -> None:
        region = self._region
        region.srcOffset, region.dstOffset, region.size = at, to, size
        self._queue.api.CmdCopyBuffer(commands, source.handle, target.handle, 1, region)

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
            self._copy_on_host([(each.seen_in(each.buffer, each.at), each.data) for each in direct])
        for first in range(0, len(staged), CHUNKS_IN_FLIGHT):
            if first:  # let the device take the last group while this one is filled
                queue.submit()
                queue.wait(queue.recorded - 1)
            self._upload_group(staged[first : first + CHUNKS_IN_FLIGHT])
        if sum(each.data.nbytes for each in staged) > CHUNK_BYTES:
            queue.submit()
            queue.wait(queue.recorded - 1)

    def _upload_group(self, chunks: list[_Chunk]) -> None:
        pairs: list[tuple[Buffer, _Chunk]] = []
        try:
            pairs += ((self._staging.take(each.data.nbytes, idle=True), each) for each in chunks)
            self._copy_on_host([(chunk.seen_in(stage), chunk.data) for stage, chunk in pairs])
            commands = self._queue.step()
            for stage, (buffer, at, data) in pairs:
                self.copy(commands, buffer, stage, data.nbytes, to=at)
        finally:
            for stage, _ in pairs:
                stage.give_back()

    def download(self, transfers: Sequence[Transfer]) -> None:
        """Wait for all commands, and fill the host's arrays."""
        direct, staged = _chunks(transfers)
        size = CHUNKS_IN_FLIGHT // 2
        groups = deque(staged[first : first + size] for first in range(0, len(staged), size))
        requested: deque[tuple[int, list[tuple[Buffer, _Chunk]]]] = deque()
        try:
            while groups or requested:
                while groups and len(requested) < 2:
                    requested.append(self._request(groups.popleft()))
                batch, pairs = requested[0]
                self._queue.wait(batch)
                self._copy_on_host([(chunk.data, chunk.seen_in(stage)) for stage, chunk in pairs])
                for stage, _ in requested.popleft()[1]:
                    stage.give_back()
        finally:  # an interrupt leaves some
            for _, pairs in requested:
                for stage, _ in pairs:
                    stage.give_back()
        self._queue.wait()
        self._copy_on_host([(each.data, each.seen_in(each.buffer, each.at)) for each in direct])

    def _request(self, chunks: list[_Chunk]) -> tuple[int, list[tuple[Buffer, _Chunk]]]:
        pairs = [(self._staging.take(each.data.nbytes), each) for each in chunks]
        commands = self._queue.step()
        for stage, (buffer, at, data) in pairs:
            self.copy(commands, stage, buffer, data.nbytes, at=at)
        self._queue.submit()
        return self._queue.recorded, pairs

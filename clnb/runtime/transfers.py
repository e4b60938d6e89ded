"""Move bytes between the host and buffers, in bounded staging memory."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property

import numpy as np

from clnb.runtime import vk
from clnb.runtime.memory import Buffer, BufferPool, Bytes
from clnb.runtime.queue import Queue

CHUNK_BYTES = 4 << 20
CHUNKS_IN_FLIGHT = 24
STAGING_BYTES = CHUNK_BYTES * CHUNKS_IN_FLIGHT * 2

Transfer = tuple[Buffer, Bytes]
_Chunk = tuple[Buffer, int, Bytes]  # a buffer, an offset in it, and the host's bytes


def _chunks(transfers: Sequence[Transfer]) -> list[_Chunk]:
    return [
        (buffer, at, data[at : at + CHUNK_BYTES])
        for buffer, data in transfers
        for at in range(0, len(data), CHUNK_BYTES)
    ]


def _view(buffer: Buffer, at: int, size: int) -> Bytes:
    assert buffer.mapped is not None
    return buffer.mapped[at : at + size]


class Transfers:
    """Large copies are cut into chunks: threads fill some while the device reads others."""

    def __init__(self, queue: Queue, staging: BufferPool | None) -> None:
        """Without a staging pool, the device's own buffers are mapped."""
        self._queue = queue
        self._staging = staging
        self._region = vk.new("BufferCopy")

    @cached_property
    def _threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(min(os.cpu_count() or 1, 12), "clnb-copy")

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

    def _copy_on_host(self, pairs: list[tuple[Bytes, Bytes]]) -> None:
        if sum(len(target) for target, _ in pairs) > CHUNK_BYTES:
            wait([self._threads.submit(np.copyto, *pair) for pair in pairs])
        else:
            for target, source in pairs:
                target[:] = source

    def upload(self, transfers: Sequence[Transfer]) -> None:
        """When this returns, the host's bytes are free to change."""
        queue, staging, chunks = self._queue, self._staging, _chunks(transfers)
        if not chunks:
            return
        if staging is None:
            queue.wait()
            self._copy_on_host(
                [(_view(buffer, at, len(data)), data) for buffer, at, data in chunks]
            )
            return
        for first in range(0, len(chunks), CHUNKS_IN_FLIGHT):
            if first:  # let the device take the last group while this one is filled
                queue.submit()
                queue.wait(queue.recorded - 1)
            group = [
                (staging.take(len(c[2]), idle=True), *c)
                for c in chunks[first : first + CHUNKS_IN_FLIGHT]
            ]
            self._copy_on_host([(_view(stage, 0, len(data)), data) for stage, _, _, data in group])
            commands = queue.step()
            for stage, buffer, at, data in group:
                self.copy(commands, buffer, stage, len(data), to=at)
                staging.give_back(stage)
        if sum(len(data) for _, data in transfers) > CHUNK_BYTES:
            queue.submit()
            queue.wait(queue.recorded - 1)

    def download(self, transfers: Sequence[Transfer]) -> None:
        """Wait for all commands, and fill the host's bytes."""
        queue, staging, chunks = self._queue, self._staging, _chunks(transfers)
        if staging is None or not chunks:
            queue.wait()
            self._copy_on_host(
                [(data, _view(buffer, at, len(data))) for buffer, at, data in chunks]
            )
            return

        def request(group: list[_Chunk]) -> tuple[int, list[tuple[Buffer, Bytes]]]:
            stages = [staging.take(len(data)) for _, _, data in group]
            commands = queue.step()
            for stage, (buffer, at, data) in zip(stages, group, strict=True):
                self.copy(commands, stage, buffer, len(data), at=at)
            queue.submit()
            return queue.recorded, [
                (stage, chunk[2]) for stage, chunk in zip(stages, group, strict=True)
            ]

        size = CHUNKS_IN_FLIGHT // 2
        groups = deque(chunks[first : first + size] for first in range(0, len(chunks), size))
        requested = deque([request(groups.popleft())])
        try:
            while requested:
                if groups:
                    requested.append(request(groups.popleft()))
                batch, staged = requested[0]
                queue.wait(batch)
                self._copy_on_host([(data, _view(stage, 0, len(data))) for stage, data in staged])
                for stage, _ in requested.popleft()[1]:
                    staging.give_back(stage)
        finally:  # an interrupt leaves some
            for _, staged in requested:
                for stage, _ in staged:
                    staging.give_back(stage)

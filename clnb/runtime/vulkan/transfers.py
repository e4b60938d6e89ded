"""Move arrays between the host and buffers, in bounded staging memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.interface.data_types import round_up
from clnb.runtime.vulkan import vk
from clnb.runtime.vulkan.copy_threads import Copy, CopyThreads
from clnb.runtime.vulkan.memory import BufferPool, Span
from clnb.runtime.vulkan.queue import Queue

LARGE_BYTES = 4 << 20  # from which the threads help
# Each chunk costs tens of microseconds, but the bus idles while the host copies the first or last.
CHUNK_BYTES, _CHUNKS_UNDER_WAY = 8 << 20, 8
STAGING_BYTES = 12 * CHUNK_BYTES  # which leaves room for small transfers

Transfer = tuple[Span, NDArray[Any]]  # the span holds the array's items in C order


class _Chunk(NamedTuple):
    span: Span
    data: NDArray[Any]


class _DeviceCopy(NamedTuple):
    queue: Queue
    batch: int

    def is_done(self) -> bool:
        self.queue.collect()
        return self.queue.completed >= self.batch

    def finish(self) -> None:
        self.queue.wait(self.batch)


_Task = Copy | _DeviceCopy
_Leg = Callable[[_Chunk, Span], _Task]  # starts a chunk on its way into a stage, or out of it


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


def _chunks(transfers: Sequence[Transfer]) -> Iterator[_Chunk]:
    for span, array in transfers:
        # As opaque items, so that a struct's padding is copied too.
        items, at = np.asarray(array).view(f"V{array.itemsize}"), 0
        for piece in _pieces(items, CHUNK_BYTES) if array.nbytes else ():
            yield _Chunk(span.part(at, piece.nbytes), piece)
            at += piece.nbytes


def _stream(chunks: Iterable[_Chunk], stages: list[Span], fill: _Leg, drain: _Leg) -> deque[_Task]:
    """Pass the chunks through the stages in turn. Returns the drains that may not be done yet."""
    filling: deque[tuple[_Task, _Chunk, Span]] = deque()
    draining: deque[_Task] = deque()

    def pass_on() -> None:
        task, chunk, stage = filling.popleft()
        task.finish()
        draining.append(drain(chunk, stage))

    for chunk, stage in zip(chunks, cycle(stages)):
        while filling and filling[0][0].is_done():
            pass_on()
        if len(filling) + len(draining) == len(stages):
            while filling and not (draining and draining[0].is_done()):
                pass_on()
            draining.popleft().finish()
        filling.append((fill(chunk, stage), chunk, stage))
    while filling:
        pass_on()
    return draining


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
        self._last_large_batch = 0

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
        self._is_large = total >= LARGE_BYTES
        chunks, stages = list(_chunks(transfers)), list[Span]()
        on_host = self._read_array if is_upload else self._write_array
        try:
            unfinished: Iterable[_Task] = ()
            if staged := [each for each in chunks if each.span.buffer.mapped is None]:
                self._take_stages(staged, stages, idle=is_upload)
                if is_upload:
                    _stream(staged, stages, on_host, self._send)
                else:
                    unfinished = _stream(staged, stages, self._fetch, on_host)
            if direct := [each for each in chunks if each.span.buffer.mapped is not None]:
                self._queue.wait()
                unfinished = [*unfinished, *(on_host(each, each.span) for each in direct)]
            for task in unfinished:
                task.finish()
        except BaseException:
            self._threads.cancel()
            raise
        finally:
            while stages:
                stages.pop().buffer.give_back()

    def _take_stages(self, chunks: list[_Chunk], stages: list[Span], idle: bool) -> None:
        """Those of large transfers have one size, so that all share a few allocations."""
        sizes = [chunk.data.nbytes for chunk in chunks]
        if self._is_large:
            sizes = [CHUNK_BYTES] * min(len(chunks), _CHUNKS_UNDER_WAY)
            if idle:
                self._queue.wait(self._last_large_batch)  # so that its stages serve again
        for size in sizes:
            stages.append(self._staging.take(size, idle))

    def _read_array(self, chunk: _Chunk, mapped: Span) -> Copy:
        return self._on_host(mapped.view(chunk.data.shape, chunk.data.dtype), chunk.data)

    def _write_array(self, chunk: _Chunk, mapped: Span) -> Copy:
        return self._on_host(chunk.data, mapped.view(chunk.data.shape, chunk.data.dtype))

    def _send(self, chunk: _Chunk, stage: Span) -> _DeviceCopy:
        return self._on_device(chunk.span, stage)

    def _fetch(self, chunk: _Chunk, stage: Span) -> _DeviceCopy:
        return self._on_device(stage.part(0, chunk.span.nbytes), chunk.span)

    def _on_host(self, target: NDArray[Any], source: NDArray[Any]) -> Copy:
        copy = Copy(target, source)
        if self._is_large:
            self._threads.start(copy)
        return copy

    def _on_device(self, target: Span, source: Span) -> _DeviceCopy:
        self.copy([(target, source)])
        if self._is_large:
            self._last_large_batch = self._queue.recorded
            self._queue.submit()
        return _DeviceCopy(self._queue, self._queue.recorded)

"""One launch on the device: its memory in, its dispatches, and its results out."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnb.errors import ArgumentError
from clnb.interface.images import NORMALIZED_BIT
from clnb.interface.records import POD_KINDS, ArgInfo
from clnb.interface.source import Source
from clnb.interface.variants import HEADER_BYTES
from clnb.runtime import vk
from clnb.runtime.arguments import Array, BoundImage, Checked
from clnb.runtime.arrays import DeviceArray
from clnb.runtime.borrowing import Borrowed, can_borrow
from clnb.runtime.checking import CheckedLaunch
from clnb.runtime.labels import LaunchLabel
from clnb.runtime.large_arrays import through_header
from clnb.runtime.memory import Buffer, BufferPool
from clnb.runtime.outcomes import Outcome
from clnb.runtime.pipelines import Resource, buffer_resource
from clnb.runtime.plans import DeviceKernel, Plan
from clnb.runtime.printing import printed_text
from clnb.runtime.repeats import SMALL_BYTES
from clnb.runtime.textures import Texture
from clnb.runtime.transfers import Transfer

_FEW_WORK_ITEMS = 1 << 15


class Execution:
    """Callers hold the device's lock, and must call `release`.

    `arrays` are the array arguments that the kernel uses, and `owners` gives for each the index
    of the first that is the same memory.
    """

    def __init__(
        self,
        kernel: DeviceKernel,
        plan: Plan,
        values: Sequence[Checked],
        arrays: Sequence[tuple[ArgInfo, Array]],
        owners: Sequence[int],
        by_address: Sequence[int],
    ) -> None:
        self.kernel = kernel
        self.context = kernel.context
        self.plan = plan
        self.values = values
        self.groups: dict[int, list[tuple[ArgInfo, Array]]] = {}
        for owner, entry in zip(owners, arrays, strict=True):
            self.groups.setdefault(owner, []).append(entry)
        self._resources: dict[int, Resource] = {}
        self.results: list[tuple[Buffer, NDArray[Any]]] = []
        self._written_textures: list[tuple[Texture, Buffer]] = []
        self._buffers: dict[int, Buffer] = {}
        self._temporaries: list[Buffer] = []
        self._releases: list[Callable[[], None]] = []
        self.on_device = [(arg, array) for arg, array in arrays if isinstance(array, DeviceArray)]
        self.statuses = [array._status for _, array in self.on_device]
        self.checked: CheckedLaunch | None = None
        self._by_address = by_address
        for arg, _ in arrays:
            if arg.image:
                is_filtered = arg.ordinal in plan.executable.filtered_images
                self.context.textures.check(arg, values[arg.ordinal].geometry, is_filtered)

    def load(self, scratch: bool = False) -> list[tuple[Buffer, int]]:
        """Put the arguments on the device. Returns the buffers that the kernel writes, with sizes.

        With `scratch`, the kernel gets copies of the device arrays that it writes.
        """
        written: list[tuple[Buffer, int]] = []
        uploads: list[Transfer] = []
        for group in self.groups.values():
            first, array = group[0]
            is_written = any(arg.written for arg, _ in group)
            if isinstance(array, DeviceArray):
                buffer = self._copy_of(first, array) if scratch and is_written else array._buffer
            elif not scratch and self._borrow(group, array, is_written):
                continue
            else:
                buffer = self._temporary(array.nbytes, self._pool_for(first, array))
                if len(group) > 1 or not self._is_overwritten(first, array):
                    uploads.append((buffer, array))
                if is_written:  # the first of the views may be a read-only one
                    target = next(each for arg, each in group if arg.written)
                    assert isinstance(target, np.ndarray)
                    self.results.append((buffer, target))
            self._buffers[first.ordinal] = buffer
            if is_written:
                written.append((buffer, array.nbytes))
        self.context.transfers.upload(uploads)
        for group in self.groups.values():
            if group[0][0].ordinal in self._buffers:
                self._bind(group, self._buffers[group[0][0].ordinal])
        return written

    def _copy_of(self, arg: ArgInfo, array: DeviceArray) -> Buffer:
        if arg.image:
            self.values[arg.ordinal].image._save_texture()
        buffer, context = self._temporary(array.nbytes), self.context
        context.transfers.copy(context.queue.step(), buffer, array._buffer, max(array.nbytes, 1))
        return buffer

    def _pool_for(self, arg: ArgInfo, array: NDArray[Any]) -> BufferPool:
        """A short launch is done sooner if it reaches over the bus than if it waits for copies."""
        is_short = (
            self.plan.executable.is_brief
            and math.prod(self.plan.range.global_size) <= _FEW_WORK_ITEMS
            and array.nbytes <= SMALL_BYTES
        )
        return self.context.host_buffers if is_short and not arg.image else self.context.buffers

    def _borrow(
        self, group: list[tuple[ArgInfo, Array]], array: NDArray[Any], is_written: bool
    ) -> bool:
        """Use the array in place, if that can be done and is worth it."""
        context = self.context
        if (
            array.nbytes <= SMALL_BYTES
            or any(arg.kind != "buffer" for arg, _ in group)
            or (is_written and self.plan.executable.checks)  # a fault must leave it as it was
            or not can_borrow(context, array, is_written)
        ):
            return False
        borrowed = Borrowed(context, array)
        self._releases.append(partial(context.queue.when_done, borrowed.close))
        self._resources |= {arg.ordinal: borrowed.resource for arg, _ in group}
        return True

    def add_checks(self, source: Source) -> None:
        """Before `descriptor_sets`, for a kernel that was built with checks."""
        self.checked = CheckedLaunch(self.kernel, self.plan, source, self.values, self._temporary)

    def snapshot(self, buffers: Sequence[tuple[Buffer, int]]) -> Callable[[], None]:
        """Save these buffers, and return a function that puts their contents back."""
        queue, copy = self.context.queue, self.context.transfers.copy
        saved = [(buffer, self._temporary(size), size) for buffer, size in buffers if size]
        for buffer, backup, size in saved:
            copy(queue.step(), backup, buffer, size)

        def restore() -> None:
            for buffer, backup, size in saved:
                copy(queue.step(), buffer, backup, size)
            for texture, buffer in self._written_textures:
                texture.fill_from(buffer)

        return restore

    def _temporary(self, size: int, pool: BufferPool | None = None) -> Buffer:
        self._temporaries.append((pool or self.context.buffers).take(size))
        return self._temporaries[-1]

    def _is_overwritten(self, arg: ArgInfo, array: Array) -> bool:
        """Whether the kernel is sure to write all of the array, and to read none of it."""
        per_item = dict(self.kernel.kernel.usage.overwritten).get(arg.ordinal, 0)
        range = self.plan.range
        return not range.offset[0] and per_item * range.global_size[0] >= array.nbytes

    def _bind(self, group: list[tuple[ArgInfo, Array]], buffer: Buffer) -> None:
        first, array = group[0]
        is_written = any(arg.written for arg, _ in group)
        readings = {
            self.values[arg.ordinal].geometry if arg.image else arg.kind for arg, _ in group
        }
        if len(readings) > 1 and is_written and any(arg.image for arg, _ in group):
            names = " and ".join(f"'{arg.name}'" for arg, _ in group)
            message = (
                f"{names} are one array, seen in different ways, and the kernel writes it. Pass a "
                "copy."
            )
            raise ArgumentError(message, first.name)
        by_reading: dict[object, Resource] = {None: buffer_resource(buffer, array.nbytes)}
        for arg, _ in group:
            reading = self.values[arg.ordinal].geometry if arg.image else None
            if reading not in by_reading:
                by_reading[reading] = self._image(
                    self.values[arg.ordinal], buffer, is_written, len(readings) > 1
                )
            self._resources[arg.ordinal] = by_reading[reading]

    def _image(
        self, bound: BoundImage, buffer: Buffer, is_written: bool, is_shared: bool
    ) -> Resource:
        context, (image, geometry) = self.context, bound
        if (
            isinstance(image._array, DeviceArray)
            and image._is_resident
            and image._array._buffer is buffer
        ):
            if is_shared:
                image._save_texture()
            elif texture := image._resident_texture(geometry):
                image._texture_is_newer |= is_written
                return texture.resource
        if geometry.buffer:
            view = context.textures.view_buffer(buffer, geometry)
            destroy = partial(context.api.destroy, "BufferView", view.handle)
            self._releases.append(partial(context.queue.when_done, destroy))
            return view
        texture = context.textures.take(geometry)
        self._releases.append(partial(context.textures.give_back, texture))
        texture.fill_from(buffer)
        if is_written:
            self._written_textures.append((texture, buffer))
        return texture.resource

    def _resource(self, source: ArgInfo | Resource) -> Resource:
        if isinstance(source, Resource):
            return source
        if source.ordinal in self._by_address:
            whole = self._resources[source.ordinal]
            return through_header(self.context, whole, self._temporary(HEADER_BYTES))
        if source.ordinal in self._resources:
            return self._resources[source.ordinal]
        if source.kind == "sampler":
            is_normalized = source.ordinal in self.plan.executable.normalized_samplers
            return self.context.textures.sampler(
                self.values[source.ordinal] | NORMALIZED_BIT * is_normalized
            )
        return buffer_resource(self._temporary(4), 4)  # for a null pointer, which is never followed

    def descriptor_sets(self) -> list[vk.Handle | None]:
        """Those of each step."""
        resources = list(map(self._resource, self.kernel.sources))
        resources += self.checked.resources if self.checked else ()
        key = tuple(each.key for each in resources)
        found = []
        for pipeline, _, _ in self.plan.steps:
            sets = pipeline.find_sets(key)
            if sets is None and resources:
                if pipeline.is_full:
                    self.context.queue.wait()
                    self.kernel.epoch += 1
                sets = pipeline.write_sets(key, resources)
            found.append(sets)
        return found

    def record(
        self, sets: Sequence[vk.Handle | None], before: Callable[[vk.Handle], None] | None = None
    ) -> vk.Handle:
        """Record the dispatches, and return the command buffer."""
        if self.checked:
            self.checked.prepare()
        return self.kernel.record(self.kernel.commands(self.plan, sets, self.values), before)

    @property
    def is_repeatable(self) -> bool:
        """Whether recording it again is all that running it again takes."""
        has_images = any(arg.image for arg in self.kernel.kernel.args)
        has_shadow = self.checked and self.checked.has_shadow  # which is too large to keep
        return not (has_images or has_shadow or self.kernel.printf_buffer or self._by_address)

    @cached_property
    def is_on_host(self) -> bool:
        """Whether the launch waits for its results."""
        # Unused arguments count too. With no array at all, no later read would wait for it.
        given = (
            each.image._array if isinstance(each, BoundImage) else each for each in self.values
        )
        places = [
            isinstance(each, np.ndarray)
            for each in given
            if isinstance(each, np.ndarray | DeviceArray)
        ]
        return any(places) or not places

    def hand_over_buffers(self) -> Iterator[tuple[ArgInfo, NDArray[Any], Buffer, bool]]:
        """Give up each numpy array's buffer, and say whether the array had to be uploaded."""
        for (arg, array), *_ in self.groups.values():
            if isinstance(array, np.ndarray):
                buffer = self._buffers[arg.ordinal]
                self._temporaries.remove(buffer)
                yield arg, array, buffer, not self._is_overwritten(arg, array)

    def hand_over_checks(self) -> list[Buffer]:
        """Give up the buffers of the checks."""
        buffers = self.checked.buffers if self.checked else []
        self._temporaries = [each for each in self._temporaries if each not in buffers]
        return buffers

    def label(self, occasion: int | str) -> LaunchLabel:
        kernel, range = self.kernel.kernel, self.plan.range
        values = {
            arg.ordinal: self.values[arg.ordinal] for arg in kernel.args if arg.kind in POD_KINDS
        }
        return LaunchLabel(kernel, occasion, range.global_size[: range.dimensions], values)

    def collect(self, occasion: int | str) -> Outcome | None:
        """Fill the numpy arrays and print, which waits; or else just let the launch run."""
        context = self.context
        for texture, buffer in self._written_textures:
            texture.copy_to(buffer)
        written = [array._status for arg, array in self.on_device if arg.written]
        report = None
        if self.checked:
            report = self.checked.request_report(self.label(occasion), bool(written))
        outcome = context.outcomes.add(self.statuses, written, report)
        if self.kernel.printf_buffer:  # first, since what a kernel printed may explain its fault
            self._print(self.kernel.printf_buffer)
        if self.is_on_host:
            if outcome:
                context.outcomes.raise_for_launch(outcome)
            context.transfers.download(self.results)
            context.outcomes.wait()
        else:
            context.queue.submit_soon()
        return outcome

    def _print(self, buffer: Buffer) -> None:
        printf, download = self.plan.executable.printf, self.context.transfers.download
        assert printf
        counter = np.empty(1, np.uint32)
        download([(buffer, counter)])
        words = np.empty(min(int(counter[0]) + 1, printf.size // 4), np.uint32)
        download([(buffer, words)])
        sys.stdout.write(
            printed_text(printf, words[1:], int(counter[0]), self.plan.executable.printf_has_ids)
        )

    def release(self) -> None:
        while self._releases:
            self._releases.pop()()
        while self._temporaries:
            self._temporaries.pop().give_back()

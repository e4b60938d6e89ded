"""Give a launch's arrays and images their memory on the device, and move their contents."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnb.errors import ArgumentError
from clnb.interface.images import NORMALIZED_BIT, Geometry
from clnb.interface.records import ArgInfo
from clnb.interface.variants import HEADER_BYTES
from clnb.runtime.arguments import Array, Validated
from clnb.runtime.arrays import DeviceArray
from clnb.runtime.context import DeviceContext
from clnb.runtime.images import Image
from clnb.runtime.launching.large_arrays import write_header
from clnb.runtime.launching.plans import Plan
from clnb.runtime.launching.proofs import StandingProof
from clnb.runtime.vulkan.borrowing import borrow
from clnb.runtime.vulkan.memory import Buffer, BufferPool, Span
from clnb.runtime.vulkan.pipelines import Resource
from clnb.runtime.vulkan.textures import Texture

# A launch that is kept for a repeat holds no larger buffer meanwhile.
_SMALL_BYTES = 128 << 10
_FEW_WORK_ITEMS = 1 << 15

Group = list[tuple[ArgInfo, Array]]  # arguments that are the same memory


class Holdings:
    """What one prepared launch took from its device. Closing it is safe to repeat."""

    def __init__(self, context: DeviceContext) -> None:
        self._context = context
        self._releases: list[Callable[[], None]] = []
        self.may_be_kept = True  # from one launch to the next
        self.large_buffers: list[Buffer] = []  # that it holds only while the launch runs
        self._held: list[Buffer] = []

    def hold(self, release: Callable[[], None], may_be_kept: bool = True) -> None:
        self._releases.append(release)
        self.may_be_kept &= may_be_kept

    def take(self, size: int, pool: BufferPool | None = None) -> Span:
        span = (pool or self._context.buffers).take(size)
        self.hold(span.buffer.give_back, size <= _SMALL_BYTES)
        return span

    def take_large(self, size: int) -> Span:
        """For contents that need not last from one run to the next."""
        span = self._context.buffers.take(size)
        self.large_buffers.append(span.buffer)
        self._held.append(span.buffer)
        return span

    def give_back_large(self) -> None:
        while self._held:
            self._held.pop().give_back()

    def take_large_again(self) -> bool:
        """False if the pool has let go of one, or has handed it to another owner."""
        for buffer in self.large_buffers:
            if not self._context.buffers.take_again(buffer):
                return False
            self._held.append(buffer)
        return True

    def close(self) -> None:
        self.give_back_large()
        while self._releases:
            self._releases.pop()()


class Bindings:
    """The memory behind one prepared launch's arguments. It keeps no argument alive.

    Its methods take any arguments that are laid out as the first were. With `scratch`, the kernel
    gets copies of the device arrays that it writes, and works on no numpy array in place.
    """

    def __init__(
        self,
        plan: Plan,
        proof: StandingProof | None,
        values: Sequence[Validated],
        groups: Sequence[Group],
        holdings: Holdings,
        scratch: bool,
    ) -> None:
        self._plan, self._context, self._holdings = plan, plan.kernel.context, holdings
        self._proof, self._scratch = proof, scratch
        # Numpy arrays, by ordinal. Small ones are assigned to and from a view of mapped memory.
        self._small_inputs: list[tuple[int, NDArray[Any]]] = []
        self._small_outputs: list[tuple[int, NDArray[Any]]] = []
        self._uploads: list[tuple[int, Span]] = []
        self._downloads: list[tuple[int, Span]] = []
        # What is recorded around the dispatches. A copy's target comes first.
        self._copies_in: list[tuple[Span, Span]] = []
        self._copies_out: list[tuple[Span, Span]] = []
        self._textures: list[tuple[Texture, Span, bool]] = []  # and whether it is written
        # Images that stay on the device: where the kernel uses each, and whether it writes it.
        self._residents: list[tuple[int, Geometry | None, bool]] = []
        self.changed_spans: list[Span] = []  # what a run changes, and the next would start from
        self.depends_on_scalars = False  # an upload is skipped, which other scalars may need
        self.has_numpy_arrays = any(isinstance(group[0][1], np.ndarray) for group in groups)
        self.images = [arg.ordinal for group in groups for arg, _ in group if arg.image]
        self._by_ordinal: dict[int, Resource] = {}
        for group in groups:
            self._bind(group, values)
        self.resources = [self._resource(source, values) for source in plan.kernel.sources]
        self.has_commands = bool(self._copies_in or self._copies_out or self._textures)
        self.numpy_outputs = [at for at, _ in (*self._downloads, *self._small_outputs)]

    # Preparing

    def _bind(self, group: Group, values: Sequence[Validated]) -> None:
        first, array = group[0]
        is_written = any(arg.written for arg, _ in group)
        # How each argument sees the memory: as an image, or with None as a buffer.
        readings = [values[arg.ordinal].geometry if arg.image else None for arg, _ in group]
        if is_written and len(set(readings)) > 1:
            names = " and ".join(f"'{arg.name}'" for arg, _ in group)
            problem = f"{names} are one array, seen in different ways, and the kernel writes it."
            raise ArgumentError(f"{problem} Pass a copy.", first.name)
        for (arg, _), reading in zip(group, readings, strict=True):
            if reading:
                is_filtered = arg.ordinal in self._plan.executable.filtered_images
                self._context.textures.check(arg, reading, is_filtered)
        is_copied = self._scratch and is_written
        if not isinstance(array, DeviceArray):
            span = self._place_numpy(group, array, is_written, values)
        elif is_copied:
            span = self._holdings.take(array.nbytes)
            self._copies_in.append((span, array._span))
        else:
            span = array._span
        resident = values[first.ordinal].image._resident if first.image else None
        resources = {}
        for reading in dict.fromkeys(readings):
            if resident and reading and not reading.buffer and not is_copied:
                self._residents.append((first.ordinal, reading, is_written))
                resources[reading] = resident.texture(reading).resource
                continue
            if resident:
                self._residents.append((first.ordinal, None, is_written))
            resources[reading] = (
                self._as_image(span, reading, is_written) if reading else span.resource
            )
        for (arg, _), reading in zip(group, readings, strict=True):
            self._by_ordinal[arg.ordinal] = resources[reading]
            if arg.ordinal in self._plan.request.addressing.by_address:
                header = self._holdings.take(HEADER_BYTES)
                write_header(self._context, header, span)
                self._by_ordinal[arg.ordinal] = header.resource

    def _place_numpy(
        self, group: Group, array: NDArray[Any], is_written: bool, values: Sequence[Validated]
    ) -> Span:
        context, first = self._context, group[0][0]
        if span := self._borrow(group, array, is_written):
            return span
        is_small = array.nbytes <= _SMALL_BYTES
        # A short launch is done sooner if it reaches over the bus than if it waits for copies.
        is_short = (
            is_small
            and not first.image
            and not self._plan.executable.has_loops_or_atomics
            and math.prod(self._plan.range.global_size) <= _FEW_WORK_ITEMS
        )
        if is_small:
            span = self._holdings.take(array.nbytes, context.host_buffers if is_short else None)
        else:
            span = self._holdings.take_large(array.nbytes)
        is_overwritten = len(group) == 1 and self._is_overwritten(first, array, values)
        inputs = [] if is_overwritten else group[:1]
        outputs = [(arg, each) for arg, each in group if arg.written][:1]
        # Assignment would skip a struct's padding, and a subclass may give it another meaning.
        if not is_small or any(type(a) is not np.ndarray or a.dtype.kind == "V" for _, a in group):
            self._uploads += [(arg.ordinal, span) for arg, _ in inputs]
            self._downloads += [(arg.ordinal, span) for arg, _ in outputs]
            self.changed_spans += [span for _ in outputs]
        elif array.nbytes:
            stage = span
            if span.buffer.mapped is None:
                stage = self._holdings.take(array.nbytes, context.host_buffers)
                self._copies_in += [(span, stage) for _ in inputs]
                self._copies_out += [(stage, span) for _ in outputs]
            self.changed_spans += [stage for _ in outputs]
            self._small_inputs += [(arg.ordinal, stage.view(a.shape, a.dtype)) for arg, a in inputs]
            self._small_outputs += [
                (arg.ordinal, stage.view(a.shape, a.dtype)) for arg, a in outputs
            ]
        return span

    def _borrow(self, group: Group, array: NDArray[Any], is_written: bool) -> Span | None:
        """The array's own memory, if the kernel can use it in place and that is worth it."""
        context = self._context
        if (
            self._scratch
            or not context.borrows_arrays
            or array.nbytes <= _SMALL_BYTES
            or any(arg.kind != "buffer" for arg, _ in group)
            or (is_written and self._plan.executable.checks)  # a fault must leave it as it was
        ):
            return None
        if span := borrow(context.adapter, context.queue, array, is_written):
            self._holdings.hold(span.buffer.give_back, may_be_kept=False)
        return span

    def _is_overwritten(self, arg: ArgInfo, array: Array, values: Sequence[Validated]) -> bool:
        """Whether the kernel is sure to write all of the array, and to read none of it."""
        per_item = dict(self._plan.kernel.kernel.usage.overwritten).get(arg.ordinal, 0)
        range = self._plan.range
        if not range.offset[0] and per_item * range.global_size[0] >= array.nbytes:
            return True
        # A proof holds for these scalars alone, which is worth it only for a large array.
        if self._proof is None or array.nbytes <= _SMALL_BYTES or not arg.written:
            return False
        is_proven = self._proof.overwrites(dict(enumerate(values)), arg.ordinal)
        self.depends_on_scalars |= is_proven
        return is_proven

    def _as_image(self, span: Span, geometry: Geometry, is_written: bool) -> Resource:
        textures = self._context.textures
        if geometry.buffer:
            view = textures.take_view(span, geometry)
            # It must not outlive the buffer, which may be an argument's.
            self._holdings.hold(partial(textures.give_back_view, view), may_be_kept=False)
            return view
        texture = textures.take(geometry)
        self._holdings.hold(partial(textures.give_back, texture), span.nbytes <= _SMALL_BYTES)
        self._textures.append((texture, span, is_written))
        return texture.resource

    def _resource(self, source: ArgInfo | Resource, values: Sequence[Validated]) -> Resource:
        if isinstance(source, Resource):
            variables = self._plan.kernel.variables
            if self._scratch and variables and source == variables.resource:
                copy = self._holdings.take(variables.nbytes)
                self._copies_in.append((copy, variables))
                return copy.resource
            return source
        if source.ordinal in self._by_ordinal:
            return self._by_ordinal[source.ordinal]
        if source.kind == "sampler":
            mask = values[source.ordinal]
            if source.ordinal in self._plan.executable.normalized_samplers:
                mask |= NORMALIZED_BIT
            return self._context.textures.sampler(mask)
        return self._holdings.take(4).resource  # for a null pointer, which is never followed

    # Running, in this order

    def unwrap_images(self, values: Sequence[Any]) -> list[Any]:
        """Put each image's array in its place, and its texels where the kernel will look."""
        for ordinal, geometry, is_written in self._residents:
            values[ordinal]._resident.use(geometry, is_written)
        return [value._array if isinstance(value, Image) else value for value in values]

    def load(self, values: Sequence[Any]) -> None:
        """Afterwards the numpy arrays are free to change."""
        queue = self._context.queue
        if self._small_inputs and queue.completed != queue.recorded:
            queue.wait()  # earlier commands may still use the mapped memory
        for ordinal, view in self._small_inputs:
            view[...] = values[ordinal]
        if self._uploads:
            self._context.transfers.upload([(span, values[at]) for at, span in self._uploads])

    def record_inputs(self) -> None:
        if self._copies_in:
            self._context.transfers.copy(self._copies_in)
        for texture, span, _ in self._textures:
            texture.fill_from(span)

    def record_outputs(self) -> None:
        for texture, span, is_written in self._textures:
            if is_written:
                texture.copy_to(span)
        if self._copies_out:
            self._context.transfers.copy(self._copies_out)

    def store(self, values: Sequence[Any]) -> None:
        """Once the launch has run, fill the numpy arrays that it wrote."""
        if self._downloads:
            self._context.transfers.download([(span, values[at]) for at, span in self._downloads])
        for ordinal, view in self._small_outputs:
            values[ordinal][...] = view

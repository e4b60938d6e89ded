"""Launch a kernel: check its arguments, find its device and its range, and run it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from clnb.errors import ArgumentError, DeviceError
from clnb.interface.compiled import Compiled
from clnb.interface.records import (
    BUFFER_KINDS,
    POD_KINDS,
    ArgInfo,
    KernelInterface,
)
from clnb.runtime.arguments import Array, Checked, Raw, checker, find_owners
from clnb.runtime.arrays import DeviceArray
from clnb.runtime.devices import Device, open_device
from clnb.runtime.ranges import read_size
from clnb.runtime.repeats import Repeat, repeat_key
from clnb.runtime.signatures import SIZE_NAMES, in_source_order
from clnb.runtime.timing import Benchmark, time_execution

if TYPE_CHECKING:
    from clnb.runtime.checking import Recording
    from clnb.runtime.context import DeviceContext
    from clnb.runtime.execution import Execution
    from clnb.runtime.plans import DeviceKernel

Sizes = tuple[Any, Any, Any]  # global_size, local_size and global_offset, as given
_REMEMBERED_LAUNCHES = 64


class Launch:
    """A launch that is done, or, if its arrays are all on the device, maybe still running."""

    __slots__ = ("_batch", "_context", "_kernel", "_values", "global_size")

    def __init__(
        self,
        kernel: KernelInterface,
        values: Sequence[Any],
        global_size: tuple[int, ...],
        context: DeviceContext | None = None,
    ) -> None:
        self._kernel = kernel
        self._values = values
        self._context = context
        self._batch = context.queue.recorded if context else 0
        self.global_size = global_size

    @property
    def kernel_name(self) -> str:
        return self._kernel.name

    @property
    def args(self) -> tuple[ArgInfo, ...]:
        """The kernel's parameters, which say how to read the outputs."""
        return self._kernel.args

    @property
    def outputs(self) -> dict[str, Any]:
        """The arrays and images that the kernel writes, by the names of their parameters."""
        return {
            arg.name: value.array if isinstance(value, Raw) else value
            for arg, value in zip(self._kernel.args, self._values, strict=True)
            if arg.written and arg.kind != "local" and value is not None
        }

    def wait(self) -> Launch:
        if self._context:
            self._context.finish(self._batch)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Launch, (self._kernel, self.wait()._values, self.global_size)

    def __repr__(self) -> str:
        lines = [f"{self.kernel_name} over {self.global_size}"]
        for name, value in self.outputs.items():
            if isinstance(value, np.ndarray):
                value = np.array2string(value, threshold=100, prefix=f"{name} = ")
            lines.append(f"{name} = {value}")
        return "\n".join(lines)


class Launcher:
    def __init__(
        self,
        compiled: Compiled,
        name: str,
        device: Device | None = None,
        check: str = "",
    ) -> None:
        self._compiled = compiled
        self._kernel = kernel = compiled.interface.kernel(name)
        self._check = check
        self._device = device
        self._checkers = [checker(arg) for arg in kernel.args]
        self._buffers = [arg for arg in kernel.args if arg.kind in BUFFER_KINDS]
        used = [arg for arg in kernel.args if arg.used]
        self._memories = [arg for arg in used if arg.kind in BUFFER_KINDS or arg.image]
        self._locals = [arg.ordinal for arg in used if arg.kind == "local"]
        self._samplers = [arg.ordinal for arg in used if arg.kind == "sampler"]
        self._on_devices: dict[DeviceContext, DeviceKernel] = {}
        self._resources = [arg.ordinal for arg in kernel.args if arg.kind not in POD_KINDS]
        self._packers = [
            (arg.ordinal, self._checkers[arg.ordinal])
            for arg in kernel.args
            if arg.kind in POD_KINDS
        ]
        self._repeats: dict[object, Repeat] = {}

    def launch(self, args: Sequence[Any], named: Mapping[str, Any], sizes: Sizes) -> Launch:
        if named or len(args) != len(self._checkers):
            args = in_source_order(self._kernel, args, named)
        key = None if self._check else repeat_key(sizes, args, self._resources)
        try:
            repeat = self._repeats.get(key)
        except TypeError:  # a size is a list
            key = repeat = None
        if repeat and repeat.run(args):
            return Launch(self._kernel, args, repeat.global_size, repeat.context)
        with self._execution(args, sizes) as (execution, global_size):
            if execution is None:
                return Launch(self._kernel, args, global_size)
            execution.load()
            if self._check:
                execution.add_checks(self._compiled.source)
            sets = execution.descriptor_sets()
            execution.record(sets)
            execution.collect()
            if key is not None and execution.is_repeatable:
                if len(self._repeats) >= _REMEMBERED_LAUNCHES:
                    self._repeats.clear()
                self._repeats[key] = Repeat(execution, sets, self._device, self._packers)
            return Launch(self._kernel, args, global_size, execution.context)

    def benchmark(self, args: Sequence[Any], named: Mapping[str, Any], sizes: Sizes) -> Benchmark:
        with self._execution(in_source_order(self._kernel, args, named), sizes) as (execution, _):
            if execution is None:
                return Benchmark((0.0,))
            if self._check:
                execution.add_checks(self._compiled.source)
            return time_execution(execution)

    def trace(self, args: Sequence[Any], named: Mapping[str, Any], sizes: Sizes) -> Recording:
        with self._execution(in_source_order(self._kernel, args, named), sizes) as (execution, _):
            if execution is None:
                raise ArgumentError(
                    "The range is empty, so there is nothing to trace.", "global_size"
                )
            execution.load()
            checked = execution.add_checks(self._compiled.source)
            execution.record(execution.descriptor_sets())
            execution.collect()
            execution.context.watch.wait()
            return checked.trace()

    @contextmanager
    def _execution(
        self, args: Sequence[Any], sizes: Sizes
    ) -> Iterator[tuple[Execution | None, tuple[int, ...]]]:
        """Holds the device's lock. There is nothing to execute for an empty range."""
        values = [check(value) for check, value in zip(self._checkers, args, strict=True)]
        global_size, local_size, offset = map(read_size, SIZE_NAMES, sizes)
        global_size = global_size or self._implied_size(values)
        arrays = [
            (arg, values[arg.ordinal].image._array if arg.image else values[arg.ordinal])
            for arg in self._memories
            if values[arg.ordinal] is not None
        ]
        owners = find_owners(arrays)
        if 0 in global_size:
            yield None, global_size
            return
        context = self._context(arrays)
        from clnb.runtime.execution import Execution
        from clnb.runtime.large_arrays import find_reach
        from clnb.runtime.plans import DeviceKernel, Shape

        by_address, is_wide = find_reach(
            context, self._kernel, self._compiled.interface.max_ubo_bytes, arrays
        )
        if is_wide and self._check == "trace":
            raise DeviceError(
                "A trace follows arrays of less than 2 GiB. Trace a part of this one."
            )
        shape = Shape(
            global_size,
            local_size,
            offset,
            tuple((ordinal, values[ordinal]) for ordinal in self._locals),
            tuple(arg.ordinal for arg in self._memories if values[arg.ordinal] is None),
            _aliases(arrays, owners),
            tuple(
                (arg.ordinal, values[arg.ordinal].geometry.format) for arg, _ in arrays if arg.image
            ),
            tuple((ordinal, values[ordinal]) for ordinal in self._samplers),
            by_address,
            is_wide,
        )
        with context:
            kernel = self._on_devices.get(context)
            if kernel is None:
                kernel = DeviceKernel(context, self._compiled, self._kernel.name, self._check)
                self._on_devices[context] = kernel
            execution = Execution(kernel, kernel.plan(shape), values, arrays, owners, by_address)
            try:
                yield execution, global_size
            finally:
                execution.release()

    def _context(self, arrays: Sequence[tuple[ArgInfo, Array]]) -> DeviceContext:
        """The device that holds the arrays, or else the program's, or else the current one."""
        homes = {array._context: arg for arg, array in arrays if isinstance(array, DeviceArray)}
        if len(homes) > 1:
            places = " and ".join(f"'{arg.name}' is on {home.name}" for home, arg in homes.items())
            raise ArgumentError(
                f"{places}, opened separately. Move one with clnb.to_device(array.get()).",
                list(homes.values())[1].name,
            )
        return next(iter(homes)) if homes else open_device(self._device)

    def _implied_size(self, values: Sequence[Checked]) -> tuple[int, ...]:
        """One work-item for each element, where that has only one meaning."""
        counts = {
            arg.name: array.nbytes // arg.data_type.size if arg.data_type else array.size
            for arg in self._buffers
            if (array := values[arg.ordinal]) is not None
        }
        if self._kernel.usage.dimensions > 1:
            cause = f"it uses {self._kernel.usage.dimensions} dimensions"
        elif not counts:
            cause = "it has no buffer to take the size from"
        elif len(set(counts.values())) > 1:
            sizes = ", ".join(f"'{name}' has {count:,}" for name, count in counts.items())
            cause = f"its buffers differ in their numbers of elements ({sizes})"
        else:
            return (counts.popitem()[1],)
        example = "(width, height)" if self._kernel.usage.dimensions > 1 else "n"
        raise ArgumentError(
            f"'{self._kernel.name}' needs global_size={example}, because {cause}.", "global_size"
        )


def _aliases(
    arrays: Sequence[tuple[ArgInfo, Array]], owners: Sequence[int]
) -> tuple[tuple[int, int], ...]:
    """Buffers that are the same memory as an earlier one. A writable one stands for its group."""
    groups: dict[int, list[ArgInfo]] = {}
    for (arg, _), owner in zip(arrays, owners, strict=True):
        if arg.kind == "buffer":
            groups.setdefault(owner, []).append(arg)
    pairs = []
    for group in groups.values():
        first = min(group, key=lambda arg: arg.address_space == "constant")
        pairs += [(arg.ordinal, first.ordinal) for arg in group if arg is not first]
    return tuple(pairs)

"""Launch a kernel: check its arguments, find its device and its range, and run it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from clnb.errors import ArgumentError, DeviceError
from clnb.interface.compiled import Compiled
from clnb.interface.instruments import Instrument, Instruments
from clnb.interface.records import (
    BUFFER_KINDS,
    POD_KINDS,
    ArgInfo,
    KernelInterface,
)
from clnb.runtime.arguments import Array, Checked, Raw, checker, find_owners
from clnb.runtime.arrays import DeviceArray
from clnb.runtime.devices import Device, open_device
from clnb.runtime.inferred_sizes import (
    implied_range,
    refuse_identical_groups,
    refuse_unasked_dimensions,
)
from clnb.runtime.outcomes import Outcome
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
_Result = TypeVar("_Result")


class Launch:
    """A launch that is done, or, if its arrays are all on the device, maybe still running.

    `number` counts the calls of its kernel, from 1.
    """

    __slots__ = ("_batch", "_context", "_kernel", "_outcome", "_values", "global_size", "number")

    def __init__(
        self,
        kernel: KernelInterface,
        values: Sequence[Any],
        global_size: tuple[int, ...],
        number: int = 0,
        context: DeviceContext | None = None,
        outcome: Outcome | None = None,
    ) -> None:
        self._kernel = kernel
        self._values = values
        self._context = context
        self._batch = context.queue.recorded if context else 0
        self._outcome = outcome
        self.global_size = global_size
        self.number = number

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
        """Wait, and raise this launch's fault, or one that had spoilt its arguments."""
        if context := self._context:
            with context.lock():
                if self._outcome:
                    context.outcomes.raise_for_launch(self._outcome)
                else:
                    context.outcomes.wait(self._batch)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Launch, (self._kernel, self.wait()._values, self.global_size, self.number)

    def __repr__(self) -> str:
        lines = [f"{self.kernel_name} over {self.global_size}"]
        for name, value in self.outputs.items():
            if isinstance(value, np.ndarray):
                value = np.array2string(value, threshold=100, prefix=f"{name} = ")
            lines.append(f"{name} = {value}")
        return "\n".join(lines)


class _Call(NamedTuple):
    """A launch's arguments and sizes, once they have passed their checks."""

    values: list[Checked]
    arrays: list[tuple[ArgInfo, Array]]  # that the kernel uses
    owners: list[int]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    offset: tuple[int, ...] | None
    is_range_given: bool


class Launcher:
    def __init__(
        self,
        compiled: Compiled,
        name: str,
        device: Device | None = None,
        instruments: Instruments = (),
    ) -> None:
        self._compiled = compiled
        self._program = compiled.checked_interface if instruments else compiled.interface
        self._kernel = kernel = self._program.kernel(name)
        self._instruments = instruments
        self._device = device
        self._checkers = [checker(arg) for arg in kernel.args]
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

    def launch(
        self, args: Sequence[Any], named: Mapping[str, Any], sizes: Sizes, number: int
    ) -> Launch:
        if named or len(args) != len(self._checkers):
            args = in_source_order(self._kernel, args, named)
        key = repeat_key(sizes, args, self._resources)
        try:
            repeat = self._repeats.get(key)
        except TypeError:  # a size is a list
            key = repeat = None
        if repeat and (ran := repeat.run(args, number)):
            outcome = None if ran is True else ran
            return Launch(self._kernel, args, repeat.global_size, number, repeat.context, outcome)
        return self._launch_afresh(args, sizes, number, key)

    def _launch_afresh(self, args: Sequence[Any], sizes: Sizes, number: int, key: object) -> Launch:
        call = self._read_call(args, sizes)
        if 0 in call.global_size:
            return Launch(self._kernel, args, call.global_size, number)

        def run(execution: Execution) -> Launch:
            context = execution.context
            if execution.is_on_host:
                context.outcomes.raise_for_arrays(execution.statuses)
            else:
                context.outcomes.raise_if_known(execution.statuses)
            execution.load()
            sets = execution.descriptor_sets()
            execution.record(sets)
            outcome = execution.collect(number)
            if key is not None and execution.is_repeatable:
                if len(self._repeats) >= _REMEMBERED_LAUNCHES:
                    self._repeats.clear()
                self._repeats[key] = Repeat(execution, sets, self._device, self._packers)
            return Launch(self._kernel, args, call.global_size, number, context, outcome)

        return self._execute(call, run)

    def benchmark(self, args: Sequence[Any], named: Mapping[str, Any], sizes: Sizes) -> Benchmark:
        call = self._read_call(in_source_order(self._kernel, args, named), sizes)
        if 0 in call.global_size:
            return Benchmark((0.0,))

        def run(execution: Execution) -> Benchmark:
            execution.context.outcomes.raise_for_arrays(execution.statuses)
            return time_execution(execution)

        return self._execute(call, run)

    def trace(self, args: Sequence[Any], named: Mapping[str, Any], sizes: Sizes) -> Recording:
        call = self._read_call(in_source_order(self._kernel, args, named), sizes)
        if 0 in call.global_size:
            raise ArgumentError("The range is empty, so there is nothing to trace.", "global_size")

        def run(execution: Execution) -> Recording:
            outcomes = execution.context.outcomes
            outcomes.raise_for_arrays(execution.statuses)
            execution.load()
            execution.record(execution.descriptor_sets())
            outcome = execution.collect("a trace")
            assert outcome and execution.checked
            outcomes.raise_for_launch(outcome)
            return execution.checked.trace(execution.label("a trace"))

        return self._execute(call, run)

    def _read_call(self, args: Sequence[Any], sizes: Sizes) -> _Call:
        values = [check(value) for check, value in zip(self._checkers, args, strict=True)]
        given, local_size, offset = map(read_size, SIZE_NAMES, sizes)
        global_size = given or implied_range(self._kernel, values, local_size, offset)
        if self._instruments and 0 not in global_size:
            refuse_unasked_dimensions(self._kernel, global_size)
        arrays = [
            (arg, values[arg.ordinal].image._array if arg.image else values[arg.ordinal])
            for arg in self._memories
            if values[arg.ordinal] is not None
        ]
        owners = find_owners(arrays)
        return _Call(values, arrays, owners, global_size, local_size, offset, bool(given))

    def _execute(self, call: _Call, run: Callable[[Execution], _Result]) -> _Result:
        """Call `run` under the device's lock. A context manager could not be sure to free it."""
        values, arrays, owners, global_size, local_size, offset, is_range_given = call
        context = self._context(arrays)
        from clnb.runtime.execution import Execution
        from clnb.runtime.large_arrays import find_reach
        from clnb.runtime.plans import DeviceKernel, Shape

        by_address, is_wide = find_reach(context, self._kernel, self._program.max_ubo_bytes, arrays)
        if is_wide and Instrument.TRACE in self._instruments:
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
        with context.lock():
            kernel = self._on_devices.get(context)
            if kernel is None:
                kernel = DeviceKernel(context, self._compiled, self._kernel.name, self._instruments)
                self._on_devices[context] = kernel
            plan = kernel.plan(shape)
            is_group_given = local_size or self._kernel.required_size
            if not is_group_given and (self._instruments or not is_range_given):
                refuse_identical_groups(self._kernel, plan.range, is_range_given)
            execution = Execution(kernel, plan, values, arrays, owners, by_address)
            try:
                if self._instruments:
                    execution.add_checks(self._compiled.source)
                return run(execution)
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

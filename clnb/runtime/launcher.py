"""Launch a kernel: find its prepared launch, or validate the call and prepare one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from clnb.errors import ArgumentError, DeviceError, KernelFault
from clnb.interface.compiled import Compiled
from clnb.interface.instruments import BOUNDS_CHECKS, Instrument, Instruments
from clnb.interface.obligations import Proof
from clnb.interface.records import (
    BUFFER_KINDS,
    POD_KINDS,
    ArgInfo,
    KernelInterface,
    Size3,
)
from clnb.interface.variants import Executable
from clnb.runtime.arguments import Array, Local, Raw, Validated, find_owners, validator
from clnb.runtime.arrays import DeviceArray
from clnb.runtime.devices import Device, open_device
from clnb.runtime.images import Image, Sampler
from clnb.runtime.inferred_sizes import (
    implied_range,
    refuse_identical_groups,
    refuse_unasked_dimensions,
)
from clnb.runtime.launching.proofs import LaunchSizes, NeedsPreparing, StandingProof
from clnb.runtime.launching.stand_ins import StandIns
from clnb.runtime.launching.target_limits import for_chosen_groups, warn_past_target
from clnb.runtime.outcomes import Outcome
from clnb.runtime.ranges import Range, find_work_item, plan_range, read_size
from clnb.runtime.signatures import SIZE_NAMES, in_source_order
from clnb.runtime.timing import Benchmark, load_scratch, run_on_scratch, time_launch

if TYPE_CHECKING:
    from clnb.runtime.context import DeviceContext
    from clnb.runtime.instruments.checks import RecordedLaunch
    from clnb.runtime.launching.bindings import Group, Holdings
    from clnb.runtime.launching.device_kernel import DeviceKernel
    from clnb.runtime.launching.plans import Plan, PlanRequest
    from clnb.runtime.launching.prepared import Prepared

Sizes = tuple[Any, Any, Any]  # global_size, local_size and global_offset, as given
_CACHED_LAUNCHES = 64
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

    def _with_arguments(self, values: Sequence[Any]) -> Launch:
        """Name the caller's arguments, in the place of their stand-ins."""
        self._values = values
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


class LaunchRecord(NamedTuple):
    """What a launch was prepared to run. It is plain data, and keeps nothing on the device."""

    device_name: str
    range: Range
    dispatches: tuple[tuple[Executable, Size3], ...]  # the range's, each with its group counts

    @property
    def executable(self) -> Executable:
        """That of the whole groups, where a range has partial ones too."""
        return self.dispatches[0][0]


class Measurement(NamedTuple):
    """A brief benchmark, with what the driver tells of the code that ran."""

    timing: Benchmark
    registers: int | None
    context: DeviceContext


_latest_launches: WeakKeyDictionary[Compiled, dict[str, LaunchRecord]] = WeakKeyDictionary()


def latest_launch(compiled: Compiled, name: str) -> LaunchRecord | None:
    """The kernel's launch that was prepared last. A repeat leaves no record, so costs nothing."""
    return _latest_launches.get(compiled, {}).get(name)


class _Call(NamedTuple):
    """A launch's arguments and sizes, once they are found to be valid."""

    values: list[Validated]
    runnable: list[Any]  # as `Prepared.run` takes them: as given, but with no Raw around an array
    arrays: list[tuple[ArgInfo, Array]]  # that the kernel uses
    groups: list[Group]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    offset: tuple[int, ...] | None
    is_range_given: bool


class _CacheEntry:
    def __init__(self, key: object) -> None:
        self.prepared: Prepared | None = None


class Launcher:
    """Launches one kernel with one set of instruments. `Kernel` objects own it."""

    def __init__(
        self,
        compiled: Compiled,
        name: str,
        device: Device | None = None,
        instruments: Instruments = (),
    ) -> None:
        self._compiled = compiled
        self._program = compiled.interface_for(instruments) if instruments else compiled.interface
        self._kernel = kernel = self._program.kernel(name)
        # Marks keep dead code alive. A call must mean the same with them as without.
        checked = compiled.interface_for(BOUNDS_CHECKS) if instruments else compiled.interface
        self._as_called = checked.kernel(name)
        self._instruments = instruments
        self._device = device
        self._validators = [validator(arg) for arg in self._as_called.args]
        self._resources = [arg.ordinal for arg in kernel.args if arg.kind not in POD_KINDS]
        used = [arg for arg in kernel.args if arg.used]
        self._memories = [arg for arg in used if arg.kind in BUFFER_KINDS or arg.image]
        self._stand_ins = StandIns(kernel, device)
        self._locals = [arg.ordinal for arg in used if arg.kind == "local"]
        self._samplers = [arg.ordinal for arg in used if arg.kind == "sampler"]
        self._planners: dict[DeviceContext, tuple[DeviceKernel, Callable[[PlanRequest], Plan]]] = {}
        self._cache_entry = lru_cache(_CACHED_LAUNCHES)(_CacheEntry)

    def launch(
        self, args: Sequence[Any], named: Mapping[str, Any], sizes: Sizes, number: int
    ) -> Launch:
        if named or len(args) != len(self._validators):
            args = in_source_order(self._kernel, args, named)
        key = _layout_key(sizes, args, self._resources)
        try:
            entry = self._cache_entry(key) if key else None
        except TypeError:  # a size is a list
            entry = None
        prepared = entry.prepared if entry else None
        if prepared and (prepared.on_device or prepared.context is open_device(self._device)):
            try:
                if prepared.has_large_buffers:
                    outcome = prepared.repeat_large(args, number)
                else:
                    outcome = prepared.run(args, number)
            except NeedsPreparing:
                return self._first_launch(args, sizes, number, entry)
            context = prepared.context
            return Launch(self._kernel, args, prepared.global_size, number, context, outcome)
        return self._first_launch(args, sizes, number, entry)

    def _first_launch(
        self, args: Sequence[Any], sizes: Sizes, number: int, entry: _CacheEntry | None
    ) -> Launch:
        if self._stand_ins.are_needed(args):
            with self._stand_ins.replacing(args) as ready:
                return self.launch(ready, {}, sizes, number)._with_arguments(args)
        call = self._read_call(args, sizes)
        if 0 in call.global_size:
            return Launch(self._kernel, args, call.global_size, number)

        def run(prepared: Prepared, _: Holdings) -> Launch:
            outcome = prepared.run(call.runnable, number)
            return Launch(self._kernel, args, call.global_size, number, prepared.context, outcome)

        return self._prepare_and(run, call, entry)

    def benchmark(self, args: Sequence[Any], named: Mapping[str, Any], sizes: Sizes) -> Benchmark:
        def run(prepared: Prepared, holdings: Holdings) -> Benchmark:
            return time_launch(prepared, holdings, call.runnable)

        with self._calling(args, named, sizes) as call:
            if 0 in call.global_size:
                return Benchmark((0.0,))
            return self._prepare_and(run, call, scratch=True)

    def measure(self, args: Sequence[Any], named: Mapping[str, Any], sizes: Sizes) -> Measurement:
        def run(prepared: Prepared, holdings: Holdings) -> Measurement:
            context, built = prepared.context, prepared.plan.steps[0].built
            tells = context.adapter.has("pipelineExecutableInfo")
            timing = time_launch(prepared, holdings, call.runnable, is_brief=True)
            return Measurement(timing, built.pipeline.count_registers() if tells else None, context)

        with self._calling(args, named, sizes) as call:
            _refuse_empty(call)
            return self._prepare_and(run, call, scratch=True)

    def trace(self, args: Sequence[Any], named: Mapping[str, Any], sizes: Sizes) -> RecordedLaunch:
        def run(prepared: Prepared, _: Holdings) -> RecordedLaunch:
            outcomes = prepared.context.outcomes
            outcomes.raise_for_arrays(
                [array._status for _, array in call.arrays if isinstance(array, DeviceArray)]
            )
            outcome = prepared.run(call.runnable, "a trace")
            assert outcome and prepared.checks
            outcomes.raise_for_launch(outcome)
            return prepared.checks.recorded()

        with self._calling(args, named, sizes) as call:
            _refuse_empty(call)
            return self._prepare_and(run, call)

    def rehearse(
        self, args: Sequence[Any], named: Mapping[str, Any], sizes: Sizes, item: object = None
    ) -> RecordedLaunch:
        """Record a launch on copies of its arguments. Its fault is handed over, and not raised."""

        def run(prepared: Prepared, _: Holdings) -> RecordedLaunch:
            checks = prepared.checks
            assert checks
            group, local = find_work_item(checks.facts.range, item)
            checks.set_parameters(group=group, item=local)
            load_scratch(prepared, call.runnable)
            try:
                run_on_scratch(prepared, "a recording")
            except KernelFault as fault:
                return checks.recorded(fault.with_traceback(None))
            return checks.recorded()

        with self._calling(args, named, sizes) as call:
            _refuse_empty(call)
            return self._prepare_and(run, call, scratch=True)

    @contextmanager
    def _calling(
        self, args: Sequence[Any], named: Mapping[str, Any], sizes: Sizes
    ) -> Iterator[_Call]:
        """A call that is not cached, with stand-ins where it needs them."""
        with self._stand_ins.replacing(in_source_order(self._kernel, args, named)) as ready:
            yield self._read_call(ready, sizes)

    def _read_call(self, args: Sequence[Any], sizes: Sizes) -> _Call:
        values = [validate(each) for validate, each in zip(self._validators, args, strict=True)]
        given, local_size, offset = map(read_size, SIZE_NAMES, sizes)
        global_size = given or implied_range(self._as_called, values, local_size, offset)
        if self._instruments and 0 not in global_size:
            refuse_unasked_dimensions(self._as_called, global_size)
        runnable = [
            values[arg.ordinal] if arg.kind in BUFFER_KINDS else args[arg.ordinal]
            for arg in self._kernel.args
        ]
        arrays = [
            (arg, values[arg.ordinal].image._array if arg.image else values[arg.ordinal])
            for arg in self._memories
            if values[arg.ordinal] is not None
        ]
        groups: dict[int, Group] = {}
        for owner, member in zip(find_owners(arrays), arrays, strict=True):
            groups.setdefault(owner, []).append(member)
        return _Call(
            values=values,
            runnable=runnable,
            arrays=arrays,
            groups=list(groups.values()),
            global_size=global_size,
            local_size=local_size,
            offset=offset,
            is_range_given=bool(given),
        )

    def _prepare_and(
        self,
        run: Callable[[Prepared, Holdings], _Result],
        call: _Call,
        entry: _CacheEntry | None = None,
        scratch: bool = False,
    ) -> _Result:
        """Call `run` under the device's lock. A context manager could not be sure to free it."""
        context = self._context(call.arrays)
        # Only now, since these need a Vulkan loader, and opening the device has found one.
        from clnb.runtime.launching.bindings import Holdings
        from clnb.runtime.launching.prepared import Prepared

        with context.lock():
            plan, proof = self._plan(context, call)
            holdings, is_kept = Holdings(context), False
            try:
                prepared = Prepared(
                    plan, proof, call.values, call.groups, self._validators, holdings, scratch
                )
                self._record(plan, context)
                if entry and holdings.may_be_kept:
                    is_kept = True
                    context.when_dropped(prepared, holdings.close)
                    entry.prepared = prepared
                return run(prepared, holdings)
            finally:
                if is_kept:
                    holdings.give_back_large()
                else:
                    holdings.close()

    def _record(self, plan: Plan, context: DeviceContext) -> None:
        dispatches = tuple((step.built.executable, step.group_counts) for step in plan.steps)
        record = LaunchRecord(context.name, plan.range, dispatches)
        _latest_launches.setdefault(self._compiled, {})[self._kernel.name] = record

    def _plan(self, context: DeviceContext, call: _Call) -> tuple[Plan, StandingProof | None]:
        from clnb.runtime.launching.device_kernel import DeviceKernel
        from clnb.runtime.launching.large_arrays import find_addressing
        from clnb.runtime.launching.plans import PlanRequest, planner

        kernel, values = self._kernel, call.values
        addressing = find_addressing(context, kernel, self._program.max_ubo_bytes, call.arrays)
        if addressing.is_wide and Instrument.TRACE in self._instruments:
            raise DeviceError(
                "A trace follows arrays of less than 2 GiB. Trace a part of this one."
            )
        if context not in self._planners:
            on_device = DeviceKernel(context, self._compiled, kernel.name, self._instruments)
            self._planners[context] = on_device, planner(on_device)
        on_device, make_plan = self._planners[context]
        range = self._range(context, call)
        local_bytes = tuple((ordinal, values[ordinal]) for ordinal in self._locals)
        warn_past_target(kernel, range.local_size, local_bytes, self._compiled.target)
        proof = None
        if on_device.prover:
            room = (*local_bytes, *((arg.ordinal, array.nbytes) for arg, array in call.arrays))
            sizes = LaunchSizes(
                range.dimensions, range.global_size, range.local_size, range.offset, room
            )
            proof = StandingProof(on_device.prover, sizes, dict(enumerate(values)))
        images = [arg.ordinal for arg, _ in call.arrays if arg.image]
        request = PlanRequest(
            range=range,
            proof=proof.proof if proof else Proof(),
            local_bytes=local_bytes,
            nulls=tuple(arg.ordinal for arg in self._memories if values[arg.ordinal] is None),
            aliases=_aliases(call.groups),
            image_formats=tuple((ordinal, values[ordinal].geometry.format) for ordinal in images),
            sampler_masks=tuple((ordinal, values[ordinal]) for ordinal in self._samplers),
            addressing=addressing,
        )
        return make_plan(request), proof

    def _range(self, context: DeviceContext, call: _Call) -> Range:
        kernel, sizes = self._as_called, (call.global_size, call.local_size, call.offset)
        is_group_given, limits = call.local_size or kernel.required_size, context.limits
        if not is_group_given:
            limits = for_chosen_groups(limits, self._compiled.target)
        range = plan_range(kernel, *sizes, limits, context.name, self._compiled.may_pad)
        if not is_group_given and (self._instruments or not call.is_range_given):
            refuse_identical_groups(kernel, range, call.is_range_given)
        return range

    def _context(self, arrays: Sequence[tuple[ArgInfo, Array]]) -> DeviceContext:
        """The device that holds the arrays, or else the program's, or else the current one."""
        homes = {array._context: arg for arg, array in arrays if isinstance(array, DeviceArray)}
        if len(homes) > 1:
            places = " and ".join(f"'{arg.name}' is on {home.name}" for home, arg in homes.items())
            raise ArgumentError(
                f"{places}, opened separately. Move one with clnb.to_device(array).",
                list(homes.values())[1].name,
            )
        return next(iter(homes)) if homes else open_device(self._device)


def _refuse_empty(call: _Call) -> None:
    if 0 in call.global_size:
        raise ArgumentError("The range is empty, so there is nothing to record.", "global_size")


def _layout_key(
    sizes: Sizes, args: Sequence[Any], resources: Sequence[int]
) -> tuple[object, ...] | None:
    """Equal keys mean that the arguments are just as valid, and need the same memory.

    None is for arguments that must be validated each time.
    """
    key: list[object] = [sizes]
    on_host: list[NDArray[Any]] = []
    for ordinal in resources:
        value = args[ordinal]
        kind = value.__class__
        if kind is DeviceArray and (span_key := value._storage.key):  # as below, in fewer steps
            key += span_key, value._layout_key
            continue
        if kind is Image:
            key.append((value._normalized, value._resident and value._resident.serial))
            value = value._array
            kind = value.__class__
        if kind is DeviceArray or kind is Local:
            if (own_key := value._key) is None:
                return None
            key.append(own_key)
        elif kind is np.ndarray:
            # Assignment copes with any strides, but only a plain block cannot overlap itself.
            flags, dtype = value.flags, value.dtype
            if not flags.forc or dtype.kind == "V":
                return None
            for other in on_host:
                are_apart = flags.owndata and other.flags.owndata and value is not other
                if not are_apart and np.may_share_memory(value, other):
                    return None
            key += dtype, value.shape, flags.writeable
            on_host.append(value)
        elif value is None or kind is Sampler:
            key.append(value)
        else:
            return None
    return tuple(key)


def _aliases(groups: Sequence[Group]) -> tuple[tuple[int, int], ...]:
    """Buffers that are the same memory as an earlier one. A writable one stands for its group."""
    pairs = []
    for group in groups:
        if args := [arg for arg, _ in group if arg.kind == "buffer"]:
            first = min(args, key=lambda arg: arg.address_space == "constant")
            pairs += [(arg.ordinal, first.ordinal) for arg in args if arg is not first]
    return tuple(pairs)

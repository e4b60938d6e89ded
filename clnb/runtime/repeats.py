"""Run a launch again with little but its by-value arguments and its arrays' contents changed.

A repeat is over in microseconds, so this counts its calls.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.runtime.arguments import Local
from clnb.runtime.arrays import DeviceArray
from clnb.runtime.devices import Device, open_device
from clnb.runtime.forks import refuse_after_fork
from clnb.runtime.labels import LaunchLabel

if TYPE_CHECKING:
    from clnb.runtime.execution import Execution
    from clnb.runtime.memory import Buffer
    from clnb.runtime.outcomes import Outcome
    from clnb.runtime.queue import Batch
    from clnb.runtime.vk import Handle

# Larger numpy arrays take so long to copy that the general path's overhead does not matter.
SMALL_BYTES = 128 << 10
_IMMUTABLE, _MAY_CHANGE = (int, float, np.number), object()


def repeat_key(sizes: object, args: Sequence[Any], resources: Sequence[int]) -> object:
    """Equal keys mean that these arguments pass the same checks and need the same buffers."""
    key = [sizes]
    on_host: list[NDArray[Any]] = []
    for ordinal in resources:
        value = args[ordinal]
        kind = value.__class__
        if kind is DeviceArray or kind is Local:
            key.append(value._key)
        elif kind is np.ndarray and value.nbytes <= SMALL_BYTES:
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
        else:
            return None
    return tuple(key)


class _Copy(NamedTuple):
    """A numpy argument's way to the kernel, or back."""

    ordinal: int
    view: NDArray[Any]  # of `stage`
    stage: Buffer
    buffer: Buffer  # which is `stage` itself, if the host can reach it


class Repeat:
    """Keeps the buffers that a finished execution used for its numpy arrays and its checks."""

    def __init__(
        self,
        execution: Execution,
        sets: Sequence[Handle | None],
        device: Device | None,
        packers: Sequence[tuple[int, Callable[[Any], bytes]]],
    ) -> None:
        self._batch: Batch | None = None
        self._owned: set[Buffer] = set()
        self.context = context = execution.context
        self._checked = execution.checked
        self._owned.update(execution.hand_over_checks())
        self._is_recorded = False  # whether the batch holds `_commands`
        self._kernel = execution.kernel
        self._epoch = self._kernel.epoch
        self._plan = execution.plan
        self._sets = sets
        self._device = device
        self._packers = packers
        self._given: list[tuple[int, object]] = [(ordinal, _MAY_CHANGE) for ordinal, _ in packers]
        self._values = {ordinal: execution.values[ordinal] for ordinal, _ in packers}
        self._commands = self._kernel.commands(self._plan, sets, self._values)
        self.global_size = self._plan.range.global_size[: self._plan.range.dimensions]
        self._on_device = [arg.ordinal for arg, _ in execution.on_device]
        self._written = [arg.ordinal for arg, _ in execution.on_device if arg.written]
        self._waits = execution.is_on_host
        self._inputs: list[_Copy] = []
        self._outputs: list[_Copy] = []
        for arg, array, buffer, is_uploaded in execution.hand_over_buffers():
            stage = buffer if buffer.mapped is not None else context.host_buffers.take(array.nbytes)
            self._owned |= {buffer, stage}
            if array.nbytes:
                view: NDArray[Any] = np.ndarray(array.shape, array.dtype, stage.mapped)
                copy = _Copy(arg.ordinal, view, stage, buffer)
                if is_uploaded:
                    self._inputs.append(copy)
                if arg.written:
                    self._outputs.append(copy)

    def __del__(self) -> None:
        if not hasattr(self, "context"):  # an interrupt came first
            return
        queue, owned, batch = self.context.queue, self._owned, self._batch

        def release() -> None:
            for buffer in owned:
                buffer.give_back()
            if batch:
                queue.when_done(lambda: queue.free(batch))

        self.context.released.append(release)

    def run(self, args: Sequence[Any], number: int) -> Outcome | bool:
        """False means that this is out of date, and that nothing ran. True means no fault."""
        context = self.context
        queue = context.queue
        refuse_after_fork()
        if not self._on_device and context is not open_device(self._device):
            return False
        with queue.lock:
            if self._epoch != self._kernel.epoch or queue.is_lost:
                return False
            for ordinal, value in self._given:
                if args[ordinal] is not value:
                    self._take_values(args)
                    break
            if self._checked:
                return self._run_with_outcome(args, number)
            for ordinal in self._on_device:
                status = args[ordinal]._status
                if status.pending or status.incidents:
                    return self._run_with_outcome(args, number)
            if queue.completed != queue.recorded:
                if not self._waits:
                    updates, dispatches = self._commands
                    if updates or len(dispatches) > 1 or not queue.dispatch_again(dispatches[0]):
                        self._kernel.record(self._commands)
                        queue.submit_soon()
                    return True
                queue.wait()  # an interrupted run may still use the buffers
            for ordinal, view, _, _ in self._inputs:
                view[...] = args[ordinal]
            batch = self._batch
            if batch is None or not self._is_recorded:
                self._batch = batch = batch or queue.new_batch()
                queue.record_apart(batch, self._record, self._waits or context.buffers.is_mapped)
                self._is_recorded = True
            queue.replay(batch)
            if context.released:
                context.run_releases()
            if self._waits:
                context.outcomes.wait()
                for ordinal, view, _, _ in self._outputs:
                    args[ordinal][...] = view
        return True

    def _run_with_outcome(self, args: Sequence[Any], number: int) -> Outcome | bool:
        """For a launch that is checked, or whose arrays an earlier launch may spoil."""
        context, checked = self.context, self._checked
        used = [args[ordinal]._status for ordinal in self._on_device]
        written = [args[ordinal]._status for ordinal in self._written]
        if context.released:
            context.run_releases()
        if self._waits:
            context.outcomes.raise_for_arrays(used)
            context.queue.wait()  # an interrupted run may still use the buffers
            for ordinal, view, _, _ in self._inputs:
                view[...] = args[ordinal]
        else:
            context.outcomes.raise_if_known(used)
        if checked:
            checked.prepare()
        self._record()
        report = None
        if checked:
            label = LaunchLabel(self._kernel.kernel, number, self.global_size, self._values)
            report = checked.request_report(label, bool(written))
        outcome = context.outcomes.add(used, written, report)
        if not self._waits:
            context.queue.submit_soon()
            return outcome or True
        context.outcomes.wait()
        if outcome:
            context.outcomes.raise_for_launch(outcome)
        for ordinal, view, _, _ in self._outputs:
            args[ordinal][...] = view
        return True

    def _take_values(self, args: Sequence[Any]) -> None:
        values, given = {}, []
        for ordinal, pack in self._packers:
            value = args[ordinal]
            values[ordinal] = pack(value)
            given.append((ordinal, value if isinstance(value, _IMMUTABLE) else _MAY_CHANGE))
        if values != self._values:
            commands = self._kernel.commands(self._plan, self._sets, values)
            self._commands, self._values, self._is_recorded = commands, values, False
        self._given = given

    def _record(self) -> None:
        self._copy([(each.buffer, each.stage, each.view.nbytes) for each in self._inputs])
        self._kernel.record(self._commands)
        self._copy([(each.stage, each.buffer, each.view.nbytes) for each in self._outputs])

    def _copy(self, copies: list[tuple[Buffer, Buffer, int]]) -> None:
        if needed := [each for each in copies if each[0] is not each[1]]:
            commands = self.context.queue.step()
            for each in needed:
                self.context.transfers.copy(commands, *each)

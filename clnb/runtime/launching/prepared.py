"""The one launch path: a launch is prepared once, and then run as often as it is repeated.

A repeat is over in microseconds, so `run` makes few calls.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from clnb.interface.records import POD_KINDS
from clnb.runtime.arguments import BoundImage, Validated
from clnb.runtime.arrays import DeviceArray
from clnb.runtime.forks import refuse_after_fork
from clnb.runtime.instruments.checks import Checks, LaunchReport, launch_facts
from clnb.runtime.instruments.labels import LaunchLabel
from clnb.runtime.launching.bindings import Bindings, Group, Holdings
from clnb.runtime.launching.device_kernel import with_values
from clnb.runtime.launching.plans import Plan
from clnb.runtime.launching.printing import print_output
from clnb.runtime.launching.proofs import NeedsPreparing, StandingProof
from clnb.runtime.outcomes import Outcome
from clnb.runtime.vulkan.clock import Clock
from clnb.runtime.vulkan.memory import Span
from clnb.runtime.vulkan.queue import Batch, Dispatch

_IMMUTABLE, _MAY_CHANGE = (int, float, np.number), object()


class Prepared:
    """A launch with its pipelines, memory and descriptors in place.

    It runs any arguments that are laid out as the first were. Its maker closes `holdings`, or has
    them closed when this is dropped.
    """

    def __init__(
        self,
        plan: Plan,
        proof: StandingProof | None,
        values: Sequence[Validated],
        groups: Sequence[Group],
        validators: Sequence[Callable[[Any], Validated]],
        holdings: Holdings,
        scratch: bool = False,
    ) -> None:
        self.context = context = plan.kernel.context
        self.global_size = plan.range.global_size[: plan.range.dimensions]
        self.bindings = Bindings(plan, proof, values, groups, holdings, scratch)
        self.plan, self._kernel, self._holdings = plan, plan.kernel, holdings
        kernel, resources = plan.kernel.kernel, self.bindings.resources
        self.checks = None
        if plan.executable.checks:
            source = plan.kernel.compiled.source
            facts = launch_facts(kernel, source, plan.executable.checks, plan.range, values)
            self.checks = Checks(context, facts, len(values), holdings.take)
            resources = resources + [span.resource for span in self.checks.spans]
        self._resources = resources
        on_device = [(arg, a) for group in groups for arg, a in group if isinstance(a, DeviceArray)]
        self.on_device = [arg.ordinal for arg, _ in on_device]
        self._written = [arg.ordinal for arg, _ in on_device if arg.written]
        self._waits = _is_on_host(values)
        self.has_large_buffers = bool(holdings.large_buffers)
        self._writes_mapped = context.buffers.is_mapped or any(
            arg.written and array._span.mapped is not None for arg, array in on_device
        )
        has_more = plan.kernel.value_blocks or plan.kernel.printf_span or self.bindings.has_commands
        self._is_lone = len(plan.steps) == 1 and not (plan.is_long or self.checks or has_more)
        by_value = [arg.ordinal for arg in kernel.args if arg.kind in POD_KINDS]
        self._validators = validators
        self._packed: dict[int, bytes] = {ordinal: values[ordinal] for ordinal in by_value}
        # The objects that those bytes came from. The same object again needs no packing.
        self._nothing_given = dict.fromkeys(by_value, _MAY_CHANGE)
        self._given: dict[int, object] = self._nothing_given
        self._proof, self._in_proof = proof, proof.prover.ordinals if proof else frozenset()
        self._may_replay = False
        self._batch: Batch | None = None  # what a repeat submits, if the device is idle
        self._batch_report: Span | None = None  # where that copies its report
        self._find_descriptor_sets()

    def _find_descriptor_sets(self) -> None:
        kernel, resources, steps = self._kernel, self._resources, []
        key = tuple(each.key for each in resources)
        for step in self.plan.steps:
            pipeline = step.built.pipeline
            found = pipeline.find_sets(key)
            if found is None and resources:
                if pipeline.is_full:
                    self.context.queue.wait()
                    kernel.epoch += 1
                found = pipeline.write_sets(key, resources)
            steps.append((pipeline, found, step.push_constants, step.group_counts))
        self._steps = steps
        self._fill_in(self._packed)
        self._epoch = kernel.epoch

    def _fill_in(self, packed: dict[int, bytes]) -> None:
        """Make the commands for these by-value arguments."""
        kernel, dispatches = self._kernel, []
        updates = kernel.value_updates(packed) if kernel.value_blocks else []
        for pipeline, sets, block, group_counts in self._steps:
            pushed = with_values(block, kernel.pushed_fields, packed)
            dispatches.append(Dispatch(pipeline, sets, pushed, group_counts))
        self._lone_dispatch = dispatches[0] if self._is_lone else None
        self._updates, self._dispatches, self._packed = updates, dispatches, packed
        self._is_batch_current = False

    def _pack(self, values: Sequence[Any]) -> None:
        packed, given, bears_on_proof = self._packed.copy(), self._given.copy(), False
        for ordinal, old in self._given.items():
            if (value := values[ordinal]) is not old:
                packed[ordinal] = data = self._validators[ordinal](value)
                given[ordinal] = value if isinstance(value, _IMMUTABLE) else _MAY_CHANGE
                bears_on_proof |= ordinal in self._in_proof and data != self._packed[ordinal]
        if bears_on_proof and self._proof and not self._proof.holds_for(packed):
            raise NeedsPreparing
        if packed != self._packed:
            if self.bindings.depends_on_scalars:
                raise NeedsPreparing
            self._given = self._nothing_given  # in case an interrupt comes
            self._fill_in(packed)
        self._given = given

    def run(self, values: Sequence[Any], occasion: int | str) -> Outcome | None:
        """With a numpy array, wait and fill it. The outcome is None where no fault can come."""
        context, bindings, checks = self.context, self.bindings, self.checks
        queue, outcomes = context.queue, context.outcomes
        refuse_after_fork()
        with queue.lock:
            if queue.is_lost:
                queue.refuse_if_lost()
            if self._epoch != self._kernel.epoch:
                self._find_descriptor_sets()
            for ordinal, value in self._given.items():
                if values[ordinal] is not value:
                    self._pack(values)
                    break
            if bindings.images:
                values = bindings.unwrap_images(values)
            may_fault = checks is not None
            for ordinal in self.on_device:
                status = values[ordinal]._status
                if status.pending or status.incidents:
                    may_fault = True
            if may_fault:
                used = [values[ordinal]._status for ordinal in self.on_device]
                if self._waits:
                    outcomes.raise_for_arrays(used)
                else:
                    outcomes.raise_if_known(used)
            if self._waits:
                bindings.load(values)
            if checks:
                context.stop_flag.resume()

            report, is_held_back = None, False
            if queue.completed == queue.recorded and self._may_replay:
                if self._is_batch_current and self._batch and not checks:
                    queue.replay(self._batch)
                else:
                    report = self._replay(occasion)
            elif not self._lone_dispatch:
                report, is_held_back = self.record(occasion), True
                self._may_replay = not self.plan.is_long
            elif not queue.dispatch_again(self._lone_dispatch):
                queue.step()
                queue.dispatch(self._lone_dispatch)
                self._may_replay = is_held_back = True

            outcome = None
            if may_fault:
                written = [values[ordinal]._status for ordinal in self._written]
                outcome = outcomes.add(used, written, report)
            if context.released:
                context.run_releases()
            if self._kernel.printf_span:  # first, since what a kernel printed may explain its fault
                print_output(context.transfers, self._kernel.printf_span, self.plan.executable)
            if self._waits:
                if outcome:
                    outcomes.raise_for_launch(outcome)
                else:
                    outcomes.wait()
                bindings.store(values)
            elif is_held_back:
                queue.submit_soon()
        return outcome

    def repeat_large(self, values: Sequence[Any], occasion: int | str) -> Outcome | None:
        """Run a launch whose large buffers went back to their pool after its last run."""
        with self.context.lock():
            try:
                if not self._holdings.take_large_again():
                    raise NeedsPreparing
                return self.run(values, occasion)
            finally:
                self._holdings.give_back_large()

    def record(self, occasion: int | str, clock: Clock | None = None) -> LaunchReport | None:
        """Add one run to the queue. A clock times its dispatches alone."""
        if not self.checks:
            self._record(None, clock)
            return None
        copy = self.context.host_buffers.take(self.checks.copy_bytes)
        self._record(copy, clock)
        label = LaunchLabel(self._kernel.kernel, occasion, self.global_size, self._packed)
        return LaunchReport(self.checks, copy, label, bool(self._written))

    def _replay(self, occasion: int | str) -> LaunchReport | None:
        """Submit commands that are recorded already. The device is idle."""
        context, queue, checks = self.context, self.context.queue, self.checks
        if self._batch is None:
            if checks:
                self._batch_report = self._holdings.take(checks.copy_bytes, context.host_buffers)
            self._batch = queue.new_batch()
            self._holdings.hold(partial(queue.when_done, partial(queue.free, self._batch)))
        copy = self._batch_report
        if not self._is_batch_current:
            for_host = self._waits or checks is not None or self._writes_mapped
            queue.record_apart(self._batch, partial(self._record, copy), for_host)
            self._is_batch_current = True
        if checks is None or copy is None:
            queue.replay(self._batch)
            return None
        context.outcomes.collect()  # the last run's report may be in the copy, unread
        queue.replay(self._batch)
        label = LaunchLabel(self._kernel.kernel, occasion, self.global_size, self._packed)
        return LaunchReport(checks, copy, label, bool(self._written), lender=self)

    def _record(self, report_copy: Span | None, clock: Clock | None = None) -> None:
        queue, transfers = self.context.queue, self.context.transfers
        self.bindings.record_inputs()
        if self.checks:
            self.checks.record_reset()
        if self._updates:
            transfers.update(self._updates)
        if self._kernel.printf_span:
            transfers.clear([self._kernel.printf_span.part(0, 4)])  # its count of words
        for dispatch in self._dispatches:
            commands = queue.step()
            if clock and dispatch is self._dispatches[0]:
                clock.start(commands)
            queue.dispatch(dispatch)
            if clock and dispatch is self._dispatches[-1]:
                clock.stop(commands)
            if self.plan.is_long:
                queue.submit()
        self.bindings.record_outputs()
        if self.checks and report_copy:
            self.checks.record_copy(report_copy)


def _is_on_host(values: Sequence[Validated]) -> bool:
    """Unused arguments count too. With no array at all, no later read would wait for a launch."""
    given = (each.image._array if isinstance(each, BoundImage) else each for each in values)
    arrays = [each for each in given if isinstance(each, np.ndarray | DeviceArray)]
    return not arrays or any(isinstance(each, np.ndarray) for each in arrays)

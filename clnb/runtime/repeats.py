"""Run a launch again with little but its by-value arguments and its arrays' contents changed."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from clnb.runtime.arguments import Checked, Local
from clnb.runtime.arrays import DeviceArray

if TYPE_CHECKING:
    from clnb.runtime.execution import Execution
    from clnb.runtime.memory import Buffer
    from clnb.runtime.vk import Handle

# Larger numpy arrays take so long to copy that the general path's overhead does not matter.
_SMALL_BYTES = 128 << 10


def repeat_key(resources: Sequence[Any]) -> tuple[object, ...] | None:
    """Equal keys mean that these arguments pass the same checks and need the same buffers."""
    key: list[object] = []
    on_host = []
    for value in resources:
        kind = value.__class__
        if kind is DeviceArray or kind is Local:
            key.append(value._key)
        elif kind is np.ndarray and value.nbytes <= _SMALL_BYTES and value.dtype.kind != "V":
            # Assignment copes with any strides, but only a plain block cannot overlap itself.
            flags = value.flags
            if not flags.forc:
                return None
            key.append((value.dtype, value.shape, flags.writeable))
            on_host.append(value)
        else:
            return None
    for one, other in combinations(on_host, 2):
        if np.may_share_memory(one, other):
            return None
    return tuple(key)


class Repeat:
    """Keeps the buffers that a finished execution used for its numpy arrays."""

    def __init__(self, execution: Execution, sets: Sequence[Handle | None]) -> None:
        self._kernel = execution.kernel
        self._epoch = self._kernel.epoch
        self._plan = execution.plan
        self._sets = sets
        self.context = context = execution.context
        self.global_size = self._plan.range.global_size[: self._plan.range.dimensions]
        self.follows_current_device = not execution.uses_device_arrays
        self._waits = execution.is_on_host
        self._inputs: list[tuple[int, Any, Buffer, Buffer]] = []
        self._outputs: list[tuple[int, Any, Buffer, Buffer]] = []
        self._owned: list[tuple[Buffer, Buffer]] = []
        for arg, array, buffer, is_uploaded in execution.hand_over_buffers():
            stage = buffer if buffer.mapped is not None else context.host_buffers.take(array.nbytes)
            assert stage.mapped is not None
            view = stage.mapped[: array.nbytes].view(array.dtype).reshape(array.shape)
            self._owned.append((buffer, stage))
            if array.nbytes:
                self._inputs += [(arg.ordinal, view, buffer, stage)] * is_uploaded
                self._outputs += [(arg.ordinal, view, buffer, stage)] * arg.written
        self._is_staged = any(buffer is not stage for buffer, stage in self._owned)

    def __del__(self) -> None:
        context, owned = self.context, self._owned

        def release() -> None:
            for buffer, stage in owned:
                context.buffers.give_back(buffer)
                if stage is not buffer:
                    context.host_buffers.give_back(stage)

        context.released.append(release)

    def run(self, values: Sequence[Checked]) -> bool:
        """The caller holds the device's lock. False means that this is out of date."""
        if self._epoch != self._kernel.epoch:
            return False
        context = self.context
        queue = context.queue
        if not self._waits:
            self._kernel.record(self._plan, self._sets, values)
            queue.submit_soon()
            return True
        if queue.completed != queue.recorded:  # an interrupted run may still use the buffers
            queue.wait()
        for ordinal, view, _, _ in self._inputs:
            view[...] = values[ordinal]
        if self._is_staged:
            commands = queue.step()
            for _, view, buffer, stage in self._inputs:
                context.transfers.copy(commands, buffer, stage, view.nbytes)
        self._kernel.record(self._plan, self._sets, values)
        if self._is_staged:
            commands = queue.step()
            for _, view, buffer, stage in self._outputs:
                context.transfers.copy(commands, stage, buffer, view.nbytes)
        context.watch.wait()
        for ordinal, view, _, _ in self._outputs:
            values[ordinal][...] = view
        return True

"""The device memory that an array and its views share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from clnb.runtime.outcomes import ArrayStatus

if TYPE_CHECKING:
    from clnb.runtime.context import DeviceContext
    from clnb.runtime.vulkan.memory import Span


class Storage:
    """A span of a buffer of its own, which goes back to the pool when this is dropped.

    A fault that reaches any part of it reaches all of it.
    """

    def __init__(self, context: DeviceContext, nbytes: int) -> None:
        self.context = context
        self.status = ArrayStatus()
        with context.lock():
            self.span: Span = context.buffers.take(nbytes)
            context.when_dropped(self, self.span.buffer.give_back)
        # Equal for a later storage in this span, which a launch cannot tell apart.
        self.key = f"{self.span.buffer.serial} {self.span.offset} {nbytes}"

    def copy_from(self, source: Storage, to: int, at: int, nbytes: int) -> None:
        """Queue a copy of bytes. A fault passes through it as it does through a launch."""
        context, used = self.context, [self.status, source.status]
        with context.lock():
            context.outcomes.raise_if_known(used)
            context.transfers.copy([(self.span.part(to, nbytes), source.span.part(at, nbytes))])
            context.outcomes.add(used, [self.status])
            context.queue.submit_soon()

"""The device memory that an array and its views share, and that another library may borrow."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from clnb.runtime.outcomes import ArrayStatus

if TYPE_CHECKING:
    from clnb.runtime.context import DeviceContext
    from clnb.runtime.storage.cuda_buffers import CudaBuffers
    from clnb.runtime.vulkan.memory import Span


class Loan:
    """What a borrower holds. It keeps the storage alive."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage


class Storage:
    """A span of a buffer of its own, which goes back to its pool when this is dropped.

    A fault that reaches any part of it reaches all of it. While it is lent, its `key` is None, and
    clnb takes turns with the borrowers: its work starts after `wait_for_borrowers`, and is
    finished before the caller goes on.
    """

    def __init__(
        self,
        context: DeviceContext,
        nbytes: int,
        cuda: CudaBuffers | None = None,
        in_host_memory: bool = False,
    ) -> None:
        self.context = context
        self.status = ArrayStatus()
        self.cuda = cuda  # the pool that its buffer is from, if CUDA reaches it
        self._loans: WeakSet[Loan] | None = None
        pool = cuda or (context.host_buffers if in_host_memory else context.buffers)
        with context.lock():
            self.span: Span = pool.take(nbytes)
            self._owned = [self.span]
            context.give_back_with(self, self._owned)
        self.key: str | None = self._span_key()

    def _span_key(self) -> str:
        """Equal for a later storage in this span, which a launch cannot tell apart."""
        buffer, offset, nbytes = self.span
        return f"{buffer.serial} {offset} {nbytes}"

    @property
    def is_lent(self) -> bool:
        return self.key is None

    @property
    def addresses(self) -> range:
        """Where CUDA or else the host finds it. One of them must."""
        if self.cuda:
            start = self.cuda.address_of(self.span)
        else:
            assert self.span.mapped is not None
            start = self.span.mapped.ctypes.data
        return range(start, start + self.span.nbytes)

    def has_lent(self, array: NDArray[Any]) -> bool:
        """Whether the numpy array lies in this memory."""
        mapped = self.span.mapped if self.is_lent else None
        return mapped is not None and bool(np.may_share_memory(mapped, array))

    def copy_from(self, source: Storage, to: int, at: int, nbytes: int) -> None:
        """Queue a copy of bytes. A fault passes through it as it does through a launch."""
        context, used = self.context, [self.status, source.status]
        with context.lock():
            self.wait_for_borrowers()
            source.wait_for_borrowers()
            context.outcomes.raise_if_known(used)
            context.transfers.copy([(self.span.part(to, nbytes), source.span.part(at, nbytes))])
            context.outcomes.add(used, [self.status])
            if self.is_lent or source.is_lent:
                self.settle()
            else:
                context.queue.submit_soon()

    def settle(self) -> None:
        """Wait for all launches, and raise a fault that has reached it."""
        with self.context.lock():
            self.context.outcomes.wait()
            self.context.outcomes.raise_for_arrays([self.status])

    def lend(self, cuda: CudaBuffers | None) -> Loan:
        """To the host, or to CUDA. For CUDA it first moves, once, to a buffer that CUDA reaches."""
        with self.context.lock():
            if cuda and not self.cuda:
                self._owned.append(moved := cuda.take(self.span.nbytes))
                self.context.transfers.copy([(moved, self.span)])
                self.span, self.cuda, self.key = moved, cuda, None
                self._owned.pop(0).buffer.give_back()
            self.settle()
            self.key, self._loans = None, self._loans or WeakSet()
            self._loans.add(loan := Loan(self))
            self.context.loans.add(loan)
        return loan

    def wait_for_borrowers(self) -> None:
        """The last one may have left work queued, so a loan ends only here."""
        if self.is_lent:
            with self.context.lock():
                has_borrowers = bool(self._loans)
                if self.cuda:
                    self.cuda.gpu.wait()
                if not has_borrowers:
                    self.key = self._span_key()

    def take_turn(self) -> Storage:
        """The same memory as if it were not lent. Keep this one alive, and `settle` it after."""
        self.wait_for_borrowers()
        twin = copy.copy(self)
        twin.key = self._span_key()
        return twin

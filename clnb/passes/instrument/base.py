"""What the code generator of an instrument can be told."""

from __future__ import annotations

from typing import NamedTuple

from clnb.interface.checks import Instrumentation
from clnb.ir.builder import Builder
from clnb.ir.values import Function, Instruction, Root, Value
from clnb.passes.analysis.accesses import Use
from clnb.passes.analysis.offsets import Offset


class CheckedAccess(NamedTuple):
    """An access to memory, once its root is known and its bounds have been tested."""

    instruction: Instruction
    use: Use
    root: Root
    offset: Offset
    site: int
    position: Value  # in the site's units
    is_outside: Value


class Instrumenter:
    """Adds one instrument's code to one variant. Each method builds at the builder's position."""

    # Drivers take long over each copy of an instrumented access.
    allows_unrolling = False

    def prepare(self, function: Function) -> None:
        """Look at the kernel, or at a helper, before any instrument has changed it."""

    def start(self, build: Builder) -> None:
        """At the kernel's start."""

    def visit(self, build: Builder, instruction: Instruction) -> None:
        """Just before each instruction of the kernel and of its helpers, as they were imported."""

    def after(self, build: Builder, instruction: Instruction) -> None:
        """Just after each of them that does not end its block. Only phis may follow a phi."""

    def complete(self) -> None:
        """Once all of the function's instructions have been visited."""

    def access(self, build: Builder, access: CheckedAccess) -> None:
        """Just before each access to memory, while pointers are lowered."""

    def finish(self, build: Builder) -> None:
        """Just before each return of the kernel."""

    def describe(self, so_far: Instrumentation) -> Instrumentation:
        """Add what the host must know of it."""
        return so_far

"""What stands behind a Program: a fresh compilation, a saved one, or a module from elsewhere."""

from __future__ import annotations

from typing import Protocol

from clnb.interface.instruments import Instruments
from clnb.interface.obligations import Obligations
from clnb.interface.options import Options
from clnb.interface.records import ProgramInterface
from clnb.interface.source import Source
from clnb.interface.variants import Executable, Variant
from clnb.target import Target


class Compiled(Protocol):
    """A Program owns one, and its kernels share it."""

    options: Options
    target: Target
    may_pad: bool  # whether a variant for a padded range comes cheaply

    @property
    def source(self) -> Source: ...

    @property
    def interface(self) -> ProgramInterface: ...

    @property
    def log(self) -> str: ...

    @property
    def llvm_ir(self) -> str: ...

    @property
    def spirv(self) -> bytes: ...

    def interface_for(self, instruments: Instruments) -> ProgramInterface:
        """That of variants with any instruments, which also use what plain ones optimise away."""

    def obligations(self, name: str, instruments: Instruments) -> Obligations: ...

    def executable(self, name: str, variant: Variant) -> Executable: ...

    def stages(self, name: str, variant: Variant | None = None) -> list[tuple[str, str]]:
        """The IR after each pass: for a launch, or without a variant, for any host."""

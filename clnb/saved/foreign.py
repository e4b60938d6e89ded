"""A .spv module with clspv's reflection: it can be inspected and run, but not built again."""

from __future__ import annotations

import shutil
import subprocess
from contextlib import suppress

from clnb.errors import ArgumentError, ClnbError, DeviceError, compile_error
from clnb.files.cache_folder import cache_folder
from clnb.interface.instruments import Instruments
from clnb.interface.obligations import Obligations
from clnb.interface.options import Options
from clnb.interface.records import ProgramInterface
from clnb.interface.source import Source
from clnb.interface.variants import Executable, Variant
from clnb.runtime.software_driver import driver_prefix, install, this_system
from clnb.saved.stored_modules import plain_executable, why_not_plain
from clnb.spirv.decoder import read_header
from clnb.spirv.read_reflection import read_reflection
from clnb.spirv.requirements import unmet_requirement, without_reflection
from clnb.target import Target

_TIME_LIMIT_S = 120


def _validate(spirv: bytes) -> None:
    """Drivers trust their input, and crash on a damaged module."""
    fetched = driver_prefix() / this_system().root / "bin"
    tool = shutil.which("spirv-val", path=fetched) or shutil.which("spirv-val")
    try:
        tool = tool or str(
            install(cache_folder() / "spirv-tools", ["spirv-tools"], "spirv-val") / "bin/spirv-val"
        )
    except DeviceError as error:
        raise DeviceError(
            "A .spv module must pass spirv-val before it is launched. Install SPIRV-Tools, so "
            f"that spirv-val is on the PATH, or compile the source with clnb.compile. {error}"
        ) from None
    environment = "vulkan1.3" if read_header(spirv) > (1, 5) else "vulkan1.2"
    command = [tool, "--target-env", environment, "-"]
    try:
        done = subprocess.run(command, input=spirv, capture_output=True, timeout=_TIME_LIMIT_S)
    except subprocess.TimeoutExpired:
        raise compile_error(f"spirv-val did not finish within {_TIME_LIMIT_S} s") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").removeprefix("error: ").partition("\n")[0]
        raise compile_error(f"the SPIR-V module is not valid for Vulkan: {cause[:300]}")


class ForeignModule:
    may_pad = False
    llvm_ir = ""
    log = ""
    options = Options()
    target = Target()
    _is_validated = False

    def __init__(self, spirv: bytes, name: str) -> None:
        self.spirv = spirv
        self.source = Source("", name)
        self.interface = read_reflection(spirv)
        with suppress(DeviceError):  # inspecting needs no validator
            self._require_valid()
        self._runnable = without_reflection(spirv)

    def _require_valid(self) -> None:
        if not self._is_validated:
            _validate(self.spirv)
            self._is_validated = True

    def executable(self, name: str, variant: Variant) -> Executable:
        self._require_valid()
        kernel = self.interface.kernel(name)
        if missing := unmet_requirement(self.spirv, variant.target):
            raise DeviceError(
                f"{self.source.name} needs {missing}, which {variant.target.name} lacks."
            )
        if cause := why_not_plain(self.interface, kernel, variant):
            raise ArgumentError(
                f"This launch has {cause}, which needs a variant of '{name}'. A .spv module has "
                "no source to build one from: compile the source with clnb.compile."
            )
        return plain_executable(self.interface, kernel, variant, self._runnable)

    def interface_for(self, instruments: Instruments) -> ProgramInterface:
        raise ArgumentError("A .spv module has no source to check or to record.", "check")

    def obligations(self, name: str, instruments: Instruments) -> Obligations:
        return Obligations()

    def stages(self, name: str, variant: Variant | None = None) -> list[tuple[str, str]]:
        raise ClnbError("A .spv module has no source, so there are no passes to show.")

"""The .clnb file: a zip of plain data. docs/formats.md describes it."""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256

from clnb.errors import ClnbError, CompileError, compile_error
from clnb.interface.compiled import Compiled
from clnb.interface.options import Options, parse_options
from clnb.interface.records import KernelInterface, ProgramInterface
from clnb.interface.source import Source
from clnb.interface.stored_modules import plain_executable, why_not_plain
from clnb.interface.variants import Executable, Variant
from clnb.saved.cached import compile_source
from clnb.saved.plain_json import from_plain, to_plain
from clnb.spirv.requirements import unmet_requirement, without_reflection
from clnb.target import Target

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 512 << 20

_MEMBERS = ("interface.json", "build.json", "module.spv", "module.ll")


@dataclass(frozen=True)
class _Build:
    """All that it takes to compile the program again."""

    source: Source
    options: tuple[str, ...]
    include_directories: tuple[str, ...]
    target: Target
    log: str


def to_archive(program: Compiled) -> bytes:
    options = program.options
    source = replace(program.source, directory=".", is_frozen=True)
    build = _Build(source, options.words, options.include_directories, program.target, program.log)
    contents = (
        json.dumps(to_plain(program.interface), indent=1).encode(),
        json.dumps(to_plain(build), indent=1).encode(),
        program.spirv,
        program.llvm_ir.encode(),
    )
    members = dict(zip(_MEMBERS, contents, strict=True))
    digests = {name: sha256(data).hexdigest() for name, data in members.items()}
    header = json.dumps({"format": "clnb", "version": FORMAT_VERSION, "sha256": digests}, indent=1)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in {"format.json": header.encode(), **members}.items():
            # With no time stamp, so that the same program gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def _unpack(data: bytes) -> list[bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise compile_error(f"it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
        header = json.loads(archive.read("format.json"))
        if (version := header["version"]) > FORMAT_VERSION:
            message = f"its format is version {version}, and this clnb reads up to {FORMAT_VERSION}"
            raise compile_error(message, hint="upgrade clnb")
        contents = [archive.read(name) for name in _MEMBERS]
    # The module goes to the driver unchecked, and a driver crashes if its interface differs.
    for name, member in zip(_MEMBERS, contents, strict=True):
        if sha256(member).hexdigest() != header["sha256"][name]:
            message = f"its {name} has changed since it was saved"
            raise compile_error(message, hint="compile the source and save it again")
    return contents


class SavedProgram:
    """Plain launches run the stored module. Only the others need the compiler."""

    may_pad = False

    def __init__(self, data: bytes) -> None:
        self.data = data
        try:
            interface, build, self.spirv, llvm_ir = _unpack(data)
            self.interface = from_plain(ProgramInterface, json.loads(interface))
            stored = from_plain(_Build, json.loads(build))
            self.llvm_ir = llvm_ir.decode()
        except (
            *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
            *(LookupError, TypeError, ValueError),
        ) as error:
            raise compile_error(f"this .clnb file is cut off or damaged: {error}") from None
        self.source = replace(stored.source, is_frozen=True)
        self.options: Options = replace(
            parse_options(stored.options), include_directories=stored.include_directories
        )
        self.target = stored.target
        self.log = stored.log
        self._runnable = without_reflection(self.spirv)

    def __reduce__(self) -> tuple[type[SavedProgram], tuple[bytes]]:
        return SavedProgram, (self.data,)

    @cached_property
    def _rebuilt(self) -> Compiled:
        try:
            rebuilt = compile_source(self.source, self.options, self.target)
        except (ImportError, CompileError) as error:
            raise compile_error(
                f"this launch needs a variant, and the stored source cannot be compiled:\n{error}"
            ) from None
        if _placement(rebuilt.interface) != _placement(self.interface):
            raise ClnbError(
                "This launch needs a variant, and the stored source now compiles to another "
                "interface than the stored one. Use clnb.compile(program.source) instead."
            )
        return rebuilt

    def executable(self, name: str, variant: Variant) -> Executable:
        kernel = self.interface.kernel(name)
        if _is_plain(self.interface, kernel, variant) and not unmet_requirement(
            self.spirv, variant.target
        ):
            return plain_executable(self.interface, kernel, variant, self._runnable)
        return self._rebuilt.executable(name, variant)

    @property
    def for_checks(self) -> Compiled:
        return self._rebuilt.for_checks

    @property
    def wide(self) -> Compiled:
        return self._rebuilt.wide

    def stages(self, name: str) -> list[tuple[str, str]]:
        return self._rebuilt.stages(name)


def _is_plain(program: ProgramInterface, kernel: KernelInterface, variant: Variant) -> bool:
    # Only a variant knows an integer image's range and border.
    has_integer_image = any(format.element != "float" for _, format in variant.image_formats)
    return not has_integer_image and not why_not_plain(program, kernel, variant)


def _placement(program: ProgramInterface) -> object:
    arguments = [
        (kernel.name, arg.kind, arg.descriptor_set, arg.binding, arg.offset, arg.used)
        for kernel in program.kernels
        for arg in kernel.args
    ]
    return arguments, program.literal_samplers, program.constant_data, program.printf

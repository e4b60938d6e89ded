"""The .clnb file: a zip of plain data. docs/formats.md describes it."""

from __future__ import annotations

import io
import json
import re
import zipfile
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256

from clnb.errors import ClnbError, CompileError, compile_error, warn_caller
from clnb.interface.compiled import Compiled
from clnb.interface.instruments import Instruments
from clnb.interface.obligations import Obligations
from clnb.interface.options import VERSION_1_OPTIONS, Options, parse_options
from clnb.interface.records import KernelInterface, ProgramInterface
from clnb.interface.source import Source
from clnb.interface.variants import Executable, Variant
from clnb.saved.cached import compile_source
from clnb.saved.plain_json import from_plain, to_plain
from clnb.saved.stored_modules import plain_executable, why_not_plain
from clnb.spirv.requirements import unmet_requirement, without_reflection, would_lose_denormals
from clnb.target import Target

FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 512 << 20

_MEMBERS = ("interface.json", "build.json", "module.spv", "module.ll")
_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\r\n]*|/\*.*?\*/', re.DOTALL)
_ATOMIC = re.compile(r"@_Z\d+atom(ic)?_|= (atomicrmw|cmpxchg) ")


@dataclass(frozen=True)
class _Build:
    """All that it takes to compile the program again."""

    source: Source
    options: tuple[str, ...]
    include_directories: tuple[str, ...]
    target: Target
    log: str
    lacks: str = ""  # something that the build read, and that was not stored


def to_archive(program: Compiled) -> bytes:
    options = program.options
    source = program.source.frozen()
    words = options.words
    if f"-arch={options.architecture}" not in words:  # so that no default decides it later
        words += (f"-arch={options.architecture}",)
    lacks = program.lacks if isinstance(program, SavedProgram) else ""
    build = _Build(source, words, options.include_directories, program.target, program.log, lacks)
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


def _unpack(data: bytes) -> tuple[int, list[bytes]]:
    """The format's version, and the members."""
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
    return version, contents


def _from_version_1(
    interface: ProgramInterface, build: _Build, llvm_ir: str
) -> tuple[ProgramInterface, _Build]:
    """Version 1 names no -arch, and does not say which kernels have atomics."""
    kernels = []
    for kernel in interface.kernels:
        body = re.search(rf'(?ms)^define [^\n]*@"?{re.escape(kernel.name)}"?\((.*?)^}}', llvm_ir)
        has_atomics = bool(_ATOMIC.search(body[1] if body else llvm_ir))
        kernels.append(replace(kernel, usage=replace(kernel.usage, has_atomics=has_atomics)))
    options = (*build.options, *VERSION_1_OPTIONS)
    build = replace(build, options=options, lacks=_lost_by_version_1(build.source))
    return replace(interface, kernels=tuple(kernels)), build


def _lost_by_version_1(source: Source) -> str:
    """It stored only the files that were included, decoded loosely, and no time."""
    main, *headers = (_COMMENT.sub(lambda match: match[1] or "", each) for each in source.texts())
    code = "\n".join([main, *headers])
    included = set(re.findall(r'#\s*include\s*[<"]([^>"\n]+)', code))
    for name in re.findall(r'__has_include\s*\(\s*[<"]([^>"\n]+)', code):
        if name not in included:
            return f"whether {name} existed"
    if any("\N{REPLACEMENT CHARACTER}" in each for each in headers):
        return "a header's bytes that are not UTF-8"
    return "when it was compiled" if re.search(r"__(DATE|TIME|TIMESTAMP)__", code) else ""


class SavedProgram:
    """Plain launches run the stored module. Only the others need the compiler."""

    may_pad = False

    def __init__(self, data: bytes) -> None:
        self.data = data
        try:
            version, (interface, build, self.spirv, llvm_ir) = _unpack(data)
            self.interface = from_plain(ProgramInterface, json.loads(interface))
            stored = from_plain(_Build, json.loads(build))
            self.llvm_ir = llvm_ir.decode()
            if version == 1:
                self.interface, stored = _from_version_1(self.interface, stored, self.llvm_ir)
        except (
            *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
            *(LookupError, TypeError, ValueError),
        ) as error:
            raise compile_error(f"this .clnb file is cut off or damaged: {error}") from None
        self.source = stored.source.frozen()
        self.options: Options = replace(
            parse_options(stored.options), include_directories=stored.include_directories
        )
        self.target = stored.target
        self.log = stored.log
        self.lacks = stored.lacks
        self._runnable = without_reflection(self.spirv)

    def __reduce__(self) -> tuple[type[SavedProgram], tuple[bytes]]:
        return SavedProgram, (self.data,)

    @cached_property
    def _rebuilt(self) -> Compiled:
        try:
            if self.lacks:
                raise compile_error(f"the file does not record {self.lacks}")
            return compile_source(self.source, self.options, self.target)
        except (ImportError, CompileError) as error:
            raise compile_error(
                "this launch needs checks or a variant, and the stored source cannot be "
                f"compiled:\n{error}",
                hint="with check=False, a plain launch runs the stored module",
            ) from None

    def _prefers_rebuilding(self, target: Target) -> bool:
        """Whether the device needs what only a variant has, and one can be built."""
        keeps_denormals = not self.options.denorms_are_zero
        loses_denormals = keeps_denormals and would_lose_denormals(self.spirv, target)
        if target.confines_accesses and not loses_denormals:
            return False
        try:
            return _placement(self._rebuilt.interface) == _placement(self.interface)
        except CompileError:  # a plain launch is promised to need no compiler
            if loses_denormals:
                message = f"without the compiler, {target.name} takes denormal doubles for zero"
                warn_caller(message)
            return False

    def executable(self, name: str, variant: Variant) -> Executable:
        if variant.instruments:
            return self._rebuilt.executable(name, variant)
        kernel = self.interface.kernel(name)
        if (
            _is_plain(self.interface, kernel, variant)
            and not unmet_requirement(self.spirv, variant.target)
            and not self._prefers_rebuilding(variant.target)
        ):
            return plain_executable(self.interface, kernel, variant, self._runnable)
        if _placement(self._rebuilt.interface) != _placement(self.interface):
            raise ClnbError(
                "This launch needs a variant, and the stored source now compiles to another "
                "interface than the stored one. Use clnb.compile(program.source) instead."
            )
        return self._rebuilt.executable(name, variant)

    def interface_for(self, instruments: Instruments) -> ProgramInterface:
        return self._rebuilt.interface_for(instruments)

    def obligations(self, name: str, instruments: Instruments) -> Obligations:
        return self._rebuilt.obligations(name, instruments)

    def stages(self, name: str, variant: Variant | None = None) -> list[tuple[str, str]]:
        return self._rebuilt.stages(name, variant)


def _is_plain(program: ProgramInterface, kernel: KernelInterface, variant: Variant) -> bool:
    # Only a variant knows an integer image's range and border.
    has_integer_image = any(format.element != "float" for _, format in variant.image_formats)
    return not (
        has_integer_image or variant.has_large_ids or why_not_plain(program, kernel, variant)
    )


def _placement(program: ProgramInterface) -> object:
    arguments = [
        (kernel.name, arg.kind, arg.descriptor_set, arg.binding, arg.offset, arg.used)
        for kernel in program.kernels
        for arg in kernel.args
    ]
    printf = program.printf and replace(program.printf, formats=())
    tables = program.constant_data, program.launch_tables, program.variables
    return arguments, program.literal_samplers, tables, printf

"""Programs, and the ways to get one: compiling and loading."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Protocol

from clnb.errors import (
    ArgumentError,
    ClnbError,
    CompileError,
    CompilerWarning,
    warn_caller,
)
from clnb.files.text_files import clean_text, decode, read_bytes
from clnb.interface.compiled import Compiled
from clnb.interface.descriptor_map import DescriptorMap, describe
from clnb.interface.instruments import Check, Instruments, instruments_for, unpickled
from clnb.interface.macros import define_options
from clnb.interface.options import Options, option_words, parse_options, refuse_ignored
from clnb.interface.source import Source, working_folder
from clnb.interface.tables import StorageClasses
from clnb.interface.targets.profiles import TargetName, find_target
from clnb.kernel import Kernel
from clnb.named_headers import note_users, with_named_headers
from clnb.runtime.devices import Device, find_device, open_device
from clnb.target import Target

if TYPE_CHECKING:
    from clnb.export.diff import Diff
    from clnb.interface.targets.requirements import Requirements

_LANGUAGES = ("opencl", "llvm")
_BITCODE_STARTS = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")  # plain, and in Apple's wrapper


class LlvmModule(Protocol):
    """llvmlite's `ir.Module`, or its `binding.ModuleRef`."""

    @property
    def triple(self) -> str: ...


class NoSuchKernel(ClnbError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class Program:
    """A compiled source. `clnb.compile` makes one."""

    def __init__(
        self,
        compilation: Compiled,
        device: Device | None = None,
        instruments: Instruments | str = (),
    ) -> None:
        self._compilation = compilation
        self._instruments = unpickled(instruments)
        self._kernels = {
            each.name: Kernel(compilation, each, device, self._instruments)
            for each in compilation.interface.kernels
        }

    @property
    def kernels(self) -> Mapping[str, Kernel]:
        """The kernels by name, in source order."""
        return MappingProxyType(self._kernels)

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._kernels:
            raise NoSuchKernel(
                f"The program has no kernel {name!r}. It has: {', '.join(self._kernels) or 'none'}."
            )
        return self._kernels[name]

    def __getattr__(self, name: str) -> Kernel:
        kernels: dict[str, Kernel] = self.__dict__.get("_kernels", {})
        if name not in kernels:
            raise AttributeError(
                f"The program has no attribute or kernel {name!r}.", name=name, obj=self
            )
        return kernels[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._kernels]

    def _ipython_key_completions_(self) -> list[str]:
        return list(self._kernels)

    def __contains__(self, name: object) -> bool:
        return name in self._kernels

    @property
    def source(self) -> str:
        return self._compilation.source.text

    @property
    def log(self) -> str:
        """The compiler's warnings."""
        return self._compilation.log

    @property
    def llvm_ir(self) -> str:
        """The LLVM IR after inlining."""
        return self._compilation.llvm_ir

    @property
    def spirv(self) -> bytes:
        """One Vulkan module with every kernel, in clspv's interface."""
        return self._compilation.spirv

    @cached_property
    def disassembly(self) -> str:
        from clnb.spirv.disassembler import disassemble

        return disassemble(self.spirv)

    @property
    def descriptor_map(self) -> DescriptorMap:
        return DescriptorMap(describe(self._compilation.interface), self)

    @property
    def requirements(self) -> Requirements:
        """What a Vulkan host must enable, and its device have, to run `spirv`."""
        from clnb.spirv.needs import requirements_of

        return requirements_of(self._compilation)

    @property
    def storage_classes(self) -> StorageClasses:
        return StorageClasses(self._compilation.interface.storage_classes, self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .clnb file, which `clnb.load` reads. It never replaces a source file."""
        from clnb.files.atomic import write_atomically
        from clnb.saved.outputs import check_outputs

        archive = self._archive()
        check_outputs([Path(path)], self._compilation.source.files())
        write_atomically(Path(path), archive)

    def _archive(self) -> bytes:
        from clnb.saved.archive import to_archive
        from clnb.saved.foreign import ForeignModule

        if isinstance(self._compilation, ForeignModule):
            raise ClnbError("A .spv module has no source to save. Write program.spirv to a file.")
        return to_archive(self._compilation)

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self._compilation, None, self._instruments)

    def __repr__(self) -> str:
        return f"<Program with {', '.join(self._kernels) or 'no kernels'}>"


def _llvm_text(source: object) -> str | None:
    """Of bitcode, or of a module of llvmlite's, which need not be imported to tell."""
    if isinstance(source, bytes | bytearray | memoryview) and bytes(source[:4]) in _BITCODE_STARTS:
        from clnb.frontend.llvm.user_ir import bitcode_to_text

        return bitcode_to_text(bytes(source), "<source>")
    kinds = {(each.__module__.partition(".")[0], each.__name__) for each in type(source).__mro__}
    return str(source) if kinds & {("llvmlite", "Module"), ("llvmlite", "ModuleRef")} else None


def read_source(source: object, language: str) -> Source:
    if isinstance(source, str):
        return Source(source, language=language, directory=working_folder())
    if (text := _llvm_text(source)) is not None:
        return Source(text, language="llvm", directory=working_folder())
    if not isinstance(source, os.PathLike):
        message = (
            "source takes text, a pathlib.Path, an llvmlite module or the bytes of LLVM bitcode; "
            f"it got a {type(source).__name__}."
        )
        raise ArgumentError(message, "source")
    path = Path(source)
    data, suffix = read_bytes(Path(os.path.expanduser(path)), str(path)), path.suffix.lower()
    is_bitcode = data.startswith(_BITCODE_STARTS) or suffix == ".bc"
    if is_bitcode:
        from clnb.frontend.llvm.user_ir import bitcode_to_text

        text = bitcode_to_text(data, str(path))
    else:
        text = decode(data, str(path))
    language = "llvm" if is_bitcode or suffix == ".ll" else language
    return Source(text, str(path), language, working_folder(), folder=str(path.parent))


def build_program(
    source: Source,
    options: Options,
    target: Target,
    check: Check = None,
    device: Device | None = None,
) -> Program:
    """Compile for a target. Without `device`, launches follow the current one."""
    from clnb.saved.cached import compile_source

    instruments = instruments_for(check)
    if source.language not in _LANGUAGES:
        raise ArgumentError(f"language is 'opencl' or 'llvm', not {source.language!r}.", "language")
    try:
        source = replace(source, text=clean_text(source.text, source.name))
    except CompileError as error:  # a cell's lines count from its magic
        before = source.lines_before
        raise CompileError(
            replace(each, lines_before_source=before) for each in error.diagnostics
        ) from None
    if not source.is_frozen:
        refuse_ignored(options, source.language)
        target = target.without(options.disabled_features)
    compiled = compile_source(with_named_headers(source), options, target)
    if target.is_restricted:
        compiled.spirv  # noqa: B018 (what the target lacks is raised now)
    program = Program(compiled, device, instruments)
    note_users(program.kernels.values(), compiled.source)
    return program


def compile(
    source: str | os.PathLike[str] | bytes | LlvmModule,
    options: str | Sequence[str] = "",
    *,
    defines: Mapping[str, Any] | None = None,
    language: str = "opencl",
    check: Check = None,
    device: Device | int | str | None = None,
    target: TargetName | None = None,
) -> Program:
    """Compile text, the file at a `pathlib.Path`, an llvmlite module, or LLVM bitcode.

    `defines` gives macros their values: numbers, bools, numpy types, sequences or text.
    Without `device`, no Vulkan is needed, and every feature is assumed. With one, the feature
    macros follow that device, and launches run on it. `check` is False, True, "all", "nan" or
    both of those. By default launches check bounds, or what CLNB_CHECK says.

    `target` builds for devices that need not be here: "vulkan1.1", "android", "apple", or the path
    of a Vulkan profile. Launches then run that restricted build.
    """
    chosen = None if device is None else find_device(device)
    if target is not None:
        built_for = find_target(target)
    else:
        built_for = open_device(chosen).target if chosen else Target()
    parsed = parse_options([*option_words(options), *define_options(defines)])
    program = build_program(read_source(source, language), parsed, built_for, check, chosen)
    if program.log:
        warn_caller(program.log, CompilerWarning)
    return program


def diff(old: Program | Kernel, new: Program | Kernel) -> Diff:
    """What changed of all that a Vulkan host depends on. `.breaks` tells if one can go wrong.

    A kernel stands for its whole program.
    """
    from clnb.export.diff import Version, compare
    from clnb.saved.foreign import ForeignModule
    from clnb.spirv.needs import requirements_of

    def version(name: str, program: object) -> Version:
        if not isinstance(program, Program | Kernel):
            message = f"diff takes two programs; it got a {type(program).__name__} for {name}."
            raise ArgumentError(f"{message} Use clnb.compile or clnb.load.", name)
        compiled = program._compilation
        has_source = not isinstance(compiled, ForeignModule)
        return Version(compiled.interface, has_source, requirements_of(compiled))

    return compare(version("old", old), version("new", new))


def load(path: str | os.PathLike[str], *, check: Check = None) -> Program:
    """Open a .clnb file, or a .spv module that carries clspv's reflection. Nothing in it is run.

    `check` is as for `compile`. A .spv module has no source to add checks to.
    """
    from clnb.saved.archive import SavedProgram
    from clnb.saved.foreign import ForeignModule

    file = Path(path)
    data = read_bytes(file, str(file))
    try:
        if data.startswith(b"PK") or (file.suffix == ".clnb" and len(data) < 4):
            return Program(SavedProgram(data), None, instruments_for(check))
        return Program(ForeignModule(data, str(file)), None, instruments_for(check or False))
    except CompileError as error:
        raise CompileError(replace(each, file=str(file)) for each in error.diagnostics) from None

"""Programs and kernels: what joins the compiler to the runtime."""

from __future__ import annotations

import importlib
import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from inspect import getdoc
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from clnb.errors import ArgumentError, ClnbError, CompileError, Location, compile_error
from clnb.interface.arg_queries import answer
from clnb.interface.checks import check_level
from clnb.interface.compiled import Compiled
from clnb.interface.descriptor_map import DescriptorMap, describe
from clnb.interface.options import parse_options
from clnb.interface.records import ArgInfo, KernelInterface
from clnb.interface.source import Source
from clnb.interface.tables import Remap, StorageClasses
from clnb.runtime.devices import Device, find_device, open_device
from clnb.runtime.launcher import Launch, Launcher
from clnb.runtime.signatures import call_signature, describe_call, signature_text
from clnb.runtime.timing import Benchmark
from clnb.target import Target

if TYPE_CHECKING:
    from clnb.tracing import Trace

MAX_FILE_BYTES = 256 << 20

_LANGUAGES = ("opencl", "llvm")

Size = int | Sequence[int] | None


class NoSuchKernel(ClnbError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class _Inspectable:
    @staticmethod
    def _widget(table: object) -> Any:
        # By name, since the notebook layer stands above this one and is slow to import.
        return importlib.import_module("clnb.notebook.inspector").inspect(table)


class _Launchers(dict[str, Launcher]):
    """By level of checks. A cell that is rerun unchanged takes over those of its old kernels."""


_launchers_in_use: WeakValueDictionary[object, _Launchers] = WeakValueDictionary()
_sharing = threading.Lock()


class Kernel(_Inspectable):
    """One kernel of a program. Call it to launch it."""

    def __init__(
        self, compilation: Compiled, interface: KernelInterface, device: Device | None, check: str
    ) -> None:
        self._compilation = compilation
        self._interface = interface
        self._out_of_date = ""  # why it must not run, once its notebook cell fails to compile
        self._device = device
        self._check = check
        with _sharing:
            key = compilation, interface.name, device
            self._launchers = _launchers_in_use.setdefault(key, _Launchers())
        self.__name__ = interface.name
        self.__signature__ = call_signature(interface)
        self.__doc__ = f"{describe_call(interface)}\n\n{getdoc(Kernel.__call__)}"

    @property
    def name(self) -> str:
        return self._interface.name

    @property
    def args(self) -> list[ArgInfo]:
        """The parameters, in source order."""
        return list(self._interface.args)

    @property
    def remap(self) -> Remap:
        """Where each argument went: resources first, then the by-value ones."""
        return Remap(self._interface.remap, self)

    def arg_info(self, index: int, query: int | str) -> int | str:
        """What clGetKernelArgInfo would answer. `query` is its number, or its name."""
        args = self._interface.args
        if index not in range(len(args)):
            raise ArgumentError(
                f"'{self.name}' has {len(args)} parameters; there is no index {index!r}.", "index"
            )
        return answer(args[index], query)

    def _launcher(self, level: str) -> Launcher:
        if self._out_of_date:
            raise ClnbError(self._out_of_date)
        if level not in self._launchers:
            compiled = self._compilation.for_checks if level else self._compilation
            self._launchers.setdefault(level, Launcher(compiled, self.name, self._device, level))
        return self._launchers[level]

    def __call__(
        self,
        /,
        *args: Any,
        global_size: Size = None,
        local_size: Size = None,
        global_offset: Size = None,
        check: bool | str | None = None,
        **named: Any,
    ) -> Launch:
        """Launch the kernel. numpy arrays are updated in place.

        A size is an int or a tuple, with dimension 0 first. Without `global_size`, there is one
        work-item for each element of the buffers. Without `local_size`, a fast one is chosen.
        `check` is False, True for bounds, or "all"; by default it is the program's.
        """
        level = self._check if check is None else check_level(check)
        launcher = self._launchers.get(level)
        if launcher is None or self._out_of_date:
            launcher = self._launcher(level)
        return launcher.launch(args, named, (global_size, local_size, global_offset))

    def benchmark(
        self,
        /,
        *args: Any,
        global_size: Size = None,
        local_size: Size = None,
        global_offset: Size = None,
        **named: Any,
    ) -> Benchmark:
        """Time the unchecked kernel on the device. The arguments keep their contents."""
        return self._launcher("").benchmark(args, named, (global_size, local_size, global_offset))

    def trace(
        self,
        /,
        *args: Any,
        global_size: Size = None,
        local_size: Size = None,
        global_offset: Size = None,
        **named: Any,
    ) -> Trace:
        """Launch the kernel with bounds checks, and record every access that it makes."""
        from clnb.tracing import Trace

        sizes = global_size, local_size, global_offset
        return Trace(self._launcher("trace").trace(args, named, sizes))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_kernel, (self._compilation, self._interface, self._check)

    def __repr__(self) -> str:
        return f"<kernel {signature_text(self._interface)}>"


@lru_cache(64)
def _unpickle_kernel(compilation: Compiled, interface: KernelInterface, check: str) -> Kernel:
    """A worker gets the kernel with every task, and should build its pipelines once."""
    return Kernel(compilation, interface, None, check)


class Program(_Inspectable):
    """A compiled source. `clnb.compile` makes one."""

    def __init__(
        self, compilation: Compiled, device: Device | None = None, check: str = ""
    ) -> None:
        self._compilation = compilation
        self._check = check
        self._kernels = {
            each.name: Kernel(compilation, each, device, check)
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
    def storage_classes(self) -> StorageClasses:
        return StorageClasses(self._compilation.interface.storage_classes, self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .clnb file, which `clnb.load` reads."""
        from clnb.saved.archive import to_archive
        from clnb.saved.atomic import write_atomically
        from clnb.saved.foreign import ForeignModule

        if isinstance(self._compilation, ForeignModule):
            raise ClnbError("A .spv module has no source to save. Write program.spirv to a file.")
        write_atomically(Path(path), to_archive(self._compilation))

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self._compilation, None, self._check)

    def __repr__(self) -> str:
        return f"<Program with {', '.join(self._kernels) or 'no kernels'}>"


def _read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise compile_error(f"cannot read it: {error.strerror}", Location(str(path), 0)) from None
    if len(data) > MAX_FILE_BYTES:
        raise compile_error(f"it has more than {MAX_FILE_BYTES:,} bytes", Location(str(path), 0))
    return data


def read_source(source: str | os.PathLike[str], language: str) -> Source:
    if isinstance(source, str):
        return Source(source.removeprefix("\ufeff"), language=language, directory=os.getcwd())
    if not isinstance(source, os.PathLike):
        message = f"source takes text or a pathlib.Path; it got a {type(source).__name__}."
        raise ArgumentError(message, "source")
    path = Path(source)
    data, suffix = _read_file(path), path.suffix.lower()
    if suffix == ".bc":
        from clnb.frontend.user_ir import bitcode_to_text

        text = bitcode_to_text(data, str(path))
    else:
        text = data.decode("utf-8-sig", errors="replace")
    language = "llvm" if suffix in (".ll", ".bc") else language
    return Source(text, str(path), language, str(path.absolute().parent))


def build_program(
    source: Source,
    options: str | Sequence[str],
    target: Target,
    check: bool | str = False,
    device: Device | None = None,
) -> Program:
    """Compile for a target. Without `device`, launches follow the current one."""
    from clnb.saved.cached import compile_source

    level = check_level(check)
    if source.language not in _LANGUAGES:
        raise ArgumentError(f"language is 'opencl' or 'llvm', not {source.language!r}.", "language")
    if "\0" in source.text[:200]:
        hint = "save it as UTF-8; LLVM bitcode needs the suffix .bc"
        raise compile_error(
            "this is not UTF-8 text: it may be UTF-16, or binary", Location(source.name, 1), hint
        )
    return Program(compile_source(source, parse_options(options), target), device, level)


def compile(
    source: str | os.PathLike[str],
    options: str | Sequence[str] = "",
    *,
    language: str = "opencl",
    check: bool | str = False,
    device: Device | int | str | None = None,
) -> Program:
    """Compile text, or the file at a `pathlib.Path`.

    Without `device`, no Vulkan is needed, and every feature is assumed. With one, the feature
    macros follow that device, and launches run on it.
    """
    chosen = None if device is None else find_device(device)
    target = open_device(chosen).target if chosen else Target()
    return build_program(read_source(source, language), options, target, check, chosen)


def load(path: str | os.PathLike[str]) -> Program:
    """Open a .clnb file, or a .spv module that carries clspv's reflection. Nothing in it is run."""
    from clnb.saved.archive import SavedProgram
    from clnb.saved.foreign import ForeignModule

    file = Path(path)
    data = _read_file(file)
    try:
        if data.startswith(b"PK") or (file.suffix == ".clnb" and len(data) < 4):
            return Program(SavedProgram(data))
        return Program(ForeignModule(data, str(file)))
    except CompileError as error:
        raise CompileError(replace(each, file=str(file)) for each in error.diagnostics) from None

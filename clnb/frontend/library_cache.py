"""The built-in library: compiled once, kept on disk, and imported one function at a time."""

from __future__ import annotations

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from clnb.errors import InternalError
from clnb.files import disk_cache
from clnb.frontend.builtins.table import lower_call
from clnb.frontend.clang.flags import PRELUDE, language_flags
from clnb.frontend.clang.run import clang_identity, run_clang
from clnb.frontend.importer.module import LIBRARY_PREFIX, ModuleReader
from clnb.frontend.llvm import optimizer
from clnb.frontend.llvm.llvm_text import ModuleText
from clnb.frontend.llvm.mangling import MangledType, demangle
from clnb.interface.options import Options
from clnb.ir.values import Function
from clnb.target import Target

_FOLDER = Path(__file__).with_name("library")
_lock = threading.RLock()


def find_in_library(name: str, parameters: tuple[MangledType, ...]) -> Function | None:
    with _lock:
        symbols, texts = _library()
        file, symbol = symbols.get(_key(name, parameters), ("", ""))
        return _reader(texts[file]).function(symbol) if file else None


def library_function(name: str, type_names: tuple[str, ...]) -> Function:
    """An overload that the library is known to have."""
    function = find_in_library(name, tuple(map(MangledType, type_names)))
    assert function
    return function


def _key(name: str, parameters: tuple[MangledType, ...]) -> str:
    return f"{name}({','.join(map(str, parameters))})"


@cache
def _reader(text: str) -> ModuleReader:
    return ModuleReader(text, "", Options(), find_in_library, lower_call)


@cache
def _library() -> tuple[dict[str, list[str]], dict[str, str]]:
    """The file and symbol of each overload, and each file's LLVM IR."""
    # These modules hold the flags and the passes that shape the result.
    recipe = [PRELUDE, PRELUDE.with_name("flags.py"), Path(__file__), Path(optimizer.__file__)]
    sources = [path.read_bytes() for path in [*sorted(_FOLDER.glob("*.[ch]*")), *recipe]]
    key = disk_cache.digest(sources, clang_identity(), disk_cache.llvmlite_identity())
    if stored := disk_cache.read(key):
        symbols, texts = json.loads(stored)
        return symbols, texts

    files = sorted(_FOLDER.glob("*.cl"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        texts = dict(zip((file.name for file in files), pool.map(_compile, files), strict=True))
    symbols = {}
    for file, text in texts.items():
        for symbol in ModuleText(text).functions:
            name, parameters = demangle(symbol)
            symbols[_key(name.removeprefix(LIBRARY_PREFIX), parameters or ())] = [file, symbol]
    disk_cache.write(key, json.dumps([symbols, texts]).encode())
    return symbols, texts


def _compile(file: Path) -> str:
    flags = [
        *language_flags(Target(), "CL1.2", "spir"),
        "-ffp-contract=off",
        "-discard-value-names",
    ]
    text, messages = run_clang(flags, file.read_text(encoding="utf-8"), str(_FOLDER))
    if text is None:
        raise InternalError(f"the library file {file.name} does not compile:\n{messages}")
    exported = {
        symbol
        for symbol, function in ModuleText(text).functions.items()
        if LIBRARY_PREFIX in symbol and " internal " not in function.header
    }
    return optimizer.optimize(text, exported, out_of_line=exported)

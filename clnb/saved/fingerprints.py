"""What a compilation depends on beside its text and its options: the tools, and included files."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

from clnb.errors import CompileError
from clnb.frontend.clang import clang_command
from clnb.interface.options import Options
from clnb.interface.source import Source
from clnb.version import __version__

FileDigests = tuple[tuple[str, str], ...]  # path, and the digest of its bytes

_CHANGES_BY_ITSELF = re.compile(r"__has_(include|embed)|__(DATE|TIME|TIMESTAMP)__|#\s*embed\b")
_CLOCK_LAG_S = 0.02  # a file's times come from a coarser clock than time.time()


def digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()


def _identity(path: str) -> object:
    with suppress(OSError):
        status = os.stat(path)
        return path, status.st_size, status.st_mtime_ns
    return path


@cache
def _installation() -> str:
    """A version number alone would miss the changes in a working copy."""
    files = [
        os.path.join(folder, name)
        for folder, _, names in os.walk(Path(__file__).parents[1])
        for name in names
        if name.endswith((".py", ".cl", ".h"))
    ]
    llvmlite = importlib.util.find_spec("llvmlite")
    files.append(str(llvmlite and llvmlite.origin))
    return digest(__version__, *map(_identity, sorted(files)))


def tools_digest() -> str:
    command = [""]
    with suppress(CompileError):  # LLVM IR needs no clang
        command = clang_command()
    return digest(_installation(), command, _identity(shutil.which(command[0]) or ""))


def file_digests(source: Source, options: Options) -> FileDigests:
    """Of the files that were included, and of any that an #include might find in their place."""
    if source.is_frozen:
        return ()
    paths = [str(source.locate(path)) for path, _ in source.included]
    typed = (source.folder, *options.include_directories)
    searched = (*(str(source.locate(path)) for path in typed), *map(os.path.dirname, paths))
    folders = {os.path.join(folder, "") for folder in searched}
    names = {path.removeprefix(folder) for path in paths for folder in folders}
    found = []
    for path in sorted({os.path.join(folder, name) for folder in folders for name in names}):
        if os.path.isfile(path):
            with suppress(OSError):
                found.append((path, sha256(Path(path).read_bytes()).hexdigest()))
    return tuple(found)


def is_reproducible(source: Source, options: Options, files: FileDigests, started: float) -> bool:
    """Whether a compilation that started then is sure to hold as long as these digests do."""
    texts = (*source.texts(), *options.words)
    with suppress(OSError):
        return not any(map(_CHANGES_BY_ITSELF.search, texts)) and all(
            os.path.getctime(path) < started - _CLOCK_LAG_S for path, _ in files
        )
    return False

"""What a compilation depends on beside its text and its options: the tools, and included files."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from clnb.files.disk_cache import digest, installation_digest
from clnb.frontend.clang.run import clang_identity
from clnb.interface.options import Options
from clnb.interface.source import Source

FileDigests = tuple[tuple[str, str], ...]  # path, and the digest of its bytes

_CHANGES_BY_ITSELF = re.compile(r"__has_(include|embed)|__(DATE|TIME|TIMESTAMP)__|#\s*embed\b")
_CLOCK_LAG_S = 0.02  # a file's times come from a coarser clock than time.time()


def tools_digest() -> str:
    return digest(installation_digest(), clang_identity())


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

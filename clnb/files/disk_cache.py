"""A bounded store of bytes in the cache folder, which the user's processes may share."""

from __future__ import annotations

import importlib.util
import os
import zlib
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

from clnb.files.atomic import write_to_cache
from clnb.files.cache_folder import cache_folder, make_folder
from clnb.version import __version__

# Each of 16 folders keeps its own share of the bounds, so that a write looks at few files.
MAX_BYTES, MAX_ENTRIES = 256 << 20, 4096
_FOLDERS = 16

# The bytes and entries that each folder had room for when it was last looked through, less what
# this process has written since.
_room: dict[Path, tuple[int, int]] = {}


def digest(*parts: object) -> str:
    """A key. Its parts name all that the entry depends on, the tools that made it too."""
    return sha256(ascii(parts).encode()).hexdigest()


def file_identity(path: str) -> object:
    with suppress(OSError):
        status = os.stat(path)
        return path, status.st_size, status.st_mtime_ns
    return path


def llvmlite_identity() -> object:
    llvmlite = importlib.util.find_spec("llvmlite")
    return file_identity(str(llvmlite and llvmlite.origin))


@cache
def installation_digest() -> str:
    """Of clnb and llvmlite. A version number alone would miss the changes in a working copy."""
    files = [
        os.path.join(folder, name)
        for folder, _, names in os.walk(Path(__file__).parents[1])
        for name in names
        if name.endswith((".py", ".cl", ".h", ".json"))
    ]
    return digest(__version__, llvmlite_identity(), *map(file_identity, sorted(files)))


def _path(key: str) -> Path | None:
    store = cache_folder() / "programs"
    return store / key[0] / key if _make_private(store) else None


def _make_private(store: Path) -> bool:
    """Entries hold the user's sources, and go to the driver: no one else may read or write them."""
    try:
        make_folder(store)
        if hasattr(os, "geteuid"):  # on Windows, the user's own folders are private already
            status = store.stat()
            if status.st_uid != os.geteuid():
                return False
            if status.st_mode & 0o077:
                store.chmod(0o700)
    except OSError:
        return False
    return True


def _seal(key: str, packed: bytes) -> bytes:
    return sha256(key.encode() + packed).digest()


def read(key: str) -> bytes | None:
    """`key` is a digest in hexadecimal. A damaged entry counts as missing."""
    if path := _path(key):
        with suppress(OSError):
            stored = path.read_bytes()
            if stored[:32] == _seal(key, stored[32:]):
                with suppress(OSError):  # the folder may be read-only
                    os.utime(path)
                return zlib.decompress(stored[32:])
    return None


def write(key: str, data: bytes) -> None:
    """A cache that cannot be written only costs time, so this never fails."""
    path = _path(key)
    if path is None:
        return
    packed = zlib.compress(data, 1)
    if len(packed) > MAX_BYTES // _FOLDERS:
        return
    with suppress(OSError):
        make_folder(path.parent)
        sealed = _seal(key, packed) + packed
        write_to_cache(path, sealed)
        free_bytes, free_entries = _room.get(path.parent, (0, 0))
        room = free_bytes - len(sealed), free_entries - 1
        _room[path.parent] = room if min(room) >= 0 else _evict(path.parent)


def _evict(folder: Path) -> tuple[int, int]:
    """Remove what was used longest ago, until an eighth is free. Returns the room that is left.

    What a killed process left goes the same way.
    """
    entries = []
    for each in os.scandir(folder):
        with suppress(OSError):  # another process was quicker
            entries.append((each.stat().st_mtime_ns, each.stat().st_size, each.path))
    most_bytes, most_entries = MAX_BYTES // _FOLDERS, MAX_ENTRIES // _FOLDERS
    total, count = sum(size for _, size, _ in entries), len(entries)
    for _, size, path in sorted(entries)[:-1]:
        if 8 * total <= 7 * most_bytes and 8 * count <= 7 * most_entries:
            break
        with suppress(OSError):
            os.unlink(path)
        total, count = total - size, count - 1
    return most_bytes - total, most_entries - count

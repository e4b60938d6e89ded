"""Write files so that they are either all whole or all as they were."""

from __future__ import annotations

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from clnb.errors import ClnbError


def write_atomically(path: Path, data: bytes) -> None:
    write_together({path: data})


def write_to_cache(path: Path, data: bytes) -> None:
    """Such a file is private, is no link, and is not worth waiting for the disk. Raises OSError."""
    descriptor, partial = tempfile.mkstemp(".tmp", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
        os.replace(partial, path)
    except BaseException:
        Path(partial).unlink(missing_ok=True)
        raise


def write_together(files: Mapping[Path, bytes]) -> None:
    """No file is replaced until all are on the disk, and a failure puts back those that were."""
    with ExitStack() as cleanup:
        staged = {}
        for path, data in files.items():
            with _writing(path):
                if not is_special(path):
                    staged[path] = _stage(Path(os.path.realpath(path)), data, cleanup)
        for path in files.keys() - staged.keys():
            with _writing(path):
                path.write_bytes(files[path])
        with ExitStack() as undo:
            for count, (path, partial) in enumerate(staged.items(), 1):
                with _writing(path):
                    target = Path(os.path.realpath(path))
                    if count < len(staged):  # nothing can fail after the last
                        _prepare_undo(target, undo, cleanup)
                    partial.replace(target)
            undo.pop_all()


def is_special(path: Path) -> bool:
    """Such as /dev/null, which is written to and must not be replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ClnbError(f"Cannot write {path}: {error.strerror}.") from None


def _stage(target: Path, data: bytes, cleanup: ExitStack) -> Path:
    partial = target.with_name(f".clnb-{secrets.token_hex(8)}.tmp")
    with partial.open("xb") as file:
        cleanup.callback(partial.unlink, missing_ok=True)
        if target.exists():  # before the data, which may be private
            shutil.copymode(target, partial)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return partial


def _prepare_undo(target: Path, undo: ExitStack, cleanup: ExitStack) -> None:
    if not target.exists():
        undo.callback(target.unlink, missing_ok=True)
        return
    backup = _stage(target, target.read_bytes(), cleanup)
    shutil.copystat(target, backup)  # so that make still sees it as out of date

    def restore() -> None:
        with _writing(target):
            backup.replace(target)

    undo.callback(restore)

"""Write a file so that it is either whole or as it was."""

import os
import secrets
import shutil
from pathlib import Path

from clnb.errors import ClnbError


def write_atomically(path: Path, data: bytes) -> None:
    try:
        if path.exists() and not path.is_file():  # such as /dev/null, which must not be replaced
            path.write_bytes(data)
            return
        target = path.resolve()
        partial = target.with_name(f".clnb-{secrets.token_hex(8)}.tmp")
        try:
            with partial.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise ClnbError(f"Cannot write {path}: {error.strerror}.") from None

"""Turn a user's file into text, or say why it is none."""

from __future__ import annotations

import re
from pathlib import Path

from clnb.errors import CompileError, Location, compile_error

MAX_FILE_BYTES = 256 << 20
LINE_END = re.compile(r"\r\n|\r|\n")

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def read_bytes(path: Path, name: str) -> bytes:
    """`name` is the file's name in messages."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise compile_error(f"cannot read it: {error.strerror}", Location(name, 0)) from None
    if len(data) > MAX_FILE_BYTES:
        raise compile_error(f"it has more than {MAX_FILE_BYTES:,} bytes", Location(name, 0))
    return data


def decode(data: bytes, name: str) -> str:
    try:
        return clean_text(data.decode("utf-8-sig"), name)
    except UnicodeDecodeError as error:
        cause = f"it has the byte 0x{error.object[error.start]:02X}"
        raise _not_text(cause, error.object[: error.start].decode(), name) from None


def clean_text(text: str, name: str) -> str:
    """Without a byte-order mark, and without the NUL that ends a C string."""
    text = text.removeprefix("\ufeff").rstrip("\0")
    if match := _NOT_TEXT.search(text):
        cause = "it has a NUL" if match[0] == "\0" else "it has a byte that was never decoded"
        raise _not_text(cause, text[: match.start()], name)
    return text


def _not_text(cause: str, before: str, name: str) -> CompileError:
    lines = LINE_END.split(before)
    at = Location(name, len(lines), len(lines[-1]) + 1)
    hint = "save it as UTF-8, not as Latin-1 or UTF-16"
    return compile_error(f"this is not UTF-8 text: {cause}", at, hint)

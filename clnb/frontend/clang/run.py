"""Run clang."""

from __future__ import annotations

import importlib.util
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from clnb.errors import CompileError, compile_error
from clnb.files.disk_cache import file_identity
from clnb.frontend.processes import run_bounded
from clnb.interface.options import split_options

_PAST_A_LIMIT = (
    "look for a very large table, which can be passed as a buffer, or for nested calls of a macro "
    "that repeats its arguments, which can be a function"
)


def clang_command() -> list[str]:
    if chosen := os.environ.get("CLNB_CLANG"):
        return split_options(chosen)
    return [*_packaged_clang()]


@cache
def _packaged_clang() -> tuple[str, str]:
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        raise compile_error(
            "clang is missing", hint="install the ziglang package, or set CLNB_CLANG"
        )
    return str(Path(package.origin).with_name("zig")), "clang"


def clang_identity() -> object:
    """What tells this clang from any other, for a cache's keys. LLVM IR needs none."""
    with suppress(CompileError):
        command = clang_command()
        return command, file_identity(shutil.which(command[0]) or "")
    return None


def run_clang(
    flags: Sequence[str], text: str, directory: str, file: str = "-"
) -> tuple[str | None, str]:
    """The LLVM IR of `text`, or of `file`, or None if clang refused; and what it printed."""
    command = [*clang_command(), *flags, "-o", "-", file]
    try:
        done = run_bounded("clang", command, text.encode(), hint=_PAST_A_LIMIT, directory=directory)
    except OSError as error:
        raise compile_error(f"cannot run clang ({command[0]}): {error}") from None
    messages = done.stderr.decode(errors="replace")
    return (done.stdout.decode(errors="replace") if done.returncode == 0 else None), messages

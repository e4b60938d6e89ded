"""Run clang."""

from __future__ import annotations

import importlib.util
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from clnb.errors import compile_error
from clnb.interface.options import split_options

TIME_LIMIT_S = 120


def clang_command() -> list[str]:
    if chosen := os.environ.get("CLNB_CLANG"):
        return split_options(chosen)
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        raise compile_error(
            "clang is missing", hint="install the ziglang package, or set CLNB_CLANG"
        )
    return [str(Path(package.origin).with_name("zig")), "clang"]


def run_clang(flags: Sequence[str], text: str, directory: str) -> tuple[str | None, str]:
    """The LLVM IR, or None if clang refused; and what it printed."""
    command = [*clang_command(), *flags, "-o", "-", "-"]
    try:
        done = subprocess.run(
            command,
            input=text.encode(errors="replace"),
            capture_output=True,
            cwd=directory,
            timeout=TIME_LIMIT_S,
        )
    except subprocess.TimeoutExpired:
        raise compile_error(f"clang did not finish within {TIME_LIMIT_S} s") from None
    except OSError as error:
        raise compile_error(f"cannot run clang ({command[0]}): {error}") from None
    messages = done.stderr.decode(errors="replace")
    return (done.stdout.decode(errors="replace") if done.returncode == 0 else None), messages

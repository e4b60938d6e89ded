"""Run a compiler's process within limits of time and memory."""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

from clnb.errors import compile_error

TIME_LIMIT_S = 120
MEMORY_LIMIT_BYTES = 2 << 30

_OUT_OF_MEMORY = re.compile(rb"^LLVM ERROR: out of memory|^MemoryError|std::bad_alloc", re.M)


class _Process(subprocess.Popen[bytes]):
    def wait(self, timeout: float | None = None) -> int:
        """It has closed its pipes, so is ending. With a timeout, Popen would nap a millisecond."""
        return super().wait()


def run_bounded(
    tool: str,
    command: Sequence[str],
    data: bytes,
    *,
    hint: str = "",
    directory: str | None = None,
    environment: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Past a limit, this raises a CompileError that names `tool`, and gives `hint`."""
    pipe = subprocess.PIPE
    with _Process(
        command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=directory, env=environment
    ) as process:
        try:
            _limit_memory(process.pid)
            output, messages = process.communicate(data, TIME_LIMIT_S)
        except subprocess.TimeoutExpired:
            message = f"{tool} did not finish within its limit of {TIME_LIMIT_S} s"
            raise compile_error(message, hint=hint) from None
        finally:
            process.kill()
    if process.returncode and _OUT_OF_MEMORY.search(messages):
        message = f"{tool} ran out of memory; its limit is {MEMORY_LIMIT_BYTES >> 20:,} MiB"
        raise compile_error(message, hint=hint)
    return subprocess.CompletedProcess(command, process.returncode, output, messages)


def _limit_memory(pid: int) -> None:
    # From outside, since code between fork and exec is unsafe in a process with threads.
    if sys.platform == "linux":
        import resource

        with suppress(OSError):  # it has ended already
            present = resource.prlimit(pid, resource.RLIMIT_AS)[0]
            if not 0 <= present <= MEMORY_LIMIT_BYTES:
                resource.prlimit(pid, resource.RLIMIT_AS, (MEMORY_LIMIT_BYTES,) * 2)
                resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))

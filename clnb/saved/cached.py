"""A compilation whose results are remembered, in this process and on disk.

The compiler runs, and is even imported, only for a result that is in neither place.
"""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from clnb.errors import ClnbError
from clnb.files import disk_cache
from clnb.files.disk_cache import digest
from clnb.interface.instruments import Instruments, needing_marks
from clnb.interface.obligations import Obligations
from clnb.interface.options import Options
from clnb.interface.records import ProgramInterface
from clnb.interface.source import Source
from clnb.interface.variants import Executable, Variant
from clnb.saved.fingerprints import (
    FileDigests,
    file_digests,
    is_reproducible,
    tools_digest,
)
from clnb.saved.plain_json import from_plain, to_plain
from clnb.target import Target

if TYPE_CHECKING:
    from clnb.compiler import Compilation

T = TypeVar("T")

_REMEMBERED_PROGRAMS = 32
_REMEMBERED_RESULTS = 64  # of one program

# Threads that want the same result wait for the first. A child must not inherit it locked.
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def compile_source(source: Source, options: Options, target: Target) -> CachedProgram:
    """Compile, or reuse a result for the same text, options and included files."""
    with _lock:
        known = _remember(source, options, target)
        if not known.is_current():
            known = _recent(source, options, target)[0] = CachedProgram(source, options, target)
        known.interface  # noqa: B018 (a mistake in the source is raised now)
        return known.twin() if known.interface.variables else known


@lru_cache(_REMEMBERED_PROGRAMS)
def _recent(source: Source, options: Options, target: Target) -> list[CachedProgram]:
    """A list of one, so that a program whose headers have changed can be replaced."""
    return [CachedProgram(source, options, target)]


def _remember(source: Source, options: Options, target: Target) -> CachedProgram:
    """Pickles name this function."""
    with _lock:
        return _recent(source, options, target)[0]


def _twin(source: Source, options: Options, target: Target) -> CachedProgram:
    """Pickles of programs with writable variables name this function."""
    return _remember(source, options, target).twin()


def _uses_disk() -> bool:
    return os.environ.get("CLNB_NO_CACHE", "0") in ("", "0")


def _read(key: str, type: type[T]) -> T | None:
    with suppress(TypeError, ValueError):
        if _uses_disk() and (stored := disk_cache.read(key)):
            return from_plain(type, json.loads(stored))
    return None


def _write(key: str, value: object) -> None:
    if _uses_disk():
        disk_cache.write(key, json.dumps(to_plain(value)).encode())


@dataclass(frozen=True)
class _Summary:
    source: Source  # with its included files
    interface: ProgramInterface
    log: str
    files: FileDigests
    is_reproducible: bool


class CachedProgram:
    """Nothing is looked up or compiled until it is asked for."""

    may_pad = True
    _is_twin = False

    def __init__(self, source: Source, options: Options, target: Target) -> None:
        self._remembered: Callable[[object], list[Any]] = lru_cache(_REMEMBERED_RESULTS)(
            lambda name: [None]
        )
        self._given, self.options, self.target = source, options, target
        self._known: _Summary | None = None
        self._built: Compilation | None = None
        self._is_first_build = False  # so the disk has nothing of it yet

    def __reduce__(self) -> tuple[object, ...]:
        source = self._given if self._given.is_frozen else self.source
        return _twin if self._is_twin else _remember, (source.frozen(), self.options, self.target)

    def twin(self) -> CachedProgram:
        """It shares the results, and has program-scope variables of its own."""
        twin = object.__new__(CachedProgram)
        vars(twin).update(vars(self), _is_twin=True)
        return twin

    @property
    def source(self) -> Source:
        return self._summary.source

    @property
    def interface(self) -> ProgramInterface:
        return self._summary.interface

    @property
    def log(self) -> str:
        return self._summary.log

    def _result(self, name: object, type: type[T], make: Callable[[Compilation], T]) -> T:
        with _lock:
            result: T | None = self._remembered(name)[0]
            if result is None:
                key = self._key and digest(self._key, name)
                is_new = self._is_first_build
                if (result := _read(key, type) if key and not is_new else None) is None:
                    result = make(self._compilation)
                    if key:
                        _write(key, result)
                self._remembered(name)[0] = result
            return result

    @cached_property
    def llvm_ir(self) -> str:
        return self._result("llvm_ir", str, lambda built: built.llvm_ir)

    @cached_property
    def spirv(self) -> bytes:
        return self._result("spirv", bytes, lambda built: built.spirv)

    def interface_for(self, instruments: Instruments) -> ProgramInterface:
        key = "interface", needing_marks(instruments)
        return self._result(key, ProgramInterface, lambda it: it.interface_for(instruments))

    def obligations(self, name: str, instruments: Instruments) -> Obligations:
        key = name, "obligations", needing_marks(instruments)
        return self._result(key, Obligations, lambda it: it.obligations(name, instruments))

    def executable(self, name: str, variant: Variant) -> Executable:
        built = self._result((name, variant), Executable, lambda it: it.executable(name, variant))
        return replace(built, variant=variant)  # it is in the key, so need not be on the disk

    def stages(self, name: str, variant: Variant | None = None) -> list[tuple[str, str]]:
        with _lock:
            return self._compilation.stages(name, variant)

    def is_current(self) -> bool:
        """Whether compiling again would give the same."""
        return self._holds(self._known) if self._known else self._built is None

    def _holds(self, summary: _Summary) -> bool:
        files = file_digests(summary.source, self.options)
        return summary.is_reproducible and summary.files == files

    @cached_property
    def _request(self) -> str:
        return digest(tools_digest(), self._given, self.options, self.target)

    @cached_property
    def _key(self) -> str | None:
        """None keeps the results off the disk."""
        summary = self._summary
        return digest(self._request, summary.files) if summary.is_reproducible else None

    @property
    def _summary(self) -> _Summary:
        # Before Python 3.12, a cached_property would hold a lock of its own while it waits here.
        if self._known is None:
            with _lock:
                self._known = self._known or self._summarize()
        return self._known

    def _summarize(self) -> _Summary:
        summary = _read(self._request, _Summary)
        if summary and self._holds(summary):
            return summary
        started, self._is_first_build = time.time(), True
        built = self._build(self._given)
        files = file_digests(built.source, self.options)
        is_sure = is_reproducible(built.source, self.options, files, started)
        summary = _Summary(built.source, built.interface, built.log, files, is_sure)
        if is_sure:
            _write(self._request, summary)
        return summary

    def _build(self, source: Source) -> Compilation:
        from clnb.compiler import Compilation

        self._built = self._built or Compilation(source, self.options, self.target)
        return self._built

    @cached_property
    def _compilation(self) -> Compilation:
        built = self._build(self.source.frozen())
        if built.interface != self.interface:
            raise ClnbError("This source no longer builds as it did. Compile it again.")
        return built

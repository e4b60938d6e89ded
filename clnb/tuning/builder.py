"""Compile the kernel that is being tuned."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from clnb.errors import ArgumentError, CompileError
from clnb.interface.instruments import Check, check_for, instruments_for
from clnb.interface.macros import define_options
from clnb.interface.options import parse_options
from clnb.kernel import Kernel
from clnb.program import build_program, read_source
from clnb.runtime.devices import open_device


class WrongCall(ArgumentError):
    """No other combination would fare better."""


class Builder:
    """Compiles the kernel with a combination's macros."""

    def __init__(
        self,
        subject: str | os.PathLike[str] | Kernel,
        name: Any,
        words: list[str],
        check: Check,
    ) -> None:
        instruments_for(check)
        self._check = check
        self._options = parse_options(words)
        self._given: Kernel | None = None
        self._device = None
        if isinstance(subject, Kernel):
            compiled, name = subject._compilation, subject.name
            self._given = None if words or check is not None else subject
            self._source, self._device = compiled.source, subject._device
            folders = (*compiled.options.include_directories, *self._options.include_directories)
            options = compiled.options.with_words(words)
            self._options = replace(options, include_directories=folders)
            if check is None:
                self._check = check_for(subject._instruments)
        elif isinstance(name, str):
            self._source = read_source(subject, "opencl")
        else:
            raise ArgumentError("After a source, tune takes the kernel's name.", "kernel_name")
        self.name: str = name
        self._target = open_device(self._device).target
        if isinstance(subject, Kernel) and subject._compilation.target.is_restricted:
            self._target = subject._compilation.target
        self._latest: tuple[list[str], Kernel] | None = None
        self.mentioned: set[str] = set()  # the words of the source, its headers and its options

    def kernel(self, values: Mapping[str, Any]) -> Kernel:
        macros = {name: value for name, value in values.items() if name != "local_size"}
        if self._given and not macros:
            return self._given
        if not self._source.text or (macros and self._source.language != "opencl"):
            message = f"'{self.name}' has no OpenCL C source, so only its local_size can be tuned."
            raise WrongCall(message, "space")
        words = [*(f"-U{name}" for name in macros), *define_options(macros)]
        if self._latest is None or self._latest[0] != words:
            options = self._options.with_words(words)
            program = build_program(self._source, options, self._target, self._check, self._device)
            texts = [*program._compilation.source.texts(), *map(_macro_body, options.words)]
            self.mentioned.update(re.findall(r"\w+", " ".join(texts)))
            self._latest = words, program[self.name]
        return self._latest[1]

    def reads(self, name: str, values: Mapping[str, Any]) -> bool:
        """Whether the macro's text reaches the code. If it does, text that is no C fails."""
        try:
            self.kernel({**values, name: "@"})
        except CompileError:
            return True
        return False


def _macro_body(option: str) -> str:
    return option.partition("=")[2]

"""Work out how a cell would be compiled, without running any code of the user's."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from clnb.interface.options import Options, parse_options
from clnb.interface.source import Source
from clnb.notebook.kernel_cell import KernelCell
from clnb.notebook.magic_line import MagicLine, read_magic_line
from clnb.target import Target

_PLAIN_TYPES = {bool, int, float, str, *np.sctypeDict.values()}


class CellBuild(NamedTuple):
    """What the compiler would be given if the cell ran now."""

    source: Source
    options: Options
    target: Target


def cell_build(cell: KernelCell, variables: Mapping[str, Any]) -> CellBuild | None:
    """None if only running the cell can tell its options. Bad options raise a CompileError."""
    if cell.magic == "clheader":
        return _build(cell, MagicLine(["-Wno-pragma-once-outside-header"]))
    if cell.magic == "cl_kernel" and not re.fullmatch(r"(-o\s[^${]*)?", cell.line):
        return None
    named = {
        name: variables[name] for name in re.findall(r"\{(\w+)\}", cell.line) if name in variables
    }
    if not all(map(_is_plain, named.values())):
        return None
    return _build(cell, read_magic_line(cell.line, named))


def default_build(cell: KernelCell) -> CellBuild:
    return _build(cell, MagicLine())


def _build(cell: KernelCell, line: MagicLine) -> CellBuild:
    source = Source(cell.body, "cell", line.language, os.getcwd(), cell.lines_above_body)
    return CellBuild(source, parse_options(line.build_options), Target())


def _is_plain(value: object) -> bool:
    """Whether turning it into text calls no method of the user's. A subclass might have one."""
    if isinstance(value, list | tuple) and type(value) in (list, tuple):
        return all(map(_is_plain, value))
    return type(value) in _PLAIN_TYPES

"""Work out how a cell would be compiled, without running any code of the user's."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from clnb.interface.options import Options, parse_options
from clnb.interface.source import Source, working_folder
from clnb.named_headers import with_named_headers
from clnb.notebook.kernel_cell import KernelCell, blank_grader_lines
from clnb.notebook.magics.fields import Fields
from clnb.notebook.magics.magic_line import MagicLine, read_magic_line
from clnb.target import Target

_PLAIN_TYPES = {bool, int, float, str, *np.sctypeDict.values()} - {np.object_, np.void}
_ARITHMETIC = (
    *(ast.Expression, ast.Name, ast.Load, ast.Constant, ast.UnaryOp, ast.USub),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod),
)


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
    if not all(_is_harmless(each, variables) for each in Fields(cell.line, {}).expressions()):
        return None
    return _build(cell, read_magic_line(cell.line, variables))


def default_build(cell: KernelCell) -> CellBuild:
    return _build(cell, MagicLine())


def _build(cell: KernelCell, line: MagicLine) -> CellBuild:
    text = blank_grader_lines(cell.body)
    source = Source(text, "cell", line.language, working_folder(), cell.lines_above_body)
    return CellBuild(with_named_headers(source), parse_options(line.build_options), Target())


def _is_harmless(expression: str, variables: Mapping[str, Any]) -> bool:
    """Whether it is only arithmetic on plain values."""
    try:
        nodes = list(ast.walk(ast.parse(expression, mode="eval")))
    except SyntaxError:
        return False
    names = [node.id for node in nodes if isinstance(node, ast.Name)]
    return all(isinstance(node, _ARITHMETIC) for node in nodes) and all(
        _is_plain(variables[name]) for name in names if name in variables
    )


def _is_plain(value: Any) -> bool:
    """Whether turning it into text calls no method of the user's. A subclass might have one."""
    kind = type(value)
    if kind in (list, tuple):
        return all(map(_is_plain, value))
    if kind is np.ndarray:
        return value.dtype.type in _PLAIN_TYPES
    return issubclass(kind, np.dtype) or (value if kind is type else kind) in _PLAIN_TYPES

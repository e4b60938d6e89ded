"""Lesson 9."""

from typing import Any

import numpy as np

from course.answers import is_equal
from course.checker import exercise, started
from course.trials import (
    UNWRITTEN,
    Output,
    floats,
    limit_accesses,
    round_up,
    trace_kernel,
    try_kernel,
)
from course.verdicts import NotYet

_TILE = 8
_SHAPES = ((3, 4, 5), (19, 11, 10), (9, 27, 20))


def _try_product(kernel: Any, rows: int, depth: int, columns: int) -> Any:
    """Gives the launch's use of memory."""
    a, b = floats(rows, depth), floats(depth, columns, seed=1)
    size, whole = (round_up(columns, _TILE), round_up(rows, _TILE)), depth // _TILE * _TILE
    swapped = np.full((rows, columns), UNWRITTEN, np.float32)
    swapped[: size[0], : size[1]] = (a @ b)[: size[0], : size[1]]
    places = np.arange(depth) % _TILE
    has_row, has_column = (
        np.arange(count)[:, None] // _TILE * _TILE + places < count for count in (rows, columns)
    )
    mistakes = {
        "Spare work-items load nothing into the tiles, but the others need those elements. Guard "
        "each load by its own row and column.": (a * has_row) @ (b * has_column.T),
        "Only the last product is kept. Add each one to the sum.": a[:, -1:] @ b[-1:],
        "The last product is missing from each sum.": a[:, :-1] @ b[:-1],
        "The first product is missing from each sum.": a[:, 1:] @ b[1:],
        "The last, partial tile is missing from each sum.": a[:, :whole] @ b[:whole],
        "It takes dimension 0 for the row. That one counts columns.": swapped,
    }

    def needs(row: int, column: int) -> list[range]:
        return [range(row * depth, (row + 1) * depth), range(column, depth * columns, columns)]

    args = Output(a @ b, mistakes=mistakes, needs=needs), a, b, rows, depth, columns
    sizes: dict[str, Any] = {"global_size": size, "local_size": (_TILE, _TILE)}
    try_kernel(kernel, *args, extent=(columns, rows), **sizes)
    return trace_kernel(kernel, *args, **sizes)


@exercise
def any_shape(kernel: Any) -> None:
    """Start from `naive`. Add the guards, and work out the length of a row of each matrix."""
    for shape in _SHAPES:
        _try_product(kernel, *shape)


@exercise
def global_reads(function: Any) -> None:
    """Count the work-items, the steps that each takes, and its reads in one step."""
    cases = ((16, 4), (16, 8), (96, 16), (5, 1), (21, 3))
    got = [started(function(n, tile)) for n, tile in cases]
    mistakes = {
        "That counts one matrix. Each step reads from both.": lambda n, tile: n**3 // tile,
        "That is two reads for each work-item, which makes two in every step.": (
            lambda n, tile: 2 * n * n
        ),
        "That is for one group. How many are there?": lambda n, tile: 2 * n * tile,
        "That is for one work-item. How many are there?": lambda n, tile: 2 * n // tile,
        "That is the naive kernel's count. How many steps does the loop take now?": (
            lambda n, tile: 2 * n**3
        ),
        "That divides by the tile's area. Each value that is read serves one row or one column of "
        "a tile.": lambda n, tile: 2 * n**3 // tile**2,
    }
    hint = "Trace `tiled` on a small matrix, and compare."
    for words, formula in mistakes.items():
        if all(is_equal(each, formula(*case)) for each, case in zip(got, cases, strict=True)):
            hint = words
    for each, (n, tile) in zip(got, cases, strict=True):
        if not is_equal(each, 2 * n**3 // tile):
            raise NotYet(f"`global_reads({n}, {tile})` is not {each!r}. {hint}")


@exercise
def tiled_any_shape(kernel: Any) -> str:
    """Start from `tiled`. Nobody may return early: put 0 in the tiles where a matrix has ended."""
    for shape in _SHAPES:
        _try_product(kernel, *shape)
    usage = _try_product(kernel, 16, 16, 16)
    advice = "Load each tile once, and multiply out of local memory."
    return limit_accesses(usage, "16 by 16", "read", 2 * 16**3 // _TILE, advice)

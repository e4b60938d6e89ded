"""Lesson 9."""

from typing import Any

from course.checker import exercise, started
from course.trials import Output, floats, limit_accesses, trace_kernel, try_kernel
from course.verdicts import NotYet

_TILE = 8


def _product(rows: int, depth: int, columns: int) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments and the sizes of a launch."""
    a, b = floats(rows, depth), floats(depth, columns, seed=1)
    mistakes = {
        "Only the last product is kept. Add each one to the sum.": a[:, -1:] @ b[-1:],
        "The last product is missing. Is the loop's bound off by one?": a[:, :-1] @ b[:-1],
        "The last, partial tile is missing.": a[:, : depth // _TILE * _TILE]
        @ b[: depth // _TILE * _TILE],
    }
    size = tuple(-(-side // _TILE) * _TILE for side in (columns, rows))
    args = Output(a @ b, mistakes=mistakes), a, b, rows, depth, columns
    return args, {"global_size": size, "local_size": (_TILE, _TILE)}


@exercise
def any_shape(kernel: Any) -> None:
    """Start from `naive`. Add the guards, and work out the length of a row of each matrix."""
    for shape in ((3, 4, 5), (19, 11, 10)):
        args, sizes = _product(*shape)
        hint = (
            "Two work-items write one element. Guard both dimensions, and check `c`'s row length."
        )
        try_kernel(kernel, *args, race_hint=hint, **sizes)


@exercise
def global_reads(function: Any) -> None:
    """Count the work-items, the steps that each takes, and its reads in one step."""
    for n, tile in ((16, 4), (16, 8), (96, 16), (5, 1)):
        got, expected = started(function(n, tile)), 2 * n**3 // tile
        hints = {
            expected // 2: "That counts one matrix. Each step reads from both.",
            2 * n // tile: "That is for one work-item. How many are there?",
            2 * n**3: "That is the naive kernel's count. How many steps does the loop take now?",
        }
        if got != expected:
            hint = hints.get(got, "Trace `tiled` on a small matrix, and compare.")
            raise NotYet(f"`global_reads({n}, {tile})` is not {got}. {hint}")


@exercise
def tiled_any_shape(kernel: Any) -> str:
    """Start from `tiled`. Nobody may return early: put 0 in the tiles where a matrix has ended."""
    for shape in ((19, 11, 10), (3, 4, 5), (16, 16, 16)):
        args, sizes = _product(*shape)
        try_kernel(kernel, *args, **sizes)
    advice = "Load each tile once, and multiply out of local memory."
    trace = trace_kernel(kernel, *args, **sizes)
    return limit_accesses(trace, "16 by 16", "read", 2 * 16**3 // _TILE, advice)

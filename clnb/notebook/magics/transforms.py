"""Change a cell's lines before IPython runs them."""

from __future__ import annotations

from clnb.notebook.kernel_cell import read_kernel_cell

_SHOWING_MAGICS = tuple(
    f"get_ipython().run_line_magic('{name}'," for name in ("cltime", "cldebug", "clprofile")
)


def drop_comments_above_magic(lines: list[str]) -> list[str]:
    """IPython finds a cell magic only below blank lines, and would take a C comment for Python."""
    cell = read_kernel_cell("".join(lines))
    if cell is None:
        return lines
    above = cell.lines_above_body - 1
    return [line for line in lines[:above] if line.startswith("%%")] + lines[above:]


def hide_echo_of_result(lines: list[str]) -> list[str]:
    """Some magics show their result wherever they stand, so a cell that ends with one must not."""
    code = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
    return [*lines, "\npass\n"] if code and code[-1].startswith(_SHOWING_MAGICS) else lines

"""Change a cell's lines before IPython runs them."""

from __future__ import annotations

from clnb.notebook.kernel_cell import read_kernel_cell

_TIMING = "get_ipython().run_line_magic('cltime',"


def drop_comments_above_magic(lines: list[str]) -> list[str]:
    """IPython finds a cell magic only below blank lines, and would take a C comment for Python."""
    cell = read_kernel_cell("".join(lines))
    if cell is None:
        return lines
    above = cell.lines_above_body - 1
    return [line for line in lines[:above] if line.startswith("%%")] + lines[above:]


def hide_echo_of_timing(lines: list[str]) -> list[str]:
    """`%cltime` shows its result wherever it stands, so a cell that ends with it must not again."""
    code = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
    return [*lines, "\npass\n"] if code and code[-1].startswith(_TIMING) else lines

"""A row of the table of built-ins."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from clnb.ir.values import Value


class BuiltIn(NamedTuple):
    """Both texts are regular expressions.

    `signature` matches a letter for each argument, `>`, and a letter for the result: `i` and `f`
    for an integer and a float, `I` and `F` for vectors of them, `b` for a bool, `p` for a pointer,
    `v` for void, and `x` for all else. `n` and `N` stand for either number, and `a` for any of the
    four. So `lower` can count on the arguments' number and kinds.
    """

    name: str
    signature: str
    # It gets the call and the groups of `name`, and returns the scalars of the result.
    lower: Callable[..., list[Value] | None]

"""Keep many like variables in one array, so that a table of pointers to them needs no branches.

An access through a stored pointer branches on every root that it may be in, so n accesses to n
variables would cost n * n. A pool's members are equally far apart, and count as one root.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from clnb.ir.builder import Builder
from clnb.ir.values import Constant, Root, RootKind, Value

# Fewer stay apart, where a driver can hold them in registers.
_FEWEST_MEMBERS = 9

Pool = tuple[Root, ...]


class Member(NamedTuple):
    """One of a pool's roots, chosen at run time."""

    pool: Pool
    number: Value


def find_pools(roots: Iterable[Root], storage_key: Callable[[Root], Hashable]) -> dict[Root, Pool]:
    """Each pooled root's pool. Members have one kind, one size and one `storage_key`."""
    groups = defaultdict(list)
    for root in roots:
        is_array = root.kind in (RootKind.PRIVATE, RootKind.LOCAL, RootKind.TABLE)
        if is_array and not root.is_internal and not root.address:
            groups[root.kind, root.size, storage_key(root)].append(root)
    pools = [tuple(group) for group in groups.values() if len(group) >= _FEWEST_MEMBERS]
    return {root: pool for pool in pools for root in pool}


def look_up(build: Builder, numbers: Sequence[int], index: Value) -> Value:
    """numbers[index]. Each run of evenly spaced numbers costs one select."""
    result: Value = Constant(index.type, numbers[0])
    first = 0
    while first < len(numbers):
        end = min(first + 2, len(numbers))
        step = numbers[end - 1] - numbers[first]
        while end < len(numbers) and numbers[end] - numbers[end - 1] == step:
            end += 1
        in_run = build.add(build.mul(index, step), numbers[first] - first * step)
        result = build.select(build.compare("uge", index, first), in_run, result)
        first = end
    return result

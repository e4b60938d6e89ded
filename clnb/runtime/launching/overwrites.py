"""Prove that a launch overwrites all of an array, which then need not be uploaded.

A store's offset is linear in some ids. If their strides nest, as in `y * width + x`, the array is
a box of those ids. It is covered if the range holds that box, and each work-item in it is sure to
fill its own cell.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Mapping

from clnb.interface.obligations import ID_QUERIES, Formula, Obligations, StoreObligation
from clnb.ir.intervals import Range
from clnb.runtime.launching.formulas import Input, Result, Values, evaluate

_MAX_BYTES = 1 << 32  # offsets are linear only modulo this

Ids = Mapping[Formula, Range]
Strides = tuple[tuple[int, Formula], ...]  # in bytes, each with its id; the shortest is first


def is_overwritten(obligations: Obligations, ordinal: int, nbytes: int, look_up: Input) -> bool:
    """`look_up` gives the ranges of a launch with no offset, whose groups are all whole."""
    formulas = obligations.store_formulas
    stores = [each for each in obligations.stores if each.ordinal == ordinal]
    if not stores or nbytes > _MAX_BYTES:
        return False
    ids = [each for each in formulas if each.op == "query" and each.name in ID_QUERIES]
    counts = {each: ends[1] + 1 for each in ids if (ends := look_up(each))}

    def within(box: Ids) -> list[Result]:
        return evaluate(formulas, lambda each: box.get(each) or look_up(each))

    origin = dict.fromkeys(counts, (0, 0))
    starts = within(origin)
    moved = {each: within(origin | {each: (1, 1)}) for each in counts if counts[each] > 1}
    alike: dict[Strides, list[tuple[int, StoreObligation]]] = defaultdict(list)
    for store in stores:
        points = [each[store.offset] for each in (starts, *moved.values())]
        offsets = [each.low for each in points if each and each.low == each.high]
        if len(offsets) == len(points):
            start, *others = offsets
            steps = zip(others, moved, strict=True)
            strides = sorted((end - start, id) for end, id in steps if end != start)
            alike[tuple(strides)].append((start, store))
    return any(
        (box := _box(strides, counts, nbytes))
        and _fills_cell(group, strides[0][0], nbytes, within(box))
        for strides, group in alike.items()
    )


def _box(strides: Strides, counts: Mapping[Formula, int], nbytes: int) -> Ids | None:
    """The ids whose cells make up the array, if the launch has them all."""
    # A global id follows from the others, so only ids of one kind can be chosen freely.
    kinds = {id.name == "global_id" for _, id in strides}
    if len(kinds) != 1 or strides[0][0] < 0:
        return None
    box = {id: (0, 0) for id in counts if (id.name == "global_id") in kinds}
    ends = [*(stride for stride, _ in strides[1:]), nbytes]
    for (stride, id), end in zip(strides, ends, strict=True):
        if end % stride or end // stride > counts[id]:
            return None
        box[id] = 0, end // stride - 1
    return box


def _fills_cell(
    stores: list[tuple[int, StoreObligation]], cell_bytes: int, nbytes: int, results: list[Result]
) -> bool:
    """Whether those that are sure leave no gap. Each comes with its offset in the first cell."""
    filled = 0
    for start, store in sorted(stores, key=operator.itemgetter(0)):
        offsets = results[store.offset]
        is_inside = offsets and offsets.low >= 0 and offsets.high < nbytes
        if is_inside and start <= filled and results[store.is_sure] == Values(1, 1, 0):
            filled = max(filled, start + store.size)
    return filled >= cell_bytes

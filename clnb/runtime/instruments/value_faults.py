"""Word the faults of values: one that was never set, a division by zero, and the first NaN."""

from __future__ import annotations

import numpy as np

from clnb.errors import KernelFault
from clnb.interface.checks import TAG_INDEX_BITS, Record, Site
from clnb.runtime.instruments.faults import FaultReader, element_name

_USES = {"branch": "decides a branch", "address": "is part of an address", "store": "is stored in"}


def unset_fault(reader: FaultReader, record: Record) -> KernelFault:
    """The record's site is where the value mattered, and its position is the value's tag."""
    sites, who = reader.checks.sites, (record.x, record.y, record.z)
    use = sites[record.site - 1]
    number, index = divmod(record.position, 1 << TAG_INDEX_BITS)
    origin = sites[number - 1] if number else Site("unset", use.location, variable="a variable")
    name = element_name(origin, index - 1) if index else origin.variable
    if origin.kind == "division":
        kind, hint = "division", "test the divisor first"
        text = (
            "divided an integer by zero" if origin.action == "div" else "took a remainder by zero"
        )
    elif origin.address_space == "local":
        kind, text = "uninitialized", f"read {name}, which no work-item of its group had written"
        hint = "local memory starts with no defined contents; write each element that is read"
    else:
        kind, text = "uninitialized", f"read {name}, which it had not set"
        hint = "a variable starts with no defined value; give it one before this, on every path"
    text += f"; the result {_USES[use.action]} {use.variable}".rstrip()
    is_elsewhere = reader.source.line_name(use.location) != reader.source.line_name(origin.location)
    if is_elsewhere:
        text += f" on {reader.source.line_name(use.location)}"
    return reader.fault(
        kind,
        origin.location,
        who,
        text,
        hint,
        use.location if is_elsewhere else None,
        variable=origin.variable or None,
        index=index - 1 if index and name != origin.variable else None,
    )


def nan_fault(reader: FaultReader, record: Record) -> KernelFault:
    """The record's three details are the top words of the operands."""
    site, made = reader.checks.sites[record.site - 1], "a NaN"
    if site.kind == "infinity":
        made = "an infinity"
    operands = [_number_text(word, site.access_bytes) for word in record[1 : 1 + site.lanes]]
    if not operands:
        cause = "in a conversion" if site.variable == "convert" else f"in {site.variable}"
    elif site.variable == "fmuladd":
        cause = "from {} * {} + {}".format(*operands)
    elif site.variable.isidentifier():
        cause = f"from {site.variable}({', '.join(operands)})"
    else:
        cause = f"from {f' {site.variable} '.join(operands)}"
    who = record.x, record.y, record.z
    return reader.fault("nan", site.location, who, f"made {made} {cause}", "")


def _number_text(word: int, size: int) -> str:
    """Of a double there are only the top 32 bits, which hold five digits."""
    bits = np.array(word << 32 if size == 8 else word, f"u{size}")
    value = bits.view(f"f{size}")[()]
    return f"{value:.5g}" if size == 8 else str(value)

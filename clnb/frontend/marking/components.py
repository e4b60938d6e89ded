"""Have `p[i].x` read one component, where clang loads the whole vector and picks from it."""

from __future__ import annotations

import re
from collections import Counter

from clnb.frontend.llvm.llvm_text import NAME
from clnb.frontend.marking.editing import Body, Line, without_type

_VECTOR_LOAD = re.compile(r"(<(\d+) x (\w+)>), (ptr addrspace\(\d\)) (.+), align \d+")
_LANE = re.compile(r"i\d+ (\d+)")


def _picked_lanes(line: Line) -> list[int]:
    """The lanes that it takes from its first operand, or none if it does anything else."""
    is_swizzle = line.opcode == "shufflevector" and line.operands[1].endswith(("poison", "undef"))
    if not is_swizzle and line.opcode != "extractelement":
        return []
    if line.operands[-1].endswith("zeroinitializer"):
        return [0]
    return [int(lane) for lane in dict.fromkeys(_LANE.findall(line.operands[-1]))]


def narrow_component_loads(body: Body) -> None:
    """Only the profiler needs it: it counts the bytes that the source asks for."""
    uses = Counter(name for line in body.lines for name in re.findall(rf"%{NAME}", line.rest))
    for line in body.lines:
        lanes = _picked_lanes(line)
        load = body.definitions.get(without_type(line.operands[0])) if lanes else None
        if not load or load.opcode != "load" or uses[load.result] > 1:
            continue
        parts = _VECTOR_LOAD.fullmatch(load.rest)
        if not parts:
            continue
        vector, count, scalar, space, pointer = parts.groups()
        if (count, lanes) == ("4", [0, 1, 2]):  # also how a whole `float3` is loaded
            continue
        place = f", !dbg {load.place}" if load.place else ""
        so_far = "zeroinitializer"
        for lane in lanes:
            address, value, joined = (body.module.new_name() for _ in range(3))
            load.before += [
                f"{address} = getelementptr {scalar}, {space} {pointer}, i32 {lane}",
                f"{value} = load {scalar}, {space} {address}{place}",
                f"{joined} = insertelement {vector} {so_far}, {scalar} {value}, i32 {lane}",
            ]
            so_far = joined
        load.text = f"  {load.result} = bitcast {vector} {so_far} to {vector}"

"""Mark where variables start and end, take values, and may be read before they have one.

A variable that is only loaded and stored whole becomes SSA values, and each store is marked. Any
other stays in memory, where instruments see its accesses, by whatever pointer they come.
"""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple

from clnb.errors import Location
from clnb.frontend.llvm.llvm_text import NAME
from clnb.frontend.llvm.llvm_types import LlvmType
from clnb.frontend.marking.editing import Body, Line, without_type
from clnb.interface.marks import Mark, MarkKind, SourceVariable
from clnb.ir.types import POINTER

_DECLARE = re.compile(rf"    #dbg_declare\(ptr (%{NAME}), (!\d+), .*, (!\d+)\)")
_LOCAL = re.compile(f"%{NAME}")
_LOCAL_MEMORY = re.compile(rf"ptr addrspace\(3\) (@{NAME})")
_PASSED_IN_MEMORY = re.compile(rf"(?:byval|sret)\(([^%()]*|%{NAME})\)[^%]*(%{NAME})")


class _Declared(NamedTuple):
    address: str
    spelling: str  # of its type
    record: Line
    at: Location | None
    variable: SourceVariable
    uses: list[Line]
    is_initialized: bool


def mark_variables(body: Body, for_checks: bool, for_debugger: bool) -> None:
    module, kept = body.module, []
    spellings = {name: type for type, name in _PASSED_IN_MEMORY.findall(body.function.header)}
    allocas = [line for line in body.lines if line.opcode == "alloca"]
    spellings |= {line.result: line.operands[0] for line in allocas}
    declared = _declared_variables(body, spellings)
    for each in declared:
        if _is_whole(body, each):
            if for_checks and not each.variable.pointers:
                _mark_unset_reads(body, each)
            if for_debugger:
                _mark_assignments(body, each)
        # In memory, a pointer is a mere address, and the other checks would know less of it.
        elif for_debugger or not each.variable.pointers:
            is_unset = not each.is_initialized
            mark = Mark(MarkKind.DECLARE, each.at, number=int(is_unset), variable=each.variable)
            each.record.after.append(module.call(mark, f"ptr {each.address}"))
            kept += [f"ptr {each.address}"] if each.address in body.definitions else []
    if for_checks:
        _keep_temporaries(body, allocas, {each.address for each in declared})
    _mark_local_memory(body)
    for line in body.lines:
        if line.opcode == "ret":
            line.before.append(module.call(Mark(MarkKind.LEAVE, None, body.name), *kept))


def _declared_variables(body: Body, spellings: dict[str, str]) -> list[_Declared]:
    uses: dict[str, list[Line]] = defaultdict(list)
    for line in body.lines:
        for name in set(_LOCAL.findall(line.rest)) & spellings.keys():
            uses[name].append(line)
    found = []
    for record in body.lines:
        match = _DECLARE.fullmatch(record.text)
        if not match or match[1] not in spellings or "target(" in spellings[match[1]]:
            continue
        address, node, place = match.groups()
        spelling, own = spellings[address], uses[address]
        if variable := _describe(body, node, body.module.type(spelling)):
            # clang gives an initializer's stores the place of the declaration.
            is_set = variable.is_parameter or any(each.place == place for each in own)
            # C++'s `this` has no place of its own.
            metadata = body.module.metadata
            at = metadata.location(place) or metadata.declared_at(body.function.attachment("dbg"))
            found.append(_Declared(address, spelling, record, at, variable, own, is_set))
    return found


def _describe(body: Body, node: str, stored: LlvmType | None) -> SourceVariable | None:
    metadata = body.module.metadata
    fields = metadata.fields(node)
    type = metadata.data_type(fields.get("type"))
    if type is None or not type.size or not metadata.name(node):
        return None
    return SourceVariable(
        name=metadata.name(node),
        number=int(node[1:]),
        function=body.name,
        scope=int(fields["scope"][1:]),
        type_name=metadata.type_name(fields.get("type")),
        type=type,
        pointers=_pointer_offsets(stored) if stored else (),
        is_parameter="arg" in fields,
    )


def _pointer_offsets(type: LlvmType) -> tuple[int, ...]:
    if type.kind == "array":
        inner, size = _pointer_offsets(type.members[0]), type.members[0].size
        return tuple(n * size + at for n in range(type.count if inner else 0) for at in inner)
    if type.kind == "struct":
        members = zip(type.members, type.offsets, strict=True)
        return tuple(start + at for each, start in members for at in _pointer_offsets(each))
    return (0,) if type.scalar is POINTER else ()


def _is_whole(body: Body, declared: _Declared) -> bool:
    """Whether it is a scalar or a vector that is only loaded and stored, as its own type."""
    own, pointer = body.module.type(declared.spelling), f"ptr {declared.address}"

    def is_plain(line: Line) -> bool:
        if line.opcode not in ("load", "store") or line.operands[1] != pointer:
            return False
        used = body.module.type(line.operands[0])
        is_same = (used.kind, used.scalar, used.size) == (own.kind, own.scalar, own.size)
        return is_same and line.operands[0] != pointer

    return own.kind in ("scalar", "vector") and all(map(is_plain, declared.uses))


def _first_operand(access: Line) -> str:
    return access.operands[0].removeprefix("volatile ")


def _mark_assignments(body: Body, declared: _Declared) -> None:
    module, variable = body.module, declared.variable
    if not declared.is_initialized:
        mark = Mark(MarkKind.DECLARE, declared.at, number=1, variable=variable)
        declared.record.after.append(module.call(mark))
    for store in declared.uses:
        if store.opcode == "store":
            is_first = not store.place or body.location(store) == declared.at
            at = body.location(store) or declared.at
            mark = Mark(MarkKind.ASSIGN, at, number=int(is_first), variable=variable)
            store.after.append(module.call(mark, _first_operand(store)))


def _mark_unset_reads(body: Body, declared: _Declared) -> None:
    loads = {line.result: line for line in declared.uses if line.opcode == "load"}
    whole_stores = []
    for store in declared.uses:
        if store.opcode == "store":
            # `v.x = a` loads all of v, and stores it again. That neither reads nor sets the rest.
            value = body.definitions.get(without_type(store.operands[0]))
            is_merge = value and value.opcode in ("insertelement", "shufflevector")
            merged = without_type(value.operands[0]) if value and is_merge else ""
            if merged in loads and loads[merged].place == store.place:
                del loads[merged]
            else:
                whole_stores.append(store)
    reads = [
        load
        for load in loads.values()
        if not any(body.comes_before(store, load) for store in whole_stores)
    ]
    if not reads:
        return
    module, type, name = body.module, declared.spelling, declared.variable.name
    old, new = module.new_name(), module.new_name()
    declared.record.after += [
        f"{old} = load {type}, ptr {declared.address}",
        f"{new} = {module.passing_call(Mark(MarkKind.UNSET), type, old)}",
        f"store {type} {new}, ptr {declared.address}",
    ]
    for load in reads:
        body.pass_through(
            load, Mark(MarkKind.READ, body.location(load), name), _first_operand(load)
        )


def _keep_temporaries(body: Body, allocas: list[Line], declared: set[str]) -> None:
    """LLVM would split a copy through one into loads and stores, which count padding as data."""
    for line in allocas:
        type = body.module.type(line.operands[0])
        is_aggregate = type.kind in ("array", "struct")
        if is_aggregate and line.result not in declared and not _pointer_offsets(type):
            line.after.append(body.module.call(Mark(MarkKind.DECLARE), f"ptr {line.result}"))


def _mark_local_memory(body: Body) -> None:
    """clang makes each `local` variable a global, whose scope is its kernel."""
    module, metadata = body.module, body.module.metadata
    for symbol in dict.fromkeys(_LOCAL_MEMORY.findall(body.function.body)):
        node = metadata.global_variable(module.text.definitions.get(symbol, ""))
        if node and (variable := _describe(body, node, None)):
            mark = Mark(MarkKind.DECLARE, metadata.declared_at(node), number=1, variable=variable)
            body.first.before.append(module.call(mark, f"ptr addrspace(3) {symbol}"))

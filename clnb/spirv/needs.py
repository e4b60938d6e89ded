"""Read from a finished module what each of its kernels needs, and the line that first does."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

from clnb.errors import Location
from clnb.interface.compiled import Compiled
from clnb.interface.data_types import FLOAT_NAMES
from clnb.interface.records import ProgramInterface
from clnb.interface.source import Source
from clnb.interface.targets.features import FEATURES, FLOAT_CONTROLS_EXTENSION, SUB_GROUP_SIZE
from clnb.interface.targets.limits import limit_needs, sub_group_size
from clnb.interface.targets.requirements import Need, Requirements
from clnb.spirv.capabilities import CAPABILITY_NAMES, EXTENSIONS, FLOAT_MODES, RULES, VERSIONS, Rule
from clnb.spirv.decoder import Decoded, decode, read_header
from clnb.spirv.grammar import EXECUTION_MODES, GROUP_OPERATIONS, STORAGE_CLASSES
from clnb.spirv.module_facts import Id, ModuleFacts

_ARITHMETIC = re.compile(r"F[A-Z]|ExtInst|Is(Nan|Inf)")
_SIZE_CONTROL = "subgroupSizeControl"
_CLASS_NAMES = {number: name for name, number in STORAGE_CLASSES.items()}
_CLUSTERED = GROUP_OPERATIONS["ClusteredReduce"]
_MODE_NAMES = {EXECUTION_MODES[name]: name for name in FLOAT_MODES}


class _Use(NamedTuple):
    """All that a rule asks about an instruction."""

    opcode: str
    scalar: str
    storage_class: str

    def fits(self, rule: Rule) -> bool:
        return all(map(re.fullmatch, (rule.opcode, rule.scalar, rule.storage_class), self))


_Uses = dict[_Use, Location | None]  # each with its first place


def requirements_of(compiled: Compiled) -> Requirements:
    return Requirements.of(find_needs(compiled.spirv, compiled.interface, compiled.source))


def find_needs(spirv: bytes, program: ProgramInterface, source: Source) -> list[Need]:
    paths = source.long_names()

    def in_source(at: Location | None) -> Location | None:
        return at and at._replace(file=paths.get(at.file, at.file))

    needs = [replace(each, location=in_source(each.location)) for each in module_needs(spirv)]
    for kernel in program.kernels:
        needs += limit_needs(program, kernel)
        if size := sub_group_size(kernel):
            names = f"{SUB_GROUP_SIZE}{size}", _SIZE_CONTROL, *FEATURES[_SIZE_CONTROL].extensions
            needs += [Need(name, kernel.name, kernel.location) for name in names]
    return needs


@lru_cache(4)
def module_needs(spirv: bytes) -> tuple[Need, ...]:
    """Those that its code shows, without the limits."""
    module = _Module(spirv)
    needs: dict[tuple[str, str], Need] = {}
    for need in module.needs():
        extensions = FEATURES[need.name].extensions if need.name in FEATURES else ()
        for name in (need.name, *extensions):
            needs.setdefault((need.kernel, name), replace(need, name=name))
    return tuple(needs.values())


class _Module:
    def __init__(self, spirv: bytes) -> None:
        self._minor_version = read_header(spirv)[1]
        self._instructions = list(decode(spirv))
        self._facts = ModuleFacts(self._instructions)
        self._uses_of = cache(self._find_uses)
        self._describe = cache(self._describe_type)
        self._kernels = {name: self._uses_of(id) for id, name in self._facts.entry_points.items()}

    def needs(self) -> Iterator[Need]:
        for each in self._instructions:
            match each.name, each.operands:
                case "Capability", [int(number)]:
                    yield from self._of_capability(CAPABILITY_NAMES.get(number, str(number)))
                case "Extension", [str(name)] if name in EXTENSIONS:
                    yield from self._of_all(EXTENSIONS[name])
                case "ExecutionMode", [id, int(mode), int(bits)] if mode in _MODE_NAMES:
                    kernel = self._facts.entry_points[id]
                    at = self._first_arithmetic(kernel, FLOAT_NAMES.get(bits, ""))
                    yield Need(f"shader{_MODE_NAMES[mode]}Float{bits}", kernel, at)
                    yield Need(FLOAT_CONTROLS_EXTENSION, kernel, at)
        for name in VERSIONS.get(self._minor_version, ()):
            yield from self._of_all(name)

    def _first_arithmetic(self, kernel: str, scalar: str) -> Location | None:
        """Or else any use. The very first is often the load of an argument, at the declaration."""
        uses = [(use, at) for use, at in self._kernels[kernel].items() if use.scalar == scalar]
        uses.sort(key=lambda each: not _ARITHMETIC.match(each[0].opcode))
        return uses[0][1] if uses else None

    def _of_all(self, name: str) -> list[Need]:
        return [Need(name, kernel) for kernel in self._kernels if name]

    def _of_capability(self, capability: str) -> list[Need]:
        if capability in FLOAT_MODES:
            return []
        rules = [rule for rule in RULES if rule.capability == capability]
        found = [
            Need(rule.name, kernel, at)
            for rule in rules
            for kernel, uses in self._kernels.items()
            for use, at in uses.items()
            if rule.name and use.fits(rule)
        ]
        return found or self._of_all(rules[0].name if rules else f"SPIR-V capability {capability}")

    def _find_uses(self, function: Id) -> _Uses:
        """What a function without lines uses, as the library's do, counts at its call."""
        uses: _Uses = {}
        at = None
        for each in self._facts.body(function):
            if each.name == "Line":
                file, line, column = each.operands
                at = Location(
                    str(self._facts.definitions[file].operands[1]), int(line), int(column)
                )
            found: _Uses = dict.fromkeys(self._uses_in(each))
            if each.name == "FunctionCall":
                found |= self._uses_of(each.operands[2])
            for use, inner in found.items():
                uses[use] = uses.get(use) or inner or at
        # Those that have a line come first. A variable that stands for a phi is set where control
        # leaves a block, on a line that may have nothing to do with its type.
        ranks = {use: (at is None, use.storage_class == "Function") for use, at in uses.items()}
        return {use: uses[use] for use in sorted(uses, key=ranks.__getitem__)}

    def _uses_in(self, instruction: Decoded) -> list[_Use]:
        types = []
        for operand, kind in zip(instruction.operands, instruction.kinds, strict=True):
            value = self._facts.definitions.get(operand) if kind == "i" else None
            if kind == "t" or (value and value.kinds.startswith("t")):
                types.append(self._describe(value.operands[0] if value else operand))
        storage_class = next((each for _, each in types if each), "")
        is_clustered = ("G", _CLUSTERED) in zip(
            instruction.kinds, instruction.operands, strict=True
        )
        opcode = "GroupNonUniformClustered" if is_clustered else instruction.name
        return [_Use(opcode, scalar, storage_class) for scalar, _ in types]

    def _describe_type(self, type: Id) -> tuple[str, str]:
        """Its scalar's name, and for a pointer, its storage class."""
        name, operands, *_ = self._facts.definitions[type]
        if name == "TypePointer":
            return self._describe(operands[2])[0], _CLASS_NAMES.get(int(operands[1]), "")
        if name in ("TypeVector", "TypeArray"):
            return self._describe(operands[1])
        return self._facts.plain_name(type) or "", ""

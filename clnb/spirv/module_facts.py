"""What a module's code tells that its reflection does not: types, writes and built-ins."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from clnb.errors import compile_error
from clnb.interface.data_types import FLOAT_NAMES, INTEGER_NAMES, DataType, built_in_type
from clnb.interface.images import ImageInfo
from clnb.spirv.decoder import Decoded
from clnb.spirv.grammar import DECORATIONS, EXECUTION_MODES, STORAGE_CLASSES
from clnb.spirv.variables import FORMATS_BY_NUMBER

_CHAINS = ("AccessChain", "InBoundsAccessChain", "PtrAccessChain", "CopyObject")
_MOVES = (
    *(*_CHAINS, "Load", "CompositeExtract", "CompositeConstruct", "CompositeInsert", "Bitcast"),
    *("VectorShuffle", "UConvert", "ShiftRightLogical", "ShiftLeftLogical", "BitwiseOr"),
    *("Select", "Phi"),
)
_BUFFER_DIM = 5

Id = int | str  # as the decoder gives operands


@dataclass
class KernelFacts:
    variables: dict[Id, int] = field(default_factory=dict)  # those used, with their storage classes
    written: set[Id] = field(default_factory=set)
    # Variables whose integers may really be floats' bits.
    reinterpreted: set[Id] = field(default_factory=set)
    dimensions: int = 1
    has_atomics: bool = False

    def variables_in(self, storage_class: str) -> list[Id]:
        return [id for id, own in self.variables.items() if own == STORAGE_CLASSES[storage_class]]


class ModuleFacts:
    def __init__(self, instructions: Sequence[Decoded]) -> None:
        self.definitions: dict[Id, Decoded] = {}
        self.entry_points: dict[Id, str] = {}
        self.local_sizes: dict[Id, list[Id]] = {}
        self._decorations: dict[tuple[Id, Id], Id] = {}
        self._offsets: dict[tuple[Id, Id], int] = {}
        self._bodies: dict[Id, list[Decoded]] = defaultdict(list)
        function: Id | None = None
        for each in instructions:
            operands = each.operands
            if "r" in each.kinds:
                self.definitions[operands[each.kinds.index("r")]] = each
            match each.name, operands:
                case "EntryPoint", [_, id, name, *_]:
                    self.entry_points[id] = str(name)
                case "ExecutionMode", [id, mode, *sizes] if mode == EXECUTION_MODES["LocalSize"]:
                    self.local_sizes[id] = sizes
                case "Decorate", [id, decoration, value]:
                    self._decorations[id, decoration] = value
                case "MemberDecorate", [id, member, kind, at] if kind == DECORATIONS["Offset"]:
                    self._offsets[id, member] = int(at)
                case "Function", [_, id, *_]:
                    function = id
                case "FunctionEnd", _:
                    function = None
                case _ if function is not None:
                    self._bodies[function].append(each)
        if (
            function is not None
            or not self.entry_points
            or self.entry_points.keys() - self._bodies.keys()
        ):
            raise compile_error("the SPIR-V module is cut off: a kernel's code is missing")

    def body(self, function: Id) -> Sequence[Decoded]:
        return self._bodies[function]

    def decoration(self, id: Id, name: str) -> Id | None:
        return self._decorations.get((id, DECORATIONS[name]))

    def spec_ids(self) -> set[Id]:
        return {v for (_, kind), v in self._decorations.items() if kind == DECORATIONS["SpecId"]}

    def binding(self, variable: Id) -> tuple[Id | None, Id | None]:
        return self.decoration(variable, "DescriptorSet"), self.decoration(variable, "Binding")

    def constant(self, id: Id) -> int | None:
        definition = self.definitions.get(id)
        if definition and definition.name in ("Constant", "ConstantNull"):
            return int([*definition.operands, 0][2])
        return None

    def type_of(self, variable: Id) -> Decoded:
        pointer = self.definitions[self.definitions[variable].operands[0]]
        return self.definitions[pointer.operands[2]]

    def kernel(self, entry: Id) -> KernelFacts:
        facts, functions = KernelFacts(), [entry]
        for function in functions:
            calls = (i.operands[2] for i in self._bodies[function] if i.name == "FunctionCall")
            functions += [each for each in dict.fromkeys(calls) if each not in functions]
            self._follow(self._bodies[function], facts)
        return facts

    def _follow(self, body: list[Decoded], facts: KernelFacts) -> None:
        pointers: dict[Id, set[Id]] = defaultdict(set)  # the variables that each may point into
        values: dict[Id, set[Id]] = defaultdict(set)  # those that each may be copied from
        for name, operands, kinds, _, _ in body:
            # An instruction that clnb does not know may have ids anywhere.
            ids = [
                o for o, kind in zip(operands, kinds, strict=True) if kind == "i" or name.isdigit()
            ]
            for id in ids:
                definition = self.definitions.get(id)
                if definition and definition.name == "Variable":
                    pointers[id], values[id] = {id}, {id}
                    facts.variables[id] = storage_class = int(definition.operands[2])
                    if storage_class == STORAGE_CLASSES["Input"]:
                        axis = self.constant(operands[-1]) if name in _CHAINS else None
                        facts.dimensions = max(facts.dimensions, 3 if axis is None else axis + 1)
            reached = {variable for id in ids for variable in pointers[id]}
            copied = {variable for id in ids for variable in values[id]}
            if name in _CHAINS:
                pointers[operands[1]] = reached
            elif name not in ("Load", "ArrayLength", "AtomicLoad"):
                facts.written |= pointers[ids[0]] if name == "CopyMemory" else reached
            if name in _MOVES:
                values[operands[1]] = copied
            is_float = name == "Bitcast" and "int" not in (self.plain_name(operands[0]) or "")
            if is_float or name in ("Store", "FunctionCall"):
                facts.reinterpreted |= copied
            facts.has_atomics |= name.startswith("Atomic")
            if name == "ImageWrite":
                facts.written |= values[ids[0]]

    def plain_name(self, type: Id) -> str | None:
        """OpenCL's name for a scalar or vector type."""
        match self.definitions[type][:2]:
            case "TypeInt", [_, int(bits), _]:
                return INTEGER_NAMES.get(bits)
            case "TypeFloat", [_, int(bits), *_]:
                return FLOAT_NAMES.get(bits)
            case "TypeVector", [_, element, count]:
                return f"{self.plain_name(element)}{count}"
        return None

    def members(self, type: Decoded, start: int = 0) -> Iterator[tuple[int, DataType | None]]:
        """The offset of each scalar, vector and array in a block, with the first two's types."""
        id, *members = type.operands
        if type.name != "TypeStruct":
            yield start, built_in_type(self.plain_name(id) or "", signless=True)
            return
        for index, member in enumerate(members):
            yield from self.members(
                self.definitions[member], start + self._offsets.get((id, index), 0)
            )

    def size(self, type: Decoded) -> int:
        """Without padding, and 0 for an array whose length the host decides."""
        id, *operands = type.operands
        if type.name == "TypeStruct":
            return sum(self.size(self.definitions[each]) for each in operands)
        if type.name == "TypeArray":
            return self.size(self.definitions[operands[0]]) * (self.constant(operands[1]) or 0)
        plain = built_in_type(self.plain_name(id) or "")
        return plain.size if plain else 0

    def image(self, variables: Sequence[Id]) -> ImageInfo | None:
        """The image that these variables, which share a binding, stand for."""
        types = [each.operands for each in map(self.type_of, variables) if each.name == "TypeImage"]
        if not types:
            return None
        scalars = (self.definitions[each[1]] for each in types)
        elements = (
            "float" if s.name == "TypeFloat" else "int" if s.operands[2] else "uint"
            for s in scalars
        )
        _, _, dim, _, arrayed, _, sampled, format, *_ = types[0]
        is_buffer = dim == _BUFFER_DIM
        return ImageInfo(
            1 if is_buffer else int(dim) + 1,
            bool(arrayed),
            is_buffer,
            sampled == 1,
            tuple(dict.fromkeys(elements)),
            None if sampled == 1 else FORMATS_BY_NUMBER.get(int(format)),
        )

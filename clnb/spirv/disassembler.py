"""SPIR-V as text, with readable names for types, constants and variables."""

from __future__ import annotations

import json
import re

from clnb.interface.data_types import FLOAT_NAMES, INTEGER_NAMES
from clnb.ir.types import float_type
from clnb.ir.values import Constant, float_value
from clnb.spirv.decoder import Decoded, decode, read_header
from clnb.spirv.grammar import ENUMS, GLSL, OPCODES, REFLECTION, REFLECTION_PREFIX

_ENUM_NAMES = {
    kind: {number: name for name, number in table.items()}
    for kind, table in {**ENUMS, "glsl": GLSL, "reflection": REFLECTION, "op": OPCODES}.items()
}
_INDENT = 24


def disassemble(spirv: bytes) -> str:
    instructions = list(decode(spirv))
    text = _Text()
    for instruction in instructions:
        text.learn(instruction)
    lines = ["; SPIR-V {}.{}".format(*read_header(spirv)), *map(text.line, instructions)]
    return "\n".join(lines) + "\n"


class _Text:
    def __init__(self) -> None:
        self._names: dict[int | str, str] = {}
        self._taken: set[str] = set()
        self._float_widths: dict[int | str, int] = {}
        self._instruction_sets: dict[int | str, str] = {}

    def _name(self, id: int | str) -> str:
        return self._names.get(id, str(id))

    def _call(self, id: int | str, wanted: object) -> None:
        name = re.sub(r"\W", "_", str(wanted), flags=re.ASCII)
        if id not in self._names and name and not name.isdigit():
            self._names[id] = f"{name}_{id}" if name in self._taken else name
            self._taken.add(name)

    def _number(self, type: int | str, words: list[int | str]) -> str:
        bits = sum(int(word) << 32 * index for index, word in enumerate(words[:2]))
        if type not in self._float_widths:
            return str(bits)
        width = self._float_widths[type]
        value = float_value(Constant(float_type(width), bits))
        return repr(value) if width == 64 else f"{value:.9g}"

    def learn(self, instruction: Decoded) -> None:
        name = self._name
        match instruction.name, instruction.operands:
            case "Name", [id, text]:
                self._call(id, text)
            case "ExtInstImport", [id, str(text)]:
                self._instruction_sets[id] = "reflection" if REFLECTION_PREFIX in text else "glsl"
                self._call(id, self._instruction_sets[id])
            case "TypeVoid" | "TypeBool" | "TypeSampler" | "TypeImage", [id, *_]:
                self._call(id, instruction.name[4:].lower())
            case "TypeInt", [id, int(width), signed]:
                self._call(id, ("" if signed else "u") + INTEGER_NAMES.get(width, f"int{width}"))
            case "TypeFloat", [id, int(width), *_] if width in FLOAT_NAMES:
                self._float_widths[id] = width
                self._call(id, FLOAT_NAMES[width])
            case "TypeVector", [id, element, count]:
                self._call(id, f"{name(element)}{count}")
            case "TypeArray" | "TypeRuntimeArray", [id, element, *_]:
                self._call(id, f"{name(element)}_array")
            case "TypePointer", [id, int(storage_class), type]:
                self._call(id, f"{_ENUM_NAMES['S'].get(storage_class)}_ptr_{name(type)}")
            case "ConstantTrue" | "ConstantFalse", [_, id]:
                self._call(id, instruction.name[8:].lower())
            case "Constant", [type, id, *words]:
                self._call(id, f"{name(type)}_{self._number(type, words).replace('-', 'n')}")

    def line(self, instruction: Decoded) -> str:
        name, operands, kinds = instruction[:3]
        letters = list(kinds)
        if name == "ExtInst" and len(letters) > 3:
            letters[3] = self._instruction_sets.get(operands[2], "n")
        elif name == "SpecConstantOp" and len(letters) > 2:
            letters[2] = "op"
        elif name == "Decorate" and operands[1:2] == [ENUMS["D"]["BuiltIn"]]:
            letters[-1] = "B"
        words = [self._operand(*pair) for pair in zip(letters, operands, strict=True)]
        if name in ("Constant", "SpecConstant") and len(words) > 2:
            words[2:] = [self._number(operands[0], operands[2:])]
        result = f"{words.pop(kinds.index('r'))} = " if "r" in kinds else ""
        return f"{result:>{_INDENT}}{' '.join([f'Op{name}', *words])}"

    def _operand(self, kind: str, operand: int | str) -> str:
        if isinstance(operand, str):
            return json.dumps(operand, ensure_ascii=False)
        if kind in ("t", "r", "i"):
            return f"%{self._name(operand)}"
        return _ENUM_NAMES.get(kind, {}).get(operand, str(operand))

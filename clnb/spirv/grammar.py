"""SPIR-V's numbers and operands, as `tools/generate_spirv_grammar.py` took them from Khronos."""

from __future__ import annotations

import json
from pathlib import Path

_TABLES = json.loads(Path(__file__).with_name("grammar.json").read_bytes())

MAGIC = 0x07230203
OPCODES: dict[str, int] = _TABLES["opcodes"]
# A letter for each operand: t result type, r result, i id, n number, s string, or a key of ENUMS.
# The last letter repeats, and for Switch the last two.
PATTERNS: dict[str, str] = _TABLES["patterns"]
ENUMS: dict[str, dict[str, int]] = _TABLES["enums"]
BUILT_INS = ENUMS["B"]
CAPABILITIES = ENUMS["C"]
DECORATIONS = ENUMS["D"]
EXECUTION_MODES = ENUMS["E"]
GROUP_OPERATIONS = ENUMS["G"]
STORAGE_CLASSES = ENUMS["S"]

GLSL: dict[str, int] = _TABLES["glsl"]
REFLECTION_PREFIX = "NonSemantic.ClspvReflection."
REFLECTION: dict[str, int] = _TABLES["reflection"]

"""Whether a device can run a finished module, and the module as a driver should get it."""

from __future__ import annotations

import re
from itertools import takewhile

from clnb.spirv.capabilities import CAPABILITY_NAMES, RULES
from clnb.spirv.decoder import decode, read_header
from clnb.spirv.grammar import CAPABILITIES
from clnb.spirv.needs import module_needs
from clnb.target import FEATURE_FIELDS, FLOAT_MODE_FIELDS, OPTIONAL_INSTRUCTIONS, Target

# The capabilities that clnb enables, each with the field of Target that says whether it could.
_FEATURES = {
    rule.capability: field
    for rule in reversed(RULES)
    for field, names in reversed(FEATURE_FIELDS.items())
    if rule.name in names
} | {mode: field for field, mode in FLOAT_MODE_FIELDS.items()}
_FEATURES.setdefault("GroupNonUniformBallot", "subgroups")
# These are enabled where the target has the very instructions that the module uses.
_OF_INSTRUCTIONS = {rule.capability for rule in RULES if rule.name in OPTIONAL_INSTRUCTIONS}
# These are enabled too, unless the target lists them as missing. PhysicalStorageBufferAddresses
# is left out, since nothing would confine a finished module's pointers.
_OTHERS = re.compile(
    r"Shader|(Sampled|Image)(1D|Buffer)|ImageQuery|StorageImage(Read|Write)WithoutFormat"
    r"|UniformAndStorageBuffer(8|16)BitAccess|StoragePushConstant(8|16)"
    r"|VariablePointers(StorageBuffer)?|DenormFlushToZero"
)
_DEBUG_INSTRUCTIONS = ("Name", "MemberName", "String", "Line", "NoLine")


def unmet_requirement(spirv: bytes, target: Target) -> str | None:
    if read_header(spirv) > target.spirv_version:
        return "SPIR-V {}.{}".format(*read_header(spirv))
    for instruction in decode(spirv):
        if instruction.name != "Capability":
            break
        number = int(instruction.operands[0])
        name = CAPABILITY_NAMES.get(number, f"number {number}")
        if name in _OF_INSTRUCTIONS:
            if missing := _missing_instruction(spirv, target):
                return missing
        elif not _is_enabled(name, target):
            return f"the SPIR-V capability {name}"
    return None


def _is_enabled(capability: str, target: Target) -> bool:
    if capability in target.missing_capabilities:
        return False
    field = _FEATURES.get(capability)
    return bool(getattr(target, field) if field else _OTHERS.fullmatch(capability))


def _missing_instruction(spirv: bytes, target: Target) -> str | None:
    used = (need.name for need in module_needs(spirv) if need.name in OPTIONAL_INSTRUCTIONS)
    return next((name for name in used if name not in target.instructions), None)


def would_lose_denormals(spirv: bytes, target: Target) -> bool:
    """Whether the module has doubles that this device flushes. Only a variant has slow paths."""
    capabilities = takewhile(lambda each: each.name == "Capability", decode(spirv))
    return target.flushes_doubles and any(
        each.operands[0] == CAPABILITIES["Float64"] for each in capabilities
    )


def without_names(spirv: bytes) -> bytes:
    """For a module that has no reflection, whose records would use its strings."""
    kept = (each for each in decode(spirv) if each.name not in _DEBUG_INSTRUCTIONS)
    code = (spirv[4 * each.position : 4 * (each.position + each.length)] for each in kept)
    return spirv[:20] + b"".join(code)


def without_reflection(spirv: bytes) -> bytes:
    """Drivers before Vulkan 1.3 need not accept non-semantic instructions."""
    kept, ignored_sets = [spirv[:20]], set()
    for name, operands, _, position, length in decode(spirv):
        if name == "ExtInstImport" and str(operands[1]).startswith("NonSemantic."):
            ignored_sets.add(operands[0])
        elif not (name == "ExtInst" and operands[2] in ignored_sets) and operands != [
            "SPV_KHR_non_semantic_info"
        ]:
            kept.append(spirv[4 * position : 4 * (position + length)])
    return b"".join(kept)

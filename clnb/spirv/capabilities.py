"""What each of SPIR-V's capabilities and extensions asks of Vulkan.

The facts are those of the Vulkan specification's appendix on its environment for SPIR-V.
"""

from __future__ import annotations

from typing import NamedTuple

from clnb.interface.targets.features import FLOAT_CONTROLS_EXTENSION, REFLECTION_EXTENSION
from clnb.spirv.grammar import CAPABILITIES

CAPABILITY_NAMES = {number: name for name, number in CAPABILITIES.items()}


class Rule(NamedTuple):
    """In a module that declares the capability, an instruction that fits needs `name`.

    Where no instruction fits any of a capability's rules, every kernel needs what its first names.
    """

    capability: str
    name: str  # Vulkan's: a feature of `FEATURES`, a property or an extension; or "" for nothing
    # These three are patterns. Any reduction over clusters counts as GroupNonUniformClustered.
    opcode: str = ".*"
    scalar: str = ".*"  # OpenCL's name for a type of the result or of an operand
    storage_class: str = ".*"  # of the memory that it reaches


_ACCESS = "Load|Store"
_GROUP = "GroupNonUniform"

RULES = (
    *(
        Rule(each, "")
        for each in (
            *("Shader", "Sampled1D", "Image1D", "SampledBuffer", "ImageBuffer", "ImageQuery"),
            "StorageImageExtendedFormats",
        )
    ),
    Rule("Int8", "shaderInt8", scalar="char"),
    Rule("Int16", "shaderInt16", scalar="short"),
    Rule("Int64", "shaderInt64", scalar="long"),
    Rule("Float16", "shaderFloat16", scalar="half"),
    Rule("Float64", "shaderFloat64", scalar="double"),
    *(
        Rule(name, name[0].lower() + name[1:], _ACCESS, scalar, storage_class)
        for bits, scalar in ((8, "char"), (16, "short|half"))
        for name, storage_class in (
            (f"StorageBuffer{bits}BitAccess", "StorageBuffer"),
            (f"UniformAndStorageBuffer{bits}BitAccess", "Uniform"),
            (f"StoragePushConstant{bits}", "PushConstant"),
        )
    ),
    *(
        Rule(capability, f"shader{memory}{name}", opcode, scalar, storage_class)
        for capability, name, opcode, scalar in (
            ("Int64Atomics", "Int64Atomics", "Atomic.*", "long"),
            ("AtomicFloat32AddEXT", "Float32AtomicAdd", "AtomicFAddEXT", "float"),
            ("AtomicFloat64AddEXT", "Float64AtomicAdd", "AtomicFAddEXT", "double"),
            ("AtomicFloat32MinMaxEXT", "Float32AtomicMinMax", "AtomicFM(in|ax)EXT", "float"),
            ("AtomicFloat64MinMaxEXT", "Float64AtomicMinMax", "AtomicFM(in|ax)EXT", "double"),
        )
        for memory, storage_class in (("Buffer", "StorageBuffer"), ("Shared", "Workgroup"))
    ),
    *(
        Rule(f"DotProduct{each}", "shaderIntegerDotProduct", "(S|U|SU)Dot.*")
        for each in ("", "InputAll", "Input4x8Bit", "Input4x8BitPacked")
    ),
    Rule("StorageImageReadWithoutFormat", "shaderStorageImageReadWithoutFormat", "ImageRead"),
    Rule("StorageImageWriteWithoutFormat", "shaderStorageImageWriteWithoutFormat", "ImageWrite"),
    Rule(_GROUP, "VK_SUBGROUP_FEATURE_BASIC_BIT", f"{_GROUP}.*"),
    Rule(_GROUP, "shaderSubgroupExtendedTypes", f"{_GROUP}.*", "char|short|long|half"),
    *(
        Rule(_GROUP + family, f"VK_SUBGROUP_FEATURE_{bit}_BIT", f"{_GROUP}({opcodes})")
        for family, bit, opcodes in (
            ("Vote", "VOTE", "All|Any|AllEqual"),
            ("Arithmetic", "ARITHMETIC", "[IF](Add|Mul)|[SUF](Min|Max)|Bitwise.*|Logical.*"),
            ("Clustered", "CLUSTERED", "Clustered"),
            ("Ballot", "BALLOT", ".*Ballot.*|Broadcast.*"),
            ("Shuffle", "SHUFFLE", "Shuffle|ShuffleXor"),
            ("ShuffleRelative", "SHUFFLE_RELATIVE", "ShuffleUp|ShuffleDown"),
        )
    ),
    # The rest come only from other compilers, and no one instruction shows them.
    Rule("VariablePointers", "variablePointers", opcode=""),
    Rule("VariablePointersStorageBuffer", "variablePointersStorageBuffer", opcode=""),
    Rule("PhysicalStorageBufferAddresses", "bufferDeviceAddress", opcode=""),
)

# Each is a capability, and an execution mode that takes a width.
FLOAT_MODES = (
    *("SignedZeroInfNanPreserve", "DenormPreserve", "DenormFlushToZero"),
    *("RoundingModeRTE", "RoundingModeRTZ"),
)

# Those that no capability's feature brings with it.
EXTENSIONS = {
    "SPV_KHR_non_semantic_info": REFLECTION_EXTENSION,
    "SPV_KHR_storage_buffer_storage_class": "VK_KHR_storage_buffer_storage_class",
}

# By SPIR-V's minor version.
VERSIONS = {
    **dict.fromkeys((1, 2, 3), ("VK_VERSION_1_1",)),
    4: ("VK_KHR_spirv_1_4", FLOAT_CONTROLS_EXTENSION),
    5: ("VK_VERSION_1_2",),
    6: ("VK_VERSION_1_3",),
}

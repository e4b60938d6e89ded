"""Where Vulkan keeps each optional feature, and in which version each extension became core."""

from __future__ import annotations

from typing import NamedTuple


class Feature(NamedTuple):
    structure: str  # without `VkPhysicalDevice`
    extensions: tuple[str, ...]  # that a Vulkan 1.1 host must enable beside it


def _all(names: str, structure: str, extensions: str = "") -> dict[str, Feature]:
    return dict.fromkeys(names.split(), Feature(structure, tuple(extensions.split())))


FEATURES = {
    **_all("shaderInt16 shaderInt64 shaderFloat64", "Features"),
    **_all("shaderStorageImageReadWithoutFormat shaderStorageImageWriteWithoutFormat", "Features"),
    **_all(
        "storageBuffer16BitAccess uniformAndStorageBuffer16BitAccess storagePushConstant16",
        "16BitStorageFeatures",
    ),
    **_all(
        "storageBuffer8BitAccess uniformAndStorageBuffer8BitAccess storagePushConstant8",
        "8BitStorageFeatures",
        "VK_KHR_8bit_storage",
    ),
    **_all("shaderInt8 shaderFloat16", "ShaderFloat16Int8Features", "VK_KHR_shader_float16_int8"),
    **_all("variablePointers variablePointersStorageBuffer", "VariablePointersFeatures"),
    **_all(
        "shaderBufferInt64Atomics shaderSharedInt64Atomics",
        "ShaderAtomicInt64Features",
        "VK_KHR_shader_atomic_int64",
    ),
    **_all(
        "shaderBufferFloat32AtomicAdd shaderSharedFloat32AtomicAdd "
        "shaderBufferFloat64AtomicAdd shaderSharedFloat64AtomicAdd",
        "ShaderAtomicFloatFeaturesEXT",
        "VK_EXT_shader_atomic_float",
    ),
    **_all(
        "shaderBufferFloat32AtomicMinMax shaderSharedFloat32AtomicMinMax "
        "shaderBufferFloat64AtomicMinMax shaderSharedFloat64AtomicMinMax",
        "ShaderAtomicFloat2FeaturesEXT",
        "VK_EXT_shader_atomic_float2 VK_EXT_shader_atomic_float",
    ),
    **_all("subgroupSizeControl", "SubgroupSizeControlFeatures", "VK_EXT_subgroup_size_control"),
    **_all(
        "shaderSubgroupExtendedTypes",
        "ShaderSubgroupExtendedTypesFeatures",
        "VK_KHR_shader_subgroup_extended_types",
    ),
    **_all(
        "shaderIntegerDotProduct",
        "ShaderIntegerDotProductFeatures",
        "VK_KHR_shader_integer_dot_product",
    ),
    **_all("bufferDeviceAddress", "BufferDeviceAddressFeatures", "VK_KHR_buffer_device_address"),
}

SUB_GROUP_SIZE = "subgroupSize="  # and a size that a device has, or lets a pipeline ask for
REFLECTION_EXTENSION = "VK_KHR_shader_non_semantic_info"
FLOAT_CONTROLS_EXTENSION = "VK_KHR_shader_float_controls"

# By Vulkan's version. A version has its own name too, as in Vulkan's headers.
_PROMOTED = {
    (1, 1): "VK_VERSION_1_1 VK_KHR_storage_buffer_storage_class VK_SUBGROUP_FEATURE_BASIC_BIT",
    (1, 2): f"VK_VERSION_1_2 VK_KHR_spirv_1_4 {FLOAT_CONTROLS_EXTENSION} VK_KHR_8bit_storage "
    "VK_KHR_shader_float16_int8 VK_KHR_shader_atomic_int64 VK_KHR_buffer_device_address "
    "VK_KHR_shader_subgroup_extended_types",
    (1, 3): f"VK_VERSION_1_3 {REFLECTION_EXTENSION} VK_KHR_shader_integer_dot_product "
    "VK_EXT_subgroup_size_control",
}


def core_of(version: tuple[int, int]) -> set[str]:
    """What every device of that version has, whether or not it lists it."""
    return {
        name for since, names in _PROMOTED.items() if since <= version for name in names.split()
    }

"""Vulkan's physical devices: what each is, and what it offers."""

from __future__ import annotations

import platform
from typing import Any

from clnb.interface.variants import NARROW_BYTES
from clnb.runtime.limits import Limits, SubGroupSizes
from clnb.runtime.vulkan import vk
from clnb.runtime.vulkan.vk import NULL, Handle
from clnb.runtime.vulkan.vk import constants as c
from clnb.target import FEATURE_FIELDS, OPTIONAL_INSTRUCTIONS, Target

_VULKAN_1_1, _VULKAN_1_3 = 1 << 22 | 1 << 12, 1 << 22 | 3 << 12
_KINDS = ("other", "integrated GPU", "discrete GPU", "virtual GPU", "software")
_NVIDIA = 0x10DE
_SWIFTSHADER, _MOLTENVK = 10, 14  # VkDriverId
_PORTABILITY = "VK_KHR_portability_enumeration"
_CORE_FEATURES = (
    *("robustBufferAccess", "shaderInt16", "shaderInt64", "shaderFloat64"),
    *("shaderStorageImageReadWithoutFormat", "shaderStorageImageWriteWithoutFormat"),
    *("shaderStorageImageExtendedFormats", "sparseBinding"),
)
# Structures of features to switch on, each with the extension that it needs.
_FEATURE_STRUCTURES = {
    "16BitStorageFeatures": None,
    "VariablePointersFeatures": None,  # for modules that clspv built
    "8BitStorageFeatures": "VK_KHR_8bit_storage",
    "ShaderFloat16Int8Features": "VK_KHR_shader_float16_int8",
    "ShaderAtomicInt64Features": "VK_KHR_shader_atomic_int64",
    "ShaderSubgroupExtendedTypesFeatures": "VK_KHR_shader_subgroup_extended_types",
    "BufferDeviceAddressFeatures": "VK_KHR_buffer_device_address",
    "ShaderAtomicFloatFeaturesEXT": "VK_EXT_shader_atomic_float",
    "ShaderAtomicFloat2FeaturesEXT": "VK_EXT_shader_atomic_float2",
    "ShaderIntegerDotProductFeatures": "VK_KHR_shader_integer_dot_product",
    "SubgroupSizeControlFeatures": "VK_EXT_subgroup_size_control",
    "PipelineRobustnessFeaturesEXT": "VK_EXT_pipeline_robustness",
    "PipelineExecutablePropertiesFeaturesKHR": "VK_KHR_pipeline_executable_properties",
}
_FLOAT_CONTROLS = "VK_KHR_shader_float_controls"
_HOST_MEMORY = "VK_EXT_external_memory_host"
_BUFFER_SIZE = "VK_KHR_maintenance4"
_DRIVER = "VK_KHR_driver_properties"
_OTHER_EXTENSIONS = (
    *(_DRIVER, _FLOAT_CONTROLS, _HOST_MEMORY, _BUFFER_SIZE),
    "VK_KHR_shader_non_semantic_info",
    "VK_KHR_portability_subset",
    "VK_KHR_external_memory_fd",
)
_SPIRV_VERSIONS = {1: (1, 3), 2: (1, 5)}  # by Vulkan's minor version
_CAPABILITIES = {
    name: name[0].lower() + name[1:]
    for name in (
        *("VariablePointers", "VariablePointersStorageBuffer"),
        *("StoragePushConstant8", "UniformAndStorageBuffer8BitAccess"),
        *("StoragePushConstant16", "UniformAndStorageBuffer16BitAccess"),
    )
} | {
    name: f"shader{name}"
    for name in ("StorageImageReadWithoutFormat", "StorageImageWriteWithoutFormat")
}


def find_adapters() -> list[Adapter]:
    """Make an instance, and list its devices that can run kernels."""
    loader = vk.Functions(NULL)
    offered = vk.listed(
        "VkExtensionProperties",
        lambda *out: loader.EnumerateInstanceExtensionProperties(NULL, *out),
    )
    # Without this, the loader hides MoltenVK.
    is_portable = any(vk.text(each.extensionName) == _PORTABILITY for each in offered)
    name = vk.ffi.new("char[]", _PORTABILITY.encode())
    names = vk.array("char*", [name])
    application = vk.new("ApplicationInfo", apiVersion=_VULKAN_1_3)
    info = vk.new(
        "InstanceCreateInfo",
        flags=is_portable,
        pApplicationInfo=application,
        enabledExtensionCount=is_portable,
        ppEnabledExtensionNames=names,
    )
    instance = vk.ffi.new("VkInstance*")
    if loader.CreateInstance(info, NULL, instance) < 0:
        return []
    api = vk.Functions(instance[0])
    handles = vk.listed(
        "VkPhysicalDevice", lambda *out: api.EnumeratePhysicalDevices(instance[0], *out)
    )
    adapters = [Adapter(api, handle) for handle in handles]
    return [each for each in adapters if each.is_usable]


class Adapter:
    def __init__(self, api: vk.Functions, handle: Handle) -> None:
        self.api = api
        self.handle = handle
        self.properties = vk.new("PhysicalDeviceProperties")
        api.GetPhysicalDeviceProperties(handle, self.properties)
        self.name = vk.text(self.properties.deviceName)
        self.kind = _KINDS[self.properties.deviceType]
        families = vk.listed(
            "VkQueueFamilyProperties",
            lambda *out: api.GetPhysicalDeviceQueueFamilyProperties(handle, *out),
        )
        computing = [
            i for i, each in enumerate(families) if each.queueFlags & c.VK_QUEUE_COMPUTE_BIT
        ]
        self.is_usable = bool(computing) and self.properties.apiVersion >= _VULKAN_1_1
        if not self.is_usable:
            return
        # A queue that cannot draw answers sooner, and a long kernel on it spares the desktop's.
        self.queue_family = min(
            computing,
            key=lambda i: (
                not families[i].timestampValidBits,
                families[i].queueFlags & c.VK_QUEUE_GRAPHICS_BIT,
            ),
        )
        self.timestamp_bits: int = families[self.queue_family].timestampValidBits
        offered = vk.listed(
            "VkExtensionProperties",
            lambda *out: api.EnumerateDeviceExtensionProperties(handle, NULL, *out),
        )
        wanted = {*_FEATURE_STRUCTURES.values(), *_OTHER_EXTENSIONS}
        self.extensions = [n for n in (vk.text(e.extensionName) for e in offered) if n in wanted]
        self._read_features()
        self._binds_pieces = self.has("sparseBinding") and bool(
            families[self.queue_family].queueFlags & c.VK_QUEUE_SPARSE_BINDING_BIT
        )
        # A GPU spends up to three instructions on confining an access. lavapipe does so regardless.
        self.drops_robustness = self.has("pipelineRobustness") and self.kind != "software"
        self.has_addresses = self.has("bufferDeviceAddress", "shaderInt64")
        self.memory = vk.new("PhysicalDeviceMemoryProperties")
        api.GetPhysicalDeviceMemoryProperties(handle, self.memory)
        self.largest_heap_bytes: int = max(
            self.memory.memoryHeaps[i].size for i in range(self.memory.memoryHeapCount)
        )
        self._read_properties()

    def _read_features(self) -> None:
        self.features = vk.new("PhysicalDeviceFeatures2")
        self._feature_chain = [self.features]
        for name, extension in _FEATURE_STRUCTURES.items():
            if extension is None or extension in self.extensions:
                self._feature_chain.append(vk.new(f"PhysicalDevice{name}"))
                self._feature_chain[-2].pNext = self._feature_chain[-1]
        self.api.GetPhysicalDeviceFeatures2(self.handle, self.features)
        for name in set(dir(self.features.features)).difference(_CORE_FEATURES):
            setattr(self.features.features, name, 0)
        for each in self._feature_chain:
            if hasattr(each, "bufferDeviceAddress"):
                each.bufferDeviceAddressCaptureReplay = each.bufferDeviceAddressMultiDevice = 0

    def has(self, *features: str) -> bool:
        structures = [self.features.features, *self._feature_chain]
        return all(any(getattr(each, name, 0) for each in structures) for name in features)

    def _read_properties(self) -> None:
        self._floats = self._properties("FloatControls", _FLOAT_CONTROLS)
        self._subgroups = self._properties("Subgroup")
        self.sub_group_sizes = self._sub_group_sizes()
        self._driver = self._properties("Driver", _DRIVER)
        # Host memory is imported in whole pages; 0 where it cannot be.
        self.page_bytes: int = self._properties(
            "ExternalMemoryHost", _HOST_MEMORY, "EXT"
        ).minImportedHostPointerAlignment
        stated = self._properties("Maintenance3").maxMemoryAllocationSize
        self.max_allocation_bytes: int = min(stated, self.largest_heap_bytes)
        # A larger buffer is made of several allocations. lavapipe counts its bytes in 32 bits.
        largest = self._properties("Maintenance4", _BUFFER_SIZE).maxBufferSize
        if not largest or not self._binds_pieces or self.kind == "software":
            largest = min(largest or stated, stated)
        self.max_buffer_bytes: int = min(largest, self.largest_heap_bytes)
        limits = self.properties.limits
        bound = min(limits.maxStorageBufferRange, self.max_allocation_bytes, NARROW_BYTES) & -16
        self.limits = Limits(
            group_size=min(
                limits.maxComputeWorkGroupInvocations, 1024
            ),  # collectives have room for this
            group_shape=tuple(limits.maxComputeWorkGroupSize),
            group_counts=tuple(limits.maxComputeWorkGroupCount),
            local_bytes=limits.maxComputeSharedMemorySize,
            buffer_bytes=bound,
            uniform_buffer_bytes=limits.maxUniformBufferRange,
            push_constant_bytes=limits.maxPushConstantsSize,
            storage_buffers=limits.maxPerStageDescriptorStorageBuffers,
            uniform_buffers=limits.maxPerStageDescriptorUniformBuffers,
            descriptor_sets=limits.maxBoundDescriptorSets,
            array_bytes=self.max_buffer_bytes if self.has_addresses else bound,
        )

    def _sub_group_sizes(self) -> SubGroupSizes:
        usual = self._subgroups.subgroupSize
        control = self._properties("SubgroupSizeControl", "VK_EXT_subgroup_size_control")
        sizes = range(control.minSubgroupSize, control.maxSubgroupSize + 1)
        is_chosen = self.has("subgroupSizeControl") and (
            control.requiredSubgroupSizeStages & c.VK_SHADER_STAGE_COMPUTE_BIT
        )
        choices = tuple(n for n in sizes if n.bit_count() == 1) if is_chosen else ()
        return SubGroupSizes(usual, choices, control.maxComputeWorkgroupSubgroups)

    def _properties(self, name: str, extension: str | None = None, suffix: str = "") -> Handle:
        """All zeros where the device lacks the extension."""
        wanted = vk.new(f"PhysicalDevice{name}Properties{suffix}")
        if extension is None or extension in self.extensions:
            whole = vk.new("PhysicalDeviceProperties2", pNext=wanted)
            self.api.GetPhysicalDeviceProperties2(self.handle, whole)
        return wanted

    @property
    def vulkan_version(self) -> str:
        version = self.properties.apiVersion
        return f"{version >> 22 & 0x7F}.{version >> 12 & 0x3FF}.{version & 0xFFF}"

    def _widths(self, mode: str, independence: Any = None) -> tuple[int, ...]:
        widths = tuple(w for w in (16, 32, 64) if getattr(self._floats, f"shader{mode}Float{w}"))
        if independence in (None, c.VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL):
            return widths
        is_32_apart = independence == c.VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY
        return (32,) if is_32_apart and 32 in widths else ()

    def _has_metal_fences(self) -> bool:
        """They came with macOS 15's Metal 3.2, and MoltenVK uses them from its 1.4 on."""
        macos = int(platform.mac_ver()[0].partition(".")[0] or 0)
        return macos >= 15 and self.properties.driverVersion >= 10400

    def _offers(self, name: str) -> bool:
        if name.startswith("VK_SUBGROUP_FEATURE_"):
            return bool(self._subgroups.supportedOperations & getattr(c, name))
        return name in self.extensions or self.has(name)

    def target(self) -> Target:
        features: dict[str, Any] = {
            field: all(map(self._offers, names)) for field, names in FEATURE_FIELDS.items()
        }
        is_metal = self._driver.driverID == _MOLTENVK
        is_swiftshader = self._driver.driverID == _SWIFTSHADER
        is_nvidia = self.properties.vendorID == _NVIDIA
        rounded = self._widths("RoundingModeRTE", self._floats.roundingModeIndependence)
        return Target(
            self.name,
            **features,
            instructions=tuple(filter(self._offers, OPTIONAL_INSTRUCTIONS)),
            accurate_maths=is_nvidia,
            miscompiles_idioms=is_nvidia,
            may_be_lavapipe=self.kind == "software",
            is_metal=is_metal,
            is_old_metal=is_metal and not self._has_metal_fences(),
            # SwiftShader confines loads and stores, but not atomics.
            confines_accesses=not is_metal and not is_swiftshader,
            spoils_large_half_texels=is_swiftshader,
            # SwiftShader preserves them anyway. Asked to, it optimises less and gets loops wrong.
            preserves_specials=() if is_swiftshader else self._widths("SignedZeroInfNanPreserve"),
            # NVIDIA's rounds floats so anyway. Asked to, it divides half as fast.
            rounds_to_even=tuple(width for width in rounded if width != 32 or not is_nvidia),
            preserves_denormals=self._widths(
                "DenormPreserve", self._floats.denormBehaviorIndependence
            ),
            max_push_constant_bytes=self.limits.push_constant_bytes,
            spirv_version=_SPIRV_VERSIONS.get(self.properties.apiVersion >> 12 & 0x3FF, (1, 6)),
            missing_capabilities=tuple(
                capability for capability, feature in _CAPABILITIES.items() if not self.has(feature)
            ),
        )

    def create_device(self) -> Handle:
        priority = vk.array("float", [1.0])
        queue = vk.new(
            "DeviceQueueCreateInfo",
            queueFamilyIndex=self.queue_family,
            queueCount=1,
            pQueuePriorities=priority,
        )
        strings = [vk.ffi.new("char[]", name.encode()) for name in self.extensions]
        names = vk.array("char*", strings)
        info = vk.new(
            "DeviceCreateInfo",
            pNext=self.features,
            queueCreateInfoCount=1,
            pQueueCreateInfos=queue,
            enabledExtensionCount=len(strings),
            ppEnabledExtensionNames=names,
        )
        device = vk.ffi.new("VkDevice*")
        vk.check(self.api.CreateDevice(self.handle, info, NULL, device), f"open {self.name}")
        return device[0]

"""Compute pipelines, and the descriptor sets that go with them."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from clnb.interface.descriptor_map import DESCRIPTOR_TYPES
from clnb.runtime.vulkan import vk
from clnb.runtime.vulkan.vk import NULL, Handle
from clnb.runtime.vulkan.vk import constants as c

_TYPE_NUMBERS = {kind: getattr(c, name) for kind, name in DESCRIPTOR_TYPES.items()}
COMPUTE = c.VK_SHADER_STAGE_COMPUTE_BIT
SETS_PER_PIPELINE = 32
_REGISTER_STATISTICS = ("Register Count", "VGPRs")  # NVIDIA's name, and Mesa's for AMD


class Slot(NamedTuple):
    """A place in a pipeline's descriptor sets. `kind` is a key of DESCRIPTOR_TYPES."""

    descriptor_set: int
    binding: int
    kind: str


class Resource(NamedTuple):
    """What fills a slot. Equal keys mean the same descriptor."""

    key: object
    handle: Handle
    size: int = 0  # of a buffer
    start: int = 0


class Pipeline:
    """A compute pipeline with its latest descriptor sets. Its maker closes it, when it is idle."""

    def __init__(
        self,
        api: vk.Objects,
        spirv: bytes,
        entry_point: str,
        slots: Sequence[Slot],
        push_constant_bytes: int,
        spec_constants: Mapping[int, int],
        sub_group_size: int | None = None,
        is_robust: bool = True,
    ) -> None:
        """One that is not robust needs pipelineRobustness, and must keep inside its buffers."""
        self.api = api
        self.slots = slots
        self.set_count = max((slot.descriptor_set for slot in slots), default=-1) + 1
        self._sets: dict[tuple[object, ...], Handle] = {}
        self._unwritten: Handle | None = None  # kept here, so that an interrupt loses no set
        self._shader = spirv, entry_point, spec_constants, sub_group_size
        self._is_robust = is_robust
        with ExitStack() as self._owned:
            self._create_layout(push_constant_bytes)
            self.handle = self._own("Pipeline", self._create_pipeline())
            self._owned = self._owned.pop_all()

    def close(self) -> None:
        self._owned.close()

    def _own(self, kind: str, handle: Handle) -> Handle:
        self._owned.callback(self.api.destroy, kind, handle)
        return handle

    def _create(self, kind: str, **fields: object) -> Handle:
        return self._own(kind, self.api.create(kind, **fields))

    def _create_layout(self, push_constant_bytes: int) -> None:
        layouts = []
        for index in range(self.set_count):
            bindings = [
                (slot.binding, _TYPE_NUMBERS[slot.kind], 1, COMPUTE)
                for slot in self.slots
                if slot.descriptor_set == index
            ]
            listed = vk.array("VkDescriptorSetLayoutBinding", bindings)
            layouts.append(
                self._create("DescriptorSetLayout", bindingCount=len(bindings), pBindings=listed)
            )
        self._set_layouts = vk.array("VkDescriptorSetLayout", layouts)
        self.layout = self._create(
            "PipelineLayout",
            setLayoutCount=len(layouts),
            pSetLayouts=self._set_layouts,
            pushConstantRangeCount=push_constant_bytes > 0,
            pPushConstantRanges=vk.array(
                "VkPushConstantRange", [(COMPUTE, 0, push_constant_bytes)]
            ),
        )
        if self.slots:
            types = [_TYPE_NUMBERS[slot.kind] for slot in self.slots]
            sizes = [(type, types.count(type) * SETS_PER_PIPELINE) for type in set(types)]
            self._pool = self._create(
                "DescriptorPool",
                maxSets=self.set_count * SETS_PER_PIPELINE,
                poolSizeCount=len(sizes),
                pPoolSizes=vk.array("VkDescriptorPoolSize", sizes),
            )

    def _create_pipeline(self, flags: int = 0) -> Handle:
        api, (spirv, entry_point, constants, sub_group_size) = self.api, self._shader
        code = vk.ffi.from_buffer("uint32_t[]", spirv)
        module = api.create("ShaderModule", codeSize=len(spirv), pCode=code)
        entries = vk.array(
            "VkSpecializationMapEntry", [(id, 4 * i, 4) for i, id in enumerate(constants)]
        )
        data = vk.ffi.new("char[]", struct.pack(f"<{len(constants)}I", *constants.values()))
        specialization = vk.new(
            "SpecializationInfo",
            mapEntryCount=len(constants),
            pMapEntries=entries,
            dataSize=4 * len(constants),
            pData=data,
        )
        name = vk.ffi.new("char[]", entry_point.encode())
        required = vk.new(
            "PipelineShaderStageRequiredSubgroupSizeCreateInfo",
            requiredSubgroupSize=sub_group_size or 0,
        )
        stage = vk.new(
            "PipelineShaderStageCreateInfo",
            pNext=required if sub_group_size else NULL,
            stage=COMPUTE,
            module=module,
            pName=name,
            pSpecializationInfo=specialization if constants else NULL,
        )
        disabled = c.VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_DISABLED_EXT
        robustness = vk.new("PipelineRobustnessCreateInfoEXT", storageBuffers=disabled)
        info = vk.new(
            "ComputePipelineCreateInfo",
            pNext=NULL if self._is_robust else robustness,
            flags=flags,
            stage=stage[0],
            layout=self.layout,
        )
        handle = vk.ffi.new("VkPipeline*")
        result = api.CreateComputePipelines(api.device, NULL, 1, info, NULL, handle)
        api.destroy("ShaderModule", module)
        vk.check(result, f"build '{entry_point}' for the device")
        return api.created("Pipeline", handle[0])

    def count_registers(self) -> int | None:
        """Those of one invocation. The device must have the feature pipelineExecutableInfo."""
        api = self.api
        # A copy, since a driver may skip its cache for a pipeline that keeps statistics.
        copy = self._create_pipeline(c.VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR)
        try:
            info = vk.new("PipelineExecutableInfoKHR", pipeline=copy)
            count = vk.array("uint32_t", [0])
            api.GetPipelineExecutableStatisticsKHR(api.device, info, count, NULL)
            blank = {"sType": c.VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR}
            statistics = vk.array("VkPipelineExecutableStatisticKHR", [blank] * count[0])
            api.GetPipelineExecutableStatisticsKHR(api.device, info, count, statistics)
        finally:
            api.destroy("Pipeline", copy)
        # A driver may set only the low word.
        counts = (
            each.value.u64 & 0xFFFFFFFF
            for each in statistics
            if vk.text(each.name) in _REGISTER_STATISTICS
        )
        return next(counts, None)

    def find_sets(self, key: tuple[object, ...]) -> Handle | None:
        return self._sets.get(key)

    @property
    def is_full(self) -> bool:
        return len(self._sets) >= SETS_PER_PIPELINE

    def write_sets(self, key: tuple[object, ...], resources: Sequence[Resource]) -> Handle:
        """Sets for these resources. If the pipeline is full, no command may still need its sets."""
        api = self.api
        if self.is_full:
            oldest = next(iter(self._sets))
            self._unwritten = self._sets[oldest]
            del self._sets[oldest]
        elif self._unwritten is None:
            self._unwritten = vk.ffi.new("VkDescriptorSet[]", self.set_count)
        sets = self._unwritten
        if sets[0] == NULL:
            info = vk.new(
                "DescriptorSetAllocateInfo",
                descriptorPool=self._pool,
                descriptorSetCount=self.set_count,
                pSetLayouts=self._set_layouts,
            )
            vk.check(api.AllocateDescriptorSets(api.device, info, sets), "allocate descriptors")
        details = [_describe(*pair) for pair in zip(self.slots, resources, strict=True)]
        writes = [
            {
                "sType": c.VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                "dstSet": sets[slot.descriptor_set],
                "dstBinding": slot.binding,
                "descriptorCount": 1,
                "descriptorType": _TYPE_NUMBERS[slot.kind],
                **detail,
            }
            for slot, detail in zip(self.slots, details, strict=True)
        ]
        api.UpdateDescriptorSets(
            api.device, len(writes), vk.array("VkWriteDescriptorSet", writes), 0, NULL
        )
        self._sets[key], self._unwritten = sets, None
        return sets


def _describe(slot: Slot, resource: Resource) -> dict[str, Handle]:
    if slot.kind.endswith("texel_buffer"):
        return {"pTexelBufferView": vk.array("VkBufferView", [resource.handle])}
    if slot.kind == "sampler":
        return {"pImageInfo": vk.new("DescriptorImageInfo", sampler=resource.handle)}
    if slot.kind.endswith("image"):
        general = c.VK_IMAGE_LAYOUT_GENERAL
        return {
            "pImageInfo": vk.new(
                "DescriptorImageInfo", imageView=resource.handle, imageLayout=general
            )
        }
    return {
        "pBufferInfo": vk.new(
            "DescriptorBufferInfo",
            buffer=resource.handle,
            offset=resource.start,
            range=resource.size,
        )
    }

"""A Vulkan host that knows a module by its NonSemantic.ClspvReflection alone.

It shares nothing with clnb but the choice of a device.
"""

import struct
from collections import defaultdict
from contextlib import ExitStack

import numpy as np

OP_STRING, OP_IMPORT, OP_EXT_INST, OP_CONSTANT = 7, 11, 12, 43
KERNEL, STORAGE, UNIFORM, POD_STORAGE, POD_UNIFORM, POD_PUSHED = 1, 3, 4, 5, 6, 7
WORKGROUP, GROUP_SIZE_IDS, OFFSET_IDS, WORK_DIM_ID, PUSHED_OFFSET = 11, 12, 13, 14, 15
CONSTANT_DATA, PRINTF_INFO, PRINTF_BUFFER = 21, 38, 39


def read_records(spirv):
    """Each record's id, number and operands, with strings and constants looked up."""
    words = np.frombuffer(spirv, "<u4").tolist()
    values, sets, records, at = {}, set(), [], 5
    while at < len(words):
        length, opcode = divmod(words[at], 1 << 16)
        operands = words[at + 1 : at + length]
        if opcode in (OP_STRING, OP_IMPORT):
            values[operands[0]] = spirv[4 * at + 8 :].partition(b"\0")[0].decode()
            if values[operands[0]].startswith("NonSemantic.ClspvReflection."):
                sets.add(operands[0])
        elif opcode == OP_CONSTANT:
            values[operands[1]] = operands[2]
        elif opcode == OP_EXT_INST and operands[2] in sets:
            records.append((operands[1], operands[3], [values.get(i, i) for i in operands[4:]]))
        at += length
    return records


class Host:
    def __init__(self, spirv, name):
        self.spirv, self.name = spirv, name
        self.buffers = {}  # by set and binding: whether it is uniform, and its bytes
        self.pushed = bytearray(128)
        self.constants = {}

    def launch(self, args, size, local_size, offset=(0, 0, 0)):
        """Arrays are updated in place. A local pointer takes its size in bytes."""
        records = read_records(self.spirv)
        own = next(id for id, number, each in records if number == KERNEL and each[1] == self.name)
        groups = [whole // part for whole, part in zip(size, local_size, strict=True)]
        ranges = dict(
            enumerate((offset, local_size, size, offset, groups, (0, 0, 0)), PUSHED_OFFSET)
        )
        spec_values = {GROUP_SIZE_IDS: local_size, OFFSET_IDS: offset, WORK_DIM_ID: [1]}
        for _, number, operands in records:
            if STORAGE <= number <= WORKGROUP and operands[0] == own:
                self.set_argument(number, args[operands[1]], *operands[2:])
            elif number in spec_values:
                self.constants.update(zip(operands, spec_values[number], strict=True))
            elif number in ranges:
                struct.pack_into("<3I", self.pushed, operands[0], *ranges[number])
            elif number == CONSTANT_DATA:
                self.buffers[tuple(operands[:2])] = False, np.array(bytearray.fromhex(operands[2]))
            elif number == PRINTF_BUFFER:
                self.printed = np.zeros(operands[2] // 4, "u4")
                self.buffers[tuple(operands[:2])] = False, self.printed
        with ExitStack() as self.cleanup:
            self.dispatch(groups)

    def set_argument(self, number, value, first, second, *rest):
        if number in (STORAGE, UNIFORM):
            self.buffers[first, second] = number == UNIFORM, value
        elif number in (POD_STORAGE, POD_UNIFORM):
            fresh = number == POD_UNIFORM, np.zeros(1024, "u1")
            block, (offset, size) = self.buffers.setdefault((first, second), fresh)[1], rest[:2]
            block[offset : offset + size] = np.frombuffer(value.tobytes(), "u1")[:size]
        elif number == POD_PUSHED:
            self.pushed[first : first + second] = value.tobytes()[:second]
        else:
            assert number == WORKGROUP
            self.constants[first] = value // second

    def make(self, kind, **fields):
        info = getattr(self.vk, f"Vk{kind}CreateInfo")(**fields)
        handle = getattr(self.vk, f"vkCreate{kind}")(self.device, info, None)
        self.cleanup.callback(getattr(self.vk, f"vkDestroy{kind}"), self.device, handle, None)
        return handle

    def open_device(self):
        from clnb.runtime.devices import find_device, open_device

        adapter = open_device(find_device(None)).adapter
        import vulkan  # only now is there a loader

        self.vk, self.adapter, self.device = vulkan, adapter, adapter.create_device()
        self.cleanup.callback(vulkan.vkDestroyDevice, self.device, None)

    def upload(self, array):
        vk, memories = self.vk, self.adapter.memory
        usage = vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
        buffer = self.make("Buffer", size=-(-array.nbytes // 16) * 16, usage=usage)
        needs = vk.vkGetBufferMemoryRequirements(self.device, buffer)
        flags = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
        index = next(
            i
            for i in range(memories.memoryTypeCount)
            if needs.memoryTypeBits >> i & 1
            and memories.memoryTypes[i].propertyFlags & flags == flags
        )
        info = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=index)
        memory = vk.vkAllocateMemory(self.device, info, None)
        self.cleanup.callback(vk.vkFreeMemory, self.device, memory, None)
        vk.vkBindBufferMemory(self.device, buffer, memory, 0)
        mapped = vk.vkMapMemory(self.device, memory, 0, array.nbytes, 0)
        view = np.frombuffer(mapped, array.dtype).reshape(array.shape)
        view[...] = array
        self.cleanup.callback(np.copyto, array, view)
        return buffer

    def descriptor_sets(self):
        vk, by_set = self.vk, defaultdict(dict)
        types = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
        for (set, binding), (is_uniform, array) in self.buffers.items():
            by_set[set][binding] = types[is_uniform], self.upload(array)
        layouts = []
        for set in range(max(by_set) + 1):
            stage = vk.VK_SHADER_STAGE_COMPUTE_BIT
            bindings = [
                vk.VkDescriptorSetLayoutBinding(binding, type, 1, stage)
                for binding, (type, _) in by_set[set].items()
            ]
            layouts.append(self.make("DescriptorSetLayout", pBindings=bindings or None))
        sizes = [vk.VkDescriptorPoolSize(type, 32) for type in types]
        pool = self.make("DescriptorPool", maxSets=len(layouts), pPoolSizes=sizes)
        info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=layouts)
        sets = vk.vkAllocateDescriptorSets(self.device, info)
        for set, bindings in by_set.items():
            for binding, (type, buffer) in bindings.items():
                whole = [vk.VkDescriptorBufferInfo(buffer, 0, 2**64 - 1)]
                write = vk.VkWriteDescriptorSet(
                    dstSet=sets[set], dstBinding=binding, descriptorType=type, pBufferInfo=whole
                )
                vk.vkUpdateDescriptorSets(self.device, 1, [write], 0, None)
        return layouts, sets

    def pipeline(self, layout):
        vk, values = self.vk, struct.pack(f"<{len(self.constants)}I", *self.constants.values())
        entries = [vk.VkSpecializationMapEntry(id, 4 * i, 4) for i, id in enumerate(self.constants)]
        specialization = vk.VkSpecializationInfo(
            pMapEntries=entries, dataSize=len(values), pData=vk.ffi.from_buffer(values)
        )
        stage = vk.VkPipelineShaderStageCreateInfo(
            stage=vk.VK_SHADER_STAGE_COMPUTE_BIT,
            module=self.make("ShaderModule", codeSize=len(self.spirv), pCode=self.spirv),
            pName=self.name,
            pSpecializationInfo=specialization,
        )
        info = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
        pipeline = vk.vkCreateComputePipelines(self.device, None, 1, [info], None)[0]
        self.cleanup.callback(vk.vkDestroyPipeline, self.device, pipeline, None)
        return pipeline

    def dispatch(self, groups):
        self.open_device()
        vk, family = self.vk, self.adapter.queue_family
        stage, point = vk.VK_SHADER_STAGE_COMPUTE_BIT, vk.VK_PIPELINE_BIND_POINT_COMPUTE
        layouts, sets = self.descriptor_sets()
        pushed = [vk.VkPushConstantRange(stage, 0, 128)]
        layout = self.make("PipelineLayout", pSetLayouts=layouts, pPushConstantRanges=pushed)
        pool = self.make("CommandPool", queueFamilyIndex=family)
        info = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
        commands = vk.vkAllocateCommandBuffers(self.device, info)[0]
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        vk.vkCmdBindPipeline(commands, point, self.pipeline(layout))
        vk.vkCmdBindDescriptorSets(commands, point, layout, 0, len(layouts), sets, 0, None)
        vk.vkCmdPushConstants(commands, layout, stage, 0, 128, vk.ffi.from_buffer(self.pushed))
        vk.vkCmdDispatch(commands, *groups)
        written = vk.VkMemoryBarrier(
            srcAccessMask=vk.VK_ACCESS_SHADER_WRITE_BIT, dstAccessMask=vk.VK_ACCESS_HOST_READ_BIT
        )
        stages = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, vk.VK_PIPELINE_STAGE_HOST_BIT
        vk.vkCmdPipelineBarrier(commands, *stages, 0, 1, [written], 0, None, 0, None)
        vk.vkEndCommandBuffer(commands)
        queue = vk.vkGetDeviceQueue(self.device, family, 0)
        vk.vkQueueSubmit(queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], None)
        vk.vkQueueWaitIdle(queue)

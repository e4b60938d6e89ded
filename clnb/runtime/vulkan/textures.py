"""Vulkan images, views of buffers as images, and samplers."""

from __future__ import annotations

import itertools
from contextlib import ExitStack

from clnb.errors import DeviceError
from clnb.interface.images import (
    NORMALIZED_BIT,
    Geometry,
    ImageFormat,
    sampler_addressing,
    sampler_filter,
)
from clnb.interface.records import ArgInfo
from clnb.runtime.vulkan import vk
from clnb.runtime.vulkan.adapters import Adapter
from clnb.runtime.vulkan.memory import DEVICE_LOCAL, Span, allocate
from clnb.runtime.vulkan.pipelines import Resource
from clnb.runtime.vulkan.queue import Queue
from clnb.runtime.vulkan.vk import NULL, Handle
from clnb.runtime.vulkan.vk import constants as c

_NUMERIC_FORMATS = {
    "float": "SFLOAT",
    "unorm": "UNORM",
    "snorm": "SNORM",
    "int": "SINT",
    "uint": "UINT",
}
_ADDRESS_MODES = {
    "none": c.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
    "clamp_to_edge": c.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
    "clamp": c.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER,
    "repeat": c.VK_SAMPLER_ADDRESS_MODE_REPEAT,
    "mirrored_repeat": c.VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT,
}
# What each kind of argument needs of its format, and the words for that.
_FORMAT_FEATURES = {
    "ro_image": (c.VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT, "read images"),
    "wo_image": (c.VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT, "write images"),
    "uniform_texel_buffer": (c.VK_FORMAT_FEATURE_UNIFORM_TEXEL_BUFFER_BIT, "read buffer images"),
    "storage_texel_buffer": (c.VK_FORMAT_FEATURE_STORAGE_TEXEL_BUFFER_BIT, "write buffer images"),
}
_COLOR = c.VK_IMAGE_ASPECT_COLOR_BIT
_GENERAL = c.VK_IMAGE_LAYOUT_GENERAL  # the one layout that serves every use
_KEPT_TEXTURES = 8
_KEPT_BYTES = 1 << 30
_serials = itertools.count()


def _vulkan_format(format: ImageFormat) -> int:
    channels = "".join(f"{letter}{format.bits}" for letter in "RGBA"[: format.channels])
    return int(getattr(c, f"VK_FORMAT_{channels}_{_NUMERIC_FORMATS[format.kind]}"))


class Texture:
    """A Vulkan image. Whoever took it from `Textures` gives it back."""

    def __init__(self, adapter: Adapter, queue: Queue, geometry: Geometry, features: int) -> None:
        self.geometry = geometry
        self._queue = queue
        api, format = queue.api, _vulkan_format(geometry.format)
        usage = c.VK_IMAGE_USAGE_TRANSFER_SRC_BIT | c.VK_IMAGE_USAGE_TRANSFER_DST_BIT
        if features & c.VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT:
            usage |= c.VK_IMAGE_USAGE_SAMPLED_BIT
        if features & c.VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT:
            usage |= c.VK_IMAGE_USAGE_STORAGE_BIT
        whole = (_COLOR, 0, 1, 0, geometry.layers)
        with ExitStack() as owned:
            self._image = api.create(
                "Image",
                imageType=geometry.dim - 1,
                format=format,
                extent=geometry.extent,
                mipLevels=1,
                arrayLayers=geometry.layers,
                samples=1,
                usage=usage,
            )
            owned.callback(api.destroy, "Image", self._image)
            needs = vk.new("MemoryRequirements")
            api.GetImageMemoryRequirements(api.device, self._image, needs)
            owner = vk.new("MemoryDedicatedAllocateInfo", image=self._image)
            memory = allocate(
                api, adapter, needs.size, needs.memoryTypeBits, (DEVICE_LOCAL, 0), owner=owner
            )
            owned.callback(api.destroy, "Memory", memory)
            vk.check(api.BindImageMemory(api.device, self._image, memory, 0), "bind memory")
            view_type = getattr(
                c, f"VK_IMAGE_VIEW_TYPE_{geometry.dim}D{'_ARRAY' if geometry.arrayed else ''}"
            )
            view = api.create(
                "ImageView",
                image=self._image,
                viewType=view_type,
                format=format,
                subresourceRange=whole,
            )
            owned.callback(api.destroy, "ImageView", view)
            self.close = owned.pop_all().close
        self.resource = Resource(("image", next(_serials)), view)
        self._region = vk.new(
            "BufferImageCopy",
            imageSubresource=(_COLOR, 0, 0, geometry.layers),
            imageExtent=geometry.extent,
        )
        transition = vk.new(
            "ImageMemoryBarrier",
            newLayout=_GENERAL,
            dstAccessMask=c.VK_ACCESS_MEMORY_READ_BIT | c.VK_ACCESS_MEMORY_WRITE_BIT,
            image=self._image,
            subresourceRange=whole,
        )
        stages = c.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
        api.CmdPipelineBarrier(queue.step(), stages, stages, 0, 0, NULL, 0, NULL, 1, transition)

    def fill_from(self, span: Span) -> None:
        self._region.bufferOffset = span.offset
        copy = self._queue.api.CmdCopyBufferToImage
        copy(self._queue.step(), span.buffer.handle, self._image, _GENERAL, 1, self._region)

    def copy_to(self, span: Span) -> None:
        self._region.bufferOffset = span.offset
        copy = self._queue.api.CmdCopyImageToBuffer
        copy(self._queue.step(), self._image, _GENERAL, span.buffer.handle, 1, self._region)


class Textures:
    """The images and samplers of one device, kept for reuse. Its context owns this."""

    def __init__(self, adapter: Adapter, queue: Queue) -> None:
        self._adapter = adapter
        self._queue = queue
        self._kept: list[Texture] = []
        self._samplers: dict[int, Resource] = {}

    def _features(self, format: ImageFormat, is_buffer: bool) -> int:
        properties = vk.new("FormatProperties")
        adapter = self._adapter
        adapter.api.GetPhysicalDeviceFormatProperties(
            adapter.handle, _vulkan_format(format), properties
        )
        return int(properties.bufferFeatures if is_buffer else properties.optimalTilingFeatures)

    def check(self, arg: ArgInfo, geometry: Geometry, is_filtered: bool) -> None:
        """Refuse an image that the device cannot use as this argument."""
        adapter, format, limits = self._adapter, geometry.format, self._adapter.properties.limits
        start = f"'{arg.name}': {adapter.name}"
        needs = [_FORMAT_FEATURES[arg.kind]]
        if geometry.buffer:  # a view must suit every usage of its buffer, and ours have both
            needs += [_FORMAT_FEATURES[f"{kind}_texel_buffer"] for kind in ("uniform", "storage")]
        if is_filtered:
            needs.append((c.VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT, "filter images"))
        for bit, doing in needs:
            if not self._features(format, geometry.buffer) & bit:
                raise DeviceError(
                    f"{start} cannot {doing} of {format.channels} {format.kind}{format.bits} "
                    "channels. Convert the array; four channels of unorm8 or float16 always work."
                )
        longest = (
            limits.maxTexelBufferElements
            if geometry.buffer
            else getattr(limits, f"maxImageDimension{geometry.dim}D")
        )
        for size, limit, what in (
            (max(geometry.extent), longest, "texels along one side"),
            (geometry.layers, limits.maxImageArrayLayers, "layers"),
        ):
            if size > limit:
                raise DeviceError(
                    f"{start} allows {limit:,} {what}, and this image has {size:,}. Split it."
                )

    def take(self, geometry: Geometry) -> Texture:
        for texture in reversed(self._kept):
            if texture.geometry == geometry:
                self._kept.remove(texture)
                return texture
        return Texture(self._adapter, self._queue, geometry, self._features(geometry.format, False))

    def give_back(self, texture: Texture) -> None:
        kept = self._kept
        kept.append(texture)
        while (
            len(kept) > _KEPT_TEXTURES or sum(each.geometry.nbytes for each in kept) > _KEPT_BYTES
        ):
            self._queue.when_done(kept.pop(0).close)

    def take_view(self, span: Span, geometry: Geometry) -> Resource:
        """The span as a buffer image."""
        view = self._queue.api.create(
            "BufferView",
            buffer=span.buffer.handle,
            format=_vulkan_format(geometry.format),
            offset=span.offset,
            range=span.nbytes,
        )
        return Resource(("view", next(_serials)), view)

    def give_back_view(self, view: Resource) -> None:
        self._queue.when_done(lambda: self._queue.api.destroy("BufferView", view.handle))

    def sampler(self, mask: int) -> Resource:
        if mask not in self._samplers:
            mode = _ADDRESS_MODES[sampler_addressing(mask)]
            filter = c.VK_FILTER_LINEAR if sampler_filter(mask) == "linear" else c.VK_FILTER_NEAREST
            handle: Handle = self._queue.api.create(
                "Sampler",
                magFilter=filter,
                minFilter=filter,
                addressModeU=mode,
                addressModeV=mode,
                addressModeW=mode,
                borderColor=c.VK_BORDER_COLOR_FLOAT_TRANSPARENT_BLACK,
                unnormalizedCoordinates=not mask & NORMALIZED_BIT,
            )
            self._samplers[mask] = Resource(("sampler", mask), handle)
        return self._samplers[mask]

"""The sizes of the small launch that a generated host makes of each kernel."""

from __future__ import annotations

import math
from typing import NamedTuple

from clnb.interface.data_types import DataType, round_up, scalar_type
from clnb.interface.images import ADDRESSING_BITS, FILTER_BITS, NORMALIZED_BIT, ImageFormat
from clnb.interface.records import ArgInfo, KernelInterface, ProgramInterface, Size3

# Of the range and of images. Every integer that goes by value has it too, as if it were a size.
SIDE = 16

_GROUPS = {1: (16, 1, 1), 2: (8, 8, 1), 3: (4, 4, 4)}
# Buffers are far longer than the range, since a work-item may take a row or a tile of them.
_ELEMENTS_PER_WORK_ITEM, _FEWEST_ELEMENTS, _MOST_BUFFER_BYTES = 16, 4096, 16 << 20
_UNIFORM_BYTES = _LOCAL_BYTES = 16384  # which every device has


class ExampleLaunch(NamedTuple):
    program: ProgramInterface
    kernel: KernelInterface
    dimensions: int
    global_size: Size3
    local_size: Size3

    def element_count(self, arg: ArgInfo) -> int:
        """Of a buffer, or of local memory."""
        wanted = max(_ELEMENTS_PER_WORK_ITEM * math.prod(self.global_size), _FEWEST_ELEMENTS)
        most_bytes = _MOST_BUFFER_BYTES
        if arg.kind == "buffer_ubo":
            most_bytes = min(_UNIFORM_BYTES, self.program.max_ubo_bytes)
        elif arg.kind == "local":
            sharers = sum(each.spec_id is not None for each in self.kernel.args)
            most_bytes = (_LOCAL_BYTES - self.kernel.usage.local_bytes) // sharers & -16
        return max(min(wanted, most_bytes // element_type(arg).size), 1)

    @property
    def sampler_mask(self) -> int:
        """Of every sampler argument. Vulkan reads an array of images by normalized ones alone."""
        images = (arg.image for arg in self.kernel.args if arg.image and arg.used)
        is_normalized = any(each.arrayed and each.sampled for each in images)
        mask = ADDRESSING_BITS["clamp_to_edge"] | FILTER_BITS["nearest"]
        return mask | NORMALIZED_BIT if is_normalized else mask


def example_launch(program: ProgramInterface, kernel: KernelInterface) -> ExampleLaunch:
    local_size = kernel.required_size or _GROUPS[kernel.usage.dimensions]
    dimensions = max(kernel.usage.dimensions, *(n + 1 for n in range(3) if local_size[n] > 1), 1)
    x, y, z = (round_up(SIDE if n < dimensions else 1, local_size[n]) for n in range(3))
    return ExampleLaunch(program, kernel, dimensions, (x, y, z), local_size)


def element_type(arg: ArgInfo) -> DataType:
    """Words stand in for a type that is unknown."""
    return arg.data_type if arg.data_type and arg.data_type.size else scalar_type("uint")


def image_format(arg: ArgInfo) -> ImageFormat:
    """One that every device supports. Of the floats, only halves can always be filtered."""
    assert arg.image
    if arg.image.format:
        return arg.image.format
    is_filtered = arg.kind == "ro_image" and arg.image.element == "float"
    return ImageFormat(arg.image.element, 16 if is_filtered else 32, 4)

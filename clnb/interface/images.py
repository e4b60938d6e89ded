"""The one classifier of image types, and the bits of a sampler."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

# Base type name: dimensions, arrayed, buffer.
IMAGE_SHAPES = {
    "image1d_t": (1, False, False),
    "image1d_array_t": (1, True, False),
    "image1d_buffer_t": (1, False, True),
    "image2d_t": (2, False, False),
    "image2d_array_t": (2, True, False),
    "image3d_t": (3, False, False),
}

NORMALIZED_BIT = 0x01
ADDRESSING_BITS = {"none": 0, "clamp_to_edge": 2, "clamp": 4, "repeat": 6, "mirrored_repeat": 8}
FILTER_BITS = {"nearest": 0x10, "linear": 0x20}

# The values of OpenCL's CLK_R, CLK_SNORM_INT8 and their kin.
_CHANNEL_ORDERS = {1: 0x10B0, 2: 0x10B2, 4: 0x10B5}
_CHANNEL_DATA_TYPES = {
    "snorm": {8: 0x10D0, 16: 0x10D1},
    "unorm": {8: 0x10D2, 16: 0x10D3},
    "int": {8: 0x10D7, 16: 0x10D8, 32: 0x10D9},
    "uint": {8: 0x10DA, 16: 0x10DB, 32: 0x10DC},
    "float": {16: 0x10DD, 32: 0x10DE},
}
# The ends of GLSL's and of Vulkan's names.
_KIND_NAMES = {
    "float": ("f", "SFLOAT"),
    "unorm": ("", "UNORM"),
    "snorm": ("_snorm", "SNORM"),
    "int": ("i", "SINT"),
    "uint": ("ui", "UINT"),
}


@dataclass(frozen=True)
class ImageInfo:
    dim: int
    arrayed: bool
    buffer: bool
    sampled: bool
    # The texel types that the kernel reads or writes, in order of first use.
    elements: tuple[str, ...] = ()
    format: ImageFormat | None = None  # that the module declares, and a host must then give

    @property
    def element(self) -> str:
        return self.elements[0] if self.elements else "float"

    @property
    def takes_unnormalized_sampler(self) -> bool:
        """Vulkan allows unnormalized coordinates on plain 1D and 2D images only."""
        return self.dim < 3 and not self.arrayed


@dataclass(frozen=True)
class ImageFormat:
    kind: str  # "float", "unorm", "snorm", "int" or "uint"
    bits: int  # of one channel
    channels: int

    @property
    def element(self) -> str:
        """The texel type that a kernel reads or writes it as."""
        return self.kind if self.kind in ("int", "uint") else "float"

    @property
    def name(self) -> str:
        """GLSL's, as in rgba8 or r32f."""
        return f"{'rgba'[: self.channels]}{self.bits}{_KIND_NAMES[self.kind][0]}"

    @property
    def vulkan_name(self) -> str:
        channels = "".join(f"{each}{self.bits}" for each in "RGBA"[: self.channels])
        return f"VK_FORMAT_{channels}_{_KIND_NAMES[self.kind][1]}"

    @property
    def scalar_name(self) -> str:
        """OpenCL's type for one channel in memory."""
        if self.kind == "float":
            return "half" if self.bits == 16 else "float"
        sign = "u" if self.kind in ("unorm", "uint") else ""
        return sign + {8: "char", 16: "short", 32: "int"}[self.bits]

    @property
    def channel_order(self) -> int:
        return _CHANNEL_ORDERS[self.channels]

    @property
    def channel_data_type(self) -> int:
        return _CHANNEL_DATA_TYPES[self.kind][self.bits]


# Those that every Vulkan device can write, by name.
STORAGE_FORMATS = {
    each.name: each
    for each in (
        *(ImageFormat(kind, 8, 4) for kind in ("unorm", "snorm", "int", "uint")),
        *(
            ImageFormat(kind, bits, channels)
            for kind in ("float", "int", "uint")
            for bits, channels in ((16, 4), (32, 4), (32, 1))
        ),
    )
}


def classify_image(base_type_name: str, access_qualifier: str) -> ImageInfo | None:
    shape = IMAGE_SHAPES.get(base_type_name)
    return ImageInfo(*shape, sampled=access_qualifier == "read_only") if shape else None


def mixes_modes(mask: int) -> bool:
    """Whether the bits come from two addressing modes, or from both filters."""
    return mask & 0x0E not in ADDRESSING_BITS.values() or mask & 0x30 == 0x30


def sampler_addressing(mask: int) -> str:
    return next((name for name, bits in ADDRESSING_BITS.items() if bits == mask & 0x0E), "none")


def sampler_filter(mask: int) -> str:
    return "linear" if mask & FILTER_BITS["linear"] else "nearest"


def sampler_expression(mask: int) -> str:
    coordinates = "TRUE" if mask & NORMALIZED_BIT else "FALSE"
    return (
        f"CLK_NORMALIZED_COORDS_{coordinates}|CLK_ADDRESS_{sampler_addressing(mask).upper()}"
        f"|CLK_FILTER_{sampler_filter(mask).upper()}"
    )


class Geometry(NamedTuple):
    """How one image parameter reads an array's axes."""

    dim: int
    arrayed: bool
    buffer: bool
    extent: tuple[int, int, int]  # width, height, depth
    layers: int
    format: ImageFormat

    @property
    def nbytes(self) -> int:
        return math.prod(self.extent) * self.layers * self.format.channels * self.format.bits // 8

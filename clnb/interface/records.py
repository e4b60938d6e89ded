"""The record of a kernel's interface: where every argument went, and what the host must give."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from clnb.errors import Location
from clnb.interface.data_types import DataType, Field, array_type, scalar_type
from clnb.interface.images import ImageInfo

Size3 = tuple[int, int, int]

POD_KINDS = ("pod", "pod_ubo", "pod_pushconstant")
BUFFER_KINDS = ("buffer", "buffer_ubo")


@dataclass(frozen=True)
class ArgInfo:
    """One parameter of a kernel."""

    name: str
    ordinal: int
    type_name: str
    base_type_name: str
    address_space: str
    access_qualifier: str
    type_qualifier: str
    size: int
    align: int
    kind: str
    descriptor_set: int | None = None
    binding: int | None = None
    offset: int | None = None
    image: ImageInfo | None = None
    # A by-value argument's type, or what a pointer points to. None where that is unknown.
    data_type: DataType | None = None
    used: bool = True
    read: bool = True
    written: bool = False
    # For a local pointer: the specialization constant that holds its element count.
    spec_id: int | None = None

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """The numpy dtype of the value, or of one element behind the pointer."""
        return self.data_type.dtype if self.data_type else None

    @property
    def element_size(self) -> int:
        """The size of what a pointer points to; 1 for `void*`."""
        return max(self.data_type.size, 1) if self.data_type else 1


@dataclass(frozen=True)
class RemapRow:
    """One argument's move from its place in the source to its place in the module."""

    name: str
    old_index: int
    new_index: int
    offset: int
    size: int
    kind: str


@dataclass(frozen=True)
class PushConstant:
    """Values that the host pushes beside the arguments, under clspv's names."""

    name: str
    offset: int
    size: int
    ordinal: int | None = None  # the argument that it describes, if any


@dataclass(frozen=True)
class LiteralSampler:
    mask: int
    descriptor_set: int
    binding: int


@dataclass(frozen=True)
class ConstantData:
    """Constant tables, or writable variables, gathered into one buffer that the host fills."""

    descriptor_set: int
    binding: int
    hexbytes: str
    offsets: tuple[tuple[str, int], ...] = ()  # by the table's symbol
    kind: str = "buffer"


@dataclass(frozen=True)
class PrintfFormat:
    """A format, or a string that a `%s` prints; its id is its place in the list."""

    text: str
    argument_sizes: tuple[int, ...] = ()


@dataclass(frozen=True)
class PrintfBuffer:
    descriptor_set: int
    binding: int
    size: int
    formats: tuple[PrintfFormat, ...]


@dataclass(frozen=True)
class StorageClassRow:
    """Where an argument, a variable or a built-in lives."""

    name: str
    address_space: str
    opencl_class: str
    vulkan_class: str
    kernel: str | None  # None at program scope
    role: str  # "argument", "variable" or "built-in"


@dataclass(frozen=True)
class Usage:
    """What a kernel's body does, as far as the layout and a launch need to know."""

    # Work-item functions that it calls, without the `get_`.
    queries: tuple[str, ...] = ()
    dimensions: int = 1  # how many of them it asks about
    # Whether it can tell how work-items are grouped: barriers, local memory, local ids.
    sees_groups: bool = False
    local_bytes: int = 0  # declared in the kernel
    private_bytes: int = 0
    literal_samplers: tuple[int, ...] = ()
    channel_queries: tuple[tuple[str, int], ...] = ()  # push constant's name, image's ordinal
    samplers_on_3d: tuple[int, ...] = ()  # ordinals
    prints: bool = False
    # Buffers that need an address, because a pointer into them becomes an integer.
    addressed: tuple[int, ...] = ()
    # (ordinal, n): work-item i always writes bytes n*i to n*(i+1), and nothing reads.
    overwritten: tuple[tuple[int, int], ...] = ()
    has_atomics: bool = False
    axes: tuple[int, ...] = (0, 1, 2)  # the very dimensions that it may ask about
    has_variables: bool = False  # writable ones at program scope


@dataclass(frozen=True)
class KernelInterface:
    name: str
    args: tuple[ArgInfo, ...]
    remap: tuple[RemapRow, ...]
    usage: Usage
    required_size: Size3 | None = None
    # The whole push-constant block: the program's entries, arguments, then this kernel's.
    push_constants: tuple[PushConstant, ...] = ()
    push_constant_bytes: int = 0
    pod_reason: str = ""  # why the by-value arguments are where they are
    attributes: str = ""
    location: Location | None = None
    allows_partial_groups: bool = False
    is_clustered: bool = False  # it has by-value arguments, and they share one struct

    @property
    def required_sub_group_size(self) -> int | None:
        """clspv's reflection too has it only among the attributes."""
        match = re.search(r"intel_reqd_sub_group_size\((\d+)\)", self.attributes)
        return int(match[1]) if match else None


@dataclass(frozen=True)
class ProgramInterface:
    kernels: tuple[KernelInterface, ...]
    push_constants: tuple[PushConstant, ...] = ()
    spec_constants: tuple[tuple[str, int], ...] = ()  # name, id
    literal_samplers: tuple[LiteralSampler, ...] = ()
    constant_data: ConstantData | None = None
    printf: PrintfBuffer | None = None
    storage_classes: tuple[StorageClassRow, ...] = ()
    # With -cl-kernel-arg-info, unused arguments keep their bindings and records.
    keeps_unused: bool = False
    max_ubo_bytes: int = 65536
    # Tables that `Program.spirv` keeps in private memory, and that launches read from a buffer.
    launch_tables: ConstantData | None = None
    # The writable variables at program scope. The host fills their buffer once, for all kernels.
    variables: ConstantData | None = None

    def kernel(self, name: str) -> KernelInterface:
        return next(each for each in self.kernels if each.name == name)


def argument_field(arg: ArgInfo) -> Field:
    """A by-value argument as a field of its block. Bytes stand in for a type that is unknown."""
    type = arg.data_type or array_type(scalar_type("uchar"), arg.size)
    return Field(arg.name, arg.offset or 0, type)

"""From each address space to OpenCL's storage class, then to Vulkan's."""

from __future__ import annotations

from typing import Any

from clnb.export.wording import family
from clnb.interface.records import ProgramInterface
from clnb.interface.storage_classes import OPENCL_CLASSES
from clnb.notebook.views.blocks import Block, Table

# Each address space: what it is, and the Vulkan class that it has in the plainest case.
_SPACES = {
    "private": ("one work-item's own", "Function"),
    "global": ("shared by the launch", "StorageBuffer"),
    "constant": ("shared, and read-only", "StorageBuffer"),
    "local": ("shared by a work-group", "Workgroup"),
    "generic": ("private, global or local", None),
    "input": ("ids and sizes", "Input"),
}


def describe_storage(program: ProgramInterface) -> dict[str, Any]:
    families: dict[tuple[str | None, str, str], str] = {
        (kernel.name, arg.name, "argument"): family(arg.kind)
        for kernel in program.kernels
        for arg in kernel.args
    }
    return {
        "spaces": [
            {"name": name, "meaning": meaning, "opencl": OPENCL_CLASSES[name], "vulkan": vulkan}
            for name, (meaning, vulkan) in _SPACES.items()
        ],
        "rows": [
            vars(row) | {"family": families.get((row.kernel, row.name, row.role), "host")}
            for row in program.storage_classes
        ],
    }


def storage_blocks(program: ProgramInterface, kernels: set[str]) -> list[Block]:
    header = ("kernel", "name", "role", "address space", "OpenCL class", "Vulkan class")
    rows = [
        (row.kernel, row.name, row.role, row.address_space, row.opencl_class, row.vulkan_class)
        for row in program.storage_classes
        if row.kernel is None or row.kernel in kernels
    ]
    return [Table(header, rows)]

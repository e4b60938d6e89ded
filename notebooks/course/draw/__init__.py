"""The lessons' pictures."""

from course.draw.data import bars, curves, grids, images, rows, wiring
from course.draw.diagrams import (
    address_spaces,
    barrier,
    halo,
    loop_blocks,
    matmul,
    ray_and_ball,
    reduction,
    scan,
    stages,
    vulkan_host,
    work_items,
)
from course.draw.interfaces import remap, struct_bytes

__all__ = [
    "address_spaces",
    "barrier",
    "bars",
    "curves",
    "grids",
    "halo",
    "images",
    "loop_blocks",
    "matmul",
    "ray_and_ball",
    "reduction",
    "remap",
    "rows",
    "scan",
    "stages",
    "struct_bytes",
    "vulkan_host",
    "wiring",
    "work_items",
]

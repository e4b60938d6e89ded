"""What a device array is apart from its memory. Caches of launches and kernels go by this."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from clnb.runtime.storage.layouts import Layout

if TYPE_CHECKING:
    from clnb.runtime.context import DeviceContext


@dataclass(frozen=True, eq=False, slots=True)
class ArrayForm:
    """Arrays that are alike share one, from `find_form`. It is hashed by identity, for speed."""

    context: DeviceContext
    layout: Layout
    storage_bytes: int
    is_aligned: bool  # whether a pointer can point at each element; in a packed struct it cannot


@lru_cache(4096)
def find_form(context: DeviceContext, layout: Layout, storage_bytes: int) -> ArrayForm:
    return ArrayForm(context, layout, storage_bytes, layout.alignment == layout.dtype.itemsize)

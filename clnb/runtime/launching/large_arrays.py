"""Arrays that a binding cannot reach go by their device addresses."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import NamedTuple

from clnb.errors import DeviceError
from clnb.interface.records import ArgInfo, KernelInterface
from clnb.interface.variants import HEADER_BYTES, NARROW_BYTES
from clnb.runtime.arguments import Array
from clnb.runtime.context import DeviceContext
from clnb.runtime.vulkan.memory import Span, address_of

_NARROW_ADDRESS_SPACE = 2**31 - 2**25  # what is left beside a kernel's own variables
_MAX_NARROW_ELEMENTS = 2**31


class Addressing(NamedTuple):
    """How a launch reaches its buffers."""

    by_address: tuple[int, ...]  # ordinals
    is_wide: bool  # offsets or addresses need 64 bits


def find_addressing(
    context: DeviceContext,
    kernel: KernelInterface,
    max_ubo_bytes: int,
    arrays: Sequence[tuple[ArgInfo, Array]],
) -> Addressing:
    limits, sizes = context.limits, {}
    for arg, array in arrays:
        if arg.kind == "buffer_ubo":
            limit = min(limits.uniform_buffer_bytes, max_ubo_bytes)
            advice = "Drop -constant-args-ubo."
        elif arg.kind == "buffer":
            limit, advice = limits.array_bytes, "Work on it in parts."
            sizes[arg.ordinal] = array.nbytes
        else:
            continue
        if array.nbytes > limit:
            raise DeviceError(
                f"'{arg.name}' has {array.nbytes:,} bytes, and a buffer on {context.name} can "
                f"have {limit:,}. {advice}"
            )
    addressed = sum(sizes.get(ordinal, 0) for ordinal in kernel.usage.addressed)
    is_wide = max(sizes.values(), default=0) > NARROW_BYTES or addressed > _NARROW_ADDRESS_SPACE
    if is_wide:
        _check_pointer_width(kernel, sizes, addressed)
    by_address = tuple(ordinal for ordinal, size in sizes.items() if size > limits.buffer_bytes)
    return Addressing(by_address, is_wide)


def _check_pointer_width(kernel: KernelInterface, sizes: dict[int, int], addressed: int) -> None:
    """With 32-bit pointers, an index is an int, and an address a uint."""
    for ordinal, size in sizes.items():
        arg = kernel.args[ordinal]
        has_too_many = size // arg.element_size > _MAX_NARROW_ELEMENTS
        is_too_far = ordinal in kernel.usage.addressed and addressed > 2 * _NARROW_ADDRESS_SPACE
        if arg.size == 4 and (has_too_many or is_too_far):
            raise DeviceError(
                f"'{arg.name}' has {size:,} bytes, and '{kernel.name}' was built with 32-bit "
                "pointers, which do not reach them all. Compile it for spir64."
            )


def write_header(context: DeviceContext, header: Span, array: Span) -> None:
    """Fill what is bound in the place of an array that is too large for a binding."""
    array_address, header_address = (
        address_of(context.api, each.buffer.handle) + each.offset for each in (array, header)
    )
    data = struct.pack("<3Q", array_address, array.resource.size, header_address)
    context.transfers.update([(header, data.ljust(HEADER_BYTES, b"\0"))])

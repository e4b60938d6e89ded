"""Arrays that a binding cannot reach go by their device addresses."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from clnb.errors import DeviceError
from clnb.interface.compiled import Compiled
from clnb.interface.records import POD_KINDS, ArgInfo, KernelInterface
from clnb.interface.variants import HEADER_BYTES, NARROW_BYTES
from clnb.runtime.arguments import Array
from clnb.runtime.context import DeviceContext
from clnb.runtime.memory import Buffer, address_of
from clnb.runtime.pipelines import Resource, buffer_resource

_NARROW_ADDRESS_SPACE = 2**32 - 2**26  # what is left beside a kernel's own variables


class Reach(NamedTuple):
    by_address: tuple[int, ...]  # ordinals
    is_wide: bool  # offsets or addresses need 64 bits


def find_reach(
    context: DeviceContext,
    kernel: KernelInterface,
    max_ubo_bytes: int,
    arrays: Sequence[tuple[ArgInfo, Array]],
) -> Reach:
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
    return Reach(
        tuple(ordinal for ordinal, size in sizes.items() if size > limits.buffer_bytes),
        max(sizes.values(), default=0) > NARROW_BYTES or addressed > _NARROW_ADDRESS_SPACE,
    )


def widened(compiled: Compiled, kernel: KernelInterface) -> Compiled:
    """The program's wide build, as long as it takes the very same arguments."""
    wide = compiled.wide
    twin = next((each.args for each in wide.interface.kernels if each.name == kernel.name), ())
    for arg, other in zip_longest(kernel.args, twin):
        if not (arg and other and _as_passed(arg) == _as_passed(other)):
            raise DeviceError(
                f"Arrays this large need a 64-bit size_t, which would change the parameter "
                f"'{(arg or other).name}' of '{kernel.name}'. Use uint or ulong there, in the "
                "place of size_t and of pointers."
            )
    return wide


def _as_passed(arg: ArgInfo) -> object:
    size = arg.size if arg.kind in POD_KINDS else None
    return arg.kind in POD_KINDS or arg.kind, size, arg.data_type, arg.used, arg.written


def through_header(context: DeviceContext, whole: Resource, header: Buffer) -> Resource:
    """What to bind in the place of a buffer that is too large for that."""
    api = context.api
    words = address_of(api, whole.handle) + whole.start, whole.size, address_of(api, header.handle)
    data = struct.pack("<3Q", *words).ljust(HEADER_BYTES, b"\0")
    api.CmdUpdateBuffer(context.queue.step(), header.handle, 0, HEADER_BYTES, data)
    return buffer_resource(header, HEADER_BYTES)

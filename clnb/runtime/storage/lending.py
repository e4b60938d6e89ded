"""Lend a device array's memory to another library, as a DLPack capsule."""

from __future__ import annotations

from typing import TYPE_CHECKING

from clnb.runtime.storage.dlpack import CPU, CUDA, VULKAN, Version, new_capsule
from clnb.runtime.storage.layouts import Layout
from clnb.runtime.storage.storage import Storage

if TYPE_CHECKING:
    from clnb.runtime.context import DeviceContext
    from clnb.runtime.storage.cuda_buffers import CudaBuffers


def shared_with_cuda(context: DeviceContext) -> CudaBuffers | None:
    """The device's buffers that CUDA reaches too, if there can be any."""
    from clnb.runtime.storage.cuda_buffers import cuda_buffers  # this needs a Vulkan loader

    with context.lock():
        return cuda_buffers(context)


def dlpack_device(storage: Storage) -> tuple[int, int]:
    if storage.span.mapped is not None and not storage.cuda:
        return CPU, 0
    cuda = shared_with_cuda(storage.context)
    return (CUDA, cuda.gpu.ordinal) if cuda else (VULKAN, 0)


def lend(storage: Storage, layout: Layout, max_version: Version | None, is_copy: bool) -> object:
    """A capsule over the storage's own memory, which all launches so far have finished with."""
    device, name = dlpack_device(storage), storage.context.name
    cuda = shared_with_cuda(storage.context) if device[0] == CUDA else None
    if device[0] == VULKAN:
        raise BufferError(f"Neither the host nor CUDA reaches the memory of {name}. Use .get().")
    if layout.dtype.kind not in "biufc":
        raise BufferError(f"DLPack has only numbers, and this is {layout.dtype}. Share a field.")
    if layout.alignment != layout.dtype.itemsize:
        raise BufferError("The elements of this view are not aligned. Share a .copy() of it.")
    if cuda and layout.extent.start < layout.offset:  # torch would abort the process
        raise BufferError("Not all of CUDA's libraries survive a reversed axis. Share a .copy().")
    if cuda and storage.span.nbytes > cuda.largest_bytes:
        raise BufferError(
            f"{name} shares at most {cuda.largest_bytes:,} bytes at once, and this array, or the "
            f"one that it is a view of, has {storage.span.nbytes:,}. Share copies of its parts."
        )
    loan = storage.lend(cuda)
    return new_capsule(layout, storage.addresses.start, device, loan, max_version, is_copy)


def find_lender(context: DeviceContext, addresses: range) -> Storage | None:
    """The device's storage that has lent these addresses to CUDA, if any has."""
    with context.lock():
        lenders: list[Storage] = [loan.storage for loan in context.loans]
    return next((each for each in lenders if each.cuda and addresses.start in each.addresses), None)

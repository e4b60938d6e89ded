"""Vulkan's C interface, through the `vulkan` package's cffi declarations.

The package's Python wrappers are too slow for launches, so its functions are called directly.
Importing this may fetch a loader, so what only compiles must not import it.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from clnb.errors import DeviceError
from clnb.runtime.loader import load_loader

load_loader()  # `vulkan` opens the loader as it is imported

import vulkan as constants  # noqa: E402
from vulkan._vulkan import ffi, lib  # noqa: E402

__all__ = ["NULL", "constants", "ffi"]

NULL = ffi.NULL
Handle = Any  # a cffi pointer: to a Vulkan object, or to a structure

_RESULTS = {
    -1: "the host is out of memory",
    -2: "the device is out of memory",
    -3: "initialization failed",
    -7: "an extension is missing",
    -8: "a feature is missing",
    -9: "there is no compatible driver",
    -10: "there are too many objects",
}
_DEVICE_LOST = -4
_WINDOWS_RESET = (
    "Windows resets a GPU that is busy for 2 seconds (its TdrDelay). clnb splits a long launch by "
    "work-groups, so give each work-item less to do, or use several launches. "
)


class OutOfMemory(DeviceError):
    pass


class DeviceLost(DeviceError):
    pass


def check(result: int, doing: str) -> None:
    if result == _DEVICE_LOST:
        cause = _WINDOWS_RESET if sys.platform == "win32" else ""
        raise DeviceLost(
            f"The device was lost, most likely because a kernel ran for too long. {cause}Its "
            "arrays are gone; the next launch opens it again."
        )
    if result < 0:
        error = OutOfMemory if result in (-1, -2) else DeviceError
        raise error(f"Cannot {doing}: {_RESULTS.get(result, f'Vulkan error {result}')}.")


_STRUCTURE_TYPES = {
    name.removeprefix("VK_STRUCTURE_TYPE_").replace("_", ""): value
    for name, value in vars(constants).items()
    if name.startswith("VK_STRUCTURE_TYPE_")
}


def new(name: str, **fields: Any) -> Handle:
    """A structure, without `Vk` in its name. The caller must keep alive what it points to."""
    if name.upper() in _STRUCTURE_TYPES:
        fields["sType"] = _STRUCTURE_TYPES[name.upper()]
    return ffi.new(f"Vk{name}*", fields)


def array(type: str, items: Sequence[Any]) -> Handle:
    return ffi.new(f"{type}[]", list(items))


def text(characters: Handle) -> str:
    return str(ffi.string(characters).decode(errors="replace"))


def listed(type: str, call: Callable[[Handle, Handle], object]) -> Handle:
    """The result of a function that is called once for the count and once for the items."""
    count = ffi.new("uint32_t*")
    call(count, NULL)
    items = ffi.new(f"{type}[]", count[0])
    call(count, items)
    return items


class Functions:
    """The functions of an instance or a device, without `vk` in their names."""

    def __init__(self, owner: Handle, is_device: bool = False) -> None:
        self._owner = owner
        self._find = lib.vkGetDeviceProcAddr if is_device else lib.vkGetInstanceProcAddr

    def __getattr__(self, name: str) -> Callable[..., Any]:
        address = self._find(self._owner, f"vk{name}".encode())
        if address == NULL:
            raise DeviceError(f"The Vulkan driver lacks vk{name}; clnb needs Vulkan 1.1.")
        function: Callable[..., Any] = ffi.cast(f"PFN_vk{name}", address)
        setattr(self, name, function)
        return function


class Objects(Functions):
    """A device's functions, which also count the objects that are alive."""

    def __init__(self, device: Handle) -> None:
        super().__init__(device, is_device=True)
        self.device = device
        self.alive: Counter[str] = Counter()
        self._handles: dict[tuple[str, Handle], None] = {}  # oldest first
        self.allocations: dict[Handle, tuple[int, int]] = {}  # each one's heap and size

    def create(self, kind: str, **fields: Any) -> Handle:
        result = ffi.new(f"Vk{kind}*")
        info = new(f"{kind}CreateInfo", **fields)
        check(getattr(self, f"Create{kind}")(self.device, info, NULL, result), f"create a {kind}")
        return self.created(kind, result[0])

    def created(self, kind: str, handle: Handle) -> Handle:
        self.alive[kind] += 1
        self._handles[kind, handle] = None
        return handle

    def destroy(self, kind: str, handle: Handle) -> None:
        self.alive[kind] -= 1
        self._handles.pop((kind, handle), None)
        if kind == "Memory":
            self.allocations.pop(handle, None)
        getattr(self, "FreeMemory" if kind == "Memory" else f"Destroy{kind}")(
            self.device, handle, NULL
        )

    def close(self) -> None:
        """Destroy the device and all that is alive on it. Nothing may use any of it afterwards."""
        self.DeviceWaitIdle(self.device)  # which returns on a lost device too
        for kind, handle in reversed(list(self._handles)):
            self.destroy(kind, handle)
        self.DestroyDevice(self.device, NULL)

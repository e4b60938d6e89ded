"""List the devices, and choose one."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from clnb.errors import DeviceError
from clnb.runtime.forks import refuse_after_fork, watch_for_forks
from clnb.runtime.limits import Limits
from clnb.runtime.loader import only_software_driver, without_vulkan

if TYPE_CHECKING:
    from clnb.runtime.context import DeviceContext
    from clnb.runtime.outcomes import Incident
    from clnb.runtime.vulkan.adapters import Adapter

_PREFERENCE = ("discrete GPU", "integrated GPU", "virtual GPU", "other", "software")

_lock = threading.RLock()
_devices: list[Device] = []
_adapters: list[Adapter] = []  # apart from them, so that a Device can be pickled
_current: Device | None = None
_contexts: dict[Adapter, DeviceContext] = {}


@dataclass(frozen=True)
class Device:
    """A Vulkan device that can run kernels."""

    index: int
    name: str
    kind: str  # "discrete GPU", "integrated GPU", "virtual GPU", "software" or "other"
    vulkan_version: str
    limits: Limits = field(repr=False)

    @property
    def _adapter(self) -> Adapter:
        return _adapters[self.index]

    def __str__(self) -> str:
        return f"{self.index}: {self.name} ({self.kind}, Vulkan {self.vulkan_version})"


def _open(adapter: Adapter) -> DeviceContext:
    from clnb.runtime.context import DeviceContext

    with _lock:
        is_lost = adapter in _contexts and _contexts[adapter].queue.is_lost
        lost = _contexts.pop(adapter) if is_lost else None
    if lost:  # outside `_lock`, for which a thread that holds the device's lock may be waiting
        lost.close_lost()
    with _lock:
        if adapter not in _contexts:
            _contexts[adapter] = DeviceContext(adapter)
        return _contexts[adapter]


def _best_first(adapters: list[Adapter]) -> list[Adapter]:
    return sorted(adapters, key=lambda each: _PREFERENCE.index(each.kind))


def _discover() -> list[Adapter]:
    """The best first. Where there is no GPU and no sound software device, drivers are fetched."""
    watch_for_forks()
    from clnb.runtime.vulkan.adapters import find_adapters

    found = _best_first(find_adapters())
    for adapter in found:
        if adapter.kind != "software" or not _open(adapter).target.is_old_lavapipe:
            return sorted(found, key=lambda each: each is not adapter)
    try:
        with only_software_driver():
            found = _best_first(find_adapters()) + found
    except DeviceError as error:
        if not found:
            raise without_vulkan(f"There is no Vulkan device. {error}") from error
    if not found:
        raise without_vulkan(
            "There is no Vulkan device, and the fetched driver does not load. It cannot in a "
            "process that runs as a Windows administrator. VK_LOADER_DEBUG=error shows any other "
            "cause."
        )
    return found


def devices() -> list[Device]:
    """The devices that can run kernels, the default one first."""
    refuse_after_fork()
    with _lock:
        if not _devices:
            _adapters[:] = _discover()
            _devices[:] = [
                Device(index, each.name, each.kind, each.vulkan_version, each.limits)
                for index, each in enumerate(_adapters)
            ]
        return list(_devices)


def find_device(wanted: Device | int | str | None) -> Device:
    """By index, or by part of its name or kind. None means the current one."""
    global _current
    if wanted is None:
        if _current is None:
            _current = find_device(os.environ.get("CLNB_DEVICE") or 0)
        return _current
    if isinstance(wanted, Device):  # it may have come from another process
        return wanted if wanted in (_devices or devices()) else find_device(wanted.name)
    text, known = str(wanted).strip().lower(), devices()
    for device in known:
        if (
            text == str(device.index)
            if text.isdigit()
            else text in f"{device.name} {device.kind}".lower()
        ):
            return device
    listing = "".join(f"\n  {device}" for device in known)
    raise DeviceError(f"No device matches {wanted!r}. There are:{listing}")


def use(device: Device | int | str | None = None) -> Device:
    """Run later launches on this device, given by its index or by part of its name.

    With no argument, it only tells which device is in use.
    """
    global _current
    _current = find_device(device)
    return _current


def open_device(device: Device | int | str | None = None) -> DeviceContext:
    adapter = find_device(device)._adapter
    context = _contexts.get(adapter)
    return context if context and not context.queue.is_lost else _open(adapter)


def finish() -> None:
    """Wait for every launch so far, and raise the earliest fault that is not yet raised."""
    for context in list(_contexts.values()):
        if not context.queue.is_lost:
            context.finish()


def unraised_faults() -> list[Incident]:
    """Wait for every launch so far, and list the faults that are not yet raised."""
    incidents = []
    for context in list(_contexts.values()):
        if not context.queue.is_lost:
            with context.lock():
                context.outcomes.wait()
                incidents += context.outcomes.unraised()
    return incidents


def show_unraised_faults() -> None:
    """Print the faults that nothing has waited for. This waits only a moment for launches."""
    for context in list(_contexts.values()):
        context.show_unraised_faults()

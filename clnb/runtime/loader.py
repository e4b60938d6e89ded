"""Get a Vulkan loader into the process. The `vulkan` package cannot be imported without one."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from clnb.errors import DeviceError
from clnb.runtime.software_driver import install_driver

NO_DRIVER_ADVICE = "Install your GPU's Vulkan driver, or Mesa's lavapipe; `clnb doctor` says more."

_NAMES = ("libvulkan.so.1", "vulkan-1.dll", "libvulkan.dylib")
_X_LIBRARIES = ("libxcb-dri3.so.0", "libxcb-present.so.0")


def has_loader() -> bool:
    for name in _NAMES:
        try:
            ctypes.CDLL(name)
        except OSError:
            continue
        return True
    return False


def load_loader() -> None:
    """The system's, or else the one that comes with the software device."""
    if not has_loader():
        try:
            prefix = install_driver()
        except DeviceError as error:
            raise DeviceError(f"There is no Vulkan loader. {error} {NO_DRIVER_ADVICE}") from error
        # Once it is loaded, the package finds it under its plain name.
        ctypes.CDLL(str(prefix / "lib" / _NAMES[0]))


@contextmanager
def only_software_driver() -> Iterator[None]:
    """An instance that is made inside this sees the fetched driver, and no other.

    Users' copies of the course import this for lesson 4's host, so it keeps its name and place.
    """
    prefix = install_driver()
    # The system's drivers may have loaded older X libraries, which the linker would reuse for
    # this one. It never calls them here, but it does not load without their newer symbols.
    for name in _X_LIBRARIES:
        with suppress(OSError):
            ctypes.CDLL(str(prefix / "lib" / name), ctypes.RTLD_GLOBAL)
    manifest = next((prefix / "share/vulkan/icd.d").glob("lvp_icd*.json"))
    before = {name: os.environ.get(name) for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")}
    os.environ.update(dict.fromkeys(before, str(manifest)))
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value

"""`clnb devices` and `clnb doctor`: what this machine has, and what is wrong with it."""

from __future__ import annotations

import platform
from collections.abc import Callable

import numpy as np

from clnb.commands.nvidia_driver import advice_on_unused_gpu
from clnb.commands.workloads import kernel_source
from clnb.errors import ClnbError, DeviceError
from clnb.files.cache_folder import cache_folder
from clnb.interface.options import Options
from clnb.interface.source import Source
from clnb.program import compile
from clnb.runtime.devices import Device, devices, find_device, open_device
from clnb.target import Target
from clnb.version import __version__

_FEATURES = (
    "int8",
    "int16",
    "int64",
    "float16",
    "float64",
    "int64_atomics",
    "subgroups",
    "fused_fma",
)


def _details(device: Device) -> list[str]:
    context, limits = open_device(device), device.limits
    lines = [
        f"has {', '.join(name for name in _FEATURES if getattr(context.target, name))}",
        f"work-groups of {limits.group_size:,}, {limits.local_bytes:,} bytes of local memory, "
        f"arrays of {limits.array_bytes:,} bytes",
    ]
    if context.target.is_old_lavapipe:
        lines.append("unsafe: it silently ends loops after 65,535 turns in all")
    return lines


def list_devices() -> int:
    current = find_device(None)
    for device in devices():
        print(f"{device}  <- in use" if device == current else device)
        print(*(f"   {line}" for line in _details(device)), sep="\n")
    return 0


def _compiler() -> str:
    from clnb.compiler import Compilation  # the cache could hide a broken one

    spirv = Compilation(Source(kernel_source("saxpy")), Options(), Target()).spirv
    return f"saxpy is {len(spirv):,} bytes of SPIR-V"


def _cache() -> str:
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "writable").touch()
        (folder / "writable").unlink()
    except OSError as error:
        raise ClnbError(
            f"{folder}: {error.strerror}. Set CLNB_CACHE_DIR to another folder."
        ) from None
    return str(folder)


def _device() -> str:
    device = find_device(None)
    if open_device(device).target.is_old_lavapipe:
        raise DeviceError(
            f"{device.name} silently ends long loops. Use Mesa 26 or later, which clnb fetches "
            "unless CLNB_NO_DOWNLOAD or CLNB_DEVICE keeps it from doing so."
        )
    return "\n".join([str(device), *_details(device)])


def _launch() -> str:
    y, x = np.ones(1009, np.float32), np.arange(1009, dtype=np.float32)
    compile(kernel_source("saxpy"))["saxpy"](y, x, 2)
    if not np.array_equal(y, 1 + 2 * x):
        raise DeviceError("saxpy ran, and gave a wrong result. Update the driver.")
    return "saxpy agrees with numpy"


def doctor() -> int:
    print(f"clnb {__version__}, Python {platform.python_version()}, {platform.platform()}")
    checks: dict[str, Callable[[], str]] = {
        "cache": _cache,
        "compiler": _compiler,
        "device": _device,
        "launch": _launch,
    }
    status = 0
    for name, check in checks.items():
        try:
            verdict, text = "ok", check()
        except (ClnbError, ImportError) as error:
            verdict, text, status = "FAIL", str(error), 1
        _show(verdict, name, text)
    if advice := advice_on_unused_gpu(_device_names()):
        _show("WARN", "gpu", advice)
    return status


def _device_names() -> list[str]:
    try:
        return [each.name for each in devices()]
    except DeviceError:
        return []


def _show(verdict: str, name: str, text: str) -> None:
    print(f"{verdict:<5}{name:<10}{text}".replace("\n", "\n" + " " * 15))

"""Write, understand and run OpenCL kernels on any Vulkan device."""

import importlib
from typing import TYPE_CHECKING, Any

from clnb.errors import (
    ArgumentError,
    ClnbError,
    CompileError,
    CompilerWarning,
    DeviceError,
    Diagnostic,
    KernelFault,
)
from clnb.version import __version__

if TYPE_CHECKING:
    from clnb.interface.descriptor_map import DescriptorMap
    from clnb.interface.records import ArgInfo
    from clnb.kernel import Kernel
    from clnb.notebook.inspector import inspect
    from clnb.notebook.interact import interact
    from clnb.program import Program, compile, load
    from clnb.recording.trace import Trace
    from clnb.runtime.arguments import Local, Raw
    from clnb.runtime.arrays import DeviceArray, empty, zeros
    from clnb.runtime.devices import Device, devices, finish, use
    from clnb.runtime.images import Image, Sampler, to_device
    from clnb.runtime.launcher import Launch
    from clnb.tuning import tune

__all__ = [
    "ArgInfo",
    "ArgumentError",
    "ClnbError",
    "CompileError",
    "CompilerWarning",
    "DescriptorMap",
    "Device",
    "DeviceArray",
    "DeviceError",
    "Diagnostic",
    "Image",
    "Kernel",
    "KernelFault",
    "Launch",
    "Local",
    "Program",
    "Raw",
    "Sampler",
    "Trace",
    "__version__",
    "compile",
    "devices",
    "empty",
    "finish",
    "inspect",
    "interact",
    "load",
    "to_device",
    "tune",
    "use",
    "zeros",
]

# A part of the package is imported when one of its names is first used.
_NAMES_IN = {
    "interface.descriptor_map": "DescriptorMap",
    "interface.records": "ArgInfo",
    "notebook.inspector": "inspect",
    "notebook.interact": "interact",
    "kernel": "Kernel",
    "program": "Program compile load",
    "runtime.arguments": "Local Raw",
    "runtime.arrays": "DeviceArray empty zeros",
    "runtime.devices": "Device devices finish use",
    "runtime.images": "Image Sampler to_device",
    "runtime.launcher": "Launch",
    "recording.trace": "Trace",
    "tuning": "tune",
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_IN.items():
        if name in names.split():
            value = globals()[name] = getattr(importlib.import_module(f"clnb.{module}"), name)
            return value
    raise AttributeError(f"module 'clnb' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext clnb` calls."""
    from clnb.notebook.magics import load as load_magics

    load_magics(shell)

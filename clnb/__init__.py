"""Write, understand and run OpenCL kernels on any Vulkan device."""

import importlib
from typing import TYPE_CHECKING, Any

from clnb.errors import ArgumentError, ClnbError, CompileError, DeviceError, Diagnostic, KernelFault
from clnb.interface.descriptor_map import DescriptorMap
from clnb.interface.records import ArgInfo
from clnb.program import Kernel, Program, compile, load
from clnb.runtime.arguments import Local, Raw
from clnb.runtime.arrays import DeviceArray, empty, zeros
from clnb.runtime.devices import Device, devices, finish, use
from clnb.runtime.images import Image, Sampler, to_device
from clnb.runtime.launcher import Launch
from clnb.version import __version__

if TYPE_CHECKING:  # for editors, which cannot follow __getattr__
    from clnb.notebook.inspector import inspect
    from clnb.notebook.interact import interact
    from clnb.tracing import Trace
    from clnb.tuning import tune

__all__ = [
    "ArgInfo",
    "ArgumentError",
    "ClnbError",
    "CompileError",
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

# These are slow to import.
_ON_DEMAND = {
    "inspect": "clnb.notebook.inspector",
    "interact": "clnb.notebook.interact",
    "Trace": "clnb.tracing",
    "tune": "clnb.tuning",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module 'clnb' has no attribute {name!r}")
    return getattr(importlib.import_module(_ON_DEMAND[name]), name)


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext clnb` calls."""
    from clnb.notebook.magics import load as load_magics

    load_magics(shell)

"""Notice an NVIDIA GPU that has a driver for CUDA and none for Vulkan, as on Colab."""

from __future__ import annotations

import ctypes
import json
import subprocess
import sys
from collections.abc import Sequence

_LIBRARY = "libGLX_nvidia.so.0"
_MANIFEST = json.dumps(
    {"file_format_version": "1.0.0", "ICD": {"library_path": _LIBRARY, "api_version": "1.3.0"}}
)
_TIME_LIMIT_S = 20


def advice_on_unused_gpu(device_names: Sequence[str]) -> str | None:
    """None if there is no such GPU, or if it is among these Vulkan devices."""
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        listing = subprocess.check_output(
            query, text=True, stderr=subprocess.DEVNULL, timeout=_TIME_LIMIT_S
        )
    except (OSError, subprocess.SubprocessError):
        return None
    name, _, version = listing.partition("\n")[0].strip().rpartition(", ")
    if not name or any(name.removeprefix("NVIDIA ") in each for each in device_names):
        return None
    return f"{name} has no Vulkan driver, so clnb cannot use it.\n{_cure(version)}"


def _cure(version: str) -> str:
    if sys.platform == "win32":
        return "Install the latest driver from NVIDIA, which includes Vulkan."
    if _has_library():
        return (
            f"{_LIBRARY} is here, but the loader is not told of it. Run this, and restart Python:\n"
            f"mkdir -p ~/.local/share/vulkan/icd.d && echo '{_MANIFEST}' "
            "> ~/.local/share/vulkan/icd.d/nvidia_icd.json"
        )
    package = f"libnvidia-gl-{version.partition('.')[0]}"
    return (
        f"Install the graphics part of the driver, in exactly version {version}, and restart "
        "Python.\n"
        f"On Ubuntu and Colab: apt install {package} (`apt list -a {package}` has the versions)\n"
        "On Debian: apt install nvidia-vulkan-icd\n"
        "In a container: start it with NVIDIA_DRIVER_CAPABILITIES=all"
    )


def _has_library() -> bool:
    try:
        ctypes.CDLL(_LIBRARY)
    except OSError:
        return False
    return True

"""What stands in for other platforms: SwiftShader, SPIRV-Cross, and Colab's packages."""

import dataclasses
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock

from clnb.compiler import Compilation
from clnb.files.cache_folder import cache_folder
from clnb.runtime.devices import open_device
from clnb.spirv.decoder import decode
from clnb.spirv.words import ModuleWords
from clnb.target import Target

# Debian's chromium brings it.
SWIFTSHADER = dict.fromkeys(
    ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), "/usr/lib/chromium/vk_swiftshader_icd.json"
) | {"CLNB_NO_DOWNLOAD": "1"}
# From googlecolab/backend-info, August 2026.
_COLAB_PACKAGES = [
    *("ipython==7.34.0", "ipywidgets==7.7.1", "ipykernel==6.17.1", "jupyter_client==7.4.9"),
    *("traitlets==5.7.1", "anywidget==0.9.21", "llvmlite==0.48.0"),
]
# Their own dependencies are this environment's, but for these.
_MISSING_HERE = [
    "backcall",
    "decorator",
    "entrypoints",
    "ipython_genutils",
    "nest_asyncio",
    "pickleshare",
]
# What sets MoltenVK apart, by its MVKDevice.mm.
METAL_TRAITS = {
    "is_metal": True,
    "is_old_metal": True,
    "confines_accesses": False,
    "float64": False,
    "int64_atomics": False,
}
METAL = Target("Metal", miscompiles_idioms=False, may_be_lavapipe=False, **METAL_TRAITS)

_FLOAT64 = 10  # SPIR-V's capability
# Metal's own, as far as clnb's library has functions of the same name that SPIRV-Cross leaves be.
_CLASHING_FUNCTION = re.compile(
    r"^\w+ (atan2|log10|exp10|powr|(sin|cos|tan)pi|ilogb|nextafter|fdim|rsqrt|rint)\(", re.M
)
_KEYWORD_AS_NAME = re.compile(r"\b(new|delete|operator|private|using|try|friend|typename|xor)\b")


def colab_packages():
    """A folder for PYTHONPATH."""
    folder, wanted = cache_folder() / "test-colab", " ".join(_COLAB_PACKAGES + _MISSING_HERE)
    marker = folder / "complete"
    with FileLock(folder.with_suffix(".lock")):
        if not marker.exists() or marker.read_text() != wanted:
            install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
            subprocess.run([*install, "--target", folder, *wanted.split()], check=True)
            marker.write_text(wanted)
    return folder


@cache
def spirv_cross():
    """SPIRV_CROSS names one, where Debian's cannot be fetched."""
    folder = cache_folder() / "test-spirv-cross"
    tool = Path(os.environ.get("SPIRV_CROSS") or folder / "spirv-cross")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not tool.exists():
            script = Path(__file__).with_name("fetch_spirv_cross.sh")
            subprocess.run(["sh", script, folder], check=True)
    return tool


def to_metal(spirv, is_for_any_host=False):
    """Each kernel's source in Metal, once it is seen to have none of the known faults."""
    names = [each.operands[2] for each in decode(spirv) if each.name == "EntryPoint"]
    source = "".join(_kernel_to_metal(spirv, name) for name in names)
    assert is_for_any_host or "spvFMul" not in _without_helpers(source), source  # it loses -0
    return source


def _without_helpers(source):
    return re.sub(r"using namespace metal;|(?s:template ?<.*?\n\};?\n)", "", source)


def _kernel_to_metal(spirv, name):
    command = [spirv_cross(), "--msl", "--msl-version", "30000", "--entry", name, "-"]
    done = subprocess.run(command, input=spirv, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    source = done.stdout.decode()
    own = _without_helpers(source)
    assert not _CLASHING_FUNCTION.search(own), source
    assert not _KEYWORD_AS_NAME.search(own), source
    return source


@contextmanager
def device_with(**traits):
    """Build launches as for another device. It gives the modules that are built."""
    context, to_bytes, modules = open_device(), ModuleWords.to_bytes, []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(context, "target", dataclasses.replace(context.target, **traits))
        patch.setattr(ModuleWords, "to_bytes", lambda m: modules.append(to_bytes(m)) or modules[-1])
        yield modules


class MetalWatch:
    """From now on, this gathers the modules that Metal would get, until they are translated."""

    def __init__(self):
        self._modules = {}  # with whether each is for any host
        executable, export = Compilation.executable, Compilation.spirv.func

        def watched_executable(compilation, name, variant):
            built = executable(compilation, name, variant)
            on_metal = executable(compilation, name, dataclasses.replace(variant, target=METAL))
            self._modules[on_metal.spirv] = False
            return built

        def watched_export(compilation):
            spirv = export(compilation)
            if not any(each[:2] == ("Capability", [_FLOAT64]) for each in decode(spirv)):
                self._modules[spirv] = True
            return spirv

        Compilation.executable, Compilation.spirv.func = watched_executable, watched_export

    def translate(self):
        """Returns how many modules there were."""
        modules, self._modules = self._modules, {}
        return len([to_metal(*each) for each in modules.items()])

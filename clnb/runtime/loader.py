"""Get a Vulkan loader into the process. The `vulkan` package cannot be imported without one."""

from __future__ import annotations

import ctypes
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from clnb.errors import DeviceError
from clnb.runtime.software_driver import install_driver, this_system

_X_LIBRARIES = ("libxcb-dri3.so.0", "libxcb-present.so.0")
_INSTALL_BY_HAND = {
    "darwin": "run `brew install molten-vk vulkan-loader`, and start Python with "
    'DYLD_LIBRARY_PATH="$(brew --prefix)/lib"',
    "win32": "install the latest driver of your GPU from its maker, which includes Vulkan",
    "linux": "install your GPU's Vulkan driver and the loader: on Debian and Ubuntu, "
    "`apt install libvulkan1 mesa-vulkan-drivers`; on Fedora, "
    "`dnf install vulkan-loader mesa-vulkan-drivers`",
}


def without_vulkan(problem: str) -> DeviceError:
    """The error for when fetching did not help."""
    advice = _INSTALL_BY_HAND.get(sys.platform, _INSTALL_BY_HAND["linux"])
    return DeviceError(f"{problem}\nTo do without the fetch, {advice}.")


def load_loader() -> None:
    """The system's, or else the one that comes with the fetched drivers."""
    loader = this_system().loader
    with suppress(OSError):
        ctypes.CDLL(Path(loader).name, winmode=0)  # which searches the PATH too, as `vulkan` does
        return
    try:
        path = install_driver() / loader
        ctypes.CDLL(str(path))  # on Windows, this finds the libraries beside it
    except (DeviceError, OSError) as error:
        raise without_vulkan(f"There is no Vulkan loader. {error}") from error
    if "vulkan" not in sys.modules:
        _import_vulkan_with(path)


def _import_vulkan_with(loader: Path) -> None:
    """The package opens the loader by its plain name as it is imported.

    macOS does not match that name to a library that was loaded from elsewhere. So the package's
    `ffi` is made to open this path, until the import is over.
    """
    package = importlib.util.find_spec("vulkan")
    assert package
    name = "vulkan._vulkancache"
    spec = importlib.machinery.PathFinder.find_spec(name, package.submodule_search_locations)
    assert spec and spec.loader
    declarations: Any = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(declarations)
    ffi = declarations.ffi

    class OpensByPath:
        def dlopen(self, _: str) -> Any:
            return ffi.dlopen(str(loader))

        def __getattr__(self, attribute: str) -> Any:
            return getattr(ffi, attribute)

    declarations.ffi, sys.modules[name] = OpensByPath(), declarations
    modules: list[Any] = [importlib.import_module(each) for each in ("vulkan", "vulkan._vulkan")]
    for module in (declarations, *modules):
        module.ffi = ffi


@contextmanager
def only_software_driver() -> Iterator[None]:
    """An instance that is made inside this sees the fetched drivers, and no others.

    It is for a host of your own. Older copies of the course import it from this module.
    """
    root = install_driver()
    # The system's drivers may have loaded older X libraries, which the linker would reuse for
    # this one. It never calls them here, but it does not load without their newer symbols.
    for name in _X_LIBRARIES:
        with suppress(OSError):
            ctypes.CDLL(str(root / "lib" / name), ctypes.RTLD_GLOBAL)
    folder = root / "share/vulkan/icd.d"
    manifests = [*folder.glob("MoltenVK_icd.json"), *folder.glob("lvp_icd*.json")]
    before = {name: os.environ.get(name) for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")}
    os.environ.update(dict.fromkeys(before, os.pathsep.join(map(str, manifests))))
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value

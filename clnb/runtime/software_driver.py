"""Fetch a Vulkan loader and drivers from conda-forge into the cache folder. Needs no root.

The drivers are lavapipe, Mesa's for CPUs, and on a Mac also MoltenVK, for its GPU.
"""

from __future__ import annotations

import os
import platform
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from clnb.errors import DeviceError
from clnb.files.cache_folder import cache_folder

# Each Mesa has faults of its own, so none is taken past the one that the tests have run on.
_PACKAGES = ("mesa-lavapipe>=26,<26.3", "libvulkan-loader")
_COMPLETE = "complete"  # a file that lists what was asked for


class System(NamedTuple):
    """How conda-forge serves one operating system."""

    subdirs: dict[str, str]  # its platform names, by `platform.machine()`
    packages: tuple[str, ...]
    root: str  # of bin/, lib/ and share/, in a prefix
    loader: str  # under that


_SYSTEMS = {
    "linux": System(
        subdirs={"x86_64": "linux-64", "aarch64": "linux-aarch64"},
        packages=_PACKAGES,
        root="",
        loader="lib/libvulkan.so.1",
    ),
    "darwin": System(
        subdirs={"x86_64": "osx-64", "arm64": "osx-arm64"},
        packages=(*_PACKAGES, "moltenvk>=1.4"),
        root="",
        loader="lib/libvulkan.dylib",
    ),
    "win32": System(
        subdirs={"AMD64": "win-64"},
        packages=_PACKAGES,
        root="Library",
        loader="bin/vulkan-1.dll",
    ),
}


def this_system() -> System:
    """Any other Unix is laid out as Linux is, and has nothing to fetch."""
    return _SYSTEMS.get(sys.platform) or _SYSTEMS["linux"]._replace(subdirs={})


def driver_prefix() -> Path:
    return cache_folder() / "software-device"


def is_installed(prefix: Path) -> bool:
    return (prefix / _COMPLETE).exists()


def install_driver() -> Path:
    """The folder whose bin/, lib/ and share/ hold the loader, the drivers and spirv-val."""
    return install(driver_prefix(), this_system().packages, "a Vulkan driver")


def install(prefix: Path, packages: Sequence[str], what: str) -> Path:
    """Install conda-forge packages, unless that is done. It gives the folder that holds bin/.

    What an older clnb installed is updated, and serves as it is if that fails.
    """
    if not _is_current(prefix, packages):
        try:
            _install_locked(prefix, packages, what)
        except DeviceError as error:
            if not is_installed(prefix):
                raise
            if not _is_download_forbidden():
                print(f"clnb: keeping the older files in {prefix}. {error}", file=sys.stderr)
    return prefix / this_system().root


def _is_current(prefix: Path, packages: Sequence[str]) -> bool:
    return is_installed(prefix) and (prefix / _COMPLETE).read_text().split() == list(packages)


def _is_download_forbidden() -> bool:
    return os.environ.get("CLNB_NO_DOWNLOAD", "0") not in ("", "0")


def _install_locked(prefix: Path, packages: Sequence[str], what: str) -> None:
    if _is_download_forbidden():
        raise DeviceError(f"CLNB_NO_DOWNLOAD forbids fetching {what}.")
    subdir = this_system().subdirs.get(platform.machine())
    if subdir is None:
        raise DeviceError(f"clnb cannot fetch {what} for {sys.platform} on {platform.machine()}.")
    from concurrent.futures import ThreadPoolExecutor

    from filelock import FileLock

    from clnb.runtime.conda_channel import fetch

    channel = os.environ.get("CLNB_CONDA_CHANNEL") or "conda-forge"
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(prefix.with_suffix(".lock")):
            if not _is_current(prefix, packages):
                print(f"clnb: fetching {what} into {prefix}", file=sys.stderr, flush=True)
                if not is_installed(prefix):
                    shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted run left
                # In a thread of its own, since a notebook's thread already runs an event loop.
                with ThreadPoolExecutor(1) as thread:
                    thread.submit(fetch, channel, subdir, packages, prefix).result()
                (prefix / _COMPLETE).write_text("\n".join(packages))
    except Exception as error:  # rattler's errors share no base class
        raise DeviceError(f"Fetching {what} from {channel} failed: {error}") from error

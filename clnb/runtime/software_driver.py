"""Fetch lavapipe, Mesa's Vulkan driver for CPUs, into the cache folder. Needs no root."""

from __future__ import annotations

import os
import platform
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from clnb.errors import DeviceError
from clnb.files.cache_folder import cache_folder

# Earlier versions, such as Debian 12's, silently cut long loops short.
PACKAGES = ("mesa-lavapipe>=26", "libvulkan-loader")
_COMPLETE = "complete"


def driver_prefix() -> Path:
    return cache_folder() / "software-device"


def is_installed(prefix: Path) -> bool:
    return (prefix / _COMPLETE).exists()


def install_driver() -> Path:
    """The folder that holds the loader, the driver and spirv-val."""
    return install(driver_prefix(), PACKAGES, "the software Vulkan device (about 80 MB)")


def install(prefix: Path, packages: Sequence[str], what: str) -> Path:
    """Install conda-forge packages, unless that is already done."""
    if is_installed(prefix):
        return prefix
    if os.environ.get("CLNB_NO_DOWNLOAD", "0") not in ("", "0"):
        raise DeviceError(f"CLNB_NO_DOWNLOAD forbids fetching {what}.")
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise DeviceError(f"Only on x86-64 Linux can clnb fetch {what}.")
    from concurrent.futures import ThreadPoolExecutor

    from filelock import FileLock

    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(prefix.with_suffix(".lock")):
            if not is_installed(prefix):
                print(f"clnb: fetching {what} into {prefix}", file=sys.stderr, flush=True)
                shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted run left
                # In a thread of its own, since a notebook's thread already runs an event loop.
                with ThreadPoolExecutor(1) as thread:
                    thread.submit(_fetch, prefix, packages).result()
                (prefix / _COMPLETE).touch()
                print("clnb: done", file=sys.stderr, flush=True)
    except Exception as error:  # rattler's errors share no base class
        raise DeviceError(f"Fetching {what} from conda-forge failed: {error}") from error
    return prefix


def _fetch(prefix: Path, packages: Sequence[str]) -> None:
    import asyncio

    import rattler

    async def fetch() -> None:
        downloads = prefix.parent / "downloads"
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(record.size or 0 for record in records) / 1e6
        print(f"clnb: {len(records)} packages, {megabytes:.0f} MB", file=sys.stderr, flush=True)
        await rattler.install(records, prefix, downloads, show_progress=sys.stderr.isatty())

    asyncio.run(fetch())

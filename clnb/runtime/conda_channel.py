"""Install conda packages with rattler, under a progress bar."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import rattler
from rattler.install import InstallerReporter
from tqdm import tqdm


def fetch(channel: str, subdir: str, packages: Sequence[str], prefix: Path) -> None:
    """Afterwards the prefix has just these packages and what they need."""
    asyncio.run(_fetch(channel, rattler.Subdir(subdir), packages, prefix))


async def _fetch(
    channel: str, subdir: rattler.Subdir, packages: Sequence[str], prefix: Path
) -> None:
    downloads = prefix.parent / "downloads"
    records = await rattler.solve(
        [channel],
        packages,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        platforms=[subdir, "noarch"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    total_bytes = sum(record.size or 0 for record in records)
    # rattler's own bars need a terminal, and this one shows in a notebook too.
    with tqdm(desc="clnb", total=total_bytes, unit="B", unit_scale=True) as bar:
        await rattler.install(
            records,
            prefix,
            downloads,
            platform=subdir,
            show_progress=False,
            reporter=_Progress(bar),  # type: ignore[abstract]  # each method is optional
        )
        bar.update(total_bytes - bar.n)  # for those that needed no download


class _Progress(InstallerReporter):
    """Counts bytes. rattler hands back the number that the start of each step gave it."""

    def __init__(self, bar: tqdm[NoReturn]) -> None:
        self._bar = bar
        self._bytes_done: dict[int, int] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._bar.update(progress - self._bytes_done.get(download_idx, 0))
        self._bytes_done[download_idx] = progress

"""Where clnb keeps what it can make again."""

import os
from contextlib import suppress
from pathlib import Path


def cache_folder() -> Path:
    """`CLNB_CACHE_DIR`, or the user's cache folder. If it is new, it is made for the user alone."""
    import platformdirs

    folder = Path(os.environ.get("CLNB_CACHE_DIR") or platformdirs.user_cache_dir("clnb"))
    with suppress(OSError):  # clnb works without a cache
        folder = folder.absolute()
        make_folder(folder)
    return folder


def make_folder(folder: Path) -> None:
    """For the user alone. Looking first is much quicker than failing to make it."""
    if not os.path.isdir(folder):
        folder.mkdir(0o700, parents=True, exist_ok=True)

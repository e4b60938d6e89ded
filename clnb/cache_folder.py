"""Where clnb keeps what it can make again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """`CLNB_CACHE_DIR`, or the user's cache folder. It may not exist yet."""
    import platformdirs

    return Path(os.environ.get("CLNB_CACHE_DIR") or platformdirs.user_cache_dir("clnb")).absolute()

"""Write, understand and run OpenCL kernels on any Vulkan device.

`__init__.pyi` lists the public names. A room is imported when one of its names is first used.
"""

from typing import Any

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext clnb` calls."""
    from clnb.notebook.magics import load

    load(shell)

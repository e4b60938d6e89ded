"""Write, understand and run OpenCL kernels on any Vulkan device.

`__init__.pyi` lists the public names. A room is imported when one of its names is first used.
"""

from typing import Any

import lazy_loader

from clnb.interface import hooks

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext clnb` calls."""
    from clnb.notebook.extension import load

    load(shell)


def _table_widget(table: Any) -> Any:
    from clnb.notebook.widgets.inspector import inspect

    return inspect(table)


def _diff_html(diff: Any) -> str:
    from clnb.notebook.views.changes import diff_html

    return diff_html(diff)


def _tuning_html(tuning: Any) -> str:
    from clnb.notebook.views.timings import tuning_html

    return tuning_html(tuning)


def _array_html(array: Any) -> str:
    from clnb.notebook.views.results import array_html

    return array_html(array)


def _array_operations() -> Any:
    from clnb.arrays import operations

    return operations


# These work without `%load_ext clnb`, and import their rooms only when they are used.
hooks.register("diff_html", _diff_html)
hooks.register("table_widget", _table_widget)
hooks.register("tuning_html", _tuning_html)
hooks.register("array_html", _array_html)
hooks.register("array_operations", _array_operations)

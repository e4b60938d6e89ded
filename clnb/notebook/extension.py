"""All that `%load_ext clnb` switches on. Loading it again changes nothing."""

from __future__ import annotations

from typing import Any

import IPython

from clnb.notebook.cells import cells
from clnb.notebook.editor.requests import serve_editors
from clnb.notebook.magics.kernel_magics import KernelMagics
from clnb.notebook.magics.pyopencl_magics import register_unless_taken
from clnb.notebook.magics.transforms import drop_comments_above_magic, hide_echo_of_result
from clnb.notebook.views.results import array_outputs, launch_html, launch_outputs
from clnb.notebook.views.timings import benchmark_html
from clnb.notebook.widgets.base import NotebookWidget
from clnb.notebook.widgets.inspector import TABLES, VIEWERS, inspect
from clnb.notebook.widgets.static_fallback import show_outputs, shows_widgets
from clnb.runtime.arrays import DeviceArray
from clnb.runtime.devices import show_unraised_faults
from clnb.runtime.launcher import Launch
from clnb.runtime.timing import Benchmark


def load(shell: Any) -> None:
    shell.register_magics(KernelMagics)
    register_unless_taken(shell)
    serve_editors(shell)
    callbacks = shell.events.callbacks
    for hooks, hook in (
        *_completers(shell),
        (shell.input_transformers_cleanup, drop_comments_above_magic),
        (shell.input_transformers_post, hide_echo_of_result),
    ):
        if hook not in hooks:
            hooks.insert(0, hook)
    for event, callback in (
        ("pre_run_cell", cells.start),
        ("post_run_cell", cells.finish),
        ("post_execute", show_unraised_faults),
    ):
        if callback not in callbacks[event]:
            shell.events.register(event, callback)
    formatter = shell.display_formatter
    formatter.formatters["text/html"].for_type(Benchmark, benchmark_html)
    formatter.formatters["text/html"].for_type(Launch, launch_html)
    if shows_widgets():
        formatter.ipython_display_formatter.for_type(Launch, _show_launch)
        formatter.ipython_display_formatter.for_type(DeviceArray, _show_array)
        for kind in (*VIEWERS, *TABLES):
            formatter.mimebundle_formatter.for_type(kind, _show_as_widget)


def _completers(shell: Any) -> list[tuple[list[Any], Any]]:
    if IPython.version_info < (8, 6):  # as Colab's is; its matchers cannot see the whole line
        return []
    from clnb.notebook.magics.option_completion import complete_options

    return [(shell.Completer.custom_matchers, complete_options)]


def _show_launch(launch: Launch) -> None:
    show_outputs(launch_outputs(launch), repr(launch))


def _show_array(array: DeviceArray) -> None:
    show_outputs(array_outputs(array), repr(array))


def _show_as_widget(subject: Any) -> dict[str, Any] | None:
    """Display the widget, and give its static form, to stand below it as the cell's result."""
    if type(subject) in TABLES and subject.owner is None:
        return None
    widget: NotebookWidget = inspect(subject)
    widget.show_live()
    return widget.static_bundle()

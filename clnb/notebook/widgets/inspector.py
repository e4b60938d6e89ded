"""The inspector as a widget."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any, overload

import anywidget
import traitlets

from clnb.errors import ArgumentError, DeviceError
from clnb.interface.descriptor_map import DescriptorMap
from clnb.interface.tables import Remap, RowTable, StorageClasses
from clnb.kernel import Kernel
from clnb.notebook.cells import cells
from clnb.notebook.views.assets import bundle
from clnb.notebook.views.blocks import Section, sections_html, sections_text
from clnb.notebook.views.outputs import Output
from clnb.notebook.views.report import TABLE_VIEWS, TITLES, Page, Report
from clnb.notebook.views.what_if import CHOICES, Switches, switches_of
from clnb.notebook.widgets.base import NotebookWidget
from clnb.notebook.widgets.debugger import Debugger
from clnb.notebook.widgets.profiler import Profiler
from clnb.notebook.widgets.static_fallback import (
    StaticFallback,
)
from clnb.notebook.widgets.trace_viewer import TraceViewer
from clnb.program import Program
from clnb.recording.debug import Recording
from clnb.recording.profile import Profile
from clnb.recording.trace import Trace
from clnb.runtime.devices import Device, find_device
from clnb.runtime.launcher import LaunchRecord, latest_launch
from clnb.runtime.signatures import signature_text

TABLES: dict[type, str] = {
    Remap: "arguments",
    DescriptorMap: "descriptors",
    StorageClasses: "storage",
}
VIEWERS: dict[type, Callable[[Any], NotebookWidget]] = {
    Trace: TraceViewer,
    Recording: Debugger,
    Profile: Profiler,
}
_NAMED_KERNELS = 8

_open_inspectors: weakref.WeakSet[Inspector] = weakref.WeakSet()


@overload
def inspect(subject: Trace) -> TraceViewer: ...
@overload
def inspect(subject: Recording) -> Debugger: ...
@overload
def inspect(subject: Profile) -> Profiler: ...
@overload
def inspect(subject: Program | Kernel | RowTable[Any], view: str | None = None) -> Inspector: ...
def inspect(
    subject: Program | Kernel | RowTable[Any] | Trace | Recording | Profile, view: str | None = None
) -> NotebookWidget:
    """A widget that shows what became of a program's or a kernel's arguments and code.

    Given `kernel.remap`, `program.descriptor_map` or `program.storage_classes`, it has that view
    alone. Otherwise `view` opens one of "arguments", "descriptors", "storage", "requirements",
    "code" and "what_if". Its traits `selection`, `kernel`, `view` and `what_if` can be read, set
    and observed.

    Given a trace, it shows the accesses, and its traits are `group`, `phase` and `warp`.
    Given a recording, it is the debugger, with `item` and `step`; given a profile, the profiler.
    """
    if viewer := VIEWERS.get(type(subject)):
        if view is not None:
            kind = type(subject).__name__.lower()
            raise ArgumentError(f"A {kind} has no views to choose from; it got {view!r}.", "view")
        return viewer(subject)
    views = list(TITLES)
    owner = subject
    if isinstance(subject, RowTable) and type(subject) in TABLES:
        views, owner = [TABLES[type(subject)]], subject.owner
        view = view or views[0]
    if not isinstance(owner, Program | Kernel):
        raise ArgumentError(
            "inspect takes a Program, a Kernel, one of their tables, a trace, a recording or a "
            f"profile; it got a {type(subject).__name__} that is none of these.",
            "subject",
        )
    if view is not None and view not in views:
        raise ArgumentError(f"view takes {', '.join(views)} or None; it got {view!r}.", "view")
    report = Report(owner._compilation, owner.name if isinstance(owner, Kernel) else None)
    return Inspector(report, views, view)


def inspect_cell(program: Program) -> Inspector:
    """It marks what changed since the cell last ran, so make it before this run is recorded."""
    report = Report(program._compilation, previous=cells.previous_interface(program.kernels))
    return Inspector(report, list(TITLES), None)


class Inspector(NotebookWidget, anywidget.AnyWidget):
    """Made by `clnb.inspect`. It holds no kernel, so it keeps nothing alive on the device."""

    view: Any = traitlets.Unicode(None, allow_none=True, help="The open view").tag(sync=True)
    kernel = traitlets.Unicode(help="The name of the kernel that is shown").tag(sync=True)
    selection: Any = traitlets.Tuple(
        default_value=None, allow_none=True, help="The names of a kernel and of its argument"
    ).tag(sync=True)
    what_if: Any = traitlets.Dict(help="The switches of the What if view").tag(sync=True)

    _esm = traitlets.Unicode(bundle("widget.js")).tag(sync=True)
    _css = traitlets.Unicode(bundle("shell.css")).tag(sync=True)
    _outline: Any = traitlets.Dict().tag(sync=True)
    _hiding_style = traitlets.Unicode().tag(sync=True)
    # These two stay empty until a view is opened.
    _view_assets: Any = traitlets.Dict().tag(sync=True)
    _page: Any = traitlets.Dict().tag(sync=True)

    def __init__(self, report: Report, views: Sequence[str], view: str | None) -> None:
        self._report, self._views = report, views
        self._heavy_pages: dict[str, Page] = {}
        self._launch: LaunchRecord | None = None  # that the page describes
        self._is_ready = False
        selection = next((peer.selection for peer in self._peers() if peer.selection), None)
        is_ours = selection and selection[0] in report.kernels
        fallback = StaticFallback()
        super().__init__(
            fallback,
            view=view,
            kernel=selection[0] if selection and is_ours else next(iter(report.kernels), ""),
            selection=selection,
            what_if=switches_of(report.compilation.options),
            _outline=report.outline(views),
            _hiding_style=fallback.hiding_style,
        )
        self._is_ready = True
        _open_inspectors.add(self)
        self._send_page()

    def close(self) -> None:
        _open_inspectors.discard(self)
        super().close()

    def _peers(self) -> list[Inspector]:
        """The open inspectors of the same program."""
        compilation = self._report.compilation
        return [each for each in _open_inspectors if each._report.compilation is compilation]

    @traitlets.validate("view")
    def _check_view(self, proposal: Any) -> Any:
        return _one_of("view", proposal.value, [*self._views, None])

    @traitlets.validate("kernel")
    def _check_kernel(self, proposal: Any) -> Any:
        return _one_of("kernel", proposal.value, list(self._report.kernels) or [""])

    @traitlets.validate("selection")
    def _check_selection(self, proposal: Any) -> Any:
        kernels = self._report.compilation.interface.kernels
        pairs = [(kernel.name, arg.name) for kernel in kernels for arg in kernel.args]
        if proposal.value is not None and proposal.value not in pairs:
            raise traitlets.TraitError(
                "selection takes None, or the names of a kernel and of one of its arguments; "
                f"it got {proposal.value!r}."
            )
        return proposal.value

    @traitlets.validate("what_if")
    def _check_what_if(self, proposal: Any) -> Switches:
        for name, value in proposal.value.items():
            _one_of(name, value, CHOICES[_one_of("what_if", name, list(CHOICES))])
        return {**switches_of(self._report.compilation.options), **proposal.value}

    @traitlets.observe("selection")
    def _share_selection(self, change: Any) -> None:
        if self.selection and self.selection[0] in self._report.kernels:
            self.kernel = self.selection[0]
        for peer in self._peers():
            peer.selection = self.selection

    @traitlets.observe("view", "kernel", "what_if")
    def _send_page(self, change: Any = None) -> None:
        if not (self._is_ready and self.view and self._report.kernels):
            return
        wanted = {"view": self.view, "kernel": self.kernel, "switches": self.what_if}
        is_sent = self._page and all(
            self._page.get(k, value) == value for k, value in wanted.items()
        )
        is_code = self.view == "code"
        launch = latest_launch(self._report.compilation, self.kernel) if is_code else None
        if is_sent and launch is self._launch:
            return
        device = _current_device() if self.view == "descriptors" else None
        page = self._report.page(self.view, self.kernel, self.what_if, device)
        with self.hold_sync():
            self._view_assets = {"script": bundle("views.js"), "style": bundle("views.css")}
            self._page = page
        self._launch = launch
        if self.view not in TABLE_VIEWS:
            self._heavy_pages[self.view] = page
            self._update_static()

    def _sections(self) -> list[Section]:
        return self._report.sections(self._views, self._heavy_pages.values())

    def _static_outputs(self) -> list[Output]:
        return [sections_html(self._sections(), TITLES.get(self.view))]

    def _heading(self) -> str:
        kernels = list(self._report.kernels.values())
        if len(kernels) == 1:
            return f"kernel void {signature_text(kernels[0])}"
        names = [kernel.name for kernel in kernels[:_NAMED_KERNELS]]
        listed = ", ".join([*names, "..."] if len(kernels) > _NAMED_KERNELS else names)
        return f"{len(kernels)} kernels: {listed}" if kernels else "No kernels"

    def __repr__(self) -> str:
        return sections_text(self._sections())


def _one_of(name: str, value: Any, choices: Sequence[Any]) -> Any:
    if value not in choices:
        raise traitlets.TraitError(f"{name} takes {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def _current_device() -> Device | None:
    try:
        return find_device(None)
    except DeviceError:
        return None

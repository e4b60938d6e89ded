"""clnb's own magics."""

from __future__ import annotations

import re
import sys
from types import CodeType
from typing import Any

from IPython.core.magic import (
    Magics,
    cell_magic,
    line_magic,
    magics_class,
    needs_local_scope,
    no_var_expand,
)
from IPython.display import display

from clnb.errors import ArgumentError, compile_error
from clnb.notebook.cells import cells
from clnb.notebook.magics.compiling import (
    cell_source,
    compile_for_notebook,
    header_text,
    note_compiled,
)
from clnb.notebook.magics.launch_line import Call, faulted_call, read_call
from clnb.notebook.magics.magic_line import read_magic_line
from clnb.notebook.views.timings import benchmark_html
from clnb.notebook.widgets.inspector import inspect, inspect_cell
from clnb.notebook.widgets.static_fallback import show_outputs
from clnb.recording.debug import Recording
from clnb.recording.profile import Profile
from clnb.runtime.timing import Benchmark

_HEADER_NAME = re.compile(r"\w[\w.+-]*(/\w[\w.+-]*)*")


@magics_class
class KernelMagics(Magics):
    shell: Any

    @no_var_expand
    @cell_magic
    def clkernel(self, line: str, cell: str) -> None:
        """Compile the cell as OpenCL C, and bind each kernel to its own name.

        Usage::

            %%clkernel [options]
            kernel void saxpy(global float* y, global const float* x, float a) {
                size_t i = get_global_id(0);
                y[i] += a * x[i];
            }

        Then `saxpy(y, x, 2.0)` runs it, and updates the numpy array y in place.

        Options::

            -o, --options "..."  Build options. Bare ones, such as -DN=4, -I dir or
                                 -cl-fast-relaxed-math, work too.
            --name NAME          Also bind the Program to NAME.
            --lang opencl|llvm   The cell's language; opencl by default.
            --target T           Build for vulkan1.1, android, apple, or a Vulkan profile's file.
            --run "EXPR"         Evaluate a Python expression afterwards, and show its result.
            --check              Report accesses that are out of bounds, and let the stop button
                                 end an endless loop. This is the default.
            --check all          Also report races, divergent barriers, unset values and more.
            --check nan          Also report the first NaN or infinity. `all,nan` does both.
            --no-check           Report no faults, and run at full speed.
            -q, --quiet          Do not show the inspector.

        Outside --run, {expression} and $name stand for Python values, as in -DTILE={tile}.
        The body of the cell is never expanded.
        """
        __tracebackhide__ = True
        variables = self.shell.user_ns
        with cells.attempt(cell):
            options = read_magic_line(line, variables)
            expression = _read_expression(options.run) if options.run else None
            program = compile_for_notebook(cell_source(cell, options.language), options)
        inspector = None if options.quiet or not program.kernels else inspect_cell(program)
        note_compiled(cell, program, inspector)
        variables.update(program.kernels)
        if options.name:
            variables[options.name] = program
        if inspector:
            display(inspector)  # type: ignore[no-untyped-call]
        if expression:
            try:
                result = eval(expression, self.shell.user_global_ns, variables)
            except NameError as error:
                raise ArgumentError(f"--run: {error}.", "--run") from None
            if result is not None:
                display(result)  # type: ignore[no-untyped-call]

    @no_var_expand
    @cell_magic
    def clheader(self, line: str, cell: str) -> None:
        """Make the cell a header, which later cells and `clnb.compile` can include.

        Usage::

            %%clheader shapes.h
            typedef struct { float2 centre; float radius; } Circle;

        Then write `#include "shapes.h"`. No file is written. If the header changes, the kernels
        that included it are out of date until they are compiled again.
        """
        __tracebackhide__ = True
        name = line.strip().strip("\"'")
        if not _HEADER_NAME.fullmatch(name):
            raise compile_error(
                f"%%clheader takes one name to include the cell by, not '{line.strip()}'",
                hint="write it as in %%clheader shapes.h",
            )
        if outdated := cells.define_header(name, header_text(name, cell, cells.lines_above_body())):
            names = ", ".join(outdated)
            print(f"Out of date until compiled again: {names}", file=sys.stderr)

    @no_var_expand
    @needs_local_scope
    @line_magic
    def cltime(self, line: str, local_ns: dict[str, Any] | None = None) -> Benchmark:
        """Time a launch with the device's clock, and show its copies apart from its compute.

        Usage::

            %cltime saxpy(y, x, 2.0)
            timing = %cltime saxpy(y, x, 2.0, local_size=64)

        The kernel runs several times, with a launch's checks, and the arguments keep their
        contents. The result has .seconds, .samples, .upload_seconds and .download_seconds.
        """
        __tracebackhide__ = True
        launch = line.strip().removesuffix(";")
        kernel, args, named = self._read_call("%cltime", launch, local_ns)
        timing = kernel.benchmark(*args, **named)
        show_outputs([benchmark_html(timing, launch)], f"{launch}: {timing!r}")
        return timing

    @no_var_expand
    @needs_local_scope
    @line_magic
    def cldebug(self, line: str, local_ns: dict[str, Any] | None = None) -> Recording:
        """Record one work-group of a launch, and step through it, forwards and backwards.

        Usage::

            %cldebug saxpy(y, x, 2.0)
            recording = %cldebug saxpy(y, x, 2.0, item=100, check="nan")
            %cldebug

        `item` is the global id of a work-item. Without it, the debugger opens at the launch's fault
        if there is one, and otherwise on the first work-item. `%cldebug` alone repeats the launch
        that has just raised a fault. The arguments keep their contents. The result has
        .history(name), .path() and .fault.
        """
        __tracebackhide__ = True
        is_alone = not line.partition("#")[0].strip()
        kernel, args, named = (
            faulted_call() if is_alone else self._read_call("%cldebug", line, local_ns)
        )
        recording = kernel.debug(*args, **named)
        fault = recording.fault
        if fault and "item" not in named and fault.global_id != recording.item:
            item = fault.global_id[: recording.launch.range.dimensions]
            recording = kernel.debug(*args, **named, item=item)
        display(inspect(recording))  # type: ignore[no-untyped-call]
        return recording

    @no_var_expand
    @needs_local_scope
    @line_magic
    def clprofile(self, line: str, local_ns: dict[str, Any] | None = None) -> Profile:
        """Count what each line of a launch does, and set it against the device's peaks.

        Usage::

            %clprofile saxpy(y, x, 2.0)
            profile = %clprofile saxpy(y, x, 2.0, local_size=64)

        The arguments keep their contents. The result has .lines, .branches, .traffic, .seconds,
        .roofline and .verdict.
        """
        __tracebackhide__ = True
        kernel, args, named = self._read_call("%clprofile", line, local_ns)
        profile = kernel.profile(*args, **named)
        display(inspect(profile))  # type: ignore[no-untyped-call]
        return profile

    def _read_call(self, magic: str, line: str, local_ns: dict[str, Any] | None) -> Call:
        return read_call(magic, line, {**self.shell.user_global_ns, **(local_ns or {})})


def _read_expression(text: str) -> CodeType:
    try:
        return compile(text, "--run", "eval")
    except SyntaxError as error:
        raise compile_error(
            f"--run takes a Python expression, and '{text}' is not one: {error.msg}",
            hint='put all of it in quotes, as in --run "saxpy(y, x, 2.0)"',
        ) from None

"""`%%clkernel`, `%cltime`, and all else that `%load_ext clnb` switches on."""

from __future__ import annotations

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
from clnb.notebook.compiling import cell_source, compile_for_notebook
from clnb.notebook.completion import complete_options
from clnb.notebook.editor.requests import serve_editors
from clnb.notebook.inspector import TABLES, inspect, table_bundle
from clnb.notebook.magic_line import read_magic_line
from clnb.notebook.pyopencl_magics import register_unless_taken
from clnb.notebook.results import launch_html
from clnb.notebook.timed_call import time_call
from clnb.notebook.timings import benchmark_html
from clnb.notebook.trace_viewer import trace_bundle
from clnb.recording.trace import Trace
from clnb.runtime.devices import show_unraised_faults
from clnb.runtime.launcher import Launch
from clnb.runtime.timing import Benchmark


def load(shell: Any) -> None:
    shell.register_magics(KernelMagics)
    register_unless_taken(shell)
    serve_editors(shell)
    if complete_options not in shell.Completer.custom_matchers:
        shell.Completer.custom_matchers.append(complete_options)
    for event, callback in (
        ("pre_run_cell", cells.start),
        ("post_run_cell", cells.finish),
        ("post_execute", show_unraised_faults),
    ):
        if callback not in shell.events.callbacks[event]:
            shell.events.register(event, callback)
    shell.display_formatter.formatters["text/html"].for_type(Launch, launch_html)
    shell.display_formatter.formatters["text/html"].for_type(Benchmark, benchmark_html)
    shell.display_formatter.mimebundle_formatter.for_type(Trace, trace_bundle)
    for table in TABLES:
        shell.display_formatter.mimebundle_formatter.for_type(table, table_bundle)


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
            --run "EXPR"         Evaluate a Python expression afterwards, and show its result.
            --check              Report accesses that are out of bounds, and let the stop button
                                 end an endless loop. This is the default.
            --check all          Also report races, divergent barriers and unwritten local memory.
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
        inspector = None if options.quiet or not program.kernels else inspect(program)
        cells.compiled(program.kernels.values(), inspector)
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
        return time_call(line, {**self.shell.user_global_ns, **(local_ns or {})})


def _read_expression(text: str) -> CodeType:
    try:
        return compile(text, "--run", "eval")
    except SyntaxError as error:
        raise compile_error(
            f"--run takes a Python expression, and '{text}' is not one: {error.msg}",
            hint='put all of it in quotes, as in --run "saxpy(y, x, 2.0)"',
        ) from None

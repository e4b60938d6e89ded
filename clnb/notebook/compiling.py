"""What every magic does to compile a source."""

from __future__ import annotations

import keyword
import sys

from clnb.errors import DeviceError, compile_error
from clnb.interface.options import parse_options
from clnb.interface.source import Source, working_folder
from clnb.notebook.cells import cells
from clnb.notebook.magic_line import MagicLine
from clnb.program import Program, build_program
from clnb.runtime.devices import open_device
from clnb.target import Target


def cell_source(text: str, language: str = "opencl") -> Source:
    # The name is the same on every run, so that an unchanged cell is found in the cache.
    return Source(text, "cell", language, working_folder(), cells.lines_above_body())


def compile_for_notebook(source: Source, options: MagicLine) -> Program:
    """Compile for the current device, and print the warnings."""
    try:
        target = open_device().target
    except DeviceError:  # compiling and inspecting need no device; a launch will explain
        target = Target()
    program = build_program(source, parse_options(options.build_options), target, options.check)
    if options.name in program:
        raise compile_error(f"--name {options.name} would hide the kernel of that name")
    if program.log:
        print(program.log.rstrip(), file=sys.stderr)
    for name in filter(keyword.iskeyword, program.kernels):
        if not options.name:
            print(
                f"warning: '{name}' is a Python keyword. Use %%clkernel --name program, and call "
                f'program["{name}"].',
                file=sys.stderr,
            )
    return program

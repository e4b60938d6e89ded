"""What every magic does to compile a source."""

from __future__ import annotations

import keyword
import sys

from clnb.errors import DeviceError, compile_error
from clnb.files.text_files import clean_text
from clnb.interface.options import parse_options
from clnb.interface.source import Source, working_folder
from clnb.interface.targets.profiles import find_target
from clnb.notebook.cells import Closable, cells
from clnb.notebook.kernel_cell import blank_grader_lines
from clnb.notebook.magics.magic_line import MagicLine
from clnb.program import Program, build_program
from clnb.runtime.devices import open_device
from clnb.target import Target


def cell_source(text: str, language: str = "opencl") -> Source:
    text = blank_grader_lines(text)
    # The name is the same on every run, so that an unchanged cell is found in the cache.
    return Source(text, "cell", language, working_folder(), cells.lines_above_body())


def compile_for_notebook(source: Source, options: MagicLine) -> Program:
    """Compile for the named target or the current device, and print the warnings."""
    try:
        target = open_device().target if options.target is None else find_target(options.target)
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


def note_compiled(
    text: str, program: Program, inspector: Closable | None = None, file: str = ""
) -> None:
    """Retire what the program replaces, and warn if that leaves a name with no new kernel."""
    lost = cells.compiled(text, program.kernels, inspector, file)
    source = program._compilation.source
    # The compiler says this itself of LLVM IR.
    if not program.kernels and source.language == "opencl":
        print(
            f"warning: {file or 'this cell'} has no kernel. Write `kernel` before a function to "
            "launch it, or use %%clheader to share code between cells.",
            file=sys.stderr,
        )
    for name in lost:
        print(
            f"warning: '{name}' is no longer a kernel here, so it is out of date.", file=sys.stderr
        )


def header_text(name: str, body: str, lines_above: int) -> str:
    """Blank lines stand for the magic, so that messages give the editor's line numbers."""
    return clean_text("\n" * lines_above + blank_grader_lines(body), name)

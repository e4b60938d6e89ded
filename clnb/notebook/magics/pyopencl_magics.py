"""PyOpenCL's three magics, for notebooks that were written with them."""

from __future__ import annotations

import getopt
import os
import re
import shlex
from pathlib import Path
from typing import Any

import numpy as np
from IPython.core.magic import (
    Magics,
    cell_magic,
    line_magic,
    magics_class,
    needs_local_scope,
    no_var_expand,
)
from IPython.utils.text import DollarFormatter

from clnb.errors import ClnbError, Location, compile_error
from clnb.interface.macros import macro_text
from clnb.interface.options import split_options
from clnb.interface.source import Source
from clnb.notebook.cells import cells
from clnb.notebook.magics.compiling import cell_source, compile_for_notebook, note_compiled
from clnb.notebook.magics.magic_line import MagicLine
from clnb.program import read_source

_CELL_USAGE = 'write %%cl_kernel [-o "OPTIONS"], or use %%clkernel for its other options'
_FILE_USAGE = 'the magic takes [-o "OPTIONS"] [-f] FILE'
_QUOTED_INCLUDE = re.compile(r'^\s*#\s*include\s*"', re.MULTILINE)


def register_unless_taken(shell: Any) -> None:
    """PyOpenCL's own magics stay if they are there, and replace these if they come later."""
    if shell.find_cell_magic("cl_kernel") is None:
        shell.register_magics(PyOpenCLStyleMagics)


class _MacroFormatter(DollarFormatter):
    """IPython's own expansion, but for the values whose Python spelling is not C."""

    def format_field(self, value: Any, format_spec: str) -> Any:
        if isinstance(value, bool | np.bool_ | np.dtype | type | list | np.ndarray):
            return macro_text(value, "a value in the options")
        return super().format_field(value, format_spec)


@magics_class
class PyOpenCLStyleMagics(Magics):
    shell: Any

    def _expand(self, line: str, local_ns: dict[str, Any] | None) -> str:
        """By IPython's rules, which differ from those of %%clkernel: notebooks count on them."""
        try:
            return _MacroFormatter().vformat(line, [], {**self.shell.user_ns, **(local_ns or {})})
        except Exception as error:  # it is the user's own code
            if "$" not in line and not isinstance(error, ClnbError):
                return line  # the braces are C's
            raise compile_error(f"cannot expand '{line}': {error}") from None

    @no_var_expand
    @needs_local_scope
    @cell_magic
    def cl_kernel(self, line: str, cell: str, local_ns: dict[str, Any] | None = None) -> None:
        """Compile the cell with clnb, and bind each kernel to its own name.

        Usage::

            %%cl_kernel [-o "OPTIONS"]

        This is PyOpenCL's spelling of `%%clkernel -q`. It needs no context, and its kernels
        take numpy arrays and no queue: `saxpy(y, x, 2.0, global_size=n)`.
        """
        __tracebackhide__ = True
        with cells.attempt(cell):
            options, rest = _read_line(self._expand(line, local_ns), "o:", _CELL_USAGE)
            if rest:
                raise compile_error(f"'{rest}' is not an option", hint=_CELL_USAGE)
            program = compile_for_notebook(cell_source(cell), MagicLine(split_options(options)))
        note_compiled(cell, program)
        self.shell.user_ns.update(program.kernels)

    @no_var_expand
    @needs_local_scope
    @line_magic
    def cl_kernel_from_file(self, line: str, local_ns: dict[str, Any] | None = None) -> None:
        """Compile a file with clnb, and bind each kernel to its own name.

        Usage::

            %cl_kernel_from_file [-o "OPTIONS"] [-f] FILE
        """
        __tracebackhide__ = True
        options, source = _read_file(self._expand(line, local_ns))
        with cells.attempt(source.text, source.name):
            program = compile_for_notebook(source, MagicLine(split_options(options)))
        note_compiled(source.text, program, file=source.name)
        self.shell.user_ns.update(program.kernels)

    @no_var_expand
    @needs_local_scope
    @line_magic
    def cl_load_edit_kernel(self, line: str, local_ns: dict[str, Any] | None = None) -> None:
        """Fill the next cell with a file, under a `%%cl_kernel` line, to be edited and run.

        Usage::

            %cl_load_edit_kernel [-o "OPTIONS"] [-f] FILE
        """
        __tracebackhide__ = True
        options, source = _read_file(self._expand(line, local_ns))
        if source.language != "opencl":
            raise compile_error("this is not OpenCL C", Location(source.name, 0))
        # A file finds its headers beside itself, and a cell in the working directory.
        if _QUOTED_INCLUDE.search(source.text) and not Path.cwd().samefile(
            source.locate(source.folder)
        ):
            options = f"{options} -I {shlex.quote(source.folder)}".lstrip()
        text = re.sub(r"\r\n?", "\n", source.text)
        self.shell.set_next_input(f"{_first_line(options)}\n\n{text}")


def _read_line(line: str, letters: str, usage: str) -> tuple[str, str]:
    """The build options, and the rest as one name, so that a file's spaces need no quotes."""
    try:
        # A backslash escapes, as tab completion assumes, except where paths have them.
        words = shlex.split(line) if os.name == "posix" else split_options(line)
        flags, rest = getopt.gnu_getopt(words, letters)
    except (getopt.GetoptError, ValueError) as error:
        raise compile_error(f"cannot read '{line}': {error}", hint=usage) from None
    options = [value for flag, value in flags if flag == "-o"]
    files = [value for flag, value in flags if flag == "-f"]
    return " ".join(options), " ".join(files + rest)


def _read_file(line: str) -> tuple[str, Source]:
    options, name = _read_line(line, "o:f:", _FILE_USAGE)
    if not name:
        raise compile_error("no file is named", hint=_FILE_USAGE)
    return options, read_source(Path(name), "opencl")


def _first_line(options: str) -> str:
    """The options have been expanded and unquoted once, and must survive a second time."""
    if not options:
        return "%%cl_kernel"
    quoted = shlex.quote(options) if re.search(r'["\\]', options) else f'"{options}"'
    return "%%cl_kernel -o " + re.sub(r"[{}]|\$(?=[\w$])", r"\g<0>\g<0>", quoted)

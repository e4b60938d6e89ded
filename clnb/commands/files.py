"""`clnb compile` and `clnb inspect`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from clnb.errors import ClnbError, compile_error
from clnb.files.atomic import write_together
from clnb.interface.options import parse_options
from clnb.program import Program, build_program, load, read_source
from clnb.saved.outputs import check_outputs
from clnb.target import Target

_STANDARD_OUTPUT = Path("-")


def _open(file: Path, options: Sequence[str]) -> Program:
    if file.suffix.lower() not in (".clnb", ".spv"):
        program = build_program(read_source(file, "opencl"), parse_options(options), Target())
    elif options:
        raise compile_error(f"{file} is already compiled, so '{options[0]}' cannot apply to it")
    else:
        program = load(file)
    if program.log:
        print(program.log, file=sys.stderr)
    return program


def _write(outputs: Sequence[tuple[Path, bytes]], file: Path, program: Program) -> None:
    printed = [data for path, data in outputs if path == _STANDARD_OUTPUT]
    if len(printed) > 1:
        raise ClnbError("Two outputs go to standard output; name a file for one.")
    files = [(path, data) for path, data in outputs if path != _STANDARD_OUTPUT]
    check_outputs([path for path, _ in files], [file, *program._compilation.source.files()])
    write_together(dict(files))
    for data in printed:
        sys.stdout.buffer.write(data)


def compile_file(
    file: Path, output: Path | None, descriptor_map: Path | None, options: Sequence[str]
) -> int:
    program = _open(file, options)
    output = output or Path(file.name).with_suffix(".spv")
    outputs = [(output, program._archive() if output.suffix.lower() == ".clnb" else program.spirv)]
    if descriptor_map:
        outputs.append((descriptor_map, program.descriptor_map.to_csv().encode()))
    _write(outputs, file, program)
    return 0


def inspect_file(file: Path, page: Path | None, options: Sequence[str]) -> int:
    from clnb.notebook.views.page import as_text, standalone_page

    program = _open(file, options)
    if page:
        _write([(page, standalone_page(program).encode(errors="replace"))], file, program)
    else:
        print(as_text(program))
    return 0

"""`clnb compile` and `clnb inspect`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from clnb.errors import ClnbError, compile_error
from clnb.program import Program, compile, load
from clnb.saved.atomic import write_atomically


def _open(file: Path, options: Sequence[str]) -> Program:
    if file.suffix not in (".clnb", ".spv"):
        program = compile(file, options)
    elif options:
        raise compile_error(f"{file} is already compiled, so '{options[0]}' cannot apply to it")
    else:
        program = load(file)
    if program.log:
        print(program.log, file=sys.stderr)
    return program


def _write(path: Path, data: bytes, source: Path) -> None:
    if str(path) == "-":
        sys.stdout.buffer.write(data)
    elif path.exists() and path.samefile(source):
        raise ClnbError(f"{path} is the input; name another file for the output.")
    else:
        write_atomically(path, data)


def compile_file(
    file: Path, output: Path | None, descriptor_map: Path | None, options: Sequence[str]
) -> int:
    program = _open(file, options)
    spirv = program.spirv  # before any file is touched, in case it fails
    if descriptor_map:
        _write(descriptor_map, program.descriptor_map.to_csv().encode(), file)
    output = output or Path(file.name).with_suffix(".spv")
    if output.suffix == ".clnb":
        program.save(output)
    else:
        _write(output, spirv, file)
    return 0


def inspect_file(file: Path, page: Path | None, options: Sequence[str]) -> int:
    from clnb.notebook.page import as_text, standalone_page

    program = _open(file, options)
    if page:
        _write(page, standalone_page(program).encode(), file)
    else:
        print(as_text(program))
    return 0

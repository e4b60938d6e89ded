"""`clnb compile`, `clnb inspect` and `clnb diff`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from clnb.errors import ClnbError, compile_error
from clnb.export.header import c_header
from clnb.export.host import c_host
from clnb.export.reflection import reflection_json
from clnb.files.atomic import write_together
from clnb.interface.options import parse_options
from clnb.interface.targets.profiles import find_target, profile_file
from clnb.interface.targets.requirements import refuse_unmet
from clnb.program import Program, build_program, diff, load, read_source
from clnb.saved.archive import SavedProgram
from clnb.saved.outputs import check_outputs
from clnb.target import Target

_STANDARD_OUTPUT = Path("-")


class Build(NamedTuple):
    """What the command line says of how to build a file."""

    options: Sequence[str] = ()
    hand_over: Sequence[str] = ()  # --kernel, --local-size, --image-format and --strip
    target: str | None = None


def _header(program: Program) -> str:
    compiled = program._compilation
    name = Path(compiled.source.name).stem
    return c_header(name, program.spirv, compiled.interface, program.requirements)


# What `clnb compile` can write beside the module.
EXTRAS: Mapping[str, Callable[[Program], str]] = {
    "descriptor_map": lambda it: it.descriptor_map.to_csv(),
    "reflect": lambda it: reflection_json(it._compilation.interface, it.requirements),
    "header": _header,
    "host": lambda it: c_host(it.spirv, it._compilation.interface, it.requirements),
}


def _is_compiled(file: Path) -> bool:
    return file.suffix.lower() in (".clnb", ".spv")


def _already_compiled(file: Path, option: str) -> ClnbError:
    return compile_error(f"{file} is already compiled, so '{option}' cannot apply to it")


def _open(file: Path, build: Build) -> Program:
    target = None if build.target is None else find_target(build.target)
    if not _is_compiled(file):
        options = parse_options([*build.options, *build.hand_over])
        program = build_program(read_source(file, "opencl"), options, target or Target())
    elif build.options:
        raise _already_compiled(file, build.options[0])
    else:
        program = _rebuild(file, build.hand_over, target)
    if program.log:
        print(program.log, file=sys.stderr)
    return program


def _rebuild(file: Path, hand_over: Sequence[str], target: Target | None) -> Program:
    """A saved program has its source to build again. A bare module can only be judged."""
    program = load(file)
    saved = program._compilation
    if not (hand_over or target):
        return program
    if isinstance(saved, SavedProgram) and not saved.lacks:
        options = saved.options.with_words(hand_over)
        target = target.without(saved.target.disabled_features) if target else saved.target
        return build_program(saved.source, options, target)
    if hand_over or not target:
        raise _already_compiled(file, hand_over[0])
    refuse_unmet(program.requirements.needs, target)
    return program


def _from_own_folder(file: Path, program: Program) -> Program:
    """An archive holds paths as they were typed, and should not depend on where that was done."""
    options, target = program._compilation.options, program._compilation.target
    if not all(Path(each).expanduser().is_absolute() for each in options.include_directories):
        return program  # such options already tie the build to one folder
    source = read_source(file, "opencl")
    directory = str(source.locate(source.folder))
    return build_program(
        replace(source, name=file.name, directory=directory, folder="."), options, target
    )


def _write(
    outputs: Sequence[tuple[Path, bytes]], file: Path, build: Build, program: Program
) -> None:
    printed = [data for path, data in outputs if path == _STANDARD_OUTPUT]
    if len(printed) > 1:
        raise ClnbError("Two outputs go to standard output; name a file for one.")
    files = [(path, data) for path, data in outputs if path != _STANDARD_OUTPUT]
    inputs = [file, *program._compilation.source.files()]
    inputs += [profile_file(build.target)[0]] if build.target else []
    check_outputs([path for path, _ in files], inputs)
    write_together(dict(files))
    for data in printed:
        sys.stdout.buffer.write(data)


def compile_file(file: Path, output: Path | None, extras: Mapping[str, Path], build: Build) -> int:
    program = _open(file, build)
    output = output or Path(file.name).with_suffix(".spv")
    is_archive = output.suffix.lower() == ".clnb"
    if is_archive and not _is_compiled(file):
        program = _from_own_folder(file, program)
    outputs = [(output, program._archive() if is_archive else program.spirv)]
    outputs += [(path, EXTRAS[name](program).encode()) for name, path in extras.items()]
    _write(outputs, file, build, program)
    return 0


def inspect_file(file: Path, page: Path | None, build: Build) -> int:
    from clnb.notebook.views.page import as_text, standalone_page

    program = _open(file, build)
    if page:
        _write([(page, standalone_page(program).encode(errors="replace"))], file, build, program)
    else:
        print(as_text(program))
    return 0


def diff_files(old: Path, new: Path, build: Build) -> int:
    """A compiled file is what was shipped, so options apply only to the sources."""
    is_all_compiled = _is_compiled(old) and _is_compiled(new)
    before, after = (
        _open(file, build if is_all_compiled or not _is_compiled(file) else Build())
        for file in (old, new)
    )
    changes = diff(before, after)
    print(repr(changes))
    return int(changes.breaks)

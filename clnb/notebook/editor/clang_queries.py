"""Ask clang what is declared at a place in a cell, with the flags and header of a real build."""

from __future__ import annotations

import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from clnb.frontend.clang.flags import language_flags
from clnb.frontend.clang.run import clang_command
from clnb.notebook.editor.cell_build import CellBuild

_TIME_LIMIT_S = 10
_COMPLETION = re.compile(r"^COMPLETION: (\w+)(?: : (.*))?$", re.MULTILINE)
_OVERLOAD = re.compile(r"^OVERLOAD: (.*)$", re.MULTILINE)
_VECTOR = re.compile(
    r"(half|float|double|char|short|int|long)([^,()]*?)"
    r" __attribute__\(\(ext_vector_type\((\d+)\)\)\)"
)


class Name(NamedTuple):
    name: str
    # As in "float alpha" or "as_int(x)". A type or a constant has its name, and a keyword nothing.
    declaration: str


def names_at(build: CellBuild, text: str) -> list[Name]:
    """What may follow the text: members after a dot or an arrow, and otherwise all in scope."""
    found = _COMPLETION.findall(_complete(build, text))
    return [Name(name, _readable(declaration)) for name, declaration in found]


def overloads(build: CellBuild, name: str) -> list[str]:
    """The declarations of a built-in function."""
    found = _OVERLOAD.findall(_complete(build, f"void __probe(void) {{ {name}("))
    return list(dict.fromkeys(map(_readable, found)))


def declared(build: CellBuild, names: list[str]) -> list[str]:
    """Those of the built-in functions that this build has. clang declares each on first use."""
    uses = "".join(f"{name};\n" for name in names)
    flags = ("-ferror-limit", "0", "-fno-spell-checking")
    messages = _run(build, f"void __probe(void) {{\n{uses}}}", *flags).stderr
    missing = set(re.findall(r"undeclared identifier '(\w+)'", messages))
    return [name for name in names if name not in missing]


def vector_width(build: CellBuild, text: str) -> int:
    """Of the expression that ends the text; 0 if it is no vector. An error gives its type."""
    messages = _run(build, f"{text}->x", "-ferror-limit", "0").stderr
    line, column = _end_of(f"{text}->")
    found = re.search(rf"<stdin>:{line}:{column}: error: .*\(vector of (\d+) ", messages)
    return int(found[1]) if found else 0


def macro_definition(build: CellBuild, text: str, name: str) -> str | None:
    macros = _run(build, text, "-dM", action="-E").stdout
    found = re.search(rf"^#define {name}\b.*", macros, re.MULTILINE)
    return found[0] if found else None


def _complete(build: CellBuild, text: str) -> str:
    line, column = _end_of(text)
    flags = (f"-code-completion-at=-:{line}:{column}", "-code-completion-macros")
    return _run(build, text, *flags, "-ferror-limit", "0").stdout


def _end_of(text: str) -> tuple[int, int]:
    """clang's columns count bytes."""
    return text.count("\n") + 1, len(text.rpartition("\n")[2].encode(errors="replace")) + 1


def _run(
    build: CellBuild, text: str, *flags: str, action: str = "-fsyntax-only"
) -> subprocess.CompletedProcess[str]:
    """Unlike a compile, a query wants the output even if the unfinished code has errors."""
    source, options, target = build
    language = language_flags(target, options.standard, options.architecture)
    command = [
        *clang_command(),
        *(action if flag == "-emit-llvm" else flag for flag in language),
        *options.clang_flags,
        *(f"-I{source.locate(each)}" for each in options.include_directories),
        *flags,
    ]
    with tempfile.TemporaryDirectory() as headers:
        for path, header in source.stand_ins:
            Path(headers, path).parent.mkdir(parents=True, exist_ok=True)
            Path(headers, path).write_text(header, encoding="utf-8")
        return subprocess.run(
            [*command, "-iquote", headers, "-w", "-"],
            input=text,
            capture_output=True,
            cwd=source.directory or None,
            timeout=_TIME_LIMIT_S,
            encoding="utf-8",
            errors="replace",
        )


def _readable(declaration: str) -> str:
    """From clang's markup, as in `[#float#]f(<#__private float x#>)`, to what a user writes."""
    text = re.sub(r"\[#(.*?)((?:\[\d*\])*)#\](\w+)", r"\1 \3\2", declaration)
    text = re.sub(r"<#|#>|\{#|#\}|(?<=\*)__private|__private (?![^,()]*\*)", "", text)
    text = _VECTOR.sub(r"\1\3\2", text)
    text = re.sub(r"\bunsigned (?=char|short|int|long)", "u", text)
    text = re.sub(r"\b__(global|local|constant|private|generic|read_|write_|size_t)", r"\1", text)
    # clang puts the qualifiers of a pointer to vectors after the type.
    text = re.sub(
        r"(\w+\d) ((?:const )?(?:global|local|constant|private|generic)) \*", r"\2 \1 *", text
    )
    return re.sub(r" \* ?(?=\w)", "* ", text).replace(" *", "*")

"""Bring LLVM IR from anywhere into the form that clang gives, or say what is wrong with it."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterable

from clnb.errors import CompileError, Location, compile_error
from clnb.files.text_files import LINE_END
from clnb.frontend.hints import LLVM_HINTS, with_hint
from clnb.frontend.llvm import optimizer
from clnb.frontend.llvm.llvm_text import NAME, ModuleText
from clnb.frontend.llvm.metadata import Metadata
from clnb.frontend.llvm.refusals import refuse_constructors, refuse_large_tables
from clnb.frontend.processes import run_bounded
from clnb.interface.source import Source

MAX_BRACKET_DEPTH = 200

_LAYOUT = "i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024"
_TARGET = re.compile(r'^[ \t]*target\s+(triple|datalayout)\s*=\s*"([^"\n]*)"', re.MULTILINE)
_STRINGS_AND_COMMENTS = re.compile(r'("[^"\n]*")|;.*')
_HEADER_COLUMNS = 200
_FIRST_ADDED_NODE = 900_000_000


def _run(task: str, request: bytes, source: Source) -> str:
    command = [sys.executable, optimizer.__file__, task]
    environment = os.environ | {"PYTHONSAFEPATH": "1"}  # Python 3.10 has no -P
    done = run_bounded("LLVM", command, request, environment=environment)
    if done.returncode:
        found = _failure(done.stderr.decode(errors="replace"), source).diagnostics
        raise CompileError(with_hint(source.quote(each), LLVM_HINTS) for each in found)
    return done.stdout.decode(errors="replace")


def _failure(printed: str, source: Source) -> CompileError:
    if place := re.search(r"<string>:(\d+):(\d+): error: (.*)", printed):
        line, column = int(place[1]), int(place[2])
        column = column - _HEADER_COLUMNS if line == 1 else column
        return compile_error(place[3], Location(source.name, line, max(column, 0)))
    lines = [line for line in printed.splitlines() if line.strip() and "parsing error" not in line]
    if not lines:
        return compile_error("LLVM stopped on this module; it is damaged", Location(source.name, 0))
    if lines[0].startswith("Traceback"):
        return compile_error(f"cannot run llvmlite: {lines[-1]}")
    # The verifier gives no line, but prints the instructions that it objects to.
    squeezed = [re.sub(r'[\s"]', "", line) for line in LINE_END.split(source.text)]
    for quoted in reversed(lines[1:3]):
        start = re.sub(r'[\s"]', "", quoted.partition(",")[0])[:40]
        for number, code in enumerate(squeezed, 1):
            if quoted.startswith("  ") and code.startswith(start):
                return compile_error(lines[0][:300], Location(source.name, number))
    return compile_error(": ".join(map(str.strip, lines[:2]))[:300], Location(source.name, 0))


def bitcode_to_text(data: bytes, name: str) -> str:
    return _run("bitcode", data, Source("", name))


def optimize_apart(text: str, exported: Iterable[str], kept: Iterable[str], source: Source) -> str:
    return _run("optimize", json.dumps([text, list(exported), list(kept)]).encode(), source)


def without_comments(text: str) -> str:
    return _STRINGS_AND_COMMENTS.sub(lambda match: match[1] or "", LINE_END.sub("\n", text))


def verified_text(source: Source) -> str:
    """The module as LLVM prints it, with debug information that points into `source`."""
    text = without_comments(source.text).replace("\0", " ")
    text = text.replace("DW_CC_LLVM_OpenCLKernel", "DW_CC_LLVM_DeviceKernel")  # renamed in LLVM 21
    _check_nesting(text, source)
    text = _for_spir(text, source)
    printed = _run("text", json.dumps([text, _with_lines(text)]).encode(), source)
    if not source.is_frozen:
        module = ModuleText(printed)
        for refuse in (refuse_constructors, refuse_large_tables):
            refuse(module, Metadata(module, source.name))
    return printed


def _line_of(position: int, text: str, source: Source) -> Location:
    return Location(source.name, text.count("\n", 0, position) + 1)


def _check_nesting(text: str, source: Source) -> None:
    depth = 0
    for match in re.finditer(r'"[^"\n]*"|([(\[{<])|([)\]}>])', text):
        depth += bool(match[1]) - bool(match[2])
        if depth > MAX_BRACKET_DEPTH:
            message = f"brackets nest more than {MAX_BRACKET_DEPTH} levels deep"
            raise compile_error(message, _line_of(match.start(), text, source))


def _for_spir(text: str, source: Source) -> str:
    """Refuse other targets, and give a module that names none SPIR's data layout."""
    given = {match[1]: match for match in _TARGET.finditer(text)}
    triple, layout = (given[key][2] if key in given else "" for key in ("triple", "datalayout"))
    architecture = triple.partition("-")[0]
    if architecture not in ("spir", "spir64", "spirv32", "spirv64", "unknown", ""):
        raise compile_error(
            f"this IR is for '{triple}', whose address spaces and calls differ from SPIR's",
            _line_of(given["triple"].start(), text, source),
            "build it with --target=spir or --target=spir64",
        )
    is_narrow = architecture in ("spir", "spirv32") or (
        "64" not in architecture and "-p:32:" in f"-{layout}"
    )
    for entry in layout.split("-"):
        if cause := _differs_from_spir(entry, 32 if is_narrow else 64):
            raise compile_error(
                f"the data layout's '{entry}' asks for {cause}, unlike SPIR's",
                _line_of(given["datalayout"].start(), text, source),
                "remove the line, or build with --target=spir or --target=spir64",
            )
    header = (
        f'target triple = "{"spir" if is_narrow else "spir64"}" '
        f'target datalayout = "e-{"p:32:32-" if is_narrow else ""}{_LAYOUT}" '
    )
    # On the first line, so that no line moves.
    return header.ljust(_HEADER_COLUMNS) + _TARGET.sub("", text)


def _differs_from_spir(entry: str, pointer_bits: int) -> str | None:
    if entry == "E":
        return "big-endian memory"
    if match := re.match(r"p\d?:(\d{1,4})", entry):
        return f"{match[1]}-bit pointers" if int(match[1]) != pointer_bits else None
    if match := re.match(r"([ifv])(\d{1,4}):(\d{1,4})", entry):
        natural = max(1 << (int(match[2]) - 1).bit_length(), 8)
        if int(match[3]) != (natural if match[1] == "v" else min(natural, 64)):
            return "another alignment"
    return None


def _with_lines(text: str) -> str:
    """Attach to every instruction its own line, unless the module has debug information."""
    if "DICompileUnit" in text:  # its lines are not those of this text, which <stdin> stands for
        return re.sub(r'filename: "[^"]*<stdin>"', 'filename: "<its source>"', text)
    unit, file, signature, version = (f"!{_FIRST_ADDED_NODE + index}" for index in range(4))
    nodes = [
        f"distinct !DICompileUnit(language: DW_LANG_C, file: {file}, emissionKind: LineTablesOnly)",
        '!DIFile(filename: "<stdin>", directory: "")',
        "!DISubroutineType(types: !{})",
        '!{i32 2, !"Debug Info Version", i32 3}',
    ]

    def add(node: str) -> str:
        nodes.append(node)
        return f"!{_FIRST_ADDED_NODE + len(nodes) - 1}"

    lines, scope, in_body, open_lists, start = text.split("\n"), "", False, 0, 0
    for index, line in enumerate(lines):
        code = line.strip()
        if not in_body:
            if re.search(r"\bdefine ", code):
                scope = add(
                    f'distinct !DISubprogram(name: "", file: {file}, line: {index + 1}, '
                    f"type: {signature}, spFlags: DISPFlagDefinition, unit: {unit})"
                )
            if scope and code.endswith("{"):
                lines[index], in_body = f"{code[:-1]} !dbg {scope} {{", True
        elif code == "}":
            scope, in_body = "", False
        elif code and not re.fullmatch(rf"{NAME}:", code):
            start, bare = start or index + 1, _STRINGS_AND_COMMENTS.sub("", code)
            open_lists += sum(map(bare.count, "[(")) - sum(map(bare.count, "])"))
            if not open_lists and not code.endswith(","):
                column = len(lines[start - 1]) - len(lines[start - 1].lstrip()) + 1
                place = add(f"!DILocation(line: {start}, column: {column}, scope: {scope})")
                lines[index], start = f"{line}, !dbg {place}", 0
    lines += [f"!{_FIRST_ADDED_NODE + index} = {node}" for index, node in enumerate(nodes)]
    lines.append(f"!llvm.dbg.cu = !{{{unit}}}")
    if "Debug Info Version" not in text:
        lines.append(f"!llvm.module.flags = !{{{version}}}")
    return "\n".join(lines)

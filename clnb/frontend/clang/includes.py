"""Copy the files that a source includes, and let clang compile from those copies alone.

The first build reads the copies too, so a later one from a stored program cannot differ from it.
clang sees each file under the path that the user's own words give it, and no other.
"""

from __future__ import annotations

import calendar
import json
import os
import re
import tempfile
import time
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from clnb.errors import Location, compile_error
from clnb.files.text_files import decode, read_bytes
from clnb.frontend.clang.long_long import as_long
from clnb.frontend.clang.run import run_clang
from clnb.interface.source import Source

_READS_FILES = re.compile(r"include|import|embed")
_EMBED = re.compile(r"#\s*embed\b|__has_embed")
_READS_CLOCK = re.compile(r"__(DATE|TIME|TIMESTAMP)__")
_ONLY_TESTED = "#error only the existence of this file was stored with the program\n"


class _Run(NamedTuple):
    output: str | None
    messages: str
    headers: list[str]  # in every spelling that was used
    others: list[str]  # what __has_include found, and what #embed read


def copy_includes(flags: Sequence[str], source: Source) -> tuple[Source, str | None]:
    """The source with all that it reads from outside, and clang's messages if that failed."""
    macros = [flag for flag in flags if flag.startswith("-D")]
    source = replace(source, included=(), twins=(), embedded=(), long_long_bits=64)
    failure = None
    if any(map(_READS_FILES.search, [source.text, *macros])):
        scan = [*(flag for flag in flags if flag != "-emit-llvm"), "-Eonly", "-w"]
        run = _run([*scan, "-nostdsysteminc", "-nobuiltininc"], source, None)
        source = _with_copies(source, run)
        failure = run.messages if run.output is None else None
    if any(map(_READS_CLOCK.search, [*source.texts(), *macros])):
        source = replace(source, compiled_at=calendar.timegm(time.localtime()))
    return source, failure


def run_on_copies(flags: Sequence[str], source: Source) -> tuple[str | None, str]:
    """The LLVM IR, or None if clang refused; and what it printed."""
    twins = dict(source.twins)
    # Spellings of one header are one file, so that #pragma once holds between them.
    files: dict[str, Hashable] = {path: (text, twins.get(path)) for path, text in source.included}
    run = _run(flags, source, files)
    stored = {os.path.normpath(path) for path in files if path not in source.embedded}
    is_read_whole = stored <= set(map(os.path.normpath, run.headers + run.others))
    if len(set(files.values())) < len(stored) and not is_read_whole:
        # A version 1 file does not say which headers of equal text were separate files.
        run = _run(flags, source, {path: os.path.normpath(path) for path in files})
    return run.output, run.messages


def _with_copies(source: Source, run: _Run) -> Source:
    stand_ins = {os.path.normpath(path): text for path, text in source.stand_ins}

    def read(path: str) -> str:
        text = stand_ins.get(os.path.normpath(path))
        return decode(read_bytes(source.locate(path), path), path) if text is None else text

    texts = {path: read(path) for path in run.headers}
    embeds = any(map(_EMBED.search, [source.text, *texts.values()]))
    known = set(map(os.path.normpath, texts))
    embedded = []
    for path in run.others:
        if embeds:  # clang makes these paths absolute
            path = path.removeprefix(os.path.join(source.directory, ""))
        if os.path.normpath(path) not in known:
            texts[path] = _ONLY_TESTED
            if embeds:
                texts[path] = read_bytes(source.locate(path), path).decode(errors="surrogateescape")
                embedded.append(path)
    twins = _find_twins(source, texts)
    return replace(source, included=tuple(texts.items()), twins=twins, embedded=tuple(embedded))


def _find_twins(source: Source, texts: Mapping[str, str]) -> tuple[tuple[str, int], ...]:
    twins = []
    files_with_text: dict[str, dict[str, int]] = {}
    file_at: dict[str, str] = {}
    for path, text in texts.items():
        file = os.path.realpath(source.locate(path))
        if file_at.setdefault(os.path.normpath(path), file) != file:
            message = f"through a link, this is another file than {os.path.normpath(path)}"
            raise compile_error(message, Location(path, 0), "include it by a path without '..'")
        files = files_with_text.setdefault(text, {})
        if number := files.setdefault(file, len(files)):
            twins.append((path, number))
    return tuple(twins)


def _run(flags: Sequence[str], source: Source, files: Mapping[str, Hashable] | None) -> _Run:
    """Run clang on the disk's files, or on the stored `files`: equal values there are one file."""
    forced = [path for flag, path in pairwise(flags) if flag == "-include"]
    searched = [flag[2:] for flag in flags if flag.startswith("-I")]
    adapt = as_long if source.long_long_bits == 64 else str
    flags = [adapt(flag) if flag.startswith("-D") else flag for flag in flags]
    # A file, so that #include looks beside it. The folder keeps the spelling of its own system.
    main = "<stdin>" if source.folder == "." else f"{source.folder.rstrip('/')}/<stdin>"
    main = os.path.join(".", main) if main[0] in "-@" else main

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(os.path.realpath(name))
        # Deep enough that no path leads out of it.
        depth = max(path.count("..") for path in [main, *searched, *(files or ())])
        directory = scratch.joinpath("work", *["_"] * depth)
        directory.mkdir(parents=True)
        if files is None and os.path.isdir(source.directory):
            directory = Path(os.path.realpath(source.directory))

        def absolute(path: str) -> str:
            # As clang joins them. To Windows, the /home of a program from Linux is not absolute.
            return os.path.abspath(path if Path(path).is_absolute() else f"{directory}/{path}")

        def entry(path: str, contents: Path | str, type: str = "file") -> dict[str, object]:
            return {"type": type, "name": absolute(path), "external-contents": str(contents)}

        (scratch / "main").write_bytes(adapt(source.text).encode(errors="replace"))
        roots = [entry(main, scratch / "main"), *(entry(path, path) for path in forced)]
        if files is None:
            homes = {Path(path).parts[0] for path in [main, *searched] if path.startswith("~")}
            roots += [entry(home, source.locate(home), "directory-remap") for home in homes]
            for index, (path, text) in enumerate(source.stand_ins):
                (scratch / f"stand-in-{index}").write_bytes(adapt(text).encode())
                roots.append(entry(path, scratch / f"stand-in-{index}"))
        else:
            # clang skips a folder that is not there, though "../x.h" may be found from it.
            used = (p for p in searched if any(Path(each).is_relative_to(p) for each in files))
            roots += [{"type": "directory", "name": absolute(p), "contents": []} for p in used]
            copies: dict[Hashable, Path] = {}
            for path, text in source.included:
                copy = copies.setdefault(files[path], scratch / f"copy-{len(copies)}")
                text = text if path in source.embedded else adapt(text)
                copy.write_bytes(text.encode(errors="surrogateescape"))
                roots.append(entry(path, copy))
        settings = {"version": 0, "use-external-names": False, "fallthrough": files is None}
        overlay = json.dumps({**settings, "roots": roots}, ensure_ascii=False)
        (scratch / "overlay").write_bytes(os.fsencode(overlay))

        # Left to itself, the overlay would not follow Windows's ..\inc, nor its C:\inc on Linux.
        flags += ["-working-directory", str(directory)]
        flags += ["-ivfsoverlay", str(scratch / "overlay"), "-sys-header-deps"]
        flags += ["-header-include-file", str(scratch / "headers"), "-fshow-skipped-includes"]
        flags += ["-dependency-file", str(scratch / "rule"), "-MT", "x"]
        flags += ["-source-date-epoch", str(source.compiled_at)]
        # In a file, since a macro may hold a table that no command line could.
        quoted = ('"' + re.sub(r'["\\]', r"\\\g<0>", flag) + '"' for flag in flags[1:])
        (scratch / "flags").write_bytes(os.fsencode("\n".join(quoted)))
        output, messages = run_clang([flags[0], f"@{scratch / 'flags'}"], "", str(directory), main)

        headers = [path for path in _read_headers(scratch / "headers") if path not in forced]
        folders = [source.folder, *searched, *map(os.path.dirname, headers)]
        others = _read_rule(scratch / "rule", folders, [main, *forced, *headers])
    return _Run(output, messages, headers, others)


def _read_headers(file: Path) -> list[str]:
    """One to a line, escaped as in a C string."""
    lines = file.read_bytes().splitlines() if file.exists() else []
    escape = re.compile(r"\\(.)")
    paths = (escape.sub(lambda m: "\n" if m[1] == "n" else m[1], os.fsdecode(x)) for x in lines)
    return list(dict.fromkeys(paths))


def _read_rule(file: Path, folders: Sequence[str], known: Sequence[str]) -> list[str]:
    """The other files in a rule for make, where clang has turned backslashes into slashes."""

    def as_listed(path: str) -> str:
        return os.path.normpath(path.replace("\\", "/"))

    text = os.fsdecode(file.read_bytes()) if file.exists() else ""
    words = re.findall(r"(?:\\ |[^ \r\n])+", re.sub(r" \\\r?\n", " ", text))[1:]
    paths = [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]
    listed = set(map(as_listed, known))
    paths = [path for path in paths if as_listed(path) not in listed]
    for folder in {each for each in folders if "\\" in each}:
        start = os.path.join(as_listed(folder), "")
        paths = [
            os.path.join(folder, path.removeprefix(start)) if path.startswith(start) else path
            for path in paths
        ]
    return paths

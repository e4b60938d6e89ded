"""Note the files that a source includes, and compile it again from copies of them."""

from __future__ import annotations

import json
import os
import re
import tempfile
from dataclasses import replace
from pathlib import Path

from clnb.frontend.clang import run_clang
from clnb.interface.source import Source

_INCLUDED = re.compile(r"^\.+ ([^\r\n]+)", re.MULTILINE)


def run_in_place(flags: list[str], source: Source) -> tuple[str | None, str]:
    return run_clang(flags, source.text, source.directory)


def run_noting_includes(flags: list[str], source: Source) -> tuple[str | None, str, Source]:
    """-H spells a file as the messages do, but only in one way. A rebuild needs every spelling."""
    with tempfile.TemporaryDirectory() as folder:
        rule = Path(folder, "rule")
        ir, messages = run_in_place([*flags, "-dependency-file", str(rule), "-MT", "x"], source)
        words = re.findall(r"(?:\\ |\S)+", _read(rule)) if rule.exists() else []
    paths = dict.fromkeys(_INCLUDED.findall(messages))
    files = {Path(source.directory, path).resolve() for path in paths}
    for word in words:
        path = re.sub(r"\\([ #])|\$(\$)", r"\1\2", word)
        if f"./{path}" not in paths and Path(source.directory, path).resolve() in files:
            paths[path] = None
    included = tuple((path, _read(Path(source.directory, path))) for path in paths)
    return ir, messages, replace(source, included=included)


def run_on_stored_files(flags: list[str], source: Source) -> tuple[str | None, str]:
    with tempfile.TemporaryDirectory() as folder:
        folder = os.path.realpath(folder)  # as clang will see it
        # One file for each text, so that #pragma once holds between the spellings of a header.
        texts = dict.fromkeys(text for _, text in source.included)
        stand_ins = {text: Path(folder, f"stored-{index}") for index, text in enumerate(texts)}
        for text, stand_in in stand_ins.items():
            stand_in.write_text(text, encoding="utf-8")
        roots = [
            {
                "type": "file",
                "name": os.path.abspath(Path(folder, path)),
                "external-contents": str(stand_ins[text]),
            }
            for path, text in source.included
        ]
        overlay = Path(folder, "overlay.json")
        overlay.write_text(
            json.dumps(
                {"version": 0, "use-external-names": False, "roots": roots}, ensure_ascii=False
            ),
            encoding="utf-8",
        )
        return run_clang([*flags, "-ivfsoverlay", str(overlay)], source.text, folder)


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")

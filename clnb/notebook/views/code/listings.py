"""One kernel's part of the LLVM IR and of the SPIR-V, with each line's origin in the source."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from clnb.notebook.views.code.source_lines import Line, SourceLines

_LLVM_NAME = r'(?:"[^"]*"|[\w.$-]+)'
_LLVM_FUNCTION = re.compile(rf"^define [^@\n]*@({_LLVM_NAME})\(.*?^}}", re.MULTILINE | re.DOTALL)
_LLVM_NOISE = re.compile(
    r",? ![\w.]+ !\d+| #\d+|,? align \d+| dso_local| spir_func| noundef| inbounds| n[su]w| +; .*"
)
_SPIRV_ID = re.compile(r"%\w+")


def _reachable(start: str, bodies: Mapping[str, str], callee: str) -> list[str]:
    """The function's text, then that of all that it calls."""
    names = [start] if start in bodies else []
    for name in names:
        called = dict.fromkeys(re.findall(callee, bodies[name]))
        names += [each for each in called if each in bodies and each not in names]
    return [bodies[name] for name in names]


def _shorten(lines: list[Line], pattern: str, short: Callable[[str], str]) -> list[Line]:
    """Rename, except where two names would become one."""
    names = {name for text, _ in lines for name in re.findall(pattern, text)}
    counts = Counter(map(short, names))

    def rename(match: re.Match[str]) -> str:
        return short(match[0]) if counts[short(match[0])] == 1 else match[0]

    return [(re.sub(pattern, rename, text), origin) for text, origin in lines]


def _plain_llvm_name(name: str) -> str:
    """Without the mangling of an overload, or the marks that inlining leaves."""
    if mangled := re.match(r"@_Z(\d+)(.*)", name):
        return f"@{mangled[2][: int(mangled[1])]}"
    return re.sub(r"(\.i)+$", "", name)


def _unescaped(quoted: str) -> str:
    """LLVM doubles a backslash, and writes any other awkward byte as two hex digits."""
    data = re.sub(
        rb"\\(\\|[0-9A-F]{2})",
        lambda match: b"\\" if match[1] == b"\\" else bytes([int(match[1], 16)]),
        quoted.strip('"').encode(),
    )
    return data.decode(errors="replace")


class LlvmModule:
    def __init__(self, text: str, source: SourceLines) -> None:
        self._source = source
        self._functions = {m[1].strip('"'): m[0] for m in _LLVM_FUNCTION.finditer(text)}
        self._nodes = dict(re.findall(r"^(!\d+) = (.*)", text, re.MULTILINE))

    def listing(self, kernel: str) -> list[Line]:
        lines: list[Line] = []
        for body in _reachable(kernel, self._functions, r'@"?([\w.$-]+)"?\('):
            for text in body.splitlines():
                if text and not text.lstrip().startswith("#dbg_"):
                    node = re.search(r"!dbg (!\d+)", text)
                    lines.append((_LLVM_NOISE.sub("", text), self._origin(node and node[1])))
        # A label is written without its % where it is defined.
        lines = [(re.sub(r"^(?=[\w.]+:$)", "%", text), origin) for text, origin in lines]
        lines = _shorten(lines, r"[%@][\w.]+", _plain_llvm_name)
        return [(text.removeprefix("%"), origin) for text, origin in lines]

    def _field(self, node: str | None, name: str) -> str | None:
        match = re.search(rf'\b{name}: ("[^"]*"|[!\w]+)', self._nodes.get(node or "", ""))
        return match and match[1]

    def _origin(self, node: str | None) -> list[int]:
        found: list[int] = []
        seen = set()
        while node and node not in seen:
            seen.add(node)
            file = self._field(node, "file") or self._field(self._field(node, "scope"), "file")
            caller = self._field(node, "inlinedAt")
            # clang wraps each kernel's body in a function, which the source does not have.
            is_wrapper = len(seen) > 1 and not caller
            name = _unescaped(self._field(file, "filename") or "")
            line = self._source.number(name, int(self._field(node, "line") or 0))
            if line and not (is_wrapper and found):
                found.append(line)
            node = caller
        return list(dict.fromkeys(found))


class SpirvModule:
    def __init__(self, disassembly: str, source: SourceLines) -> None:
        text = re.sub(r"^ +", "", disassembly, flags=re.MULTILINE)
        self._functions = {
            match[1]: match[0]
            for match in re.finditer(r"^(%\w+) = OpFunction (?s:.*?)^OpFunctionEnd", text, re.M)
        }
        head = re.split(r"^%\w+ = OpFunction ", text, maxsplit=1, flags=re.MULTILINE)[0]
        self._definitions = dict(re.findall(r"^(%\w+) = (.*)", head, re.MULTILINE))
        self._notes: dict[str, list[str]] = {}
        for match in re.finditer(r"^Op(?:Decorate|MemberDecorate|MemberName) (%\w+).*", head, re.M):
            self._notes.setdefault(match[1], []).append(match[0])
        entry_points = re.findall(r'^OpEntryPoint \w+ (%\w+) (".*")', head, re.MULTILINE)
        self._entry_points = {json.loads(name): id for id, name in entry_points}
        self._source = source

    def listing(self, kernel: str) -> list[Line]:
        start = self._entry_points.get(kernel, "")
        bodies = _reachable(start, self._functions, r"OpFunctionCall %\w+ (%\w+)")
        ids = dict.fromkeys(_SPIRV_ID.findall("\n".join(bodies)))
        variables = [id for id in ids if self._definitions.get(id, "").startswith("OpVariable")]
        lines: list[Line] = [(text, []) for id in variables for text in self._declaration(id)]
        for body in bodies:
            lines += [("", []), *self._instructions(body.splitlines())]
        # Where kernels share a name, the disassembler adds the id to all but the first.
        own = set(variables)
        return _shorten(lines, r"%\w+", lambda id: re.sub(r"_\d+$", "", id) if id in own else id)

    def _declaration(self, variable: str) -> list[str]:
        definition = self._definitions[variable]
        block = self._definitions.get(definition.split()[1], "").rpartition(" ")[2]
        members = [text for text in self._notes.get(block, []) if text.startswith("OpMember")]
        if any(text.endswith('"elements"') for text in members):  # a buffer's one array
            members = []
        return [f"{variable} = {definition}", *self._notes.get(variable, []), *members]

    def _instructions(self, texts: Iterable[str]) -> Iterable[Line]:
        origin: list[int] = []
        for text in texts:
            if text.startswith("OpLine "):
                _, file, line, _ = text.split()
                name = self._definitions.get(file, "").removeprefix("OpString ")
                number = self._source.number(json.loads(name), int(line))
                origin = [number] if number else []
            elif text == "OpNoLine":
                origin = []
            elif text.endswith(("OpLabel", "OpFunctionEnd")) or " = OpFunction " in text:
                origin = []
                yield text, origin
            else:
                yield f"  {text}", origin

"""Refuse new OpenCL C that clnb would misread, or that clang would be slow to compile."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from clnb.errors import compile_error
from clnb.frontend.clang.includes import run_on_copies
from clnb.frontend.llvm.llvm_text import ModuleText
from clnb.frontend.llvm.metadata import Metadata
from clnb.frontend.llvm.refusals import MAX_TABLE_BYTES, refuse_large_tables, table_too_large
from clnb.interface.source import Source

_RANGE = re.compile(r"\[[^][\r\n;]{1,200}\.\.\.(?P<last>[^][\r\n;]{1,200})\]")
_SIZED_BY_RANGE = re.compile(
    rf"\[\](?P<rest>[^{{}};=]{{0,200}}=\s*\{{[^{{}};]{{0,2000}}?{_RANGE.pattern})"
)
_LONG_LONG = re.compile(r'!DIBasicType\(name: "(unsigned )?long long"')


def refuse_large_ranges(flags: Sequence[str], source: Source) -> None:
    """clang is slow to fill `[first ... last] = x`, so the sizes come from a build without that."""
    if not any(map(_RANGE.search, source.texts())):
        return
    included = tuple((path, _without_ranges(text)) for path, text in source.included)
    unfilled = replace(source, text=_without_ranges(source.text), included=included)
    module = ModuleText(run_on_copies(flags, unfilled)[0] or "")
    metadata = Metadata(module, source.name)
    refuse_large_tables(module, metadata)
    for node, text in module.definitions.items():
        if text.startswith("!DILocalVariable("):
            type = metadata.data_type(metadata.fields(node).get("type"))
            if type and type.size > MAX_TABLE_BYTES:
                raise table_too_large(metadata.name(node), type.size, metadata.declared_at(node))


def _without_ranges(code: str) -> str:
    """No table grows. One that takes its length from a range keeps it."""
    return _RANGE.sub("[0]", _SIZED_BY_RANGE.sub(r"[(\g<last>) + 1]\g<rest>", code))


def refuse_python_truth(flags: Sequence[str], source: Source) -> None:
    """An f-string makes -DFAST=True, and #if takes True for an undefined macro, which is 0."""
    for flag in flags:
        name, _, value = flag.removeprefix("-D").partition("=")
        if value == "True" and name.isidentifier():
            words = set(re.findall(r"\w+", " ".join(source.texts())))
            if name in words and "True" not in words and not any(x[:6] == "-DTrue" for x in flags):
                hint = f"write -D{name}=1, or pass defines={{'{name}': True}}"
                raise compile_error(f"C has no True, so {flag} would count as 0", hint=hint)


def refuse_wide_long_long(module: ModuleText, metadata: Metadata) -> None:
    """Macros can put `long long` together where `as_long` does not see it."""
    wide = {node for node, text in module.definitions.items() if _LONG_LONG.match(text)}
    for node in module.definitions if wide else ():
        fields = metadata.fields(node) if node[0] == "!" else {}
        if "line" in fields and metadata.base_type(fields.get("type", node)) in wide:
            raise compile_error(
                f"'{metadata.name(node)}' has a `long long` that is made by a macro, and would "
                "have 128 bits",
                metadata.declared_at(node),
                "write `long` or `ulong`, which have 64 bits",
            )

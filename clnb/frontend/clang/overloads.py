"""Keep a built-in's overloads where a program has a function of the same name."""

from __future__ import annotations

import json
import re
import subprocess
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import Any

from clnb.frontend.clang.includes import copy_includes, run_on_copies
from clnb.frontend.clang.refusals import refuse_large_ranges
from clnb.frontend.clang.run import clang_command
from clnb.interface.source import Source

RESTORED = "<restored built-ins>"
# Those that a program might name a function of its own after.
_BUILT_IN_NAME = re.compile(
    r"a?(sin|cos|tan)(h|pi)?|atan2(pi)?|sincos|cbrt|r?sqrt|ceil|floor|trunc|rint|round|copysign"
    r"|erfc?|exp(2|10|m1)?|log(2|10|1p|b)?|ilogb|f?abs|fdim|fma|f?(min|max)|(min|max)mag|fmod|fract"
    r"|frexp|ldexp|hypot|[lt]gamma|lgamma_r|mad|modf|nan|nextafter|pow[nr]?|rootn|remainder|remquo"
    r"|abs_diff|(add|sub|mad)_sat|r?hadd|clamp|c[lt]z|(mad|mul)(_hi|24)|rotate|upsample|popcount"
    r"|degrees|radians|mix|(smooth)?step|sign|cross|dot|(fast_)?(distance|length|normalize)"
    r"|is(not)?equal|is(greater|less)(equal)?|is(lessgreater|finite|inf|nan|normal|(un)?ordered)"
    r"|signbit|any|all|(bit)?select|shuffle2?|prefetch"
    r"|bit_reverse|bitfield_(insert|extract_(un)?signed)|dot_acc_sat"
)
# The prelude declares these, since clang does not.
_EXTENSION_NAME = re.compile(
    r"v(load|store)_bfloat16|intel_convert_\w*bfloat16|async_work_group_copy_"
    r"|work_group_(reduce|scan_\w+)_(mul|and|or|xor)"
)
_ATOMICS = {
    f"{prefix}_{name}"
    for prefix in ("atom", "atomic")
    for name in ("inc", "dec", "add", "sub", "min", "max", "and", "or", "xor", "xchg", "cmpxchg")
}
# A name may also be pasted together, split over lines, or be in a header that a flag includes.
_MAY_NAME_ATOMICS = re.compile(r"atom|##|%:|\?\?|\w\\|^-include")
_DEFINITION = re.compile(r"\b(\w+)\s*\([^;{}()]*\)\s*(?:__attribute__\s*\(\([^;{}]*)?\{")
_OWN_ASSERT = re.compile(r"\b(void|bool|int)\s+assert\s*[(=;]|#\s*define\s+assert\b")
_LANES = re.compile(r" __attribute__\(\(ext_vector_type\((\d+)\)\)\)$")
_SCALAR = re.compile(r"\b(?:(u)nsigned )?(char|short|int|long|half|float|double)\b")


def run_with_built_ins(
    language: list[str], more_flags: list[str], source: Source
) -> tuple[str | None, str, Source]:
    """Like run_clang, and also gives the source with the files that it included."""
    flags = [*language, *more_flags]
    if not source.is_frozen:
        source, failure = copy_includes(flags, source)
        if failure is not None:
            return None, failure, source
        refuse_large_ranges(flags, source)
    if not any(map(_MAY_NAME_ATOMICS.search, [*source.texts(), *more_flags])):
        # Declaring them takes a seventh of clang's time.
        flags.append("-D__CLNB_ATOMICS_COME_LATER")
    if any(map(_OWN_ASSERT.search, source.texts())):
        flags.append("-D__CLNB_OWN_ASSERT")
    ir, messages, flags = _run_with_extensions(flags, source)

    # A function named like a built-in hides all of its overloads, where other compilers keep
    # them. So declare them again, but for those that clash with the program's own.
    defined = {name for text in source.texts() for name in _DEFINITION.findall(text)}
    hidden = tuple(sorted(filter(_BUILT_IN_NAME.fullmatch, defined)))
    if defined & _ATOMICS:  # the prelude's own declarations of these may clash too
        hidden, flags = (*hidden, *sorted(_ATOMICS)), [*flags, "-D__CLNB_ATOMICS_COME_LATER"]
    overloads = list(_overloads(hidden, tuple(language))) if hidden else []
    while overloads:
        with tempfile.TemporaryDirectory() as folder:
            header = Path(folder, "restored.h")
            header.write_text("\n".join([f'#line 1 "{RESTORED}"', *overloads]))
            restoring = [*flags, "-include", str(header), "-ferror-limit", "0"]
            new_ir, said = run_on_copies(restoring, source)
        if new_ir is not None:
            return new_ir, said, source
        clashes = re.findall(rf"{RESTORED}:(\d+):\d+: (?:note: previous|error)", said)
        if not clashes:
            # If it compiled before, the overloads only made a call to its own one ambiguous.
            return ir, messages if ir else said, source
        overloads = [each for line, each in enumerate(overloads, 1) if str(line) not in clashes]
    return ir, messages, source


def _run_with_extensions(flags: list[str], source: Source) -> tuple[str | None, str, list[str]]:
    """Declaring them takes time, and clashes with a program's own functions of those names.

    So the text says what to try first. A name may be pasted together, so an error may overrule it.
    """
    first, second = [*flags, "-D__CLNB_WITHOUT_EXTENSIONS"], flags
    if any(map(_EXTENSION_NAME.search, source.texts())):
        first, second = second, first
    ir, messages = run_on_copies(first, source)
    if ir is None and _EXTENSION_NAME.search(messages):
        other_ir, other_messages = run_on_copies(second, source)
        if other_ir is not None:
            return other_ir, other_messages, second
    return ir, messages, first


@lru_cache(64)
def _overloads(names: tuple[str, ...], flags: tuple[str, ...]) -> tuple[str, ...]:
    """Declarations of these built-ins. The syntax tree of a call that fits none lists them all."""
    calls = f"void __clnb_probe(void) {{ {'(); '.join(names)}(); }}"
    dump = ("-ast-dump=json", "-ast-dump-filter", "__clnb_probe", "-ferror-limit", "0")
    command = [*clang_command(), *flags, *dump, "-"]
    tree = subprocess.run(command, input=calls, capture_output=True, text=True).stdout
    found = []

    def collect(node: dict[str, Any]) -> dict[str, Any]:
        for each in node.get("lookups", ()):
            signature = each["type"]["qualType"]
            lanes = _LANES.search(signature)  # the result's are printed last
            result, _, parameters = _LANES.sub("", signature)[:-1].partition("(")
            found.append(
                f"{_spelt(result + (lanes[0] if lanes else ''))} __attribute__((overloadable)) "
                f"{each['name']}({', '.join(map(_spelt, parameters.split(', ')))});"
            )
        return node

    json.loads(tree or "{}", object_hook=collect)
    return tuple(found)


def _spelt(type: str) -> str:
    """In OpenCL's words: clang prints vector types in a way that it cannot read back."""
    lanes, type = _LANES.search(type), type.replace("__size_t", "size_t")
    return _SCALAR.sub(rf"\1\g<2>{lanes[1] if lanes else ''}", _LANES.sub("", type))

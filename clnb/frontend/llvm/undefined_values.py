"""Keep an undefined value from spoiling more than itself.

LLVM takes a branch on such a value, an access through it and a division by zero to be
unreachable, and then erases all that leads up to them. So it gets to see none: variables start as
zeros, results that may be undefined are frozen, and divisors are hidden until it is done.
"""

from __future__ import annotations

import itertools
import re

from clnb.frontend.llvm.llvm_text import NAME, FunctionText, ModuleText, Tokens
from clnb.ir.types import POINTER

_MAX_ZEROED_BYTES = 4096

_NUMBER = r"i\d+|half|float|double|<\d+ x \w+>"
_UNDEFINED = re.compile(r"(?<= )(?:undef|poison)(?![-\w.$:])")
_ALLOCA = re.compile(rf"  (%{NAME}) = alloca (.*), align \d+")
_DIVISION = re.compile(
    rf"(  %{NAME} = [su](?:div|rem) (?:exact )?({_NUMBER}) .*?, )"
    rf"(%{NAME}|0|-1|zeroinitializer|<[^<>]*>|splat \(i\d+ (?:0|-1)\))(, !.*)?"
)
_LOAD = re.compile(rf"load ({_NUMBER}), ptr(?: addrspace\([24]\))? (?!addrspace)([^,]*)")
# The group of each is the type of a result that some operands leave undefined.
_PARTIAL_OPERATIONS = re.compile(
    rf"fpto[su]i .* to ({_NUMBER})"
    rf"|extractelement <\d+ x (\w+)>(?! .*, i\d+ [01](?:,|$))"
    rf"|insertelement (<\d+ x \w+>) .*, i\d+ %{NAME}(?:, !.*)?$"
    rf"|(?:shl|lshr|ashr) (?:nuw |nsw |exact )*({_NUMBER}) .*, (?:%|-|\d\d)"
)
_HIDDEN = re.compile(
    r'call (.*) @"clnb\.divisor [^"]*"\(\1 (.*)\)(?: #\d+)?(?=, !|$)', re.MULTILINE
)
_HIDER = re.compile(r'^(?:; Function Attrs.*\n)?declare .* @"clnb\.divisor .*\n', re.MULTILINE)


def define_values(module: ModuleText) -> str:
    """For LLVM's passes. What they print must go through `reveal_divisors`."""
    declarations: dict[str, None] = {}
    text = module.with_bodies(lambda function: _define_in(module, function, declarations))
    return "\n".join([text, *declarations])


def reveal_divisors(text: str) -> str:
    return _HIDER.sub("", _HIDDEN.sub(r"freeze \1 \2", text))


def _define_in(module: ModuleText, function: FunctionText, declarations: dict[str, None]) -> str:
    lines, zeroed, serials = [], set(), itertools.count()
    for line in function.body.split("\n"):
        if "#dbg" not in line and "target(" not in line:  # a handle has no zero
            line = _UNDEFINED.sub("zeroinitializer", line)
        result, _, operation = line.partition(" = ")
        if (alloca := _ALLOCA.match(line)) and _needs_zeros(module, alloca[2]):
            name, type = alloca.groups()
            zeroed.add((type, name))
            lines += [line, f"  store {type} zeroinitializer, ptr {name}, align 1"]
        elif division := _DIVISION.fullmatch(line):
            start, type, divisor, attached = division.groups("")
            name, hider = f"%divisor.{next(serials)}", f'{type} @"clnb.divisor {type}"'
            declarations[f"declare {hider}({type}) nounwind willreturn memory(none)"] = None
            lines += [f"  {name} = call {hider}({type} {divisor})", start + name + attached]
        elif type := _type_to_freeze(operation, zeroed):
            name = f"%unfrozen.{next(serials)}"
            lines += [f"  {name} = {operation}", f"{result} = freeze {type} {name}"]
        else:
            lines.append(line)
    return "\n".join(lines)


def _needs_zeros(module: ModuleText, spelling: str) -> bool:
    """Numbers in an array or a struct are frozen instead, so that a large one costs no stores."""
    tokens = Tokens(module, spelling)
    type = tokens.type()
    if tokens.peek() or "target(" in spelling or type.size > _MAX_ZEROED_BYTES:
        return False
    return type.kind in ("scalar", "vector") or POINTER in type.scalars


def _type_to_freeze(operation: str, zeroed: set[tuple[str, str]]) -> str:
    if load := _LOAD.match(operation):  # it may be of unwritten memory, or past the end
        return "" if load.groups() in zeroed else load[1]
    partial = _PARTIAL_OPERATIONS.match(operation)
    return partial[partial.lastindex or 0] if partial else ""

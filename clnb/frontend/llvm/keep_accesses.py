"""Keep LLVM from optimising away the very accesses that a checked launch should report."""

from __future__ import annotations

import itertools
import re

from clnb.frontend.llvm.llvm_text import NAME, FunctionText, ModuleText, Tokens
from clnb.frontend.llvm.llvm_types import LlvmType
from clnb.ir.types import POINTER

_ALLOCA = re.compile(rf"^  (%{NAME}) = alloca (.*)", re.MULTILINE)
_LOAD = re.compile(
    rf"\n  (%{NAME}) = load (i8|i16|i32|i64|half|float|double), ptr addrspace\([1-4]\).*"
)
_TABLE = re.compile(
    rf"(@(?<=^@)(?!\.str|__const|__spirv){NAME} = )(?:private |internal |dso_local )*"
    r"((?:\w+ )?addrspace\(2\) constant [\[<{%])",
    re.MULTILINE,
)
# clang's names for `v[i]`, where v is a vector.
_LANE = re.compile(
    rf"(  %vec(?<=^  %vec)(ext|ins)\d* = \w+ <(\d+) x .*, )(i32|i64) (%{NAME}|-?\d+)(, !dbg !\d+)$",
    re.MULTILINE,
)
_ESCAPE = re.compile(rf"(?:store|addrspacecast|ptrtoint|select i1 \S+) ptr (%{NAME})")
_CALL = re.compile(r"\bcall [^@\n]*@(?!llvm\.)(.*)")
_PLAIN_ARGUMENT = re.compile(rf"[(,] ?ptr (?:noundef |nonnull )*(%{NAME})")
_STEP = re.compile(rf"getelementptr (?:inbounds |nuw |nusw )*(.*), ptr (%{NAME}), i\d+ ([^,\n]+)")
_ACCESS = re.compile(rf"(?:= load|  store) (?:volatile )?(.*), ptr (%{NAME})")
_KEEP = "\n  call void (...) @clnb.keep"
_KEEP_LINE = re.compile(r"^.*@clnb\.keep\(.*\n", re.MULTILINE)
_DECLARATIONS = """
declare void @clnb.keep(...)
declare i32 @clnb.lane.i32(i32, i32, i1) nounwind willreturn memory(none)
declare i64 @clnb.lane.i64(i64, i32, i1) nounwind willreturn memory(none)
"""


def keep_accesses(module: ModuleText) -> str:
    """SROA drops an access past the end of a variable, SCCP folds one past the end of a table, and
    several passes drop a load whose value is not used. None can once the values escape.
    """
    serials = itertools.count()

    def check_lane(match: re.Match[str]) -> str:
        start, kind, count, type, index, place = match.groups()
        name, is_write = f"%clnb.lane{next(serials)}", str(kind == "ins").lower()
        call = f"call {type} @clnb.lane.{type}({type} {index}, i32 {count}, i1 {is_write})"
        return f"  {name} = {call}{place}\n{start}{type} {name}{place}"

    text = module.with_bodies(lambda function: _keep_variables(module, function))
    text = _LOAD.sub(lambda match: f"{match[0]}{_KEEP}({match[2]} {match[1]})", text)
    return _TABLE.sub(r"\1linkonce \2", _LANE.sub(check_lane, text)) + _DECLARATIONS


def without_keeps(text: str) -> str:
    """The optimised module, as users are shown it."""
    return _KEEP_LINE.sub("", text).replace(" = linkonce ", " = internal ")


def _keep_variables(module: ModuleText, function: FunctionText) -> str:
    """Arrays, and other variables whose address may be used to reach past them."""

    def type_of(spelling: str) -> LlvmType:
        return Tokens(module, spelling).type()

    body = function.body
    types = {name: type_of(spelling) for name, spelling in _ALLOCA.findall(body)}
    exposed = set(_ESCAPE.findall(body))
    exposed.update(name for call in _CALL.findall(body) for name in _PLAIN_ARGUMENT.findall(call))
    for spelling, name, first_index in _STEP.findall(body):
        if name in types and (first_index != "0" or type_of(spelling) is not types[name]):
            exposed.add(name)
    for spelling, name in _ACCESS.findall(body):
        if name in types and type_of(spelling).size > types[name].size:
            exposed.add(name)

    def keep(alloca: re.Match[str]) -> str:
        name, type = alloca[1], types[alloca[1]]
        # In memory, a pointer would be a mere address, and a handle cannot be there at all.
        is_kept = _holds_array(type) or (name in exposed and POINTER not in type.scalars)
        return f"{alloca[0]}{_KEEP}(ptr {name})" if is_kept else alloca[0]

    return _ALLOCA.sub(keep, body)


def _holds_array(type: LlvmType) -> bool:
    return type.kind == "array" or any(map(_holds_array, dict.fromkeys(type.members)))

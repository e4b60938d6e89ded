"""Make it a fault to use the result of a function that reached its end with no `return`.

clang warns of such a function even where that cannot happen, or where nobody wants its result.
So the source is compiled again with each `return` marked, and the launch decides.
"""

from __future__ import annotations

import re
from pathlib import Path

from clnb.frontend.llvm.llvm_text import NAME, FunctionText, ModuleText
from clnb.frontend.llvm.mangling import source_name
from clnb.frontend.llvm.metadata import Metadata

RETURN_MARKS = Path(__file__).with_name("return_marks.h")

_MARK = re.compile(r"call spir_func void @__clnb_returning\(\).*")
_RETURN = re.compile(r"^  ret (?:void|(.*) (\S+))(, !dbg !\d+)$", re.MULTILINE)
_RESULT_IN_MEMORY = re.compile(rf"sret\((%{NAME})\)[^%]*(%{NAME})")


def check_returns(text: str) -> str:
    """Expects clang's IR with RETURN_MARKS. Afterwards each result passes through clnb.result."""
    declarations: list[str] = []
    module = ModuleText(text)
    metadata = Metadata(module, "")

    def with_flag(function: FunctionText) -> str:
        name = source_name(function, metadata)
        label, _, body = _guard_result(function, name, declarations).partition("\n")
        flag = "  %clnb.returned = alloca i1\n  store i1 false, ptr %clnb.returned"
        return "\n".join([label, flag, _MARK.sub("store i1 true, ptr %clnb.returned", body)])

    text = module.with_bodies(with_flag)
    return "\n".join([text, *declarations])


def _guard_result(function: FunctionText, name: str, declarations: list[str]) -> str:
    in_memory = _RESULT_IN_MEMORY.search(function.header)

    def guard(ret: re.Match[str]) -> str:
        type, value, place = ret.groups()
        if not type and not in_memory:
            return ret[0]
        lines = ["%clnb.flag = load i1, ptr %clnb.returned"]
        if in_memory:
            type, value = in_memory[1], "%clnb.value"
            lines.append(f"{value} = load {type}, ptr {in_memory[2]}, align 1")
        callee = f'@"clnb.result.{len(declarations)}.{name}"'
        declarations.append(f"declare {type} {callee}({type}, i1) nounwind willreturn memory(none)")
        lines.append(f"%clnb.result = call {type} {callee}({type} {value}, i1 %clnb.flag){place}")
        if in_memory:
            lines += [f"store {type} %clnb.result, ptr {in_memory[2]}, align 1", ret[0].strip()]
        else:
            lines.append(f"ret {type} %clnb.result{place}")
        return "\n".join(f"  {line}" for line in lines)

    return _RETURN.sub(guard, function.body)

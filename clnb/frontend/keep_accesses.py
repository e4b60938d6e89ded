"""Keep LLVM from optimising away the very accesses that a checked launch should report."""

from __future__ import annotations

import re

from clnb.frontend.builtins.call import Call, lowers
from clnb.frontend.llvm_text import NAME, ModuleText
from clnb.ir.ops import Op
from clnb.ir.types import I32, POINTER, VOID
from clnb.ir.values import Variable

_ALLOCA = re.compile(rf"^  (%{NAME}) = alloca (\[|%{NAME}|i\d+|half|float|double).*", re.MULTILINE)
_LOAD = re.compile(
    rf"^  (%{NAME}) = load (i8|i16|i32|i64|half|float|double), ptr addrspace\([1-4]\).*",
    re.MULTILINE,
)
_TABLE = re.compile(
    rf"^(@(?!\.str|__const){NAME} = )(?:private |internal |dso_local )*"
    r"((?:\w+ )?addrspace\(2\) constant \[)",
    re.MULTILINE,
)
_ADDRESS_TAKEN = re.compile(
    rf"^  (?:store|.*call .*?[(,]|.*getelementptr .*?,) ?ptr (%{NAME})", re.MULTILINE
)
_KEEP = "\n  call void (...) @clnb.keep"


def keep_accesses(module: ModuleText) -> str:
    """SROA drops an access past the end of an array, SCCP folds one past the end of a table, and
    several passes drop a load whose value is not used. None can once the values escape.
    """

    def holds_array(type: str) -> bool:
        body = module.definitions.get(type, type)
        return "[" in body or (body != type and any(map(holds_array, re.findall(f"%{NAME}", body))))

    pointed_to = set(_ADDRESS_TAKEN.findall(module.text))

    def keep_variable(alloca: re.Match[str]) -> str:
        name, type = alloca.groups()
        is_kept = holds_array(type) if type[0] in "[%" else name in pointed_to
        return alloca[0] + f"{_KEEP}(ptr {name})" * is_kept

    text = _ALLOCA.sub(keep_variable, module.text)
    text = _LOAD.sub(lambda match: f"{match[0]}{_KEEP}({match[2]} {match[1]})", text)
    return _TABLE.sub(r"\1weak \2", text) + "\ndeclare void @clnb.keep(...)\n"


@lowers(r"clnb\.keep")
def _keep(call: Call) -> None:
    """A write that nothing reads: it outlives our own passes, and the driver removes it."""
    if call.scalar(0).type is not POINTER:
        (word,) = call.build.reinterpret(call.args[0], [I32])
        call.build.emit(Op.WRITE, VOID, (Variable("", "Function", I32), word))

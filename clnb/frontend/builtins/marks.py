"""The calls that the front end itself puts into LLVM's IR, for the checks."""

from __future__ import annotations

from clnb.frontend.builtins.entry import BuiltIn
from clnb.frontend.importer.call import Call
from clnb.interface.checks import Site
from clnb.ir.ops import Op
from clnb.ir.types import POINTER, VOID
from clnb.ir.values import Constant, Value


def _keep(call: Call) -> None:
    """A variable needs no keeping once LLVM is done."""
    if call.scalar(0).type is not POINTER:
        call.build.emit(Op.KEEP, VOID, call.args[0])


def _lane(call: Call) -> list[Value]:
    build, index, count, is_write = call.build, *(call.scalar(each) for each in range(3))
    assert isinstance(count, Constant)
    assert isinstance(is_write, Constant)
    site = Site("lane", build.location, "write" if is_write.bits else "read", lanes=count.bits)
    return [build.guard(index, build.compare("ult", index, count.bits), site)]


def _result(call: Call, name: str) -> list[Value]:
    site = Site("return", call.build.location, variable=name)
    return [call.build.guard(value, call.scalar(1), site) for value in call.args[0]]


BUILT_INS = (
    BuiltIn(r"clnb\.keep", ".>v", _keep),
    BuiltIn(r"clnb\.lane\.i\d+", "iib>i", _lane),
    BuiltIn(r"clnb\.result\.\d+\.(.*)", ".b>.", _result),
)

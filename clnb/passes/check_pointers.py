"""Lower pointers as usual, and check each access where its root and offset are known."""

from __future__ import annotations

from clnb.ir.values import NULL, Function, Instruction, Root, Value
from clnb.passes.check_accesses import Checks
from clnb.passes.lower_pointers import _Pointers
from clnb.passes.offsets import Offset

_NULL_PAGE = 4096  # no root has an address below this


def lower_checked_pointers(function: Function, checks: Checks) -> None:
    _CheckedPointers(function, checks).run()


class _CheckedPointers(_Pointers):
    def __init__(self, function: Function, checks: Checks) -> None:
        super().__init__(function, checks.state.context.target, checks.state.context)
        self.checks = checks

    def _access(self, access: Instruction) -> Value:
        build, pointer = self.build, access.operands[0]
        pointee = self.pointers[pointer]

        def watch(root: Root | None, offset: Offset) -> list[Value]:
            self.checks.watch(build, access, root, offset)
            return []

        if pointee.is_address:
            is_null = build.compare("ult", self._offset(pointer).in_units(build, 1), _NULL_PAGE)
            build.if_else(is_null, lambda: watch(None, self._offset(pointer)))
        elif NULL in pointee.roots:
            is_null = build.compare("eq", self._tag(pointer), self.pointers.tag(NULL))
            build.if_else(is_null, lambda: watch(None, self._offset(pointer)))
        self._dispatch(pointer, watch, [])
        return super()._access(access)

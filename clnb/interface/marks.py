"""What the front end can mark in a kernel, for the instruments that follow its source."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from clnb.errors import Location
from clnb.interface.data_types import DataType


class MarkKind(Enum):
    """A comment gives a mark's operands, and then the fields that it uses."""

    __hash__ = object.__hash__  # Enum's own is written in Python, and each event looks one up

    LINE = "line"  # it starts to run; `scopes` and `loops`
    TURN = "turn"  # the last of `loops` goes round again
    BRANCH = "branch"  # the condition, or for a switch the number of the target
    ENTER = "enter"  # the function `name`
    LEAVE = "leave"  # its variables that are in memory
    DECLARE = "declare"  # the address, if `variable` is in memory; `number` is 1 if it is unset
    ASSIGN = "assign"  # the scalars of a `variable` that is not in memory
    OPERATIONS = "operations"  # `number` of them, on floats
    RESULT = "result"  # a float, and those that the operation `name` made it from
    INDEX = "index"  # a pointer, and an index on its way there into an array of `number`
    COPY = "copy"  # the event of an asynchronous copy, which is a bit
    WAIT = "wait"  # events

    # These give their first operand.
    UNSET = "unset"  # a variable's value as it is declared
    READ = "read"  # the value of the variable `name`, which may be unset
    QUOTIENT = "quotient"  # or a remainder, and the divisor

    # The recorder makes these from the IR.
    ACCESS = "access"  # of `number` bytes; `name` is "read", "write" or an atomic operation
    BARRIER = "barrier"
    ADDRESS = "address"  # of the root `number`


STEP_STARTS = (MarkKind.LINE, MarkKind.ENTER, MarkKind.LEAVE)


@dataclass(frozen=True)
class SourceVariable:
    """`number` tells it from others of its name, and `scope` is the block that declares it."""

    name: str
    number: int
    function: str
    scope: int
    type_name: str
    type: DataType  # a pointer is an unsigned integer here
    pointers: tuple[int, ...] = ()  # their byte offsets
    is_parameter: bool = False


@dataclass(frozen=True)
class Mark:
    kind: MarkKind
    location: Location | None = None
    name: str = ""
    number: int = 0
    scopes: tuple[int, ...] = ()  # the blocks that enclose it in its function
    loops: tuple[int, ...] = ()  # likewise, with the outermost first
    variable: SourceVariable | None = None

"""One unoptimised LLVM function, as lines that calls can be put around."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass, field
from functools import cached_property

from clnb.errors import Location
from clnb.frontend.llvm.call_graph import KERNEL_BODY_PREFIX
from clnb.frontend.llvm.llvm_text import NAME, FunctionText, ModuleText, Tokens, unquote
from clnb.frontend.llvm.llvm_types import LlvmType
from clnb.frontend.llvm.mangling import demangle
from clnb.frontend.llvm.metadata import Metadata
from clnb.interface.marks import Mark
from clnb.ir.graph import Dominators
from clnb.ir.ops import Op
from clnb.ir.types import VOID
from clnb.ir.values import Block, Instruction

TARGET = re.compile(rf"label %({NAME})")
_LABEL = re.compile(rf"({NAME}):")
_INSTRUCTION = re.compile(
    rf"  (?:(%{NAME}) = )?(?:(?:no|must)?tail )?(\w+) ?(.*?)((?:, !{NAME} !\d+)*)", re.DOTALL
)
_PLACE = re.compile(r"!dbg (!\d+)")
_PIECE = re.compile(r'"[^"]*"|[(\[{<]|[)\]}>]|,')
_CALLEE = re.compile(rf"(.*?)@({NAME})\((.*)\)[^()]*")


def split_operands(text: str) -> list[str]:
    """At the commas that are outside all brackets."""
    operands, depth, start = [], 0, 0
    for piece in _PIECE.finditer(text):
        depth += (piece[0] in "([{<") - (piece[0] in ")]}>")
        if piece[0] == "," and not depth:
            operands.append(text[start : piece.start()].strip())
            start = piece.end()
    return [*operands, text[start:].strip()] if text.strip() else []


def without_type(operand: str) -> str:
    """`%x` of `i32 %x`."""
    return operand.rpartition(" ")[2]


@dataclass(eq=False)
class Line:
    """An instruction, or with no opcode a label or a debug record."""

    text: str
    block: Block
    index: int
    result: str = ""
    opcode: str = ""
    rest: str = ""  # what follows the opcode, without metadata
    place: str | None = None  # its DILocation
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)

    @cached_property
    def operands(self) -> list[str]:
        return split_operands(self.rest)

    @cached_property
    def call(self) -> tuple[str, str, list[str]]:
        """The text that has the result's type, the callee and the arguments, or else empties."""
        match = _CALLEE.fullmatch(self.rest) if self.opcode == "call" else None
        return (match[1], match[2], split_operands(match[3])) if match else ("", "", [])

    @property
    def callee_name(self) -> str:
        """Without its mangling. It is empty if this is no call."""
        return demangle(unquote(self.call[1]))[0]


class MarkedModule:
    """The marks of one module so far. A call names its mark by its index in `marks`."""

    def __init__(self, module: ModuleText, metadata: Metadata) -> None:
        self.text = module
        self.metadata = metadata
        self.marks: list[Mark] = []
        self.declarations = {"declare void @clnb.mark(...)": None}
        self.serials = itertools.count()

    def type(self, spelling: str) -> LlvmType:
        """The first type in the text."""
        return Tokens(self.text, spelling).next_type()

    def call(self, mark: Mark, *operands: str) -> str:
        self.marks.append(mark)
        arguments = ", ".join([f"i32 {len(self.marks) - 1}", *operands])
        return f"call void (...) @clnb.mark({arguments})"

    def passing_call(self, mark: Mark, type: str, *values: str) -> str:
        """A call that gives its first value, and that LLVM may drop if that is not used."""
        self.marks.append(mark)
        callee = f'{type} @"clnb.marked {len(values)} {type}"'
        parameters = ", ".join(["i32", *[type] * len(values)])
        self.declarations[f"declare {callee}({parameters}) nounwind willreturn memory(none)"] = None
        arguments = ", ".join([f"i32 {len(self.marks) - 1}", *(f"{type} {v}" for v in values)])
        return f"call {callee}({arguments})"

    def new_name(self) -> str:
        return f"%clnb.{next(self.serials)}.marking"


class Body:
    """Its blocks are those of the IR, but hold only their jumps, which is all that graphs need."""

    def __init__(self, module: MarkedModule, function: FunctionText) -> None:
        self.module, self.function = module, function
        self.name = demangle(function.name.removeprefix(KERNEL_BODY_PREFIX))[0]
        self._all: list[Line] = []
        entry = block = Block()
        labelled: dict[str, Block] = {}
        # The cases of a switch go on one line.
        for text in re.sub(r"\n(?=    i\d|  \])", "", function.body).split("\n"):
            if label := _LABEL.match(text):
                block = labelled[label[1]] = Block() if self._all else entry
            line = Line(text, block, len(self._all))
            if parts := _INSTRUCTION.fullmatch(text):
                line.result, line.opcode, line.rest, attached = parts.groups("")
                line.place = next(iter(_PLACE.findall(attached)), None)
            self._all.append(line)
        self.ends = {line.block: line for line in self._all if line.opcode}
        for block, end in self.ends.items():
            targets = [labelled[each] for each in TARGET.findall(end.rest)]
            block.instructions = [Instruction(Op.JUMP, VOID, [], blocks=targets)]
        self.dominators = Dominators(entry)
        self.lines = [line for line in self._all if line.block in self.dominators.position]
        self.definitions = {line.result: line for line in self.lines if line.result}
        self.first = next(
            line for line in self.lines if line.text.startswith("  ") and line.opcode != "alloca"
        )

    def location(self, line: Line) -> Location | None:
        return self.module.metadata.location(line.place) if line.place else None

    def comes_before(self, one: Line, other: Line) -> bool:
        """Whether every path to the other passes the one."""
        if one.block is other.block:
            return one.index < other.index
        return self.dominators.dominates(one.block, other.block)

    def pass_through(self, line: Line, mark: Mark, type: str, *others: str) -> None:
        """Have the line's result go through a mark on its way to its uses."""
        inner = self.module.new_name()
        line.text = line.text.replace(line.result, inner, 1)
        call = self.module.passing_call(mark, type, inner, *others)
        line.after.insert(0, f"{line.result} = {call}")

    def text(self) -> str:
        return "\n".join(
            text
            for line in self._all
            for text in (
                *map("  {}".format, line.before),
                line.text,
                *map("  {}".format, line.after),
            )
        )

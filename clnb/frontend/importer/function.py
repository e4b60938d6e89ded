"""Turn one LLVM function into clnb's IR, with every vector and aggregate taken apart."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from clnb.errors import CompileError, compile_error
from clnb.frontend.importer import memory
from clnb.frontend.importer.call import Call, CallingModule
from clnb.frontend.importer.operands import CASTS, Globals, Operands, cast_scalar
from clnb.frontend.llvm.llvm_text import (
    NAME,
    FunctionText,
    ModuleText,
    ParameterText,
    Tokens,
    unquote,
)
from clnb.frontend.llvm.llvm_types import LlvmType, scalar_of
from clnb.frontend.llvm.metadata import Metadata
from clnb.ir.builder import Builder
from clnb.ir.graph import reverse_postorder
from clnb.ir.ops import Access, Atomic, Cases, Fence, Op
from clnb.ir.types import BOOL, I32, POINTER, VOID, record
from clnb.ir.values import (
    Block,
    Constant,
    Function,
    Instruction,
    Root,
    RootKind,
    Value,
    i32,
    pointer_steps,
)

_DECLARED = re.compile(rf"#dbg_declare\(ptr (%{NAME}), (!\d+)")
_LABEL = re.compile(rf"({NAME}):")
_TARGET = re.compile(rf"label (%{NAME})")
_ATTACHMENT = re.compile(rf", !({NAME}) (!\d+)")
_ATTACHMENTS = re.compile(rf"(?:{_ATTACHMENT.pattern})+$")
_INTEGER_OPS = {
    **{"add": Op.ADD, "sub": Op.SUB, "mul": Op.MUL, "udiv": Op.UDIV, "sdiv": Op.SDIV},
    **{"urem": Op.UREM, "and": Op.AND, "or": Op.OR, "xor": Op.XOR},
    **{"shl": Op.SHL, "lshr": Op.LSHR, "ashr": Op.ASHR},
}
_FLOAT_OPS = {"fadd": Op.FADD, "fsub": Op.FSUB, "fmul": Op.FMUL, "fdiv": Op.FDIV}
_ATOMIC_OPERATIONS = {
    **{name: name for name in ("add", "sub", "and", "or", "xor", "umin", "umax")},
    **{"fadd": "fadd", "fsub": "fadd", "fmin": "fmin", "fmax": "fmax"},
    **{"xchg": "exchange", "min": "smin", "max": "smax"},
}


class Reader(CallingModule, Protocol):
    """What a function's importer needs of its module."""

    module: ModuleText
    metadata: Metadata
    globals: Globals
    lower_call: Callable[[Call], list[Value]]

    def function(self, symbol: str) -> Function: ...


class FunctionImporter:
    """Fills in one function. The module's reader makes one for each, and drops it afterwards."""

    def __init__(self, reader: Reader, text: FunctionText, function: Function) -> None:
        self.reader = reader
        self.text = text
        self.build = Builder(function)
        self.read = Operands(reader.globals, self.build)
        self._declared: dict[str, str] = dict(_DECLARED.findall(text.body))
        self._blocks: dict[str, Block] = {}
        self._last_part: dict[str, Block] = {}
        self._open_phis: list[tuple[list[Instruction], LlvmType, Tokens]] = []
        self._loop_node: str | None = None
        # Vectors loaded since memory last changed, by their pointer.
        self._fresh_loads: dict[Value, list[Value]] = {}

    def run(self, parameters: dict[str, list[Value]]) -> None:
        """Import the body after whatever the builder already holds."""
        self.read.named.update(parameters)
        lines = self._split_blocks(sum(name[1:].isdigit() for name in parameters))
        self._blocks = {label: Block() for label in lines}
        labels = {block: label for label, block in self._blocks.items()}
        entry = next(iter(labels))
        self.build.jump(entry)

        def successors(block: Block) -> list[Block]:
            return [self._blocks[each] for each in _TARGET.findall(lines[labels[block]][-1])]

        for block in reverse_postorder(entry, successors):
            self.build.function.blocks.append(block)
            self.build.block = block
            self._fresh_loads.clear()
            for line in lines[labels[block]]:
                self._import_line(line)
            self._last_part[labels[block]] = self.build.block
        for phis, type, tokens in self._open_phis:
            self._close_phi(phis, type, tokens)
        if self.reader.globals.built_ins:
            self._refuse_built_ins_as_memory()

    def copy_argument(self, parameter: ParameterText, original: Value) -> Root:
        """A helper may change its own copy of a struct that was passed by value."""
        assert parameter.by_value
        type, align = parameter.by_value, parameter.align or parameter.by_value.align
        root = self._variable(parameter.symbol, type, 1, align)
        size, access = Constant(I32, type.size), Access(align, is_copy=True)
        memory.copy(self.build, root, original, size, access, overlaps=False)
        return root

    def _refuse_built_ins_as_memory(self) -> None:
        """Their loads have become queries, and there is no memory behind them."""
        built_ins = self.reader.globals.built_ins
        for each in self.build.function.instructions():
            for operand in each.operands if each.op is not Op.POINTER_ADD else ():
                if built_in := built_ins.get(pointer_steps(operand)[0]):
                    message = (
                        f"'__spirv_BuiltIn{built_in[0]}' can only be loaded, and only directly"
                    )
                    raise compile_error(message, each.location)

    def _split_blocks(self, unnamed_parameters: int) -> dict[str, list[str]]:
        blocks: dict[str, list[str]] = {}
        current: list[str] = []
        for line in self.text.body.split("\n"):
            if line.startswith(("    #dbg", ";")) or not line:
                continue
            if line.startswith(("    ", "  ]")):  # the cases of a switch
                current[-1] += line
            elif line[0] == " ":
                if not blocks:
                    blocks[f"%{unnamed_parameters}"] = current
                current.append(line)
            elif label := _LABEL.match(line):
                current = blocks[f"%{label[1]}"] = []
        return blocks

    def _import_line(self, line: str) -> None:
        attached = {}
        if tail := _ATTACHMENTS.search(line):
            attached, line = dict(_ATTACHMENT.findall(tail[0])), line[: tail.start()]
        if "dbg" in attached:
            place = self.reader.metadata.location(attached["dbg"])
            self.build.location = place or self.build.location
        self._loop_node = attached.get("llvm.loop")
        tokens = Tokens(self.reader.module, line)
        self._result = ""
        if tokens.peek()[0] == "%":
            self._result = tokens.take()
            tokens.skip(1)
        opcode = tokens.take()
        try:
            handler = _HANDLERS.get(opcode)
            if handler is None:
                raise compile_error(f"the instruction '{opcode}' is not supported")
            self.read.named[self._result] = handler(self, opcode, tokens) or []
        except CompileError as error:
            (first, *_), at = error.diagnostics, self.build.location
            if first.line or at is None:
                raise
            raise CompileError([replace(first, **at._asdict())]) from None

    def _pair(self, tokens: Tokens) -> tuple[LlvmType, list[Value], list[Value]]:
        type, left = self.read.typed(tokens)
        return type, left, self.read.value(tokens, type)

    # Arithmetic

    def _integer(self, opcode: str, tokens: Tokens) -> list[Value]:
        tokens.flags()
        type, left, right = self._pair(tokens)
        build = self.build

        def apply(a: Value, b: Value) -> Value:
            if opcode == "srem":
                # Vulkan leaves OpSRem undefined for negative operands.
                return build.sub(a, build.mul(build.binary(Op.SDIV, a, b), b))
            return build.binary(_INTEGER_OPS[opcode], a, b)

        if type.scalar is not BOOL or opcode in ("and", "or", "xor"):
            return list(map(apply, left, right))
        wide = ([build.resize(each, I32) for each in side] for side in (left, right))
        return [build.resize(each, BOOL) for each in map(apply, *wide)]

    def _float(self, opcode: str, tokens: Tokens) -> list[Value]:
        is_relaxed = not {"fast", "reassoc"}.isdisjoint(tokens.flags())
        if opcode == "fneg":
            return [self.build.emit(Op.FNEG, x.type, (x,)) for x in self.read.typed(tokens)[1]]
        type, left, right = self._pair(tokens)
        if opcode == "frem":
            return self._call_by_name("fmod", type, [left, right])
        if opcode == "fdiv" and type.scalar.bits == 32 and self.reader.options.rounded_divide_sqrt:
            return self._call_by_name("divide_rounded", type, [left, right])
        op = _FLOAT_OPS[opcode]
        pairs = zip(left, right, strict=True)
        return [self.build.emit(op, type.scalar, pair, is_relaxed) for pair in pairs]

    def _call_by_name(self, name: str, type: LlvmType, args: list[list[Value]]) -> list[Value]:
        call = Call(self.reader, self.build, name, type, args, [type] * len(args))
        return self.reader.lower_call(call)

    def _compare(self, opcode: str, tokens: Tokens) -> list[Value]:
        predicate = tokens.flags()[-1]
        _, left, right = self._pair(tokens)
        if predicate in ("true", "false"):
            return [Constant(BOOL, predicate == "true")] * len(left)
        compare = self.build.compare if opcode == "icmp" else self.build.compare_floats
        return [compare(predicate, a, b) for a, b in zip(left, right, strict=True)]

    def _select(self, opcode: str, tokens: Tokens) -> list[Value]:
        tokens.flags()
        conditions, if_true, if_false = (self.read.typed(tokens)[1] for _ in range(3))
        if len(conditions) == 1:
            conditions = conditions * len(if_true)
        return list(map(self.build.select, conditions, if_true, if_false))

    def _cast(self, opcode: str, tokens: Tokens) -> list[Value]:
        return self.read.cast(opcode, tokens)

    def _freeze(self, opcode: str, tokens: Tokens) -> list[Value]:
        return self.read.typed(tokens)[1]  # undefined values are already zeros

    # Vectors and aggregates

    def _extract_element(self, opcode: str, tokens: Tokens) -> list[Value]:
        (_, lanes), (_, [index]) = self.read.typed(tokens), self.read.typed(tokens)
        return [self.build.choose(index, lanes, lanes[0])]

    def _insert_element(self, opcode: str, tokens: Tokens) -> list[Value]:
        lanes, [new], [index] = (self.read.typed(tokens)[1] for _ in range(3))
        index = self.build.resize(index, I32)
        return [
            self.build.select(self.build.compare("eq", index, position), new, old)
            for position, old in enumerate(lanes)
        ]

    def _shuffle(self, opcode: str, tokens: Tokens) -> list[Value]:
        left, right, mask = (self.read.typed(tokens)[1] for _ in range(3))
        both = left + right
        return [self.build.choose(index, both, both[0]) for index in mask]

    def _aggregate(self, opcode: str, tokens: Tokens) -> list[Value]:
        type, whole = self.read.typed(tokens)
        new = self.read.typed(tokens)[1] if opcode == "insertvalue" else None
        start = 0
        while tokens.peek():
            index = int(tokens.take())
            tokens.accept(",")
            start, type = start + type.first_scalar_of(index), type.member(index)[0]
        stop = start + len(type.scalars)
        return whole[start:stop] if new is None else whole[:start] + new + whole[stop:]

    # Memory

    def _alloca(self, opcode: str, tokens: Tokens) -> list[Value]:
        type, count = tokens.next_type(), 1
        if tokens.accept(",") and tokens.peek() not in ("align", "addrspace"):
            _, [value] = self.read.typed(tokens)
            if not isinstance(value, Constant):
                raise compile_error("an array's size must be known at compile time")
            count = value.bits
        return [self._variable(self._result, type, count, tokens.alignment(type.align))]

    def _variable(self, symbol: str, type: LlvmType, count: int, align: int) -> Root:
        # LLVM renames variables as it inlines and splits them; debug information does not.
        name = self.reader.metadata.name(self._declared.get(symbol))
        name = name or unquote(symbol[1:]).partition(".")[0]
        size, element_size = max(type.size * count, 1), max(type.innermost_element.size, 1)
        return Root(RootKind.PRIVATE, name, "private", size, align, element_size=element_size)

    def _element_pointer(self, opcode: str, tokens: Tokens) -> list[Value]:
        return self.read.element_pointer(tokens)

    def _load(self, opcode: str, tokens: Tokens) -> list[Value]:
        flags, type = tokens.flags(), tokens.type()
        tokens.skip(1)
        _, [pointer] = self.read.typed(tokens)
        if built_ins := self.reader.globals.built_ins:
            base, steps = pointer_steps(pointer)
            if base in built_ins:
                return self._load_built_in(base, steps, type)
        access = Access(tokens.alignment(type.align), volatile=bool(flags))
        values = memory.load(self.build, pointer, type, access)
        if type.kind == "vector" and type.scalar.bits >= 8 and not flags:
            self._fresh_loads[pointer] = values
        return values

    def _load_built_in(
        self, variable: Value, steps: list[tuple[Value, int]], type: LlvmType
    ) -> list[Value]:
        build, (name, lane_type) = self.build, self.reader.globals.built_ins[variable]
        offset: Value = i32(0)
        for index, stride in steps:
            offset = build.add(offset, build.mul(build.resize(index, I32), stride))
        if type.scalar is not lane_type:
            raise compile_error(f"'__spirv_BuiltIn{name}' can only be loaded as its own type")

        def load_lane(axis: Value) -> Value:
            symbol, axis_type = f"__spirv_BuiltIn{name}", scalar_of(I32)
            call = Call(self.reader, build, symbol, scalar_of(lane_type), [[axis]], [axis_type])
            return self.reader.lower_call(call)[0]

        first = build.binary(Op.UDIV, offset, lane_type.size)
        return [load_lane(build.add(first, lane)) for lane in range(type.count)]

    def _store(self, opcode: str, tokens: Tokens) -> None:
        flags = tokens.flags()
        (type, values), (_, [pointer]) = self.read.typed(tokens), self.read.typed(tokens)
        access = Access(tokens.alignment(type.align), volatile=bool(flags))
        loaded = self._fresh_loads.get(pointer, ())
        self._fresh_loads.clear()
        if len(loaded) != len(values) or all(
            a is not b for a, b in zip(loaded, values, strict=True)
        ):
            memory.store(self.build, pointer, type, values, access)
            return
        # clang writes `v[i].x = a` as a load and a store of the whole vector, which would
        # undo another work-item's write to `v[i].y`.
        for lane, value in enumerate(values):
            if value is not loaded[lane]:
                offset = lane * type.members[0].size
                at = self.build.pointer_add(pointer, offset)
                memory.store(
                    self.build, at, type.members[0], [value], memory.at_offset(access, offset)
                )

    def _atomic(self, opcode: str, tokens: Tokens) -> list[Value]:
        self._fresh_loads.clear()
        flags, build = tokens.flags(), self.build
        (_, [pointer]), (type, [value, *_]) = self.read.typed(tokens), self.read.typed(tokens)
        if type.kind == "vector":
            raise compile_error("atomics on vectors are not supported")
        is_ordered = "monotonic" not in tokens.words
        if type.scalar.bits not in (32, 64) or type.scalar is POINTER:
            raise compile_error(f"atomics on {type.scalar} are not supported")
        if opcode == "cmpxchg":
            _, [new] = self.read.typed(tokens)
            exchange = Atomic("compare_exchange", is_ordered)
            old = build.emit(Op.ATOMIC, value.type, (pointer, new, value), exchange)
            return [old, build.compare("eq", old, value)]
        if flags[-1] not in _ATOMIC_OPERATIONS:
            raise compile_error(f"the instruction 'atomicrmw {flags[-1]}' is not supported")
        atomic = Atomic(_ATOMIC_OPERATIONS[flags[-1]], is_ordered)
        if flags[-1] == "fsub":
            value = build.emit(Op.FNEG, value.type, (value,))
        bits = build.as_int(value)
        old = build.emit(Op.ATOMIC, bits.type, (pointer, bits), atomic)
        return [build.bitcast(old, value.type)]

    def _fence(self, opcode: str, tokens: Tokens) -> None:
        self._fresh_loads.clear()
        self.build.emit(Op.FENCE, VOID, (), Fence(True, True, scope="device"))

    # Calls and control flow

    def _call(self, opcode: str, tokens: Tokens) -> list[Value]:
        result = tokens.next_type()
        if tokens.peek() == "(":
            tokens.group()
        symbol = tokens.take()
        if "clnb.mark" not in symbol:
            self._fresh_loads.clear()
        if symbol == "asm":
            raise compile_error("inline assembly is not supported")
        if symbol[0] != "@":
            raise compile_error("calls through a pointer are not supported")
        if symbol.startswith(("@llvm.dbg", "@llvm.experimental.noalias")):
            return []  # their operands are metadata
        tokens.skip(1)
        types, args, aligns = [], [], []
        while not tokens.accept(")"):
            start = tokens.position
            type, values = self.read.typed(tokens)
            words = tokens.words[start : tokens.position]
            aligns.append(int(words[words.index("align") + 1]) if "align" in words else 1)
            types.append(type)
            args.append(values)
        if symbol[1:] in self.reader.module.functions:
            callee = self.reader.function(symbol[1:])
            flat = [value for values in args for value in values]
            if [each.type for each in flat] != [each.type for each in callee.parameters]:
                raise compile_error(f"this call does not match the definition of '{callee.name}'")
            op = Op.CALL if callee.is_library else Op.CALL_WITH_EFFECTS
            returned = self.build.unpack(self.build.emit(op, callee.return_type, flat, callee))
            return [
                cast_scalar(self.build, "inttoptr", value, type) if type is POINTER else value
                for value, type in zip(returned, result.scalars, strict=False)
            ]
        call = Call(self.reader, self.build, unquote(symbol[1:]), result, args, types, aligns)
        return self.reader.lower_call(call)

    def _phi(self, opcode: str, tokens: Tokens) -> list[Value]:
        type = tokens.next_type()
        phis = [self.build.append(Op.PHI, scalar) for scalar in type.scalars]
        self._open_phis.append((phis, type, tokens))
        return list(phis)

    def _close_phi(self, phis: list[Instruction], type: LlvmType, tokens: Tokens) -> None:
        sources: dict[Block, list[Value]] = {}
        while tokens.peek():
            start, label = tokens.position, tokens.group()[-2]
            tokens.accept(",")
            block, end = self._last_part.get(label), tokens.position
            if block is not None and block not in sources:
                self.build.block, terminator = block, block.instructions.pop()
                tokens.position = start + 1
                sources[block] = self.read.value(tokens, type)
                block.instructions.append(terminator)
                tokens.position = end
        for lane, phi in enumerate(phis):
            phi.operands = [values[lane] for values in sources.values()]
            phi.blocks = list(sources)

    def _targets(self, tokens: Tokens) -> list[Block]:
        words = tokens.words
        return [self._blocks[words[i + 1]] for i, word in enumerate(words) if word == "label"]

    def _branch(self, opcode: str, tokens: Tokens) -> None:
        conditions = [] if tokens.peek() == "label" else self.read.typed(tokens)[1]
        op = Op.BRANCH if conditions else Op.JUMP
        self.build.append(op, VOID, conditions, self._loop_hint(), self._targets(tokens))

    def _loop_hint(self) -> str | None:
        metadata = self.reader.metadata
        names = [item for node in metadata.items(self._loop_node) for item in metadata.items(node)]
        # A request to unroll is not passed on. Drivers unroll short loops anyway, and with the hint
        # NVIDIA's takes minutes over nested ones, and lavapipe gets those with a `break` wrong.
        return "dont_unroll" if "llvm.loop.unroll.disable" in names else None

    def _switch(self, opcode: str, tokens: Tokens) -> None:
        type, [selector] = self.read.typed(tokens)
        words, build = tokens.words, self.build
        literals = [word for i, word in enumerate(words) if words[i + 1 : i + 3] == [",", "label"]]
        cases = [
            int({"true": "1", "false": "0"}.get(w, w)) & type.scalar.mask for w in literals[1:]
        ]
        if type.scalar.bits > 32:
            index: Value = i32(len(cases))
            for position, case in enumerate(cases):
                index = build.select(build.compare("eq", selector, case), i32(position), index)
            selector, cases = index, list(range(len(cases)))
        build.append(
            Op.SWITCH,
            VOID,
            [build.resize(selector, I32)],
            Cases(tuple(cases)),
            self._targets(tokens),
        )

    def _return(self, opcode: str, tokens: Tokens) -> None:
        result = self.build.function.return_type
        if result is VOID:
            values = []
        elif opcode == "ret":
            values = [
                cast_scalar(self.build, "ptrtoint", value, type) if value.type is POINTER else value
                for value, type in zip(self.read.typed(tokens)[1], result.lanes, strict=True)
            ]
        else:  # to return is one safe thing that unreachable code may do
            values = [Constant(lane, 0) for lane in result.lanes]
        assert record(tuple(each.type for each in values)) is result
        self.build.append(Op.RETURN, VOID, [self.build.pack_record(values)] if values else [])


_HANDLERS: dict[str, Callable[..., list[Value] | None]] = {
    **dict.fromkeys((*_INTEGER_OPS, "srem"), FunctionImporter._integer),
    **dict.fromkeys((*_FLOAT_OPS, "frem", "fneg"), FunctionImporter._float),
    **dict.fromkeys(("icmp", "fcmp"), FunctionImporter._compare),
    **dict.fromkeys(CASTS, FunctionImporter._cast),
    **dict.fromkeys(("extractvalue", "insertvalue"), FunctionImporter._aggregate),
    **dict.fromkeys(("atomicrmw", "cmpxchg"), FunctionImporter._atomic),
    **dict.fromkeys(("call", "tail", "musttail", "notail"), FunctionImporter._call),
    **dict.fromkeys(("ret", "unreachable"), FunctionImporter._return),
    "select": FunctionImporter._select,
    "freeze": FunctionImporter._freeze,
    "extractelement": FunctionImporter._extract_element,
    "insertelement": FunctionImporter._insert_element,
    "shufflevector": FunctionImporter._shuffle,
    "alloca": FunctionImporter._alloca,
    "getelementptr": FunctionImporter._element_pointer,
    "load": FunctionImporter._load,
    "store": FunctionImporter._store,
    "fence": FunctionImporter._fence,
    "phi": FunctionImporter._phi,
    "br": FunctionImporter._branch,
    "switch": FunctionImporter._switch,
}

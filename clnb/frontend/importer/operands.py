"""Read operands: named values, constants, constant expressions and global variables."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable

from clnb.errors import compile_error
from clnb.frontend.llvm.llvm_text import ModuleText, Tokens, unescape
from clnb.frontend.llvm.llvm_types import LlvmType
from clnb.frontend.llvm.metadata import Metadata
from clnb.frontend.llvm.refusals import MAX_TABLE_BYTES, declared_variable, table_too_large
from clnb.interface.data_types import round_up
from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.types import I8, I32, POINTER, Type
from clnb.ir.values import (
    ADDRESS_STEP,
    NULL,
    Constant,
    Function,
    Root,
    RootKind,
    Value,
    constant_pointer,
    float_constant,
)

CASTS = (
    *("trunc", "zext", "sext", "fptrunc", "fpext", "fptosi", "fptoui", "sitofp", "uitofp"),
    *("bitcast", "addrspacecast", "ptrtoint", "ptrtoaddr", "inttoptr"),
)
_ZEROS = ("zeroinitializer", "undef", "poison", "null", "none", "false")
_CONSTANT_OPS = {"add": Op.ADD, "sub": Op.SUB, "mul": Op.MUL, "xor": Op.XOR}
_VALUE_WORDS = {"true", "splat", "getelementptr", *_ZEROS, *CASTS, *_CONSTANT_OPS}
_FLOAT_CASTS = {
    **{"fptrunc": Op.FCONVERT, "fpext": Op.FCONVERT},
    **{"fptosi": Op.FTOS, "fptoui": Op.FTOU, "sitofp": Op.STOF, "uitofp": Op.UTOF},
}
_BUILT_IN_VARIABLE = "@__spirv_BuiltIn"
_GLOBAL = re.compile(r"((?:\w+(?:\(\w+\))? )*?)(global|constant) ")
_ROOT_KINDS = {"local": RootKind.LOCAL, "global": RootKind.VARIABLE, "constant": RootKind.TABLE}


def _is_writable(symbol: str, line: str) -> bool:
    kind = _GLOBAL.match(line)
    return bool(
        kind
        and kind[2] == "global"
        and not re.search(r"addrspace\([23]\)", kind[1])
        and not symbol.startswith(_BUILT_IN_VARIABLE)
    )


def _holds_pointer(type: LlvmType) -> bool:
    if type.kind in ("scalar", "vector"):
        return type.scalar is POINTER
    return any(map(_holds_pointer, dict.fromkeys(type.members)))


def cast_scalar(build: Builder, kind: str, value: Value, type: Type) -> Value:
    if kind in ("trunc", "zext", "sext"):
        return build.resize(value, type, signed=kind == "sext")
    if kind == "inttoptr":
        address = build.resize(value, build.function.index_type)
        is_null = isinstance(address, Constant) and not address.bits
        return NULL if is_null else build.emit(Op.INT_TO_POINTER, POINTER, (address,))
    if kind in ("ptrtoint", "ptrtoaddr"):
        if value is NULL:
            return Constant(type, 0)
        return build.resize(
            build.emit(Op.POINTER_TO_INT, build.function.index_type, (value,)), type
        )
    # Narrow integers go by way of 32 bits, which every device converts.
    if kind in ("sitofp", "uitofp") and value.type.bits < 32:
        value = build.resize(value, I32, signed=kind == "sitofp")
    if kind in ("fptosi", "fptoui") and type.bits < 32:
        return build.resize(build.emit(Op.FTOS, I32, (value,)), type)
    return build.emit(_FLOAT_CASTS[kind], type, (value,))


def _float(type: Type, word: str) -> Constant:
    if word.startswith("0xH"):
        return Constant(type, int(word[3:], 16))
    if not word.startswith("0x"):
        return float_constant(type, float(word))
    bits = int(word, 16)  # of the equal double, whatever the type
    if type.bits == 64:
        return Constant(type, bits)
    if bits >> 52 & 0x7FF == 0x7FF:  # converting would change a NaN's payload
        return Constant(type, bits >> 63 << 31 | 0xFF << 23 | bits >> 29 & 0x7FFFFF)
    return float_constant(type, struct.unpack("<d", bits.to_bytes(8, "little"))[0])


class Globals:
    """A module's global variables, made into roots as they are first used.

    The writable ones are all made at once, since the kernels share their layout.
    """

    def __init__(self, module: ModuleText, metadata: Metadata) -> None:
        self.module = module
        self.metadata = metadata
        self.roots: dict[str, Root] = {}
        # Roots that stand for `__spirv_BuiltIn*` variables: the name's rest, and a lane's type.
        self.built_ins: dict[Value, tuple[str, Type]] = {}
        self._pointer_holders: list[Root] = []
        self.variables = [
            self.root(symbol)
            for symbol, line in module.definitions.items()
            if symbol[0] == "@"
            and _is_writable(symbol, line)
            and re.match(r"(?!extern)(\w+ )*addrspace\(1\) global", line)
        ]
        if self._pointer_holders:
            self._fix_addresses()

    def _fix_addresses(self) -> None:
        """A pointer that one kernel leaves in a variable must mean the same to the next.

        So far the roots are just the variables, and all that their initializers lead to.
        """
        pointees, address = list(self.roots.values()), ADDRESS_STEP
        for root in pointees:
            root.address = address
            address += round_up(root.size + ADDRESS_STEP, ADDRESS_STEP)
        for root in self.variables:
            data, size = bytearray(root.data), self.module.pointer_size
            for at, other, offset in root.relocations:
                data[at : at + size] = ((other.address + offset) % 256**size).to_bytes(
                    size, "little"
                )
            root.data = bytes(data)
        for root in self._pointer_holders:
            root.may_point_to = pointees

    def root(self, symbol: str) -> Root:
        if symbol not in self.roots:
            self._define(symbol)
        return self.roots[symbol]

    def _define(self, symbol: str) -> None:
        line = self.module.definitions.get(symbol, "")
        kind = _GLOBAL.match(line)
        if kind is None:
            raise compile_error(f"pointers to functions or aliases are not supported: {symbol}")
        tokens = Tokens(self.module, line[kind.end() :])
        type = tokens.type()
        name, location = declared_variable(symbol, line, self.metadata)
        variable = self.metadata.fields(self.metadata.global_variable(line))
        declared = self.metadata.data_type(variable.get("type"))
        is_local = "addrspace(3)" in kind[1]
        space = "local" if is_local else "global" if _is_writable(symbol, line) else "constant"
        self.roots[symbol] = root = Root(
            _ROOT_KINDS[space],
            name,
            space,
            max(type.size, 1),
            tokens.alignment(type.align),
            symbol=symbol,
            element_size=max(type.innermost_element.size, 1),
            element_type=declared and (declared.element if declared.kind == "array" else declared),
            location=location,
        )
        if symbol.startswith(_BUILT_IN_VARIABLE):
            self.built_ins[root] = (
                symbol.removeprefix(_BUILT_IN_VARIABLE),
                type.innermost_element.scalar,
            )
        elif is_local:
            # Older compilers write zeroinitializer for a local variable that has no initializer.
            if tokens.peek() not in ("undef", "poison", "zeroinitializer", ",", ""):
                raise compile_error(f"'{name}' is in local memory, so it cannot be initialized")
        elif "extern" in kind[1] or tokens.peek() in (",", ""):
            raise compile_error(f"'{name}' is declared but never defined")
        elif space == "global" and ("addrspace(1)" not in kind[1] or "thread_local" in kind[1]):
            hint = "put it in addrspace(1), or make it constant"
            raise compile_error(f"'{name}' is writable, and not in global memory", hint=hint)
        elif type.size > MAX_TABLE_BYTES:
            raise table_too_large(name, type.size, location)
        else:
            data = bytearray(root.size)
            self._fill(Operands(self, Builder(Function(""))), tokens, type, root, data, 0)
            root.data = bytes(data)
            if space == "global" and _holds_pointer(type):
                self._pointer_holders.append(root)

    def _fill(
        self, read: Operands, tokens: Tokens, type: LlvmType, root: Root, data: bytearray, at: int
    ) -> None:
        if tokens.peek() in _ZEROS:
            tokens.skip(1)
        elif tokens.peek().startswith('c"'):
            data[at : at + type.size] = unescape(tokens.take())
        elif type.kind in ("array", "struct"):
            read.each_member(
                tokens,
                lambda index, member: self._fill(
                    read, tokens, member, root, data, at + type.member(index)[1]
                ),
            )
        else:
            size = self.module.pointer_size if type.scalar is POINTER else type.scalar.size
            values = read.value(tokens, type)
            if type.scalar.bits % 8:  # such lanes lie packed, not each in its own bytes
                byte_count = (type.scalar.bits * type.count + 7) // 8
                values, size = read.build.reinterpret(values, [I8] * byte_count), 1
            for lane, value in enumerate(values):
                start = at + lane * size
                base, offset = constant_pointer(value)
                if isinstance(base, Root):
                    root.relocations.append((start, base, offset))
                elif isinstance(value, Constant):
                    data[start : start + size] = value.bits.to_bytes(size, "little")
                else:
                    message = f"the initializer of '{root.name}' computes on addresses"
                    raise compile_error(message, root.location)


class Operands:
    """Constant expressions become instructions, at the builder's position."""

    def __init__(self, globals: Globals, build: Builder) -> None:
        self.globals = globals
        self.build = build
        self.named: dict[str, list[Value]] = {}

    def typed(self, tokens: Tokens) -> tuple[LlvmType, list[Value]]:
        """Read a type, any attributes, a value, and the comma after them."""
        type = tokens.type()
        while (word := tokens.peek())[0].isalpha() and word not in _VALUE_WORDS:
            if word.startswith('c"'):
                break
            tokens.skip_word()
        values = self.value(tokens, type)
        tokens.accept(",")
        return type, values

    def value(self, tokens: Tokens, type: LlvmType) -> list[Value]:
        word = tokens.take()
        first = word[0]
        if first == "%":
            return self.named[word]
        if first in "-0123456789":
            scalar = type.scalar
            return [_float(scalar, word) if scalar.is_float else Constant(scalar, int(word))]
        if first == "@":
            return [self.globals.root(word)]
        if word in _ZEROS:
            return [NULL if each is POINTER else Constant(each, 0) for each in type.scalars]
        if word == "true":
            return [Constant(type.scalar, 1)]
        if word.startswith('c"'):
            return [Constant(type.scalars[0], byte) for byte in unescape(word)]
        if first in "<[{":
            tokens.skip(-1)
            values: list[Value] = []
            self.each_member(tokens, lambda _, member: values.extend(self.value(tokens, member)))
            return values
        return self._expression(word, tokens, type)

    def each_member(self, tokens: Tokens, read: Callable[[int, LlvmType], None]) -> None:
        is_packed = tokens.take() == "<" and tokens.accept("{")
        index = 0
        while tokens.peek() not in ("]", "}", ">"):
            read(index, tokens.type())
            tokens.accept(",")
            index += 1
        tokens.skip(1 + is_packed)

    def _expression(self, word: str, tokens: Tokens, type: LlvmType) -> list[Value]:
        if word not in _VALUE_WORDS:
            raise compile_error(f"the constant '{word}' is not supported")
        while not tokens.accept("("):
            if tokens.take() == "inrange":
                tokens.group()
        if word == "splat":
            values = self.typed(tokens)[1] * type.count
        elif word == "getelementptr":
            values = self.element_pointer(tokens)
        elif word in CASTS:
            values = self.cast(word, tokens)
        else:
            pairs = zip(self.typed(tokens)[1], self.typed(tokens)[1], strict=True)
            values = [self.build.binary(_CONSTANT_OPS[word], a, b) for a, b in pairs]
        tokens.skip(1)
        return values

    def cast(self, kind: str, tokens: Tokens) -> list[Value]:
        tokens.flags()
        _, values = self.typed(tokens)
        tokens.skip(1)
        type = tokens.type()
        if kind == "addrspacecast" or (kind == "bitcast" and type.scalar is POINTER):
            return values
        if kind == "bitcast":
            return self.build.reinterpret(values, type.scalars)
        return [cast_scalar(self.build, kind, value, type.scalar) for value in values]

    def element_pointer(self, tokens: Tokens) -> list[Value]:
        type = tokens.next_type()
        tokens.skip(1)
        _, pointers = self.typed(tokens)
        is_first = True
        while tokens.peek() not in (")", ""):
            _, indices = self.typed(tokens)
            stride = 1
            if is_first or type.kind != "struct":
                type = type if is_first else type.members[0]
                stride, is_first = type.size, False
            else:
                assert isinstance(indices[0], Constant)
                type, offset = type.member(indices[0].bits)
                indices = [Constant(I32, offset)]
            pointers = [
                self.build.pointer_add(
                    pointers[i % len(pointers)], indices[i % len(indices)], stride
                )
                for i in range(max(len(pointers), len(indices)))
            ]
        return pointers

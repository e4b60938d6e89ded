"""Index the functions, types and metadata in LLVM's printed IR.

That has one instruction a line, in one spelling.
llvmlite's values show neither predicates nor the types of a getelementptr, so the text is read.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from clnb.errors import compile_error
from clnb.frontend.llvm import llvm_types as types
from clnb.frontend.llvm.llvm_types import LlvmType
from clnb.ir.types import F16, F32, F64, int_type

NAME = r'(?:"[^"]*"|[-\w.$]+)'
MAX_INTEGER_BITS = 1024
MAX_VECTOR_LANES = 1024

_TOKEN = re.compile(r'[%@!$c]?"[^"]*"|[%@!#$]?[-+\w.$]+|\S')
# With the word before the test for a line's start, the search is ten times as fast.
_DEFINITION = re.compile(rf"define (?<=^define )[^@\n]*@({NAME})\(.*\{{$", re.MULTILINE)
_DECLARATION = re.compile(rf"declare (?<=^declare )[^@\n]*@({NAME})\(.*", re.MULTILINE)
_ASSIGNMENT = re.compile(rf"^([%@!]{NAME}) = (.*)", re.MULTILINE)
_INTEGER = re.compile(r"i\d+")
_FLOATS = {"half": F16, "float": F32, "double": F64}
_OTHER_TYPES = ("bfloat", "fp128", "x86_fp80", "ppc_fp128", "x86_amx", "token", "label")
_TYPE_WORDS = {"void", "ptr", "target", "metadata", "<", "[", "{", *_FLOATS, *_OTHER_TYPES}
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}


def unescape(quoted: str) -> bytes:
    """The bytes of a string literal, or of a name that may be quoted."""
    if not quoted.endswith('"'):
        return quoted.encode()
    raw = quoted[quoted.index('"') + 1 : -1].encode()
    return re.sub(
        rb"\\([0-9A-Fa-f]{2}|\\)",
        lambda match: b"\\" if match[1] == b"\\" else bytes([int(match[1], 16)]),
        raw,
    )


def unquote(quoted: str) -> str:
    return unescape(quoted).decode(errors="replace")


@dataclass(frozen=True)
class FunctionText:
    symbol: str  # as printed, without the @
    header: str
    body: str

    @property
    def name(self) -> str:
        return unquote(self.symbol)

    def attachment(self, kind: str) -> str | None:
        """The metadata node attached under that name."""
        match = re.search(rf" !{kind} (!\d+)", self.header)
        return match[1] if match else None


@dataclass(frozen=True)
class ParameterText:
    type: LlvmType
    symbol: str
    align: int
    by_value: LlvmType | None


class ModuleText:
    def __init__(self, text: str) -> None:
        self.text = text
        self.pointer_size = 8 if re.search(r'^target triple = "spirv?64', text, re.MULTILINE) else 4
        self.functions = {}
        for match in _DEFINITION.finditer(text):
            body = text[match.end() + 1 : text.index("\n}", match.end())]
            self.functions[match[1]] = FunctionText(match[1], match[0], body)
        self.known_types: dict[str, LlvmType] = {
            "void": types.VOID_TYPE,
            "metadata": types.VOID_TYPE,
            **{name: types.scalar_of(scalar) for name, scalar in _FLOATS.items()},
        }

    @cached_property
    def definitions(self) -> dict[str, str]:
        """Named types, globals and metadata nodes, by their sigil and name."""
        return dict(_ASSIGNMENT.findall(self.text))

    @cached_property
    def declarations(self) -> dict[str, str]:
        return {match[1]: match[0] for match in _DECLARATION.finditer(self.text)}

    def with_bodies(self, rewrite: Callable[[FunctionText], str]) -> str:
        """The module's text, with each function's body replaced."""
        parts, done = [], 0
        for function in self.functions.values():
            start = self.text.index(function.header, done) + len(function.header) + 1
            parts += [self.text[done:start], rewrite(function)]
            done = start + len(function.body)
        return "".join([*parts, self.text[done:]])

    def signature(self, function: FunctionText) -> tuple[LlvmType, list[ParameterText]]:
        tokens = Tokens(self, function.header)
        result = tokens.next_type()
        tokens.skip(2)
        parameters = []
        while not tokens.accept(")"):
            if tokens.peek() == "...":
                raise compile_error(f"'{function.name}' takes a variable number of arguments")
            type = tokens.type()
            align, by_value = 0, None
            while not tokens.peek().startswith("%"):
                if tokens.accept("align"):
                    align = int(tokens.take())
                elif tokens.accept("byval"):
                    tokens.skip(1)
                    by_value = tokens.type()
                else:
                    tokens.skip_word()
            parameters.append(ParameterText(type, tokens.take(), align, by_value))
            tokens.accept(",")
        return result, parameters


class Tokens:
    """A cursor over one line."""

    def __init__(self, module: ModuleText, line: str) -> None:
        self.module = module
        self.words = _TOKEN.findall(line)
        self.words.append("")
        self.position = 0

    def peek(self) -> str:
        return self.words[self.position]  # type: ignore[no-any-return]

    def take(self) -> str:
        self.position += 1
        return self.words[self.position - 1]  # type: ignore[no-any-return]

    def skip(self, count: int) -> None:
        self.position += count

    def accept(self, word: str) -> bool:
        if self.words[self.position] != word:
            return False
        self.position += 1
        return True

    def group(self) -> list[str]:
        """Take a bracket, all that is inside it, and its partner."""
        start, opener, depth = self.position, self.take(), 1
        while depth:
            word = self.take()
            depth += (word == opener) - (word == _CLOSERS[opener])
        return self.words[start : self.position]

    def skip_word(self) -> None:
        """Skip a flag or an attribute, with its arguments."""
        if self.take() in ("align", "cc"):
            self.position += 1
        elif self.peek() == "(":
            self.group()

    def flags(self) -> list[str]:
        """Take the words that come before the next type."""
        start = self.position
        while True:
            word = self.peek()
            if word in _TYPE_WORDS or word[0] == "%" or _INTEGER.fullmatch(word):
                return self.words[start : self.position]
            self.skip_word()

    def next_type(self) -> LlvmType:
        self.flags()
        return self.type()

    def alignment(self, default: int) -> int:
        """The `align` that ends the line."""
        rest = self.words[self.position :]
        return int(rest[rest.index("align") + 1]) if "align" in rest else default

    def type(self) -> LlvmType:
        word, known = self.take(), self.module.known_types
        if word in known:
            return known[word]
        if word == "ptr":
            space = int(self.group()[1]) if self.accept("addrspace") else 0
            return types.pointer_of(self.module.pointer_size, space)
        if word == "<" and self.accept("{"):
            packed = types.struct_of(self._members(), packed=True)
            self.skip(1)
            return packed
        if word in "<[" and self.peek().isdigit():
            count = int(self.take())
            self.skip(1)
            element = self.type()
            self.skip(1)
            if word == "<" and count > MAX_VECTOR_LANES:
                raise compile_error(f"a vector may have at most {MAX_VECTOR_LANES} lanes")
            return (types.vector_of if word == "<" else types.array_of)(element, count)
        if word == "{":
            return types.struct_of(self._members(), packed=False)
        if word == "target":
            return types.pointer_of(self.module.pointer_size, handle="".join(self.group()))
        if word[0] == "%":
            known[word] = self._named_struct(word)
        elif _INTEGER.fullmatch(word) and int(word[1:]) <= MAX_INTEGER_BITS:
            known[word] = types.scalar_of(int_type(int(word[1:])))
        else:
            raise compile_error(f"the type '{'vscale' if word == '<' else word}' is not supported")
        return known[word]

    def _members(self) -> list[LlvmType]:
        members = []
        while not self.accept("}"):
            members.append(self.type())
            self.accept(",")
        return members

    def _named_struct(self, symbol: str) -> LlvmType:
        body = Tokens(self.module, self.module.definitions[symbol].removeprefix("type "))
        if body.accept("opaque"):
            return types.struct_of([], packed=False, name=unquote(symbol[1:]))
        packed = body.accept("<")
        body.skip(1)
        return types.struct_of(body._members(), packed, unquote(symbol[1:]))

"""Hints for the slips that people make in OpenCL C and in LLVM IR.

A row applies only where its hint is sure to be true. The first that applies is given.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clnb.errors import Diagnostic


class Hint(NamedTuple):
    message: str  # a pattern that the compiler's message must hold
    text: str | Callable[..., str]  # a template or a function, given the patterns' named groups
    line: str = ""  # one that the source line must hold
    at: str = ""  # one that must match at the message's column


_CUDA = {
    "__global__": "`kernel void`, with `global` before each pointer parameter",
    **dict.fromkeys(("__device__", "__host__", "__forceinline__"), "a plain function"),
    "__shared__": "`local`",
    "__constant__": "`constant`",
    "threadIdx": "get_local_id(0) for .x, 1 for .y and 2 for .z",
    "blockIdx": "get_group_id(0) for .x, 1 for .y and 2 for .z",
    "blockDim": "get_local_size(0) for .x, 1 for .y and 2 for .z",
    "gridDim": "get_num_groups(0) for .x, 1 for .y and 2 for .z",
    "warpSize": "get_max_sub_group_size()",
    "__syncthreads": "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
    "__syncwarp": "sub_group_barrier(CLK_LOCAL_MEM_FENCE)",
    "__threadfence": "mem_fence(CLK_GLOBAL_MEM_FENCE)",
    "__shfl_sync": "sub_group_shuffle",
    **{f"__shfl_{way}_sync": f"sub_group_shuffle_{way}" for way in ("up", "down", "xor")},
    **{f"atomic{op}": f"atomic_{op.lower()}" for op in ("Add", "Sub", "Min", "Max")},
    **{f"atomic{op}": f"atomic_{op.lower()}" for op in ("And", "Or", "Xor")},
    "atomicExch": "atomic_xchg",
    "atomicCAS": "atomic_cmpxchg",
    **{f"__{name}f": f"native_{name}" for name in ("exp", "log", "sin", "cos", "tan")},
    "__fdividef": "native_divide",
    "__popc": "popcount",
    "__clz": "clz",
}
_C_TYPES = {
    f"{sign}int{bits}_t": sign + name
    for sign in ("", "u")
    for bits, name in ((8, "char"), (16, "short"), (32, "int"), (64, "long"))
}
_UNKNOWN = "(?:undeclared identifier|unknown type name|undeclared function) "
_SYNTAX = "^expected|^cannot combine|is a keyword|may not be qualified|does not support the"
_KEYWORD = (
    "(?P<word>local|global|constant|private|generic|kernel|half|read_only|write_only|read_write"
    "|vec_step)"
)
_QUALIFIER = "(?:const|volatile|(?:__)?(?:global|local|constant|private))"
_MATHS = (
    r"a?(?:sin|cos|tan)h?|atan2|cbrt|r?sqrt|ceil|floor|trunc|rint|round|copysign|erfc?|fabs|fma"
    r"|exp(?:2|10|m1)?|log(?:2|10|1p)?|fmin|fmax|fmod|fdim|hypot|[lt]gamma|pow|remainder"
)
_ON_FLOATS = rf"{_MATHS}|powr|mad|mix|(?:smooth)?step|sign|(?:native|half)_\w+"
_DOUBLE_LITERAL = r"(?<![\w.])(?P<number>\d+\.\d*(?:[eE][-+]?\d+)?|\.\d+)(?![\w.])"
_ATOMIC = r"(?P<name>atom(?:ic)?_(?:add|sub|min|max|inc|dec|cmpxchg))"
_FLOAT_ATOMICS = (
    "{name} takes a pointer to 32- or 64-bit integers. For floats, build with -cl-std=CL2.0, and "
    "use an atomic_float pointer with atomic_fetch_add and its kin"
)
_MISSING = r"'(?:{})' file not found"

OPENCL_HINTS = (
    # Text that is not OpenCL C
    Hint(
        _UNKNOWN + f"'(?P<word>{'|'.join(_CUDA)})'",
        lambda word: f"{word} is CUDA; OpenCL C has {_CUDA[word]}",
    ),
    Hint(_SYNTAX, f"this is CUDA; OpenCL C has {_CUDA['__global__']}", line=r"\b__global__\b"),
    Hint(_SYNTAX, 'OpenCL C is not C++: remove extern "C"', line=r'extern\s*"C"'),
    Hint(
        _UNKNOWN + "'(class|template|namespace|using|constexpr)'",
        "this is C++: build with -cl-std=CLC++",
    ),
    Hint(
        _UNKNOWN + r"'make_(?P<type>u?(?:char|short|int|long|float|double)[234])'",
        "make_{type} is CUDA; OpenCL C writes ({type})(...)",
    ),
    Hint(
        "^expected identifier or|unknown type name 'R'|program scope variable must",
        "this is a quoted string, as in a host program: give only its text, without the quotes "
        "and the \\n at the ends of lines",
        line=r'^\s*(?:R?"|[\w\s*:]*(?:\[\])?\s*=\s*R?"[^"]*\b(?:__)?kernel\s+void)',
    ),
    Hint(_SYNTAX, "remove the \\n, which belongs in a host program's quoted string", at=r"\\n"),
    Hint(
        "unknown type name",
        "a str is taken as the source itself: pass a file as pathlib.Path",
        line=r"^[\w./\\-]+\.(?:cl|ll)$",
    ),
    Hint(
        "unknown type name '(define|declare|target)'",
        'this is LLVM IR: pass language="llvm", or --lang llvm in a cell',
        line=r"@[\w.\"]+\(|^target (triple|datalayout)",
    ),
    Hint(
        "unexpected character <U\\+(201[3489CD]|2212)>",
        "this is a typographic quote or dash, as from a document: type the plain one",
    ),
    # Names
    *(
        Hint(_SYNTAX, "`{word}` is a keyword of OpenCL C: rename the variable", line=each)
        for each in (
            rf"\b{_KEYWORD}\s*=(?!=)",
            rf"(?:\b(?!{_QUALIFIER}\b)\w+\s+|\*\s*){_KEYWORD}\s*[;,)\[]",
        )
    ),
    Hint(
        _UNKNOWN + f"'(?P<name>{'|'.join(_C_TYPES)})'",
        lambda name: f"OpenCL C's integers have fixed widths: write {_C_TYPES[name]}",
    ),
    Hint(_UNKNOWN + f"'(?P<name>{_MATHS})f'", "write {name}, which takes floats too"),
    Hint(
        _UNKNOWN + "'(work_group_|memory_(order|scope)|to_(global|local)|get_.*_linear_id"
        "|atomic_(fetch_|load|store|exchange|compare_|u?int|u?long|float|flag))",
        "if you mean the built-in of OpenCL C 2.0, build with -cl-std=CL2.0",
    ),
    # Headers
    Hint(
        _MISSING.format(r"(tg)?math\.h|cmath|opencl-c(-base)?\.h"),
        "the maths functions are built in: remove this line",
    ),
    Hint(_MISSING.format(r"stdio\.h|cstdio"), "printf is built in: remove this line"),
    Hint(
        _MISSING.format(r"(stdint|inttypes|stddef|stdbool|limits|float)\.h|cstdint"),
        "int, ulong, size_t, bool and their limits are built in: remove this line",
    ),
    Hint(
        _MISSING.format(r"(stdlib|string|time|complex)\.h|iostream|vector|(Open)?CL/\S+"),
        "this header is for host programs, and a kernel has no C library: remove this line",
    ),
    Hint(_MISSING.format(r"assert\.h|cassert"), "assert is built in: remove this line"),
    Hint(_MISSING.format(r"cuda\w*\.h"), "this header is CUDA's: remove this line"),
    Hint("file not found", "name its folder with -I"),
    # Overloads
    Hint(f"call to '{_ATOMIC}' is ambiguous", _FLOAT_ATOMICS),
    Hint(
        r"^'(float|double) \*' is used as",
        _FLOAT_ATOMICS,
        line=rf"\b{_ATOMIC}\b",
    ),
    Hint("call to 'abs' is ambiguous", "abs takes integers; for floats, write fabs"),
    Hint("call to 'abs'", "abs takes one integer or vector of integers; fabs takes floats"),
    Hint(
        f"call to '({_ON_FLOATS}|min|max|clamp)' is ambiguous",
        "give the arguments one type: {number} is a double, and {number}f a float",
        at=rf"\w+\s*\((?:[^()]|\([^()]*\))*?,\s*-?{_DOUBLE_LITERAL}\s*[,)]",
    ),
    Hint(
        "call to '(min|max|clamp)' is ambiguous",
        "cast the arguments to one type; {name} gives a size_t",
        line=r"\b(?P<name>get_(?:global|local|group)_(?:id|size))\b",
    ),
    Hint("call to '(min|max|clamp)' is ambiguous", "cast the arguments to one type"),
    Hint(
        f"call to '(?P<name>{_ON_FLOATS})' is ambiguous",
        "{name} takes floats or doubles, all of one type: cast with (float), or write 2.0f",
    ),
    Hint(
        "scalar operand type has greater rank.*'double'",
        "a double does not mix with a vector of floats: cast it, or write a literal as 0.5f",
    ),
    Hint(
        r"invalid operands to binary expression \(.*(float|double)'",
        "% takes integers; for floats, write fmod(a, b)",
        at="%",
    ),
    Hint(
        "subscripted value is not an array",
        "this is one value, and takes no index; a buffer has one index, such as [y * width + x]",
        line=r"\]\s*\[",
    ),
    Hint("subscripted value is not an array", "this is one value: use it without an index"),
    # OpenCL's own rules
    Hint(
        "variable length arrays",
        "give it a constant size, or pass a local pointer and clnb.Local(n)",
    ),
    Hint("half' is not allowed", "add: #pragma OPENCL EXTENSION cl_khr_fp16 : enable"),
    Hint("could not emit constant value", "a sampler must be a constant or a sampler_t parameter"),
    Hint("'read_write' cannot be used", "build with -cl-std=CL2.0"),
    Hint(
        "must reside in constant address space",
        "declare it constant, or pass it as a buffer; a writable one needs -cl-std=CL2.0",
    ),
    Hint(
        "pointer arguments to kernel functions must", "write `global` before this parameter's type"
    ),
    Hint(
        "read-only variable is not assignable", "drop its `const`, or use `global` for `constant`"
    ),
    Hint(
        "pointer to a pointer",
        "there is no shared virtual memory: pass a buffer and indices into it",
    ),
)


def _exact_constant(number: str, type: str) -> str:
    with np.errstate(over="ignore"):
        nearest = float(np.dtype(np.float16 if type == "half" else np.float32).type(number))
    digits = struct.pack(">d", nearest).hex().upper()
    return f"a constant must be exact, and no {type} is {number}: the nearest is 0x{digits}"


_FOR_INTEGERS = {
    **{name: name for name in ("add", "sub", "mul")},
    "div": "sdiv or udiv",
    "rem": "srem or urem",
    "cmp": "icmp",
}
_OPCODE = "expected instruction opcode"
_IR_FLOAT = r"(?:\w+ )*(?:<\d+ x )?(?:half|float|double)\b"
_IR_INTEGER = r"(?:\w+ )*(?:<\d+ x )?i\d+\b"

LLVM_HINTS = (
    Hint(
        "^expected",
        lambda letter: f"the character U+{ord(letter):04X} is not part of LLVM IR: type this again",
        at=r"(?P<letter>[^ -~\t])",
    ),
    Hint("^expected", "a comment in LLVM IR starts with `;`", at=r"/[/*]"),
    Hint(
        "^expected",
        "constants in LLVM IR have no suffix: write {number}",
        line=r"(?<![\w.%@])(?P<number>\d+\.\d*(?:[eE][-+]?\d+)?)[fF]\b",
    ),
    Hint(
        _OPCODE,
        "the block before `{label}:` must end with `br` or `ret`; none falls through to the next",
        at=r"(?P<label>[-\w.$]+):",
    ),
    Hint(_OPCODE, "the last block must end with `ret` or `br`", at="}"),
    Hint(
        "integer constant must have integer type",
        "a floating-point constant needs its point: write {number}.0",
        line=r"\b(?:half|float|double)\b(?!\s*(?:addrspace|\*))",
        at=r"(?P<number>-?\d+)",
    ),
    Hint(
        "floating point constant invalid for type",
        "an integer constant has no point",
        line=r"^(?!.*\b(?:half|float|double)\b).*\bi\d+\b",
    ),
    Hint(
        "floating point constant invalid for type",
        _exact_constant,
        line=r"^(?!.*\bi\d+ -?\d+\.).*?\b(?P<type>half|float)\b",
        at=r"(?P<number>-?\d+\.\d*(?:[eE][-+]?\d+)?)",
    ),
    Hint(
        "invalid operand type for instruction|icmp requires integer",
        "this instruction takes integers; for floats, write f{operation}",
        line=rf"= *[sui]?(?P<operation>add|sub|mul|div|rem|cmp) {_IR_FLOAT}",
    ),
    Hint(
        "invalid operand type for instruction|fcmp requires floating",
        lambda operation: f"this instruction takes floats; write {_FOR_INTEGERS[operation]}",
        line=rf"= *f(?P<operation>add|sub|mul|div|rem|cmp) {_IR_INTEGER}",
    ),
    Hint(
        r"'(?P<name>%[^']+)' defined with type 'ptr[^']*' but expected '(half|float|double|i\d+)'",
        "{name} is an address; `load` gives the value there",
    ),
    Hint(
        r"'(?P<name>%[^']+)' defined with type 'ptr (?P<space>addrspace\(\d\))' but expected 'ptr'",
        "write {space} in the type of {name} wherever it is used",
    ),
    Hint("multiple definition of local value", "a value is assigned once: give this a new name"),
    Hint(
        "does not dominate all uses",
        "some path reaches this line without computing a value that it uses. Use a value that "
        "every path computes, such as a loop's own phi, or join the paths with a phi",
    ),
    Hint(
        "expected top-level entity",
        'this is OpenCL C: leave out language="llvm" or --lang llvm',
        line=r"^\s*(__)?kernel\s+void\b",
    ),
)


def with_hint(diagnostic: Diagnostic, hints: Sequence[Hint]) -> Diagnostic:
    """Expects the diagnostic with its source line."""
    # Long enough for any line that a person wrote.
    line, start = diagnostic.source_line[:2000], max(diagnostic.column - 1, 0)
    code = re.sub(r"//.*|/\*.*?\*/", "", line)
    for hint in hints:
        if (
            (in_message := re.search(hint.message, diagnostic.message))
            and (in_line := re.search(hint.line, code))
            and (at := re.match(hint.at, line[start:]))
        ):
            groups = in_message.groupdict() | in_line.groupdict() | at.groupdict()
            write = hint.text.format if isinstance(hint.text, str) else hint.text
            return replace(diagnostic, hint=write(**groups))
    return diagnostic

"""The answers of clGetKernelArgInfo, which clspv's reflection carries too."""

from __future__ import annotations

from numbers import Integral

from clnb.errors import ArgumentError
from clnb.interface.records import ArgInfo

ADDRESS_QUALIFIERS = {"global": 0x119B, "local": 0x119C, "constant": 0x119D, "private": 0x119E}
ACCESS_QUALIFIERS = {
    "read_only": 0x11A0,
    "write_only": 0x11A1,
    "read_write": 0x11A2,
    "none": 0x11A3,
}
TYPE_QUALIFIERS = {"const": 1, "restrict": 2, "volatile": 4}
_QUERIES = {
    0x1196: "ADDRESS_QUALIFIER",
    0x1197: "ACCESS_QUALIFIER",
    0x1198: "TYPE_NAME",
    0x1199: "TYPE_QUALIFIER",
    0x119A: "NAME",
}


def answer(arg: ArgInfo, query: int | str) -> int | str:
    """`query` is OpenCL's number, or its name with or without `CL_KERNEL_ARG_`."""
    wanted = _QUERIES.get(int(query)) if isinstance(query, Integral) else str(query).upper()
    match wanted and wanted.removeprefix("CL_KERNEL_ARG_"):
        case "ADDRESS_QUALIFIER":
            return ADDRESS_QUALIFIERS[arg.address_space]
        case "ACCESS_QUALIFIER":
            return ACCESS_QUALIFIERS[arg.access_qualifier]
        case "TYPE_NAME":
            return arg.type_name
        case "TYPE_QUALIFIER":
            words = set(arg.type_qualifier.split())
            if arg.address_space == "constant":
                words.add("const")
            return sum(TYPE_QUALIFIERS.get(word, 0) for word in words)
        case "NAME":
            return arg.name
    known = ", ".join(f"{name} ({number:#x})" for number, name in _QUERIES.items())
    raise ArgumentError(f"{query!r} is not a query about an argument. There are: {known}.", "query")

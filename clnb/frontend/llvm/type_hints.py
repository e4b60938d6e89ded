"""What IR tells of its parameters outside the metadata: typed pointers, and mangled calls."""

from __future__ import annotations

import re
from typing import NamedTuple

from clnb.frontend.llvm.llvm_text import NAME, FunctionText, ModuleText, unquote
from clnb.frontend.llvm.mangling import demangle

ACCESS_QUALIFIERS = ("read_only", "write_only", "read_write")
SCALAR_NAMES = {
    **{"i8": "char", "i16": "short", "i32": "int", "i64": "long"},
    **{"half": "half", "float": "float", "double": "double"},
}

_ACCESS_SUFFIXES = dict(zip(("ro", "wo", "rw"), ACCESS_QUALIFIERS, strict=True))
_IMAGE_DIMS = {"0": "image1d", "1": "image2d", "2": "image3d", "5": "image1d_buffer"}
_DEFINITION = re.compile(rf"\bdefine\s[^@]*@({NAME})\s*\(")
_POINTER = re.compile(rf"\s*(%{NAME}|\w+|<\s*(\d+)\s*x\s*(\w+)\s*>)\s*(?:addrspace\(\d+\))?\s*\*")
_CALL = re.compile(rf"call [^@\n]*@({NAME})\((.*)")


class TypeHint(NamedTuple):
    type_name: str
    access: str = "none"

    @property
    def is_handle(self) -> bool:
        return not self.type_name.endswith("*")


def from_image_operands(operands: list[str]) -> TypeHint:
    """From the operands of SPIR-V's OpTypeImage."""
    _, dim, depth, arrayed, multisampled, _, _, access, *_ = [*operands, *"0" * 8]
    suffixes = {"_array": arrayed, "_msaa": multisampled, "_depth": depth}
    name = _IMAGE_DIMS.get(dim, f"image{dim}d")
    name += "".join(suffix for suffix, flag in suffixes.items() if flag == "1")
    return TypeHint(f"{name}_t", ACCESS_QUALIFIERS[int(access) % 3 if access.isdigit() else 0])


def _from_name(name: str) -> TypeHint | None:
    """From a struct's name such as opencl.image2d_ro_t.float.sampled, or a mangled one."""
    if match := re.match(r"spirv\.Image\._?([a-z0-9]+(?:_\d+)+)", name):
        return from_image_operands(match[1].split("_"))
    if re.match(r"(opencl\.|ocl_)sampler|spirv\.Sampler", name):
        return TypeHint("sampler_t")
    if re.match(r"(opencl\.|ocl_)pipe|spirv\.Pipe", name):
        return TypeHint("pipe")
    match = re.match(r"(?:opencl\.|ocl_)(image\dd\w*?)(?:_(ro|wo|rw))?(?:_t)?(?:\.|$)", name)
    if match is None:
        return None
    # SPIR 1.2 mangles image2d_array_t as ocl_image2darray.
    base = re.sub(r"(?<!_)(array|buffer|msaa|depth)", r"_\1", match[1])
    otherwise = "read_only" if name.endswith(".sampled") else "none"
    return TypeHint(f"{base}_t", _ACCESS_SUFFIXES.get(match[2], otherwise))


def _split_list(text: str, start: int = 0) -> list[str]:
    """The comma-separated items from `start` to the bracket that closes the list."""
    items, depth = [], 0
    for match in re.compile(r'"[^"]*"|[][(){}<>,]').finditer(text, start):
        depth += (match[0] in "([{<") - (match[0] in ")]}>")
        if depth < 0 or (depth == 0 and match[0] == ","):
            items.append(text[start : match.start()])
            start = match.end()
        if depth < 0:
            break
    return items


def _last_name(text: str) -> str:
    match = re.search(rf"%{NAME}$", text)
    return match[0] if match else ""


def from_typed_pointers(text: str) -> dict[str, dict[int, TypeHint]]:
    """By function and ordinal. This reads the user's own text: LLVM turns them all into `ptr`."""
    found: dict[str, dict[int, TypeHint]] = {}
    for definition in _DEFINITION.finditer(text):
        hints = found[unquote(definition[1])] = {}
        for ordinal, parameter in enumerate(_split_list(text, definition.end())):
            match = _POINTER.match(parameter)
            if match and match[1].startswith("%"):
                if hint := _from_name(unquote(match[1][1:])):
                    hints[ordinal] = hint
            elif match and match[1] != "i8" and (scalar := SCALAR_NAMES.get(match[3] or match[1])):
                hints[ordinal] = TypeHint(f"{scalar}{match[2] or ''}*")  # i8* may be void*
    return found


def from_calls(module: ModuleText, kernel: FunctionText) -> dict[int, TypeHint]:
    """Images and samplers, by the built-ins that an inlined kernel passes its parameters to."""
    opening = f"@{kernel.symbol}("
    declared = _split_list(kernel.header.partition(opening)[2])
    ordinals = {_last_name(each): ordinal for ordinal, each in enumerate(declared)}
    ordinals.pop("", None)
    hints: dict[int, TypeHint] = {}
    for symbol, rest in _CALL.findall(kernel.body):
        name, parameters = demangle(unquote(symbol))
        for argument, parameter in zip(_split_list(rest), parameters or (), strict=False):
            ordinal, hint = ordinals.get(_last_name(argument)), _from_name(parameter.name)
            if ordinal is None or hint is None:
                continue
            earlier = hints.get(ordinal, hint).access
            use = {"read_image": "read_only", "write_imag": "write_only"}.get(name[:10], earlier)
            if hint.access == "none" and hint.type_name.startswith("image"):
                hint = hint._replace(access=use if earlier in ("none", use) else "read_write")
            hints[ordinal] = hint
    return hints

"""How a kernel is called: its signature for messages and for help(), and matching a call to it."""

from __future__ import annotations

import keyword
from collections.abc import Mapping, Sequence
from inspect import Parameter, Signature
from numbers import Integral, Number
from typing import Any

import numpy as np

from clnb.errors import ArgumentError
from clnb.interface.records import BUFFER_KINDS, ArgInfo, KernelInterface
from clnb.runtime.arrays import DeviceArray

SIZE_NAMES = ("global_size", "local_size", "global_offset")
LAUNCH_KEYWORDS = (*SIZE_NAMES, "check")


def _declared_type(arg: ArgInfo) -> str:
    prefix = arg.access_qualifier if arg.image else arg.address_space
    const = "const" if "const" in arg.type_qualifier and prefix == "global" else ""
    return " ".join(filter(None, ["" if prefix == "private" else prefix, const, arg.type_name]))


def signature_text(kernel: KernelInterface) -> str:
    declarations = (f"{_declared_type(arg)} {arg.name}".strip() for arg in kernel.args)
    return f"{kernel.name}({', '.join(declarations)})"


def call_signature(kernel: KernelInterface) -> Signature:
    """A parameter whose name Python cannot spell goes by position, as do those before it."""
    taken = {*LAUNCH_KEYWORDS, *(arg.name for arg in kernel.args)}
    parameters = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in LAUNCH_KEYWORDS]
    kind: Any = Parameter.POSITIONAL_OR_KEYWORD
    for arg in reversed(kernel.args):
        name = arg.name
        if not name.isidentifier() or keyword.iskeyword(name) or name in LAUNCH_KEYWORDS:
            name, kind = (
                name if name.isidentifier() else f"arg{arg.ordinal}",
                Parameter.POSITIONAL_ONLY,
            )
            while name in taken:
                name += "_"
            taken.add(name)
        parameters.insert(0, Parameter(name, kind, annotation=_declared_type(arg)))
    return Signature(parameters)


def _takes(arg: ArgInfo) -> str:
    if arg.kind == "local":
        return "clnb.Local(shape, dtype) or clnb.Local(nbytes)"
    if arg.kind == "sampler":
        return "a clnb.Sampler"
    type, effect = arg.data_type, ", which the kernel writes" if arg.written else ""
    if arg.image:
        return f"a clnb.Image or an array{effect}"
    dtype = f"this kernel's .args[{arg.ordinal}].dtype"
    if arg.kind in BUFFER_KINDS:
        items = "any dtype" if type is None else type.dtype.base.name
        return f"an array of {dtype if items.startswith('void') else items}{effect}"
    if type is None:
        return f"a numpy value of {arg.size} bytes"
    if type.kind == "struct":
        return f"a dict, or a scalar of {dtype}"
    return "a number" if type.kind == "scalar" else f"a sequence of {type.count} numbers"


def describe_call(kernel: KernelInterface) -> str:
    """The start of a kernel's docstring."""
    width = max((len(arg.name) for arg in kernel.args), default=0)
    rows = "".join(f"\n    {arg.name:<{width}}  {_takes(arg)}" for arg in kernel.args)
    return f"kernel void {signature_text(kernel)}" + (f"\n{rows}" if rows else "")


def _is_pyopencl_call(args: Sequence[Any]) -> bool:
    """k(queue, global_size, local_size, ...), where the queue may be a mere placeholder."""

    def is_size(value: object) -> bool:
        return isinstance(value, tuple | list) and all(isinstance(n, Integral) for n in value)

    return (
        len(args) >= 3
        and not isinstance(args[0], np.ndarray | DeviceArray | Number)
        and is_size(args[1])
        and (args[2] is None or is_size(args[2]))
    )


def in_source_order(
    kernel: KernelInterface, args: Sequence[Any], named: Mapping[str, Any]
) -> list[Any]:
    def refuse(problem: str, parameter: str | None = None) -> ArgumentError:
        return ArgumentError(f"{problem} The kernel is {signature_text(kernel)}.", parameter)

    names = [arg.name for arg in kernel.args]
    takes = "takes 1 argument" if len(names) == 1 else f"takes {len(names)} arguments"
    if len(args) > len(names):
        if _is_pyopencl_call(args):
            sizes = f"global_size={args[1]}"
            if args[2] is not None:
                sizes += f", local_size={args[2]}"
            raise ArgumentError(
                "This is PyOpenCL's form of a call. There is no queue here, sizes go by keyword, "
                "and numpy arrays need no buffers:\n"
                f"    {kernel.name}({', '.join([*names, sizes])})"
            )
        raise refuse(
            f"'{kernel.name}' {takes}, and got "
            f"{len(args)}. Sizes go by keyword, as global_size= and local_size=."
        )
    for name in named:
        if name not in names:
            raise refuse(f"'{kernel.name}' has no parameter '{name}'.", name)
        if name in names[: len(args)]:
            raise refuse(f"'{name}' is given both by position and by name.", name)
    if missing := [name for name in names[len(args) :] if name not in named]:
        count = f"{takes}, and got {len(args) + len(named)}"
        raise refuse(
            f"'{kernel.name}' {count}: {', '.join(map(repr, missing))} must be given.", missing[0]
        )
    return [*args, *(named[name] for name in names[len(args) :])]

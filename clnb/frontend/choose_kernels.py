"""Apply --kernel and --local-size to an imported program."""

from __future__ import annotations

from dataclasses import replace

from clnb.errors import compile_error
from clnb.frontend.read import ImportedKernel, ImportedProgram
from clnb.interface.options import Options
from clnb.interface.records import Size3


def chosen_kernels(program: ImportedProgram, options: Options) -> tuple[ImportedKernel, ...]:
    names = [each.signature.name for each in program.kernels]
    for name in options.kernels:
        if name not in names:
            hint = f"the source has: {', '.join(names) or 'none'}"
            raise compile_error(f"--kernel names '{name}', and there is no such kernel", hint=hint)
    wanted, size = set(options.kernels or names), options.local_size
    kernels = (each for each in program.kernels if each.signature.name in wanted)
    return tuple(_with_size(each, size) if size else each for each in kernels)


def _with_size(kernel: ImportedKernel, size: Size3) -> ImportedKernel:
    signature = kernel.signature
    if signature.required_size not in (None, size):
        raise compile_error(
            f"'{signature.name}' requires work-groups of {signature.required_size}, "
            f"and --local-size is {size}",
            signature.location,
            "leave this kernel out, with --kernel",
        )
    return replace(kernel, signature=replace(signature, required_size=size))

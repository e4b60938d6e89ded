"""Apply --kernel, --local-size and --image-format to an imported program."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from clnb.errors import compile_error
from clnb.frontend.read import ImportedKernel, ImportedProgram
from clnb.interface.images import STORAGE_FORMATS, ImageFormat
from clnb.interface.layout import Signature
from clnb.interface.options import Options
from clnb.interface.records import ArgInfo, Size3


def chosen_kernels(program: ImportedProgram, options: Options) -> tuple[ImportedKernel, ...]:
    names = [each.signature.name for each in program.kernels]
    for name in options.kernels:
        if name not in names:
            hint = f"the source has: {', '.join(names) or 'none'}"
            raise compile_error(f"--kernel names '{name}', and there is no such kernel", hint=hint)
    formats = dict(options.image_formats)
    images = {arg.name for k in program.kernels for arg in k.signature.args if _is_storage(arg)}
    for name in formats:
        if name not in images:
            raise compile_error(
                f"--image-format names '{name}', which is no write_only or read_write image",
                hint=f"the source has: {', '.join(sorted(images)) or 'none'}",
            )
    wanted, size = set(options.kernels or names), options.local_size
    kernels = (_with_formats(k, formats) for k in program.kernels if k.signature.name in wanted)
    return tuple(_with_size(each, size) if size else each for each in kernels)


def _is_storage(arg: ArgInfo) -> bool:
    return arg.image is not None and not arg.image.sampled


def _with_formats(kernel: ImportedKernel, formats: Mapping[str, ImageFormat]) -> ImportedKernel:
    args = tuple(
        replace(arg, image=replace(arg.image, format=formats.get(arg.name)))
        if arg.image and _is_storage(arg)
        else arg
        for arg in kernel.signature.args
    )
    return replace(kernel, signature=replace(kernel.signature, args=args))


def refuse_unfit_formats(signature: Signature) -> None:
    """Expects the texel types that the kernel uses to be known."""
    for arg in signature.args:
        format, used = (arg.image.format, arg.image.elements) if arg.image else (None, ())
        if format and used and format.element not in used:
            fitting = (name for name, each in STORAGE_FORMATS.items() if each.element in used)
            raise compile_error(
                f"'{signature.name}' uses '{arg.name}' for {' and '.join(used)} texels, "
                f"and --image-format makes it {format.name}",
                signature.location,
                f"choose from {', '.join(fitting)}",
            )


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

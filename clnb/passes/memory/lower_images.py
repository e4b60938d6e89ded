"""Turn OpenCL's image functions into Vulkan's image instructions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from clnb.errors import ArgumentError
from clnb.interface.images import (
    FILTER_BITS,
    NORMALIZED_BIT,
    ImageInfo,
    sampler_addressing,
    sampler_filter,
)
from clnb.interface.records import ArgInfo
from clnb.ir.ops import IMAGE_ACCESSES, Op
from clnb.ir.rewriter import REMOVED, Rewriter
from clnb.ir.types import F32, I32, Type, vector
from clnb.ir.values import (
    NULL,
    Function,
    Instruction,
    Root,
    Value,
    Variable,
    float_constant,
    i32,
)
from clnb.passes.analysis.pointers import PointerAnalysis
from clnb.passes.analysis.usage import literal_sampler_mask
from clnb.passes.context import Context, binding_of

_HALF = float_constant(F32, 0.5)
_NAN_AS_HALF = float_constant(F32, 1.5 * 2**16)  # a half's top exponent, with a fraction
# Coordinates are clamped to these: llvmpipe turns them into 32-bit numbers that overflow.
_PAST_EVERY_SIDE, _PAST_EVERY_LAYER = 2**20, 2**16 - 1
_AXES = {"width": 0, "height": 1, "depth": 2, "array_size": -1}


def lower_images(function: Function, context: Context) -> None:
    """Afterwards there is no IMAGE_READ, IMAGE_WRITE or IMAGE_QUERY."""
    if any(arg.image for arg in context.kernel.args):
        _Images(function, context).run()


class _Images(Rewriter):
    def __init__(self, function: Function, context: Context) -> None:
        super().__init__(function)
        self.context = context
        self.pointers = PointerAnalysis(function)
        self.formats = {
            arg.ordinal: arg.image.format
            for arg in context.kernel.args
            if arg.image and arg.image.format
        } | dict(context.variant.image_formats if context.variant else ())
        self.masks = dict(context.variant.sampler_masks) if context.variant else {}
        self._variables: dict[tuple[tuple[int, int], str], Variable] = {}
        # A sampler argument has one binding, so if one image needs it normalized, all get it so.
        for read in function.instructions():
            if read.op is Op.IMAGE_READ and not all(
                self._info(image).takes_unnormalized_sampler
                for image in self.pointers.roots(read.operands[0])
            ):
                ordinals = (each.ordinal for each in self.pointers.roots(read.operands[1]))
                context.normalized_samplers.update(each for each in ordinals if each is not None)

    def _arg(self, root: Root) -> ArgInfo:
        assert root.ordinal is not None
        return self.context.kernel.args[root.ordinal]

    def _info(self, root: Root) -> ImageInfo:
        image = self._arg(root).image
        assert image
        return image

    def visit(self, instruction: Instruction) -> Value | None:
        if instruction.op not in IMAGE_ACCESSES:
            return None
        lower = {Op.IMAGE_READ: self._read, Op.IMAGE_WRITE: self._write}.get(
            instruction.op, self._query
        )
        values = self._for_each_root(instruction.operands[0], lambda root: lower(instruction, root))
        return self.build.pack(values) if values else REMOVED

    def _for_each_root(self, handle: Value, lower: Callable[[Root], list[Value]]) -> list[Value]:
        """Optimised IR can choose between handles, which Vulkan cannot: branch instead."""

        def from_(roots: list[Root]) -> list[Value]:
            if len(roots) == 1:
                return lower(roots[0])
            is_first = self.build.compare("eq", handle, roots[0])
            return self.build.if_else(is_first, lambda: lower(roots[0]), lambda: from_(roots[1:]))

        return from_(self.pointers.roots(handle))

    def _image(self, root: Root, element: str) -> Variable:
        """Each texel type needs a variable of its own, on the same binding."""
        arg, info = self._arg(root), self._info(root)
        decorations = {"write_only": ("NonReadable",), "read_write": ("Coherent",)}
        new = Variable(
            arg.name,
            "UniformConstant",
            F32 if element == "float" else I32,
            binding=binding_of(arg),
            decorations=decorations.get(arg.access_qualifier, ()),
            image=replace(info, elements=(element,)),
            # Many devices cannot read a storage image of unknown format.
            format=None if info.sampled else self.formats.get(arg.ordinal),
        )
        return self._variables.setdefault((binding_of(arg), element), new)

    def _element(self, root: Root) -> str:
        format = self.formats.get(self._arg(root).ordinal)
        return format.element if format else self._info(root).element

    def _is_other_type(self, root: Root, element: str) -> bool:
        """Accesses as a type that a known format does not have are dropped: Vulkan forbids them."""
        return self._arg(root).ordinal in self.formats and element != self._element(root)

    def _size(self, root: Root, element: str) -> list[Value]:
        info = self._info(root)
        type = vector(I32, info.dim + info.arrayed)
        return self.build.unpack(self.build.emit(Op.IMAGE_SIZE, type, [self._image(root, element)]))

    def _query(self, instruction: Instruction, root: Root) -> list[Value]:
        name, ordinal = instruction.name, self._arg(root).ordinal
        if name in _AXES:
            size = self._size(root, self._element(root))
            return [size[_AXES[name]] if _AXES[name] < len(size) else i32(1)]
        if ordinal in self.formats:
            return [i32(getattr(self.formats[ordinal], name))]
        return [self.context.pushed(self.build, name, ordinal=ordinal)]

    def _coordinates(self, instruction: Instruction, root: Root) -> list[Value]:
        info = self._info(root)
        return instruction.operands[2 : 2 + info.dim + info.arrayed]

    def _write(self, instruction: Instruction, root: Root) -> list[Value]:
        build, element, texel = self.build, instruction.name, instruction.operands[1]
        if self._is_other_type(root, element):
            return []
        format = self.formats.get(self._arg(root).ordinal)
        if format and element != "float" and format.bits < 32:
            # OpenCL saturates what does not fit a channel; Vulkan leaves that undefined.
            top = (1 << format.bits - (element == "int")) - 1
            name, low = ("SClamp", ~top) if element == "int" else ("UClamp", 0)
            texel = build.pack(
                [build.glsl(name, x, i32(low), i32(top)) for x in build.unpack(texel)]
            )
        is_half = format and (format.kind, format.bits) == ("float", 16)
        if is_half and self.context.target.spoils_large_half_texels:
            texel = build.pack([*map(self._just_past_halves, build.unpack(texel))])
        where = build.pack(self._coordinates(instruction, root))
        build.emit(Op.TEXEL_WRITE, instruction.type, (self._image(root, element), where, texel))
        return []

    def _just_past_halves(self, value: Value) -> Value:
        """A float from which SwiftShader makes the half that it should make of this one."""
        for predicate, end in (("ogt", 2.0**16), ("olt", -(2.0**16))):
            limit = float_constant(F32, end)
            is_past = self.build.compare_floats(predicate, value, limit)
            value = self.build.select(is_past, limit, value)
        is_nan = self.build.compare_floats("uno", value, value)
        return self.build.select(is_nan, _NAN_AS_HALF, value)

    def _read(self, instruction: Instruction, root: Root) -> list[Value]:
        build, element, type = self.build, instruction.name, instruction.type
        sampler, coordinates = instruction.operands[1], self._coordinates(instruction, root)
        if self._is_other_type(root, element):
            return build.unpack(build.zero(type))
        if sampler is NULL:
            operands = (self._image(root, element), build.pack(coordinates))
            return build.unpack(build.emit(Op.TEXEL_FETCH, type, operands))
        return self._for_each_root(
            sampler, lambda each: self._sample(root, each, element, coordinates, type)
        )

    def _sampler(self, root: Root, image: ImageInfo) -> Variable:
        if root.ordinal is None:
            mask = literal_sampler_mask(root, image)
            literal = next(s for s in self.context.program.literal_samplers if s.mask == mask)
            binding = literal.descriptor_set, literal.binding
        else:
            binding = binding_of(self._arg(root))
        new = Variable(root.name, "UniformConstant", I32, binding=binding, is_sampler=True)
        return self._variables.setdefault((binding, ""), new)

    def _sample(
        self, root: Root, sampler: Root, element: str, coordinates: Sequence[Value], type: Type
    ) -> list[Value]:
        build, info = self.build, self._info(root)
        mask = sampler.sampler_mask if sampler.ordinal is None else self.masks.get(sampler.ordinal)
        if mask is not None and sampler_filter(mask) == "linear":
            self._note_filtering(root, sampler, element)
        if mask is not None and self.context.variant and element != "float":
            return self._fetch_nearest(root, element, coordinates, mask, type)
        size = list(map(self._to_float, self._size(root, element)[: info.dim]))
        position = [self._position(x, n, mask) for x, n in zip(coordinates, size, strict=False)]
        operands = (
            self._image(root, element),
            self._sampler(sampler, info),
            build.pack(
                self._as_vulkan_takes(position, size, sampler, mask, info)
                + list(map(self._layer, coordinates[info.dim :]))
            ),
        )
        return build.unpack(build.emit(Op.TEXEL_SAMPLE, type, operands))

    def _note_filtering(self, root: Root, sampler: Root, element: str) -> None:
        if element != "float":
            raise ArgumentError(
                f"'{sampler.name}' has filter='linear', but the kernel reads integer texels of "
                f"'{root.name}' with it, and those cannot be filtered. Use filter='nearest'.",
                sampler.name,
            )
        self.context.filtered_images.add(self._arg(root).ordinal)

    def _position(self, x: Value, extent: Value, mask: int | None) -> Value:
        """A coordinate along one axis, as a float in the units of OpenCL's sampler."""
        is_index = x.type is I32
        if is_index:
            x = self._float(Op.FADD, self._to_float(x), _HALF)
        if mask is None:
            return x
        if is_index and mask & NORMALIZED_BIT:
            x = self._float(Op.FDIV, x, extent)
        elif not is_index and not mask & NORMALIZED_BIT and sampler_filter(mask) == "nearest":
            # This must be exact, but a GPU may first round the coordinate to 1/256 of a texel.
            x = self._centre(x)
        if "repeat" in sampler_addressing(mask):
            return x
        return self._clamp(x, -1, 2 if mask & NORMALIZED_BIT else _PAST_EVERY_SIDE)

    def _layer(self, layer: Value) -> Value:
        # Vulkan may round a half either way.
        whole = self._to_float(layer) if layer.type is I32 else self.build.glsl("RoundEven", layer)
        return self._clamp(whole, 0, _PAST_EVERY_LAYER)

    def _as_vulkan_takes(
        self,
        position: list[Value],
        size: list[Value],
        sampler: Root,
        mask: int | None,
        info: ImageInfo,
    ) -> list[Value]:
        """Normalize coordinates where the Vulkan sampler is normalized and OpenCL's is not.

        A texel's centre survives the division; a point on its edge might not.
        """
        build, context, ordinal = self.build, self.context, sampler.ordinal
        pairs = list(zip(position, size, strict=True))
        if mask is not None:
            is_forced = (
                not info.takes_unnormalized_sampler or ordinal in context.normalized_samplers
            )
            if is_forced and not mask & NORMALIZED_BIT:
                return [self._float(Op.FDIV, x, extent) for x, extent in pairs]
            return position
        if ordinal not in context.kernel.usage.samplers_on_3d:
            return position
        bits = context.pushed(build, "sampler_mask", ordinal=ordinal)
        is_normalized = build.compare("ne", build.bit_and(bits, NORMALIZED_BIT), 0)
        is_linear = build.compare("ne", build.bit_and(bits, FILTER_BITS["linear"]), 0)
        results = []
        for x, extent in pairs:
            scaled = self._float(Op.FDIV, build.select(is_linear, x, self._centre(x)), extent)
            results.append(build.select(is_normalized, x, scaled))
        return results

    def _fetch_nearest(
        self, root: Root, element: str, coordinates: Sequence[Value], mask: int, type: Type
    ) -> list[Value]:
        """Sample integer texels without Vulkan's sampler.

        That one has either a float or an integer border, and reading the other kind of image with
        it is undefined. One OpenCL sampler may serve both kinds.
        """
        build, dim, size = self.build, self._info(root).dim, self._size(root, element)
        indices = [self._index(x, n, mask) for x, n in zip(coordinates, size[:dim], strict=False)]
        layer = [build.emit(Op.FTOS, I32, (self._layer(each),)) for each in coordinates[dim:]]
        where = [
            build.glsl("SClamp", index, i32(0), build.sub(extent, 1))
            for index, extent in zip(indices + layer, size, strict=True)
        ]
        operands = (self._image(root, element), build.pack(where))
        texel = build.unpack(build.emit(Op.TEXEL_FETCH, type, operands))
        if sampler_addressing(mask) != "clamp":
            return texel
        inside = build.all_of([build.compare("ult", *p) for p in zip(indices, size, strict=False)])
        border = (0, 0, 0, self.formats[self._arg(root).ordinal].channels < 4)
        return [build.select(inside, x, i32(edge)) for x, edge in zip(texel, border, strict=True)]

    def _index(self, x: Value, size: Value, mask: int) -> Value:
        """The nearest texel along one axis, which may be outside the image."""
        build, addressing, extent = self.build, sampler_addressing(mask), self._to_float(size)
        if x.type is I32 and "repeat" not in addressing:
            return x
        x = self._position(x, extent, mask)
        if addressing == "repeat":
            x = self._float(Op.FSUB, x, build.glsl("Floor", x))
        elif addressing == "mirrored_repeat":
            periods = build.glsl("RoundEven", self._float(Op.FMUL, x, _HALF))
            x = build.glsl("FAbs", self._float(Op.FSUB, x, self._float(Op.FADD, periods, periods)))
        if mask & NORMALIZED_BIT:
            x = self._float(Op.FMUL, x, extent)
        return build.emit(Op.FTOS, I32, (build.glsl("Floor", x),))

    def _centre(self, x: Value) -> Value:
        return self._float(Op.FADD, self.build.glsl("Floor", x), _HALF)

    def _clamp(self, x: Value, low: float, high: float) -> Value:
        return self.build.glsl("FClamp", x, float_constant(F32, low), float_constant(F32, high))

    def _to_float(self, value: Value) -> Value:
        return self.build.emit(Op.STOF, F32, (value,))

    def _float(self, op: Op, left: Value, right: Value) -> Value:
        return self.build.emit(op, F32, (left, right))

"""Images and samplers as the user passes them."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from clnb.errors import ArgumentError
from clnb.interface.data_types import scalar_type
from clnb.interface.images import (
    ADDRESSING_BITS,
    FILTER_BITS,
    NORMALIZED_BIT,
    Geometry,
    ImageFormat,
)
from clnb.interface.records import ArgInfo
from clnb.runtime.arrays import DeviceArray, as_array, copy_to_device, is_tensor, overwrite
from clnb.runtime.storage.dlpack import read_tensor

if TYPE_CHECKING:
    from clnb.runtime.vulkan.textures import Texture, Textures

_serials = itertools.count()
_KINDS = {"f": "float", "i": "int", "u": "uint"}
_NORMALIZED_KINDS = {"i": "snorm", "u": "unorm"}
_DTYPES = "float32, float16, or 8-, 16- or 32-bit integers"
_WANTED = {
    "float": "float32 or float16 texels, or integers as clnb.Image(array, normalized=True)",
    "int": "int8, int16 or int32 texels, not normalized",
    "uint": "uint8, uint16 or uint32 texels, not normalized",
}


@dataclass(frozen=True)
class Sampler:
    """How a kernel's `sampler_t` reads an image."""

    normalized: bool = False
    addressing: str = "clamp_to_edge"
    filter: str = "nearest"

    def __post_init__(self) -> None:
        for name, choices in (("addressing", ADDRESSING_BITS), ("filter", FILTER_BITS)):
            if getattr(self, name) not in tuple(choices):
                message = (
                    f"A sampler's {name} is one of {', '.join(choices)}; got "
                    f"{getattr(self, name)!r}."
                )
                raise ArgumentError(message, name)
        if "repeat" in self.addressing and not self.normalized:
            raise ArgumentError(
                f"addressing={self.addressing!r} needs normalized=True.", "addressing"
            )


def sampler_mask(sampler: Sampler) -> int:
    bits = ADDRESSING_BITS[sampler.addressing] | FILTER_BITS[sampler.filter]
    return bits | NORMALIZED_BIT if sampler.normalized else bits


class ResidentTextures:
    """The Vulkan images of an `Image` that stays on the device, which owns this.

    There is one for each way that kernels read its axes. Texels are copied between them and the
    array only when a launch needs them elsewhere. Callers hold the device's lock.
    """

    def __init__(self, array: DeviceArray) -> None:
        self.serial = next(_serials)
        self._span, self._pool = array._span, array._context.textures
        self._textures: dict[Geometry, Texture] = {}
        self._current: set[Geometry] = set()  # those that hold the texels
        self._unsaved: Texture | None = None  # one that holds texels which the array lacks
        array._context.when_dropped(self, partial(_give_back, self._pool, self._textures))

    def texture(self, geometry: Geometry) -> Texture:
        if geometry not in self._textures:
            self._textures[geometry] = self._pool.take(geometry)
        return self._textures[geometry]

    def use(self, geometry: Geometry | None, is_written: bool) -> None:
        """Bring the texels into that texture, or with None into the array."""
        if geometry not in self._current:
            if self._unsaved:
                self._unsaved.copy_to(self._span)
                self._unsaved = None
            if geometry:
                self._textures[geometry].fill_from(self._span)
                self._current.add(geometry)
        if is_written and geometry:
            self._current, self._unsaved = {geometry}, self._textures[geometry]
        elif is_written:
            self._current = set()


def _give_back(pool: Textures, textures: dict[Geometry, Texture]) -> None:
    while textures:
        pool.give_back(textures.popitem()[1])


class Image:
    """An array, to be used as an image. Its axes: layers or depth, height, width, channels.

    With `normalized=True`, integers are read as fractions of their largest value. A numpy array
    is updated in place. `clnb.to_device(image)` gives an image that stays on the device.
    """

    def __init__(self, array: ArrayLike | DeviceArray, normalized: bool = False) -> None:
        if isinstance(array, Image):  # np.asarray would copy it, and writes would be lost
            message = f"Image takes an array; it got {array!r}. Pass that as it is, or its .get()."
            raise ArgumentError(message, "array")
        # A tensor is kept as it is, and a launch finds its memory.
        self._array: Any = array if is_tensor(array) else as_array(array)
        self._like = read_tensor(array, "array").layout if is_tensor(array) else None
        self._normalized = bool(normalized)
        self._resident: ResidentTextures | None = None

    def _move_to_device(self) -> None:
        self._array = copy_to_device(self._array)
        self._resident = ResidentTextures(self._array)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._like or self._array).shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return (self._like or self._array).dtype

    @property
    def normalized(self) -> bool:
        return self._normalized

    def get(self) -> NDArray[Any]:
        """A copy of the texels, once the launches so far are done."""
        if not isinstance(self._array, DeviceArray):
            return np.array(as_array(self._array), order="C")
        with self._array._context.lock():
            if self._resident:
                self._resident.use(None, is_written=False)
            return self._array.get()

    def set(self, array: ArrayLike) -> None:
        """Replace the texels with those of an array of the same shape and dtype."""
        array = as_array(array)
        if isinstance(self._array, DeviceArray):
            with self._array._context.lock():
                if self._resident:
                    self._resident.use(None, is_written=True)
                self._array.set(array)
        elif (array.shape, array.dtype) == (self.shape, self.dtype):
            overwrite(self._array, array)
        else:
            message = f"{self!r} cannot be set from {array.dtype} of shape {array.shape}."
            raise ArgumentError(message, "array")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an image cannot be read without a copy")
        return np.asarray(self.get(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return Image, (self.get(), self._normalized)

    def __repr__(self) -> str:
        return f"Image(shape={self.shape}, dtype={self.dtype}, normalized={self._normalized})"


@overload
def to_device(array: Image) -> Image: ...
@overload
def to_device(array: ArrayLike) -> DeviceArray: ...
def to_device(array: ArrayLike | Image) -> DeviceArray | Image:
    """Copy an array, or an `Image`, to the current device, where it stays between launches."""
    if not isinstance(array, Image):
        return copy_to_device(array)
    resident = Image(np.asarray(array), array.normalized)
    resident._move_to_device()
    return resident


def image_geometry(arg: ArgInfo, image: Image) -> Geometry:
    info, shape = arg.image, image.shape
    assert info

    def refuse(takes: str, fix: str = "") -> ArgumentError:
        got = f"{image.dtype} of shape {shape}{', normalized' if image.normalized else ''}"
        return ArgumentError(
            f"'{arg.name}' is {arg.type_name} and takes {takes}; it got {got}. {fix}".strip(),
            arg.name,
        )

    axes = ["depth", "height", "width"][-info.dim :]
    if info.arrayed:
        axes.insert(0, "layers")
    if len(shape) not in (len(axes), len(axes) + 1):
        fix = "Reshape it, or change the parameter's type."
        raise refuse(f"the axes ({', '.join(axes)}), and then 1, 2 or 4 channels", fix)
    channels = shape[-1] if len(shape) > len(axes) else 1
    if channels not in (1, 2, 4):
        opaque = np.iinfo(image.dtype).max if image.dtype.kind in "iu" else 1
        fix = f"Add a fourth channel: np.insert(array, 3, {opaque}, axis=-1)."
        raise refuse(f"1, 2 or 4 channels after ({', '.join(axes)})", fix if channels == 3 else "")
    if 0 in shape:
        raise refuse("at least one texel")

    kind, bits = _KINDS.get(image.dtype.kind), 8 * image.dtype.itemsize
    fitting = kind if kind and (kind in info.elements or not info.elements) else info.element
    conversion = f"Convert it, as with .astype(np.{fitting}32)."
    if kind is None or bits > 32 or not image.dtype.isnative:
        raise refuse(_DTYPES, conversion)
    if image.normalized and kind != "float":
        if bits > 16:
            fix = "Divide it by its largest value, and pass that as float32."
            raise refuse("normalized texels of 8 or 16 bits only", fix)
        kind = _NORMALIZED_KINDS[image.dtype.kind]
    format = ImageFormat(kind, bits, channels)
    if info.elements and format.element not in info.elements:
        is_only_flag = _KINDS[image.dtype.kind] in info.elements
        if fitting == "float" and bits <= 16:  # a plain cast would give 0 to 255, not 0 to 1
            conversion = "normalized=True scales them to at most 1; .astype(np.float32) does not."
        fix = "Leave out normalized=True." if is_only_flag else conversion
        raise refuse(", or ".join(_WANTED[element] for element in info.elements), fix)
    if info.format and format != info.format:
        declared = info.format
        dtype = scalar_type(declared.scalar_name).dtype
        scaled = ", normalized" if declared.kind.endswith("norm") else ""
        takes = f"the format {declared.name} alone: {declared.channels} {dtype} a texel{scaled}"
        raise refuse(takes)
    sides = shape[len(axes) - info.dim : len(axes)]
    width, height, depth = [*reversed(sides), 1, 1][:3]
    layers = shape[0] if info.arrayed else 1
    return Geometry(info.dim, info.arrayed, info.buffer, (width, height, depth), layers, format)

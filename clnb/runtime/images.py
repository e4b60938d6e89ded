"""Images and samplers as the user passes them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from clnb.errors import ArgumentError
from clnb.interface.images import ADDRESSING_BITS, FILTER_BITS, NORMALIZED_BIT, ImageFormat
from clnb.interface.records import ArgInfo, Size3
from clnb.runtime.arrays import DeviceArray, copy_to_device
from clnb.runtime.masks import refuse_masked

if TYPE_CHECKING:
    from clnb.runtime.textures import Texture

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
    return bits | NORMALIZED_BIT * bool(sampler.normalized)


class Geometry(NamedTuple):
    """How one parameter reads an array's axes."""

    dim: int
    arrayed: bool
    buffer: bool
    extent: Size3  # width, height, depth
    layers: int
    format: ImageFormat

    @property
    def nbytes(self) -> int:
        return math.prod(self.extent) * self.layers * self.format.channels * self.format.bits // 8


class Image:
    """An array, to be used as an image. Its axes: layers or depth, height, width, channels.

    With `normalized=True`, integers are read as fractions of their largest value. A numpy array
    is updated in place. `clnb.to_device(image)` gives an image that stays on the device.
    """

    def __init__(self, array: ArrayLike | DeviceArray, normalized: bool = False) -> None:
        if isinstance(array, Image):  # np.asarray would copy it, and writes would be lost
            message = f"Image takes an array; it got {array!r}. Pass that as it is, or its .get()."
            raise ArgumentError(message, "array")
        refuse_masked(array, "array")
        self._array = array if isinstance(array, DeviceArray) else np.asarray(array)
        self._normalized = bool(normalized)
        # Only of an image that owns its device array: the Vulkan image, and which one is newer.
        self._is_resident = False
        self._texture: Texture | None = None
        self._texture_is_newer = False

    def __del__(self) -> None:
        if getattr(self, "_texture", None):
            self._drop_texture()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._array.dtype

    @property
    def normalized(self) -> bool:
        return self._normalized

    def get(self) -> NDArray[Any]:
        """A copy of the texels, once the launches so far are done."""
        if not isinstance(self._array, DeviceArray):
            return self._array.copy()
        with self._array._context.lock():
            self._save_texture()
            return self._array.get()

    def set(self, array: ArrayLike) -> None:
        """Replace the texels with those of an array of the same shape and dtype."""
        array = np.asarray(array)
        if isinstance(self._array, DeviceArray):
            with self._array._context.lock():
                # In this order, a refusal or an interrupt leaves the texels in the array.
                self._save_texture()
                self._drop_texture()
                self._array.set(array)
        elif (array.shape, array.dtype) == (self.shape, self.dtype):
            self._array[...] = array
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

    def _save_texture(self) -> None:
        if self._texture and self._texture_is_newer and isinstance(self._array, DeviceArray):
            self._texture.copy_to(self._array._buffer)
            self._texture_is_newer = False

    def _drop_texture(self) -> None:
        # A finalizer calls this, maybe at exit, when the module's globals are gone.
        if texture := self._texture:
            context = self._array._context  # type: ignore[union-attr]
            self._texture, self._texture_is_newer = None, False
            context.released.append(lambda: context.textures.give_back(texture))

    def _resident_texture(self, geometry: Geometry) -> Texture | None:
        """The Vulkan image for this reading of the axes. A buffer image has none."""
        assert isinstance(self._array, DeviceArray)
        if self._texture is None or self._texture.geometry != geometry:
            self._save_texture()
            self._drop_texture()
            if not geometry.buffer:
                texture = self._array._context.textures.take(geometry)
                texture.fill_from(self._array._buffer)
                self._texture = texture
        return self._texture


@overload
def to_device(array: Image) -> Image: ...
@overload
def to_device(array: ArrayLike) -> DeviceArray: ...
def to_device(array: ArrayLike | Image) -> DeviceArray | Image:
    """Copy an array, or an `Image`, to the current device, where it stays between launches."""
    if not isinstance(array, Image):
        return copy_to_device(array)
    resident = Image(copy_to_device(array), array.normalized)
    resident._is_resident = True
    return resident


def image_geometry(arg: ArgInfo, image: Image) -> Geometry:
    info, shape = arg.image, image.shape
    assert info

    def refuse(takes: str, fix: str = "") -> ArgumentError:
        got = f"{image.dtype} of shape {shape}{', normalized' * image.normalized}"
        return ArgumentError(
            f"'{arg.name}' is {arg.type_name} and takes {takes}; it got {got}. {fix}".strip(),
            arg.name,
        )

    axes = ["layers"] * info.arrayed + ["depth", "height", "width"][-info.dim :]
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
        fix = "Leave out normalized=True." if is_only_flag else conversion
        raise refuse(", or ".join(_WANTED[element] for element in info.elements), fix)
    width, height, depth, *_ = *shape[info.arrayed : len(axes)][::-1], 1, 1
    layers = shape[0] if info.arrayed else 1
    return Geometry(info.dim, info.arrayed, info.buffer, (width, height, depth), layers, format)

"""Validate a launch's arguments against the kernel's parameters, before anything runs."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clnb.errors import ArgumentError
from clnb.interface.images import Geometry
from clnb.interface.records import BUFFER_KINDS, POD_KINDS, ArgInfo
from clnb.runtime.arrays import DeviceArray, Shape, as_array, is_tensor, plain_layout
from clnb.runtime.by_value import describe, pack_value, with_shortcut
from clnb.runtime.dtypes import complex_dtype, misplaced_field, same_layout
from clnb.runtime.images import Image, Sampler, image_geometry, sampler_mask
from clnb.runtime.masks import refuse_masked
from clnb.runtime.storage.layouts import Layout, merge_axes

Array = NDArray[Any] | DeviceArray
_OVERLAP_EFFORT = 1_000_000


class Local:
    """Local memory for each work-group: `Local(nbytes)`, or `Local(shape, dtype)`."""

    def __init__(self, size: Shape, dtype: DTypeLike | None = None) -> None:
        if dtype is None and isinstance(size, tuple | list):
            raise ArgumentError("Local takes a number of bytes, or a shape and a dtype.", "dtype")
        shape, element = plain_layout(size, np.uint8 if dtype is None else dtype)
        self._key = "local", math.prod(shape) * element.itemsize

    @property
    def nbytes(self) -> int:
        return int(self._key[1])

    def __repr__(self) -> str:
        return f"Local({self.nbytes})"


class Raw:
    """An array's bytes as they lie, for a pointer or a by-value parameter, with no dtype check."""

    def __init__(self, array: Any) -> None:
        if isinstance(array, memoryview) and not array.c_contiguous:
            array = np.asarray(array)
        elif isinstance(array, bytes | bytearray | memoryview):
            array = np.frombuffer(array, np.uint8)
        elif isinstance(array, np.generic):
            array = np.asarray(array)
        is_plain = isinstance(array, np.ndarray | DeviceArray) and not array.dtype.hasobject
        if not is_plain and not is_tensor(array):
            raise ArgumentError(
                f"Raw takes an array of plain data; it got {describe(array)}.", "array"
            )
        self.array: Array = array

    @property
    def _in_memory_order(self) -> Array:
        """A view whose C order is that of the memory. An array with gaps keeps its own order."""
        array = as_array(self.array) if is_tensor(self.array) else self.array
        if _is_contiguous(array):
            return array
        view = array.transpose(np.argsort(array.strides)[::-1])
        return view if _is_contiguous(view) else array

    def __repr__(self) -> str:
        return f"Raw({describe(self.array)})"


def _is_contiguous(array: Array) -> bool:
    return (
        array._layout.is_contiguous if isinstance(array, DeviceArray) else array.flags.c_contiguous
    )


class BoundImage(NamedTuple):
    """An image argument, and how its parameter reads it."""

    image: Image
    geometry: Geometry


# What a parameter's validator gives: bytes for a by-value one, an array or None for a buffer, a
# size for local memory, a mask for a sampler, and a BoundImage for an image.
Validated = Any


def validator(arg: ArgInfo) -> Callable[[Any], Validated]:
    if arg.kind in POD_KINDS:
        return _value_validator(arg)
    if arg.kind in BUFFER_KINDS:
        return _buffer_validator(arg)
    if arg.kind != "local" and arg.kind != "sampler" and not arg.image:
        return lambda value: None  # a module from elsewhere tells nothing of what it does not use
    validate = {"local": _validate_local, "sampler": _validate_sampler}.get(
        arg.kind, _validate_image
    )
    return lambda value: validate(arg, value)


def _refuse(arg: ArgInfo, takes: str, value: object, fix: str = "") -> ArgumentError:
    space = f"{arg.address_space} " if arg.type_name.endswith("*") else ""
    message = (
        f"'{arg.name}' is {space}{arg.type_name} and takes {takes}; it got {describe(value)}. {fix}"
    )
    return ArgumentError(message.strip(), arg.name)


def _value_validator(arg: ArgInfo) -> Callable[[Any], bytes]:
    type = arg.data_type
    sizes = (arg.size, type.reported_size if type else arg.size)

    def validate(value: Any) -> bytes:
        if type and value.__class__ is not Raw:
            return pack_value(type, value, arg.name)
        # A module from elsewhere may tell only the size, so the value must bring its own type.
        array = value._in_memory_order if isinstance(value, Raw) else value
        refuse_masked(array, arg.name)
        if not isinstance(array, np.ndarray | np.generic | DeviceArray) or array.dtype.hasobject:
            raise _refuse(
                arg, "a numpy value", value, "Its type is not known, so say it, as in np.int32(1)."
            )
        if array.nbytes not in sizes:
            raise _refuse(arg, f"{arg.size} bytes", array, f"That has {array.nbytes} bytes.")
        return np.asarray(array).tobytes().ljust(arg.size, b"\0")

    return with_shortcut(type, validate) if type and type.kind == "scalar" else validate


def _buffer_validator(arg: ArgInfo) -> Callable[[Any], Array | None]:
    type = arg.data_type
    element = type.dtype.base if type else None
    lanes = type.dtype.shape if type else ()

    def validate(value: Any) -> Array | None:
        is_raw = value.__class__ is Raw
        array = value._in_memory_order if is_raw else value
        if array.__class__ is not DeviceArray:
            if array is None:
                return None
            if not isinstance(array, np.ndarray) or array.dtype.hasobject:
                fix = _how_to_make_an_array(arg, value)
                raise _refuse(arg, "a numpy array or a DeviceArray", value, fix)
            refuse_masked(array, arg.name)
            validate_writable(arg, array, array.flags.writeable)
        if not is_raw and element is not None and (lanes or array.dtype != element):
            _validate_elements(arg, array)
        return array  # type: ignore[no-any-return]

    return validate


def _spell(arg: ArgInfo) -> str:
    """The dtype that a buffer takes, as Python code."""
    if arg.dtype is None:
        return "dtype=..."
    element = arg.dtype.base
    return f"kernel.args[{arg.ordinal}].dtype" if element.kind == "V" else f"np.{element.name}"


def _takes_bytes(arg: ArgInfo) -> bool:
    return arg.dtype is not None and arg.dtype.base in (np.int8, np.uint8)


def _how_to_make_an_array(arg: ArgInfo, value: object) -> str:
    if isinstance(value, str | bytes | bytearray) and _takes_bytes(arg):
        data = "bytearray(text.encode())" if isinstance(value, str) else "bytearray(data)"
        return f"Use np.frombuffer({data}, {_spell(arg)})."
    if isinstance(value, list | tuple) and not any(isinstance(v, str | bytes) for v in value):
        return f"Use np.array(..., {_spell(arg)}), and keep it to read the results."
    return ""


def _fits(array: NDArray[Any], integer: np.dtype[Any]) -> bool:
    """Whether astype keeps the values. Between integers of one size it keeps the bits."""
    if array.dtype.kind in "iu" and array.itemsize == integer.itemsize:
        return True
    with np.errstate(invalid="ignore"):
        return array.dtype.kind in "biuf" and bool((array.astype(integer) == array).all())


def _how_to_convert(arg: ArgInfo, array: Array) -> str:
    """Advice that keeps the values. astype parses text, and fills a struct by position."""
    assert arg.dtype is not None
    given, element, pair = array.dtype, arg.dtype.base, complex_dtype(arg.dtype)
    if given.kind == "c" and pair is not None:
        call = f".astype(np.{pair.name})"
    elif element.kind == "V":
        field = misplaced_field(given, element)
        cause = f"Its field '{field}' lies elsewhere than the struct's. " if field else ""
        return f"{cause}Make the array with dtype={_spell(arg)}, and fill its fields by name."
    elif given.kind == "U" and _takes_bytes(arg):
        return "It holds text: encode it with np.char.encode(array)."
    elif given.kind in "SU":
        return "It holds text. clnb.Raw(array) passes its bytes."
    elif given.kind == "c":
        return "It holds complex numbers: pass one part, or declare a float2 or double2 pointer."
    elif given.kind == "V":
        return "It holds records: pass one field, or clnb.Raw(array) for their bytes."
    elif isinstance(array, np.ndarray) and element.kind in "iu" and not _fits(array, element):
        return f"It holds values that {element} cannot: change them, or the pointer's type."
    else:
        call = f".astype({_spell(arg)})"
    keep = ", and keep that array to read the results" if arg.written else ""
    return f"Convert it with {call}{keep}."


def _validate_elements(arg: ArgInfo, array: Array) -> None:
    type = arg.data_type
    assert type
    element = type.dtype.base
    if same_layout(array.dtype, type.dtype):
        return
    if array.dtype.kind == "S" and _takes_bytes(arg):
        if array.nbytes % type.size:
            raise _refuse(arg, f"a multiple of {type.size} bytes", array)
        return
    if (type.element or type).signless and array.dtype == f"u{element.itemsize}":
        element = array.dtype
    if not same_layout(array.dtype, element):
        layout = f"items of {element.itemsize} bytes laid out as {element}"
        takes = layout if element.names else f"an array of {element}"
        raise _refuse(arg, takes, array, _how_to_convert(arg, array))
    slots = type.size // element.itemsize
    if type.kind == "vector" and type.count == 3 and len(array.shape) > 1 and array.shape[-1] == 3:
        fix = "Pad the last axis to 4, or declare a scalar pointer and use vload3 and vstore3."
        raise _refuse(arg, "4 numbers for each element, the last unused", array, fix)
    if array.size % slots:
        raise _refuse(arg, f"a multiple of {slots} numbers", array)
    if not _rows_are_whole(array.shape, slots):
        fix = (
            f"Pad the last axis to a multiple of {slots}, or declare a scalar pointer. If "
            "elements are meant to span rows, flatten the array."
        )
        raise _refuse(arg, f"a last axis that holds whole elements of {slots} numbers", array, fix)


def _rows_are_whole(shape: tuple[int, ...], slots: int) -> bool:
    """Whether a row is whole elements, or the last axes are just one, as 4 x 4 is a float16."""
    sizes = [size for size in reversed(shape) if size != 1] or [1]
    return 0 in sizes or sizes[0] % slots == 0 or slots in accumulate(sizes, operator.mul)


def validate_writable(arg: ArgInfo, array: NDArray[Any] | Layout, is_writable: bool) -> None:
    if not arg.written:
        return
    if not is_writable:
        message = (
            f"The kernel writes '{arg.name}', but its array is read-only. Pass a .copy() of it."
        )
        raise ArgumentError(message, arg.name)
    if array.nbytes and _overlaps_itself(array):
        message = f"The kernel writes '{arg.name}', but its elements overlap. Pass a .copy() of it."
        raise ArgumentError(message, arg.name)


def _overlaps_itself(array: NDArray[Any] | Layout) -> bool:
    reach = itemsize = array.dtype.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < reach:  # interleaved axes: only the offsets themselves can tell
            steps = (np.arange(n) * s for n, s in zip(array.shape, array.strides, strict=True))
            offsets = np.sort(reduce(np.add.outer, steps), axis=None)
            return bool((np.diff(offsets) < itemsize).any())
        reach += stride * (size - 1)
    return False


def _validate_local(arg: ArgInfo, value: object) -> int:
    if not isinstance(value, Local):
        raise _refuse(arg, "clnb.Local(nbytes) or clnb.Local(shape, dtype)", value)
    if value.nbytes < arg.element_size:
        raise _refuse(arg, f"at least {arg.element_size} bytes, for one element", value)
    return value.nbytes


def _validate_sampler(arg: ArgInfo, value: object) -> int:
    if not isinstance(value, Sampler):
        raise _refuse(arg, "a clnb.Sampler", value)
    return sampler_mask(value)


def _validate_image(arg: ArgInfo, value: object) -> BoundImage:
    if isinstance(value, np.ndarray | DeviceArray):
        refuse_masked(value, arg.name)
        value = Image(value)
    if not isinstance(value, Image):
        raise _refuse(arg, "a clnb.Image or an array", value)
    if isinstance(value._array, np.ndarray):
        validate_writable(arg, value._array, value._array.flags.writeable)
    return BoundImage(value, image_geometry(arg, value))


def unwrapped(value: Any) -> Any:
    """The array that an `Image` or a `Raw` was given. Any other argument is itself."""
    if isinstance(value, Image):
        return value._array
    return value.array if isinstance(value, Raw) else value


def memory_of(value: Any) -> Any:
    """The array behind an argument, with its elements in the order that a kernel sees."""
    return value._in_memory_order if isinstance(value, Raw) else unwrapped(value)


def find_owners(arrays: Sequence[tuple[ArgInfo, Array]]) -> list[int]:
    """For each array, the index of the first that is the same memory. Refuses partial overlap."""
    owners = list(range(len(arrays)))
    for index, (arg, array) in enumerate(arrays):
        for earlier, (other_arg, other) in enumerate(arrays[:index]):
            if array is not other and not _may_share_memory(array, other):
                continue
            if array is other or _placement(array) == _placement(other):
                owners[index] = min(owners[index], earlier)
            elif (arg.written or other_arg.written) and _share_elements(array, other):
                written = arg if arg.written else other_arg
                raise ArgumentError(
                    f"'{other_arg.name}' and '{arg.name}' share some elements, and the kernel "
                    f"writes '{written.name}'. Pass the same array for both, or a .copy() for one.",
                    arg.name,
                )
    return owners


def _may_share_memory(one: Array, other: Array) -> bool:
    if isinstance(one, DeviceArray) and isinstance(other, DeviceArray):
        return one._storage is other._storage
    if isinstance(one, DeviceArray) or isinstance(other, DeviceArray):
        return False
    return bool(np.may_share_memory(one, other))


def _placement(array: Array) -> object:
    """Equal for views of the same bytes in the same order, whatever their shapes and dtypes."""
    is_on_device = isinstance(array, DeviceArray)
    start = array._layout.offset if is_on_device else array.ctypes.data  # type: ignore[union-attr]
    return start, merge_axes((*array.shape, array.itemsize), (*array.strides, 1))


def _share_elements(one: Array, other: Array) -> bool:
    def located(array: Array) -> Any:
        return array._layout.stand_in() if isinstance(array, DeviceArray) else array

    try:
        return bool(np.shares_memory(located(one), located(other), max_work=_OVERLAP_EFFORT))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True

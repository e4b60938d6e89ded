"""Arrays that stay on the device."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike, NDArray

from clnb.errors import ArgumentError
from clnb.interface import hooks
from clnb.runtime.devices import open_device
from clnb.runtime.masks import refuse_masked
from clnb.runtime.storage.dlpack import CPU, Version, is_on_cuda, read_tensor
from clnb.runtime.storage.forms import ArrayForm, find_form
from clnb.runtime.storage.layouts import Layout
from clnb.runtime.storage.lending import dlpack_device, lend
from clnb.runtime.storage.storage import Storage
from clnb.runtime.storage.tensors import TensorArrays

if TYPE_CHECKING:
    from clnb.runtime.context import DeviceContext
    from clnb.runtime.vulkan.memory import Span

_serials = itertools.count()

Shape = int | Sequence[int] | NDArray[np.integer[Any]]
Axis = int | tuple[int, ...] | None


def plain_layout(shape: Shape, dtype: DTypeLike) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Check a shape and a dtype. A vector's dtype adds an axis, as it does in numpy."""
    try:
        dtype = np.dtype(dtype)
        given: Any = shape if np.iterable(shape) else [shape]
        sizes = tuple(map(operator.index, given))
    except TypeError as error:
        raise ArgumentError(
            f"A shape of whole numbers and a numpy dtype are needed: {error}."
        ) from None
    if min(sizes, default=0) < 0:
        raise ArgumentError(f"The shape {sizes} has a negative size.", "shape")
    if dtype.hasobject or not dtype.isnative or not dtype.itemsize:
        raise ArgumentError(
            f"A device cannot hold the dtype {dtype}; use a plain numeric one.", "dtype"
        )
    return sizes + dtype.shape, dtype.base


@cache
def _operations() -> Any:
    """What takes a kernel, and so the compiler: the module `operations` of the arrays' room."""
    return hooks.call("array_operations")


class DeviceArray(NDArrayOperatorsMixin):
    """An array in the device's memory, or a view of one. It has numpy's meaning for numpy's names.

    `to_device`, `empty`, `zeros` and `full` make one.
    """

    __hash__ = object.__hash__

    def __init__(self, shape: Shape, dtype: DTypeLike) -> None:
        layout = Layout.packed(*plain_layout(shape, dtype))
        self._place(Storage(open_device(), layout.nbytes), layout)

    def _place(self, storage: Storage, layout: Layout, form: ArrayForm | None = None) -> None:
        self._storage, self._layout = storage, layout
        self._context: DeviceContext = storage.context
        self._status = storage.status
        self._form = form or find_form(storage.context, layout, storage.span.nbytes)
        # A struct's fields can be renamed, so only the array itself vouches for them.
        self._layout_key = next(_serials) if layout.dtype.names else self._form

    @classmethod
    def _over(cls, storage: Storage, layout: Layout) -> DeviceArray:
        array = cls.__new__(cls)
        array._place(storage, layout)
        return array

    @classmethod
    def _on(
        cls, context: DeviceContext, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> DeviceArray:
        """A new array on that device, whose contents are not set."""
        layout = Layout.packed(shape, dtype)
        return cls._over(Storage(context, layout.nbytes), layout)

    @classmethod
    def _of_form(cls, form: ArrayForm) -> DeviceArray:
        """A new array of numbers, whose contents are not set."""
        array = cls.__new__(cls)
        array._place(Storage(form.context, form.storage_bytes), form.layout, form)
        return array

    def _view(self, layout: Layout) -> DeviceArray:
        return DeviceArray._over(self._storage, layout)

    def _new(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> DeviceArray:
        return DeviceArray._on(self._context, shape, dtype)

    @property
    def _key(self) -> object:
        """Equal for arrays that a launch cannot tell apart. None while its memory is lent."""
        key = self._storage.key
        return key and (key, self._layout_key)

    @property
    def _span(self) -> Span:
        """Of a contiguous array."""
        return self._storage.span.part(self._layout.offset, self._layout.nbytes)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._layout.dtype

    @property
    def strides(self) -> tuple[int, ...]:
        return self._layout.strides

    @property
    def ndim(self) -> int:
        return len(self._layout.shape)

    @property
    def size(self) -> int:
        return math.prod(self._layout.shape)

    @property
    def itemsize(self) -> int:
        return self._layout.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self._layout.nbytes

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of an array with no axes")
        return self.shape[0]

    # Views

    def __getitem__(self, key: Any) -> Any:
        layout = self._layout.indexed(key)
        if layout is None:
            chosen = self.get()[_on_host(key)]
            return self._uploaded(chosen) if isinstance(chosen, np.ndarray) else chosen
        view = self._view(layout)
        indices = key if isinstance(key, tuple) else (key,)
        is_element = not layout.shape and ... not in indices and not isinstance(key, str)
        return view._read_only_download()[()] if is_element else view

    def __iter__(self) -> Iterator[Any]:
        rows = range(len(self))
        return iter(self._read_only_download()) if self.ndim == 1 else (self[row] for row in rows)

    def _read_only_download(self) -> NDArray[Any]:
        """numpy's struct scalars are views, so `d[0]["x"] = 1` would else be lost in silence."""
        values = self.get()
        values.flags.writeable = False
        return values

    def __contains__(self, value: object) -> bool:
        return bool((self == value).any())

    def transpose(self, *axes: Any) -> DeviceArray:
        return self._view(self._layout.transposed(*axes))

    @property
    def T(self) -> DeviceArray:
        return self.transpose()

    def reshape(self, *shape: Any, order: str = "C") -> DeviceArray:
        """A view where the strides allow one, and otherwise a copy."""
        if self._is_fortran(order):
            sizes = self._layout._shape_only().reshape(*shape).shape
            return self.T.reshape(sizes[::-1]).T
        layout = self._layout.reshaped(*shape)
        return self._view(layout) if layout else self.copy().reshape(*shape)

    def ravel(self, order: str = "C") -> DeviceArray:
        """A view of a contiguous array, and a copy of any other."""
        return (self.T if self._is_fortran(order) else self)._contiguous().reshape(-1)

    def _is_fortran(self, order: str) -> bool:
        if order not in ("C", "F"):
            raise ValueError(f"A device array takes order='C' or 'F'; it got {order!r}.")
        return order == "F"

    def view(self, dtype: DTypeLike | None = None) -> DeviceArray:
        """The same bytes, seen as another dtype."""
        if dtype is None:
            return self._view(self._layout)
        plain_layout((), dtype)
        return self._view(self._layout.viewed_as(np.dtype(dtype)))

    # Copies on the device

    def __setitem__(self, key: Any, value: Any) -> None:
        if layout := self._layout.indexed(key):
            _operations().assign(self._view(layout), value)
        else:
            whole = self.get()
            whole[_on_host(key)] = _on_host(value)
            self.set(whole)

    def fill(self, value: Any) -> None:
        if np.ndim(value) and not self.dtype.names:
            raise ValueError("fill takes one value. Use array[...] = values for several.")
        _operations().assign(self, value)

    def copy(self) -> DeviceArray:
        """In C order."""
        return self.astype(self.dtype)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> DeviceArray:
        shape, element = plain_layout(self.shape, dtype)
        if not copy and element == self.dtype:
            return self
        result = self._new(shape, element)
        _operations().assign(result, self)
        return result

    def _cleared(self) -> DeviceArray:
        """Itself, as zeros. It must be a new array."""
        with self._context.lock():
            self._context.transfers.clear([self._span])
        return self

    def _contiguous(self) -> DeviceArray:
        return self if self._layout.is_contiguous else self.copy()

    # Arithmetic and reductions. numpy's mixin turns each operator into a call of its ufunc.

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        return _operations().call_ufunc(ufunc, method, inputs, keywords)

    def __array_function__(
        self, function: Any, types: Collection[type], args: Any, keywords: dict[str, Any]
    ) -> Any:
        return _operations().call_function(function, types, args, keywords)

    def _reduce(
        self, name: str, axis: Axis, out: Any, keepdims: bool, dtype: Any = None, **others: Any
    ) -> Any:
        return _operations().reduce(self, name, axis, dtype, out, keepdims, others)

    def sum(
        self,
        axis: Axis = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        **others: Any,
    ) -> Any:
        return self._reduce("sum", axis, out, keepdims, dtype, **others)

    def mean(
        self,
        axis: Axis = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        **others: Any,
    ) -> Any:
        return self._reduce("mean", axis, out, keepdims, dtype, **others)

    def min(self, axis: Axis = None, out: Any = None, keepdims: bool = False, **others: Any) -> Any:
        return self._reduce("min", axis, out, keepdims, **others)

    def max(self, axis: Axis = None, out: Any = None, keepdims: bool = False, **others: Any) -> Any:
        return self._reduce("max", axis, out, keepdims, **others)

    def any(self, axis: Axis = None, out: Any = None, keepdims: bool = False, **others: Any) -> Any:
        return self._reduce("any", axis, out, keepdims, **others)

    def all(self, axis: Axis = None, out: Any = None, keepdims: bool = False, **others: Any) -> Any:
        return self._reduce("all", axis, out, keepdims, **others)

    def dot(self, other: ArrayLike, out: Any = None) -> Any:
        product = _operations().dot(self, other)
        if out is None:
            return product
        if (out.shape, out.dtype) != (product.shape, product.dtype):
            raise ValueError(f"out must be {product.dtype} of shape {product.shape}")
        out[...] = product
        return out

    def cumsum(
        self, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
    ) -> Any:
        return _operations().cumsum(self, axis, dtype, out)

    # To and from the host

    def get(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Wait for the launches so far, and copy the contents into `out` or a new numpy array."""
        if out is None:
            out = np.empty(self.shape, self.dtype)
        elif not isinstance(out, np.ndarray) or not out.flags.writeable:
            raise ArgumentError("out takes a numpy array that can be written.", "out")
        else:
            self._require_like(out, "out")
            with self._context.lock():  # so that a fault leaves it as it was
                self._context.outcomes.raise_for_arrays([self._status])
        source = self.copy() if self._storage.has_lent(out) else self._contiguous()
        context = self._context
        with context.lock():
            source._storage.wait_for_borrowers()
            context.transfers.download([(source._span, out)])
            context.outcomes.wait()
            context.outcomes.raise_for_arrays([self._status])
        return out

    def set(self, array: ArrayLike) -> None:
        """Replace the contents with those of an array of the same shape and dtype."""
        source = as_array(array)
        self._require_like(source, "array")
        if isinstance(source, DeviceArray) or not self._layout.is_contiguous:
            _operations().assign(self, source)
            return
        storage = self._storage
        source = source.copy() if storage.has_lent(source) else source
        with self._context.lock():
            storage.wait_for_borrowers()
            self._context.outcomes.raise_for_arrays([self._status])
            self._context.transfers.upload([(self._span, source)])
            if storage.is_lent:
                storage.settle()

    def _require_like(self, array: NDArray[Any] | DeviceArray, parameter: str) -> None:
        if (array.shape, array.dtype) != (self.shape, self.dtype):
            raise ArgumentError(
                f"This device array takes {self.dtype} of shape {self.shape}, and got "
                f"{array.dtype} of shape {array.shape}. Use astype or reshape first.",
                parameter,
            )

    def _uploaded(self, array: NDArray[Any] | DeviceArray) -> DeviceArray:
        """A copy of it on this array's device."""
        result = self._new(*plain_layout(array.shape, array.dtype))
        result.set(array)
        return result

    def item(self, *index: Any) -> Any:
        self._layout._shape_only().item(*index)  # raises what numpy would
        place = index[0] if len(index) == 1 else index or 0
        if not isinstance(place, tuple):
            place = np.unravel_index(place % self.size, self.shape)
        return self[(*place, ...)].get().item()

    def tolist(self) -> Any:
        return self.get().tolist()

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(
                f"The truth value of an array with {self.size:,} elements is ambiguous. Use "
                ".any() or .all()."
            )
        return bool(self.get())

    def __int__(self) -> int:
        return int(self._number())

    def __float__(self) -> float:
        return float(self._number())

    def __complex__(self) -> complex:
        return complex(self._number())

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError("Only an integer array with no axes can be an index.")
        return int(self)

    def __format__(self, spec: str) -> str:
        return format(self.get(), spec) if spec else str(self)

    def _number(self) -> Any:
        if self.size != 1:
            raise TypeError("Only an array of one element can be converted to a Python number.")
        return self.item()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a device array cannot be read without a copy")
        return self.get() if dtype is None else self.get().astype(dtype, copy=False)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack_device(self._storage)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: Version | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Share the memory. This waits for all launches, so any `stream` may use it at once."""
        if dl_device is None or tuple(dl_device) == self.__dlpack_device__():
            shared = self.copy() if copy else self
            return lend(shared._storage, shared._layout, max_version, is_copy=bool(copy))
        if copy is False or dl_device[0] != CPU:
            raise BufferError(
                f"The memory of {self._context.name} cannot be shared with that device. Use .get()."
            )
        return self.get().__dlpack__(max_version=max_version)

    def __reduce__(self) -> tuple[Any, ...]:
        return copy_to_device, (self.get(),)

    def __copy__(self) -> DeviceArray:
        return self.copy()

    def __deepcopy__(self, memo: object) -> DeviceArray:
        return self.copy()

    def _repr_html_(self) -> Any:
        return hooks.call("array_html", self)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self._context.name!r})"


def _on_host(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_on_host, value))
    return value.get() if isinstance(value, DeviceArray) else value


def is_tensor(value: object) -> bool:
    """Whether it is another library's array, which DLPack can share."""
    return hasattr(type(value), "__dlpack__") and not isinstance(value, np.ndarray | DeviceArray)


def _open_tensor(value: object, parameter: str) -> TensorArrays:
    return TensorArrays({0: read_tensor(value, parameter)}, open_device, DeviceArray._over)


def as_array(value: Any, parameter: str = "array") -> NDArray[Any] | DeviceArray:
    """For reading. It stays on the host or on the device, wherever it is."""
    if isinstance(value, DeviceArray):
        return value
    if is_tensor(value) and (is_on_cuda(value) or not hasattr(value, "__array__")):
        return _open_tensor(value, parameter).arrays[0]  # type: ignore[no-any-return]
    refuse_masked(value, parameter)
    return np.asarray(value)


def overwrite(target: Any, values: ArrayLike) -> None:
    """Replace the contents of a numpy array, or of a tensor."""
    if is_tensor(target):
        opened = _open_tensor(target, "array")
        opened.arrays[0][...] = values
        opened.write_back(0)
    else:
        target[...] = values


def copy_to_device(array: ArrayLike) -> DeviceArray:
    source = as_array(array)
    result = DeviceArray(source.shape, source.dtype)
    result.set(source)
    return result

"""Copy a launch's arguments, so that a trial leaves the user's arrays as they were."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnb.kernel import Kernel
from clnb.runtime.arguments import Raw, find_owners, memory_of
from clnb.runtime.arrays import DeviceArray
from clnb.runtime.images import Image
from clnb.runtime.masks import refuse_masked


def with_copies(kernel: Kernel, args: Sequence[Any]) -> list[Any]:
    """Host copies stand in for what the kernel writes. Arguments that are one array stay so."""
    given = [(arg, memory_of(value)) for arg, value in zip(kernel.args, args, strict=True)]
    arrays = [(arg, each) for arg, each in given if isinstance(each, np.ndarray | DeviceArray)]
    owners = find_owners(arrays)
    copies = {}
    for (arg, array), owner in zip(arrays, owners, strict=True):
        if arg.written:
            refuse_masked(array, arg.name)
            value = args[arg.ordinal]
            copies[owner] = np.array(value if isinstance(value, Image) else array, order="C")
    result = list(args)
    for (arg, array), owner in zip(arrays, owners, strict=True):
        if owner in copies:
            value = args[arg.ordinal]
            copy: NDArray[Any] = np.ndarray(array.shape, array.dtype, copies[owner])
            if isinstance(value, Image):
                result[arg.ordinal] = Image(copy, value.normalized)
            elif isinstance(value, Raw):
                result[arg.ordinal] = Raw(copy if array is value.array else _like(value, copy))
            else:
                result[arg.ordinal] = copy
    return result


def _like(raw: Raw, copy: NDArray[Any]) -> NDArray[Any]:
    """The copy of a transposed array's memory, with that array's axes."""
    return np.ndarray(raw.array.shape, raw.array.dtype, copy, strides=raw.array.strides)

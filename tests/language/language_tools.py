"""OpenCL's types as numpy sees them, awkward values of each, and a weakened device."""

import dataclasses
from contextlib import contextmanager

import numpy as np
import pytest

from clnb.runtime.devices import find_device, open_device

INTEGERS = {
    **{"char": np.int8, "uchar": np.uint8, "short": np.int16, "ushort": np.uint16},
    **{"int": np.int32, "uint": np.uint32, "long": np.int64, "ulong": np.uint64},
}
FLOATS = {"half": np.float16, "float": np.float32, "double": np.float64}
TYPES = INTEGERS | FLOATS
WIDTHS = (1, 2, 3, 4, 8, 16)
ENABLE_HALF = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"


def vector(scalar, width):
    return f"{scalar}{width if width > 1 else ''}"


def integer_like(scalar, signed=True):
    name = {1: "char", 2: "short", 4: "int", 8: "long"}[np.dtype(TYPES[scalar]).itemsize]
    return name if signed else f"u{name}"


def load(width, index, pointer):
    return f"vload{width}({index}, {pointer})" if width > 1 else f"({pointer})[{index}]"


def store(width, value, index, pointer):
    if width == 1:
        return f"({pointer})[{index}] = {value};"
    return f"vstore{width}({value}, {index}, {pointer});"


def samples(scalar, shape, seed=0):
    """Integers of the whole range, or floats so round that their sums are exact in any order."""
    rng, dtype = np.random.default_rng(seed), TYPES[scalar]
    if scalar in FLOATS:
        return (rng.integers(-8, 9, shape) / 2).astype(dtype)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def bits(array):
    return array.view(f"u{array.itemsize}")


def scans(values):
    """Reduction, inclusive and exclusive scan, each by add, min and max, as nine columns."""
    dtype = values.dtype
    is_float = dtype.kind == "f"
    least, most = (-np.inf, np.inf) if is_float else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    columns = np.empty((3, 3, len(values)), dtype)
    for index, (op, identity) in enumerate([(np.add, 0), (np.minimum, most), (np.maximum, least)]):
        running = op.accumulate(values, dtype=dtype)
        columns[0, index], columns[1, index] = running[-1], running
        columns[2, index, 0], columns[2, index, 1:] = identity, running[:-1]
    return columns.reshape(9, -1).T


def scan_calls(scope):
    """The calls on `x` that `scans` predicts."""
    kinds = ("reduce", "scan_inclusive", "scan_exclusive")
    return [f"{scope}_{kind}_{op}(x)" for kind in kinds for op in ("add", "min", "max")]


def store_all(expressions, pointer="out"):
    return "\n".join(f"*{pointer}++ = {each};" for each in expressions)


@contextmanager
def weakened(*features):
    """The current device, with these features masked."""
    context = open_device()
    with pytest.MonkeyPatch.context() as patch:
        masked = dataclasses.replace(context.target, **dict.fromkeys(features, False))
        patch.setattr(context, "target", masked)
        yield find_device(None)

"""The OpenCL specification's chapter "Image Addressing and Filtering", in numpy.

Coordinates are rows of (x, y, z), with an array's layer after the last axis that it has. The
arithmetic is in float64, so that float32 coordinates lose nothing.
"""

import itertools
from typing import NamedTuple

import numpy as np

import clnb


class ImageType(NamedTuple):
    name: str
    dim: int
    arrayed: bool
    shape: tuple  # odd, unequal sides: a swapped axis or an inexact division shows

    def __str__(self):
        return self.name

    @property
    def sides(self):
        """The sizes in the order of the coordinates."""
        return self.shape[::-1]

    @property
    def swizzle(self):
        """What takes this type's coordinates from a vector of four."""
        return ("x", "xy", "xyzw")[len(self.shape) - 1]


class Format(NamedTuple):
    name: str  # of the channel data type, after CLK_
    dtype: type
    normalized: bool = False

    def __str__(self):
        return self.name

    @property
    def element(self):
        kind = "f" if self.normalized else np.dtype(self.dtype).kind
        return {"f": "float", "i": "int", "u": "uint"}[kind]


class Mode(NamedTuple):
    normalized: bool
    addressing: str
    filter: str

    @property
    def literal(self):
        names = f"NORMALIZED_COORDS_{self.normalized}", f"ADDRESS_{self.addressing}"
        return " | ".join(f"CLK_{name}".upper() for name in (*names, f"FILTER_{self.filter}"))

    @property
    def sampler(self):
        return clnb.Sampler(*self)


TYPES = {
    each.name: each
    for each in (
        ImageType("image1d_t", 1, False, (41,)),
        ImageType("image1d_array_t", 1, True, (3, 47)),
        ImageType("image1d_buffer_t", 1, False, (37,)),
        ImageType("image2d_t", 2, False, (7, 11)),
        ImageType("image2d_array_t", 2, True, (3, 7, 13)),
        ImageType("image3d_t", 3, False, (5, 7, 11)),
    )
}
SAMPLED_TYPES = [each for each in TYPES.values() if "buffer" not in each.name]
FORMATS = {
    each.name: each
    for each in (
        Format("FLOAT", np.float32),
        Format("HALF_FLOAT", np.float16),
        Format("UNORM_INT8", np.uint8, True),
        Format("UNORM_INT16", np.uint16, True),
        Format("SNORM_INT8", np.int8, True),
        Format("SNORM_INT16", np.int16, True),
        Format("SIGNED_INT8", np.int8),
        Format("SIGNED_INT16", np.int16),
        Format("SIGNED_INT32", np.int32),
        Format("UNSIGNED_INT8", np.uint8),
        Format("UNSIGNED_INT16", np.uint16),
        Format("UNSIGNED_INT32", np.uint32),
    )
}
MODES = [
    Mode(normalized, addressing, filter)
    for normalized in (False, True)
    for addressing in ("none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat")
    for filter in ("nearest", "linear")
    if normalized or "repeat" not in addressing
]
SUFFIXES = {"float": "f", "half": "h", "int": "i", "uint": "ui"}
DTYPES = {"float": np.float32, "half": np.float16, "int": np.int32, "uint": np.uint32}


def random_texels(shape, format, seed=0):
    """Floats are within [-1, 1]; integers span their type, and start with its ends and zero."""
    random = np.random.default_rng(seed)
    if np.dtype(format.dtype).kind == "f":
        return (random.integers(-1000, 1001, shape) / 1000).astype(format.dtype)
    limits = np.iinfo(format.dtype)
    texels = random.integers(limits.min, limits.max, shape, format.dtype, endpoint=True)
    texels.flat[:4] = limits.min, limits.max, limits.min + 1, 0
    return texels


def colors(texels, format):
    """What a read gives for each texel. A missing channel is 0, and a missing alpha 1."""
    values = texels.astype(np.float64)
    if format.normalized:
        values = np.maximum(values / np.iinfo(format.dtype).max, -1)
    result = np.tile([0.0, 0, 0, 1], (*texels.shape[:-1], 1))
    result[..., : texels.shape[-1]] = values
    return result


def assert_written(texels, values, format):
    """Check the texels that a write of these colours left."""
    values = values[..., : texels.shape[-1]].astype(np.float64)
    if format.dtype is np.float32:
        np.testing.assert_array_equal(texels, values)
    elif format.dtype is np.float16:
        # The specification allows rounding to even or towards zero.
        with np.errstate(over="ignore"):
            even = values.astype(np.float16)
        inward = np.where(abs(even) > abs(values), np.nextafter(even, np.float16(0)), even)
        np.testing.assert_array_equal(texels, np.where(texels == inward, inward, even))
    elif format.normalized:
        limits = np.iinfo(format.dtype)
        # The two lowest signed values both stand for -1. The bound of 0.6 is the specification's.
        exact = np.clip(values * limits.max, max(limits.min, -limits.max), limits.max)
        stored = np.maximum(texels.astype(np.float64), -limits.max)
        np.testing.assert_allclose(stored, exact, rtol=0, atol=0.6)
    else:
        limits = np.iinfo(format.dtype)
        np.testing.assert_array_equal(texels, np.clip(values, limits.min, limits.max))


def _taps(s, size, mode):
    """The texel indices along one axis, each with its weight. They may be outside the image."""
    if mode.addressing == "repeat":
        s = s - np.floor(s)
    elif mode.addressing == "mirrored_repeat":
        s = abs(s - 2 * np.rint(0.5 * s))
    u = s * size if mode.normalized else s
    if mode.filter == "nearest":
        taps = [(np.floor(u), np.ones_like(u))]
    else:
        first = np.floor(u - 0.5)
        taps = [(first, 1 - (u - 0.5 - first)), (first + 1, u - 0.5 - first)]
    if mode.addressing == "repeat":
        return [(index % size, weight) for index, weight in taps]
    low, high = (-1, size) if mode.addressing in ("clamp", "none") else (0, size - 1)
    return [(np.clip(index, low, high), weight) for index, weight in taps]


def sample(texels, format, type, mode, coordinates):
    """The colour at each coordinate, or NaN where the specification leaves it undefined."""
    image, coordinates = colors(texels, format), coordinates.astype(np.float64)
    sides = np.array(texels.shape[-2::-1])
    border = np.nan if mode.addressing == "none" else [0, 0, 0, texels.shape[-1] < 4]
    axes = [_taps(coordinates[:, axis], sides[axis], mode) for axis in range(type.dim)]
    if type.arrayed:
        layer = np.clip(np.rint(coordinates[:, type.dim]), 0, sides[-1] - 1)
        axes.append([(layer, np.ones_like(layer))])
    result = np.zeros((len(coordinates), 4))
    for taps in itertools.product(*axes):
        indices, weights = (np.stack(each, axis=1) for each in zip(*taps, strict=True))
        is_inside = ((indices >= 0) & (indices < sides)).all(axis=1, keepdims=True)
        found = image[tuple(np.clip(indices, 0, sides - 1).astype(int).T[::-1])]
        result += np.where(is_inside, found, border) * weights.prod(axis=1, keepdims=True)
    return result


def conversion_error(format):
    """The specification allows 1.5 ulp for a normalized channel, whose size is at most 1."""
    return 1.5 * 2.0**-24 if format.normalized else 0


def assert_sampled(got, texels, format, type, mode, coordinates):
    """Check the colours that a sampler gave, as strictly as holds on every device."""
    nudges = [np.zeros(4)]
    tolerance = conversion_error(format)
    if mode.filter == "linear":
        # Along each axis the weight has 8 fractional bits, and neighbours differ by up to 2.
        # The blend may be rounded to the format's own precision, which is 7 bits at worst.
        tolerance = type.dim * 2 / 256 + (1 / 127 if texels.itemsize == 1 else 1 / 1024)
    elif mode.normalized:
        # Only unnormalized nearest sampling is exact. Here a point within one step of those 8
        # bits from a texel's edge may fall on either side.
        steps = 1 / 256 / np.array(texels.shape[-2::-1][: type.dim])
        signs = itertools.product((-1, 1), repeat=type.dim)
        nudges = [np.pad(steps * each, (0, 4 - type.dim)) for each in signs]
    allowed = np.stack([sample(texels, format, type, mode, coordinates + by) for by in nudges])
    is_undefined = np.isnan(allowed).any(axis=(0, 2))
    assert not is_undefined.all()
    is_right = (abs(got - allowed) <= tolerance).all(axis=2).any(axis=0) | is_undefined
    wrong = np.flatnonzero(~is_right)
    assert not len(wrong), (
        f"{type} {format} x{texels.shape[-1]} {mode}: {len(wrong)} of {len(got)} are wrong; "
        f"{coordinates[wrong[0]].tolist()} gave {got[wrong[0]]}, not {allowed[0, wrong[0]]}"
    )


def awkward_coordinates(type, mode, count=1200):
    """Texel edges with their float neighbours, centres and other points, in and past the image."""
    random = np.random.default_rng(1)
    result = np.zeros((count, 4), np.float32)
    for axis, size in enumerate(type.sides[: type.dim]):
        edges = np.arange(-2, size + 3, dtype=np.float32)
        beside = [np.nextafter(edges[edges != 0], np.float32(to)) for to in (-np.inf, np.inf)]
        others = [edges + 0.5, random.uniform(0, size, 40), random.uniform(-2 * size, 3 * size, 20)]
        points = np.concatenate([edges, *beside, *others, [-1e-9, 1e-9, -size, 2 * size]])
        if "repeat" not in mode.addressing:  # where a distant coordinate has lost its fraction
            points = np.append(points, [-1e5, 1e5, -3e9, 3e9, -1e30, 1e30])
        result[:, axis] = random.permutation(np.resize(points, count))
        result[:, axis] /= size if mode.normalized else 1
    if type.arrayed:
        layers = [-1e30, -1, -0.5, 0, 0.49, 0.5, 0.51, 1, 1.49, 1.5, 2, 2.5, 3, 70000, 1e30]
        result[:, type.dim] = random.choice(layers, count)
    return result


def every_index(sides, margin=0):
    """Integer coordinates of all texels in C order, and of `margin` more on every side."""
    grid = np.indices([side + 2 * margin for side in sides[::-1]]) - margin
    rows = grid.reshape(len(sides), -1)[::-1].T
    return np.pad(rows, [(0, 0), (0, 4 - len(sides))]).astype(np.int32)

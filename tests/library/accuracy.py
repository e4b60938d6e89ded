"""Run built-ins on the current device, and measure their results in ULP against references."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import clnb

Array = NDArray[Any]

INTEGER_TYPES: dict[str, Any] = {
    "char": np.int8,
    "uchar": np.uint8,
    "short": np.int16,
    "ushort": np.uint16,
    "int": np.int32,
    "uint": np.uint32,
    "long": np.int64,
    "ulong": np.uint64,
}
FLOATING_TYPES: dict[str, Any] = {"float": np.float32, "double": np.float64, "half": np.float16}
TYPES = INTEGER_TYPES | FLOATING_TYPES
TYPE_NAMES = {np.dtype(dtype): name for name, dtype in TYPES.items()}

# References for double need more digits than it has, which numpy lacks on some platforms.
HAS_EXTENDED_PRECISION = np.finfo(np.longdouble).nmant >= 63


@dataclass(frozen=True)
class Call:
    """An OpenCL C expression in x, y and z, with the arrays that those range over.

    An array of two dimensions holds vectors. The expression may store to `stored`, which has the
    result's type, and to `stored_int`.
    """

    expression: str
    arguments: Sequence[Array]
    result_type: Any


def evaluate(calls: Sequence[Call], options: str = "") -> list[Array]:
    """Return each call's results. All share one program, as compiling takes most of the time."""
    program = clnb.compile(program_source(calls), options)
    results = []
    for k, call in enumerate(calls):
        count = len(call.arguments[0])
        result = np.full(count, 77, call.result_type)
        program[f"call_{k}"](result, *call.arguments, global_size=count)
        results.append(result)
    return results


def program_source(calls: Sequence[Call]) -> str:
    kernels = [_kernel_source(f"call_{k}", call) for k, call in enumerate(calls)]
    return "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n" + "\n".join(kernels)


def _kernel_source(name: str, call: Call) -> str:
    result_type = TYPE_NAMES[np.dtype(call.result_type)]
    parameters = [f"global {result_type}* results"]
    loads = []
    for variable, array in zip("xyz", call.arguments, strict=False):
        scalar = TYPE_NAMES[array.dtype]
        parameters.append(f"global const {scalar}* all_{variable}")
        if array.ndim == 1:
            loads.append(f"{scalar} {variable} = all_{variable}[i];")
        else:
            lanes = array.shape[1]
            loads.append(f"{scalar}{lanes} {variable} = vload{lanes}(i, all_{variable});")
    return f"""kernel void {name}({", ".join(parameters)}) {{
        size_t i = get_global_id(0);
        {" ".join(loads)}
        {result_type} stored;
        int stored_int;
        results[i] = {call.expression};
    }}"""


def widened(array: Array) -> Array:
    """Return the array in the type in which its references are computed."""
    if array.dtype.kind != "f":
        return array.astype(np.int64)
    return array.astype(np.longdouble if array.dtype == np.float64 else np.float64)


def ulp_errors(results: Array, exact: Array, *, signed_zeros: bool = True) -> Array:
    """Return the distances from `exact`, which is wider. A wrong special value is infinitely off.

    A denormal may have been flushed to zero, unless it is a double.
    """
    if results.dtype.kind != "f":
        return np.where(results == exact, 0, np.inf)
    info = np.finfo(results.dtype)
    wide = widened(results)
    exact = exact.astype(wide.dtype)
    # Overflow counts as the power of two that follows the largest number.
    overflow = np.ldexp(wide.dtype.type(1), info.maxexp)
    bounded = np.clip(exact, -overflow, overflow)
    magnitude = np.clip(np.abs(bounded), info.smallest_normal, info.max)
    ulp = np.ldexp(wide.dtype.type(1), np.frexp(magnitude)[1] - 1 - info.nmant)
    errors = np.abs(np.clip(wide, -overflow, overflow) - bounded) / ulp
    if results.dtype != np.float64:
        beyond_denormals = np.maximum(np.abs(bounded) - info.smallest_normal, 0) / ulp
        errors = np.where(wide == 0, beyond_denormals, errors)

    wrong = np.isnan(errors) | (np.isinf(exact) & (wide != exact)) | ((exact == 0) & (wide != 0))
    if signed_zeros:
        wrong |= (exact == 0) & (np.signbit(wide) != np.signbit(exact))
    errors = np.where(wrong, np.inf, errors)
    return np.where(np.isnan(wide) & np.isnan(exact), 0, errors).astype(np.float64)


def errors_against(
    reference: Callable[..., Array],
    arguments: Sequence[Array],
    results: Array,
    *,
    signed_zeros: bool = True,
) -> Array:
    """Return the errors in ULP. A denormal float or half may count as itself or as zero."""
    with np.errstate(all="ignore"):
        exact = reference(*map(widened, arguments))
        errors = ulp_errors(results, exact, signed_zeros=signed_zeros)
        denormal = [may_be_flushed(array) for array in arguments]
        rows = np.any([mask.reshape(len(mask), -1).any(axis=1) for mask in denormal], axis=0)
        rows &= errors > 0
        if not rows.any():
            return errors
        readings = [(array[rows], _flushed(array[rows])) for array in (results, *arguments)]
        for result, *operands in itertools.product(*readings):
            other = ulp_errors(result, reference(*map(widened, operands)), signed_zeros=False)
            errors[rows] = np.minimum(errors[rows], other)
    return errors


def may_be_flushed(array: Array) -> Array:
    """Which are denormals that OpenCL lets a device take for zero."""
    if array.dtype not in (np.float16, np.float32):
        return np.zeros(array.shape, bool)
    denormal: Array = (array != 0) & (np.abs(array) < np.finfo(array.dtype).smallest_normal)
    return denormal


def _flushed(array: Array) -> Array:
    return np.where(may_be_flushed(array), array * 0, array)


def describe_worst(call: Call, results: Array, errors: Array) -> str:
    row = int(np.argmax(errors))
    arguments = ", ".join(repr(array[row]) for array in call.arguments)
    return f"{call.expression} of {arguments} gave {results[row]!r}, off by {errors[row]:.4g}"


def assert_within(
    cases: Sequence[tuple[Call, Callable[..., Array], float]], options: str = ""
) -> None:
    """Check each call against its reference and its bound in ULP."""
    all_results = evaluate([call for call, _, _ in cases], options)
    for (call, reference, bound), results in zip(cases, all_results, strict=True):
        errors = errors_against(reference, call.arguments, results)
        assert errors.max() <= bound, describe_worst(call, results, errors)


def assert_exact(cases: Sequence[tuple[Call, Any]], options: str = "") -> None:
    """Check that each call gives the expected values, with the same signs of zero."""
    all_results = evaluate([call for call, _ in cases], options)
    for (call, values), results in zip(cases, all_results, strict=True):
        expected = np.array(values, results.dtype)
        same = (results == expected) & (np.signbit(results) == np.signbit(expected))
        wrong = ~(same | (np.isnan(results) & np.isnan(expected)))
        assert not wrong.any(), (
            f"{describe_worst(call, results, wrong)}: expected {expected[wrong][0]!r}"
        )

"""CuPy as a peer for kernel time: the same kernels, with OpenCL's words respelt as CUDA's."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnb.commands.workloads import EVERYDAY, ORIGINAL, PROFILED_RUNS, Workload
from clnb.errors import DeviceError
from clnb.runtime.arguments import Local

_PRELUDE = """
typedef unsigned int uint;
typedef unsigned char uchar;
#define size_t uint
#define AXIS(v, d) (d == 0 ? v.x : d == 1 ? v.y : v.z)
#define get_local_id(d) AXIS(threadIdx, d)
#define get_local_size(d) AXIS(blockDim, d)
#define get_group_id(d) AXIS(blockIdx, d)
#define get_global_id(d) (get_group_id(d) * get_local_size(d) + get_local_id(d))
#define get_global_size(d) (AXIS(gridDim, d) * get_local_size(d))
#define barrier(flags) __syncthreads()
#define atomic_inc(p) atomicAdd(p, 1u)
#define atomic_add atomicAdd
#define rotate(x, n) __funnelshift_l(x, x, n)
#define M_SQRT1_2_F 0.70710678f
"""
_USUAL_BLOCKS = {1: (256,), 2: (32, 8), 3: (32, 4, 2)}
_RESPELLINGS = (
    (r"\b__(kernel|global|local) ", r"\1 "),
    (r", local (\w+)\* (\w+)\) \{", r") { extern __shared__ \1 \2[];"),
    (r"(?m)^(?=\w+ \w+\()", "__device__ "),
    (r"\bglobal ", ""),
    (r"\blocal ", "__shared__ "),
    (r"\bkernel ", 'extern "C" __global__ '),
)


def respelt(source: str) -> str:
    for pattern, spelling in _RESPELLINGS:
        source = re.sub(pattern, spelling, source)
    return source


class CuPy:
    label = "CuPy"
    # CUDA has neither arithmetic on vectors nor OpenCL's images.
    workloads = tuple(name for name in ORIGINAL | EVERYDAY if name not in ("nbody", "blur"))

    def __init__(self, device_name: str) -> None:
        try:
            import cupy

            runtime = cupy.cuda.runtime
            names = [
                runtime.getDeviceProperties(index)["name"].decode()
                for index in range(runtime.getDeviceCount())
            ]
            cupy.cuda.Device(names.index(device_name)).use()
        except (ImportError, RuntimeError, ValueError):
            raise DeviceError(f"CuPy is not installed, or cannot use {device_name}.") from None
        self.cupy = cupy
        self.name = f"CuPy on {device_name}"

    def build(self, source: str, name: str) -> Any:
        return self.cupy.RawKernel(_PRELUDE + respelt(source), name)

    def upload(self, work: Workload) -> Workload:
        args = (self.cupy.asarray(x) if isinstance(x, np.ndarray) else x for x in work.args)
        return work._replace(args=tuple(args))

    def download(self, work: Workload, like: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(work.args[0].get())

    def launcher(self, kernel: Any, work: Workload) -> Callable[[], object]:
        # CUDA never chooses a block itself.
        usual = _USUAL_BLOCKS[len(work.global_size)]
        block = work.local_size or tuple(map(math.gcd, work.global_size, usual))
        grid = tuple(n // m for n, m in zip(work.global_size, block, strict=True))
        shared = sum(each.nbytes for each in work.args if isinstance(each, Local))
        args = tuple(each for each in work.args if not isinstance(each, Local))
        return partial(kernel, grid, block, args, shared_mem=shared)

    def kernel_seconds(self, kernel: Any, work: Workload) -> float:
        cuda, launch, samples = self.cupy.cuda, self.launcher(kernel, work), []
        for _ in range(PROFILED_RUNS):
            start, end = cuda.Event(), cuda.Event()
            launch()  # keeps the device busy, so that the host's time is not counted
            start.record()
            launch()
            end.record()
            end.synchronize()
            samples.append(cuda.get_elapsed_time(start, end) / 1000)
        return float(statistics.median(samples))

"""Tune the register-tiled matmul, and print its GFLOP/s beside those of cuBLAS.

Usage: python tests/tuning/tune_matmul.py
"""

import os
import statistics
import time
from pathlib import Path

import numpy as np

import clnb

SOURCE = Path(clnb.__file__).parent / "commands/kernels/register_matmul.cl"
GPU_SPACE = {
    "TILE_COLUMNS": [64, 128],
    "TILE_DEPTH": [8, 16],
    "ITEM_ROWS": [8, 16],
    "ITEM_COLUMNS": [8],
}
SOFTWARE_SPACE = {
    "TILE_ROWS": [32],
    "TILE_COLUMNS": [32],
    "TILE_DEPTH": [8],
    "ITEM_ROWS": [4, 8],
    "ITEM_COLUMNS": [4],
}


def cublas_seconds(a, b):
    """The median device time in true float32, or None without CuPy."""
    os.environ["CUPY_TF32"] = os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
    try:
        import cupy
    except ImportError:
        return None
    a, b = cupy.asarray(a), cupy.asarray(b)
    c, samples = cupy.matmul(a, b), []
    for _ in range(25):
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        cupy.matmul(a, b, out=c)
        end.record()
        end.synchronize()
        samples.append(cupy.cuda.get_elapsed_time(start, end) / 1000)
    return statistics.median(samples)


def main():
    device = clnb.use(os.environ.get("CLNB_DEVICE") or 0)
    is_gpu = device.kind != "software"
    n, space = (4096, GPU_SPACE) if is_gpu else (128, SOFTWARE_SPACE)
    a, b = np.random.default_rng(0).standard_normal((2, n, n), np.float32)
    args = [clnb.zeros((n, n)), clnb.to_device(a), clnb.to_device(b), n]

    def global_size(values):
        return n // values["ITEM_COLUMNS"], n // values["ITEM_ROWS"]

    started = time.perf_counter()
    tuning = clnb.tune(SOURCE, "register_matmul", args, space, global_size=global_size)
    print(f"{device.name}, n = {n}, tuned in {time.perf_counter() - started:.1f} s\n{tuning}")

    options = [f"-D{name}={value}" for name, value in tuning.best.items()]
    kernel = clnb.compile(SOURCE, options)["register_matmul"]
    kernel(*args, global_size=global_size(tuning.best))
    # The sums are near sqrt(n), and each of their n roundings is 6e-8 of that at most.
    np.testing.assert_allclose(args[0].get(), a @ b, rtol=0, atol=1e-6 * n)
    print("The result agrees with numpy's.")

    # Timed again, since the lowest of many timings is a lucky one.
    seconds = kernel.benchmark(*args, global_size=global_size(tuning.best)).seconds
    gigaflop = 2 * n**3 / 1e9
    print(f"clnb:   {gigaflop / seconds:,.1f} GFLOP/s", flush=True)
    if is_gpu and (peer := cublas_seconds(a, b)):
        print(f"cuBLAS: {gigaflop / peer:,.1f} GFLOP/s; clnb reaches {peer / seconds:.0%} of it")
    else:
        print("cuBLAS: not measured; it needs CuPy and an NVIDIA GPU")


if __name__ == "__main__":
    main()

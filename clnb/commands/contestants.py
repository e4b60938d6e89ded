"""clnb and PyOpenCL behind one small interface, so that the benchmark treats them alike."""

from __future__ import annotations

import statistics
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnb.commands.cupy_peer import CuPy
from clnb.commands.workloads import PROFILED_RUNS, Workload
from clnb.errors import DeviceError
from clnb.program import compile
from clnb.runtime.arguments import Local
from clnb.runtime.devices import Device, finish
from clnb.runtime.images import Image, to_device


class Clnb:
    """At one level of checks, whatever CLNB_CHECK says."""

    def __init__(self, device: Device, check: bool) -> None:
        self.name = f"clnb on {device.name}"
        self.label = "default" if check else "unchecked"
        self._check = check
        self.finish = finish

    def build(self, source: str, name: str) -> Any:
        return compile(source, check=self._check)[name]

    def upload(self, work: Workload) -> Workload:
        args = (to_device(x) if isinstance(x, np.ndarray | Image) else x for x in work.args)
        return work._replace(args=tuple(args))

    def download(self, work: Workload, like: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(work.args[0])

    def launcher(self, kernel: Any, work: Workload) -> Callable[[], object]:
        args, global_size, local_size = work
        return lambda: kernel(*args, global_size=global_size, local_size=local_size)

    def relauncher(self, kernel: Any, work: Workload) -> Callable[[Any], object]:
        """Launch with a new value for the last argument."""
        (*args, _), global_size, local_size = work
        return lambda last: kernel(*args, last, global_size=global_size, local_size=local_size)

    def round_trip(
        self, kernel: Any, work: Workload, on_device: Workload, reads_result: bool
    ) -> Callable[[], object]:
        """Run on numpy arrays, and leave the result in the first. Only a peer needs the rest."""
        return self.launcher(kernel, work)

    def kernel_seconds(self, kernel: Any, work: Workload) -> float:
        timed = kernel.benchmark(
            *work.args, global_size=work.global_size, local_size=work.local_size
        )
        return float(timed.seconds)


class PyOpenCL:
    """With its best ordinary use: buffers made once, and arguments set once."""

    label = "PyOpenCL"

    def __init__(self, kind: str, name: str = "") -> None:
        """Choose the OpenCL device that is most like the Vulkan one."""
        try:
            import pyopencl as cl
        except ImportError:
            raise DeviceError(
                "PyOpenCL is not installed; clnb's `bench` extra brings it."
            ) from None
        self.cl = cl
        wanted = cl.device_type.CPU if kind == "software" else cl.device_type.GPU
        try:
            found = [d for p in cl.get_platforms() for d in p.get_devices() if d.type & wanted]
        except cl.Error:
            found = []
        if not found:
            raise DeviceError(
                "There is no OpenCL driver for this kind of device. For a CPU, install PoCL."
            )
        chosen = max(found, key=lambda each: each.name == name)
        self.name = f"PyOpenCL on {chosen.name} ({chosen.platform.name})"
        self.context = cl.Context([chosen])
        self.queue = cl.CommandQueue(self.context)
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        self.profiled_queue = cl.CommandQueue(self.context, properties=profiling)
        self.finish = self.queue.finish

    def build(self, source: str, name: str) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", self.cl.CompilerWarning)
            return self.cl.Kernel(self.cl.Program(self.context, source).build(), name)

    def upload(self, work: Workload) -> Workload:
        cl = self.cl

        def convert(value: Any) -> Any:
            if isinstance(value, Image):
                return cl.image_from_array(self.context, value.get(), 4)
            if isinstance(value, np.ndarray):
                return cl.Buffer(self.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=value)
            return cl.LocalMemory(value.nbytes) if isinstance(value, Local) else value

        return work._replace(args=tuple(map(convert, work.args)))

    def download(self, work: Workload, like: NDArray[Any]) -> NDArray[Any]:
        result = np.empty_like(like)
        self.cl.enqueue_copy(self.queue, result, work.args[0])
        return result

    def launcher(self, kernel: Any, work: Workload, queue: Any = None) -> Callable[[], Any]:
        kernel.set_args(*work.args)
        enqueue, queue = self.cl.enqueue_nd_range_kernel, queue or self.queue
        return lambda: enqueue(queue, kernel, work.global_size, work.local_size)

    def relauncher(self, kernel: Any, work: Workload) -> Callable[[Any], object]:
        launch, index = self.launcher(kernel, work), len(work.args) - 1

        def run(last: Any) -> object:
            kernel.set_arg(index, last)
            return launch()

        return run

    def round_trip(
        self, kernel: Any, work: Workload, on_device: Workload, reads_result: bool
    ) -> Callable[[], object]:
        """Copy through the buffers of `on_device`."""
        pairs = list(zip(on_device.args, work.args, strict=True))[not reads_result :]
        buffers = [(there, here) for there, here in pairs if isinstance(here, np.ndarray)]
        images = [
            (there, here.get(), {"origin": (0, 0), "region": there.shape})
            for there, here in pairs
            if isinstance(here, Image)
        ]
        launch, copy, queue = self.launcher(kernel, on_device), self.cl.enqueue_copy, self.queue

        def run() -> None:
            # An event that is dropped early makes PyOpenCL wait for its copy.
            events = [copy(queue, buffer, array, is_blocking=False) for buffer, array in buffers]
            events += [copy(queue, *each, is_blocking=False, **where) for *each, where in images]
            events.append(launch())
            copy(queue, work.args[0], on_device.args[0])

        return run

    def kernel_seconds(self, kernel: Any, work: Workload) -> float:
        launch, samples = self.launcher(kernel, work, self.profiled_queue), []
        for _ in range(PROFILED_RUNS):
            (event := launch()).wait()
            samples.append((event.profile.end - event.profile.start) * 1e-9)
        return float(statistics.median(samples))


Contestant = Clnb | PyOpenCL | CuPy

"""Find out by experiment what a driver does not tell.

The modules are written straight to SPIR-V, so that opening a device needs no clang.
"""

from __future__ import annotations

import json
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.files import disk_cache
from clnb.ir.types import BOOL, F32, F64, I32, VOID, Type
from clnb.runtime.vulkan.adapters import Adapter
from clnb.runtime.vulkan.memory import BufferPool
from clnb.runtime.vulkan.pipelines import Pipeline, Slot
from clnb.runtime.vulkan.queue import Dispatch, Queue
from clnb.runtime.vulkan.transfers import Transfers
from clnb.spirv.grammar import ENUMS, EXECUTION_MODES, GLSL, STORAGE_CLASSES
from clnb.spirv.words import ModuleWords, string

_TURNS = 70_000  # old versions of lavapipe stop at 65,535


class Findings(NamedTuple):
    cuts_loops_short: bool
    fused_fma: bool
    flushes_doubles: bool
    divides_large_floats: bool


class _Probe:
    """A module with one invocation, and one buffer of two numbers: `first` and `second`."""

    def __init__(self, element: Type) -> None:
        self.module = module = ModuleWords((1, 3))
        self.add = module.functions.add
        array = module.own_type("TypeRuntimeArray", module.type(element))
        module.decorate(array, "ArrayStride", element.bits // 8)
        block = module.own_type("TypeStruct", array)
        module.decorate(block, "Block")
        module.decorate_member(block, 0, "Offset", 0)
        pointer = module.pointer("StorageBuffer", block)
        data = module.shared_value("Variable", pointer, STORAGE_CLASSES["StorageBuffer"])
        module.decorate(data, "DescriptorSet", 0)
        module.decorate(data, "Binding", 0)
        void = module.type(VOID)
        self.main = self.value("Function", void, 0, module.shared_type("TypeFunction", void))
        module.entry_points.add("EntryPoint", ENUMS["X"]["GLCompute"], self.main, *string("main"))
        self.set_mode("LocalSize", 1, 1, 1)
        self.entry = module.new_id()
        self.add("Label", self.entry)
        pointer = module.pointer("StorageBuffer", module.type(element))
        self.first, self.second = (
            self.value("AccessChain", pointer, data, module.constant(0), module.constant(index))
            for index in (0, 1)
        )

    def set_mode(self, mode: str, *operands: int) -> None:
        self.module.execution_modes.add(
            "ExecutionMode", self.main, EXECUTION_MODES[mode], *operands
        )

    def value(self, name: str, type: int, *operands: int) -> int:
        result = self.module.new_id()
        self.add(name, type, result, *operands)
        return result

    def finish(self) -> bytes:
        self.add("Return")
        self.add("FunctionEnd")
        return self.module.to_bytes()


def loop_module() -> bytes:
    """for (i = 0, x = 0; i < first; i++) x = 3 * x + 1;  first = x;"""
    probe = _Probe(I32)
    module, add, value = probe.module, probe.add, probe.value
    uint, (zero, one, three) = module.type(I32), map(module.constant, (0, 1, 3))
    header, body, after, next_i, next_x = (module.new_id() for _ in range(5))
    turns = value("Load", uint, probe.first)
    add("Branch", header)
    add("Label", header)
    i = value("Phi", uint, zero, probe.entry, next_i, body)
    x = value("Phi", uint, zero, probe.entry, next_x, body)
    goes_on = value("ULessThan", module.type(BOOL), i, turns)
    add("LoopMerge", after, body, 0)
    add("BranchConditional", goes_on, body, after)
    add("Label", body)
    add("IAdd", uint, next_x, value("IMul", uint, x, three), one)
    add("IAdd", uint, next_i, i, one)
    add("Branch", header)
    add("Label", after)
    add("Store", probe.first, x)
    return probe.finish()


def fma_module() -> bytes:
    """first = fma(first, first, second);"""
    probe = _Probe(F32)
    module, real = probe.module, probe.module.type(F32)
    factor, addend = (probe.value("Load", real, each) for each in (probe.first, probe.second))
    fma = module.instruction_set("GLSL.std.450"), GLSL["Fma"]
    result = probe.value("ExtInst", real, *fma, factor, factor, addend)
    module.decorate(result, "NoContraction")
    probe.add("Store", probe.first, result)
    return probe.finish()


def quotient_module(asks_to_round: bool) -> bytes:
    """first /= second, under RoundingModeRTE if that is asked for, as in a launch."""
    probe = _Probe(F32)
    if asks_to_round:
        probe.module.require("RoundingModeRTE", "SPV_KHR_float_controls")
        probe.set_mode("RoundingModeRTE", 32)
    real = probe.module.type(F32)
    operands = [probe.value("Load", real, each) for each in (probe.first, probe.second)]
    probe.add("Store", probe.first, probe.value("FDiv", real, *operands))
    return probe.finish()


def product_module(asks_to_preserve: bool) -> bytes:
    """first *= second, in doubles, under DenormPreserve if that is asked for."""
    probe = _Probe(F64)
    if asks_to_preserve:
        probe.module.require("DenormPreserve", "SPV_KHR_float_controls")
        probe.set_mode("DenormPreserve", 64)
    real = probe.module.type(F64)
    factors = [probe.value("Load", real, each) for each in (probe.first, probe.second)]
    probe.add("Store", probe.first, probe.value("FMul", real, *factors))
    return probe.finish()


def probe(adapter: Adapter, queue: Queue, pool: BufferPool, transfers: Transfers) -> Findings:
    """Run once for each driver; the answer is kept in the disk cache."""
    driver = adapter.properties.driverVersion, list(adapter.properties.pipelineCacheUUID)
    key = disk_cache.digest("probe", adapter.name, driver, disk_cache.installation_digest())
    if stored := disk_cache.read(key):
        return Findings(*json.loads(stored))
    findings = run_probe(adapter, queue, pool, transfers)
    disk_cache.write(key, json.dumps(findings).encode())
    return findings


def run_probe(adapter: Adapter, queue: Queue, pool: BufferPool, transfers: Transfers) -> Findings:
    run, target = partial(_run, queue, pool, transfers), adapter.target()
    sum_of_powers = run(loop_module(), np.array([_TURNS, 0], np.uint32))
    # The square's last term, 2**-24, is lost if the product is rounded.
    square_less_one = run(fma_module(), np.array([1 + 2**-12, -1], np.float32))
    # The divisor's reciprocal is denormal.
    quotient = quotient_module(32 in target.rounds_to_even)
    two_thirds = run(quotient, np.array([2.0**127, 1.5 * 2.0**127], np.float32))
    flushes_doubles = False
    # What a device offers is no guide: NVIDIA's keeps denormals without DenormPreserve.
    if target.float64:
        data = np.array([3, 0], np.uint64)  # as a double, three times the least denormal
        data.view(np.float64)[1] = 2
        flushes_doubles = run(product_module(64 in target.preserves_denormals), data) != 6
    return Findings(
        cuts_loops_short=sum_of_powers != pow(3, _TURNS, 2**33) // 2,
        fused_fma=square_less_one != 2**-11,
        flushes_doubles=flushes_doubles,
        divides_large_floats=abs(two_thirds - 2 / 3) <= 2.5 * 2**-24,
    )


def _run(
    queue: Queue, pool: BufferPool, transfers: Transfers, module: bytes, data: NDArray[Any]
) -> Any:
    """The first number afterwards."""
    with queue.lock:
        pipeline = Pipeline(queue.api, module, "main", [Slot(0, 0, "buffer")], 0, {})
        span = pool.take(data.nbytes)
        transfers.upload([(span, data)])
        sets = pipeline.write_sets((), [span.resource])
        queue.step()
        queue.dispatch(Dispatch(pipeline, sets, b"", (1, 1, 1)))
        transfers.download([(span, data)])
        span.buffer.give_back()
        pipeline.close()
    return data[0].item()

"""Find out by experiment what a driver does not tell.

The modules are assembled by hand, so that opening a device needs no compiler.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import struct
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.cache_folder import cache_folder
from clnb.runtime.pipelines import Pipeline, Resource, Slot
from clnb.runtime.queue import Dispatch

if TYPE_CHECKING:
    from clnb.runtime.context import DeviceContext

_TURNS = 70_000  # old versions of lavapipe stop at 65,535


class Findings(NamedTuple):
    cuts_loops_short: bool
    fused_fma: bool
    flushes_doubles: bool


def _string(text: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(text) // 4}I", text)


def _assemble(instructions: list[tuple[int, ...]], bound: int) -> bytes:
    module = [0x07230203, 0x00010300, 0, bound, 0]
    for opcode, *operands in instructions:
        module += [len(operands) + 1 << 16 | opcode, *operands]
    return struct.pack(f"<{len(module)}I", *module)


def _loop_and_fma_module() -> bytes:
    """for (i = 0, x = 0; i < data[0]; i++) x = 3 * x + 1;
    data[0] = x;  data[1] = fma(data[1], data[1], -1.0f);
    """
    glsl, main, void, signature, boolean, uint, real, words, block, to_block, to_word = range(1, 12)
    data, zero, one, three, minus_one, entry, header, body, after, first, second = range(12, 23)
    turns, i, x, more, next_i, tripled, next_x, bits, value, fused, result, bound = range(23, 35)
    instructions = [
        *((17, 1), (11, glsl, *_string(b"GLSL.std.450\0\0\0\0")), (14, 0, 1)),  # Shader; GLSL450
        *((15, 5, main, *_string(b"main\0\0\0\0")), (16, main, 17, 1, 1, 1)),  # entry, LocalSize
        *((71, words, 6, 4), (72, block, 0, 35, 0), (71, block, 2)),  # stride, offset, Block
        *((71, data, 34, 0), (71, data, 33, 0), (71, fused, 42)),  # set, binding, NoContraction
        *((19, void), (33, signature, void), (20, boolean), (21, uint, 32, 0), (22, real, 32)),
        *(
            (29, words, uint),
            (30, block, words),
            (32, to_block, 12, block),
            (32, to_word, 12, uint),
        ),
        *((59, to_block, data, 12), (43, real, minus_one, 0xBF800000)),  # variable, constants
        *((43, uint, zero, 0), (43, uint, one, 1), (43, uint, three, 3)),
        *((54, void, main, 0, signature), (248, entry)),
        *((65, to_word, first, data, zero, zero), (65, to_word, second, data, zero, one)),
        *((61, uint, turns, first), (249, header), (248, header)),
        *((245, uint, i, zero, entry, next_i, body), (245, uint, x, zero, entry, next_x, body)),
        *((176, boolean, more, i, turns), (246, after, body, 0), (250, more, body, after)),
        *((248, body), (132, uint, tripled, x, three), (128, uint, next_x, tripled, one)),
        *((128, uint, next_i, i, one), (249, header), (248, after), (62, first, x)),
        *((61, uint, bits, second), (124, real, value, bits)),
        *((12, real, fused, glsl, 50, value, value, minus_one), (124, uint, result, fused)),
        *((62, second, result), (253,), (56,)),
    ]
    return _assemble(instructions, bound)


def _product_module(asks_to_preserve: bool) -> bytes:
    """data[0] *= data[1], in doubles, under DenormPreserve if that is asked for."""
    main, void, signature, uint, real, reals, block, to_block, to_real, data = range(1, 11)
    zero, one, entry, first, second, left, right, product, bound = range(11, 20)
    float_controls = [(17, 4464), (10, *_string(b"SPV_KHR_float_controls\0\0"))]
    instructions = [
        *((17, 1), (17, 10)),  # Shader, Float64
        *(float_controls if asks_to_preserve else []),
        *((14, 0, 1), (15, 5, main, *_string(b"main\0\0\0\0")), (16, main, 17, 1, 1, 1)),
        *([(16, main, 4459, 64)] if asks_to_preserve else []),
        *((71, reals, 6, 8), (72, block, 0, 35, 0), (71, block, 2)),  # stride, offset, Block
        *((71, data, 34, 0), (71, data, 33, 0)),  # set, binding
        *((19, void), (33, signature, void), (21, uint, 32, 0), (22, real, 64)),
        *((29, reals, real), (30, block, reals)),
        *((32, to_block, 12, block), (32, to_real, 12, real)),
        *((59, to_block, data, 12), (43, uint, zero, 0), (43, uint, one, 1)),
        *((54, void, main, 0, signature), (248, entry)),
        *((65, to_real, first, data, zero, zero), (65, to_real, second, data, zero, one)),
        *((61, real, left, first), (61, real, right, second)),
        *((133, real, product, left, right), (62, first, product), (253,), (56,)),
    ]
    return _assemble(instructions, bound)


def probe(context: DeviceContext) -> Findings:
    """Run once for each driver; the answer is kept in the cache folder."""
    properties = context.adapter.properties
    driver = context.adapter.name, properties.driverVersion, list(properties.pipelineCacheUUID)
    identity = driver, Findings._fields  # a release that asks other questions has its own file
    stored = (
        cache_folder() / f"probe-{hashlib.sha256(repr(identity).encode()).hexdigest()[:16]}.json"
    )
    with contextlib.suppress(OSError, ValueError, TypeError):
        return Findings(*json.loads(stored.read_bytes()))
    findings = run_probe(context)
    with contextlib.suppress(OSError):
        stored.parent.mkdir(parents=True, exist_ok=True)
        stored.write_text(json.dumps(findings))
    return findings


def run_probe(context: DeviceContext) -> Findings:
    data = np.array([_TURNS, 0], np.uint32)
    data.view(np.float32)[1] = 1 + 2**-12  # its square's last term, 2**-24, is lost if rounded
    _run(context, _loop_and_fma_module(), data)
    return Findings(
        cuts_loops_short=int(data[0]) != pow(3, _TURNS, 2**33) // 2,
        fused_fma=bool(data.view(np.float32)[1] != 2**-11),
        flushes_doubles=_flushes_doubles(context),
    )


def _flushes_doubles(context: DeviceContext) -> bool:
    """What a device offers is no guide: NVIDIA's keeps denormals without DenormPreserve."""
    target = context.adapter.target()
    if not target.float64:
        return False
    data = np.array([3, 0], np.uint64)  # as a double, three times the least denormal
    data.view(np.float64)[1] = 2
    _run(context, _product_module(64 in target.preserves_denormals), data)
    return int(data[0]) != 6


def _run(context: DeviceContext, module: bytes, data: NDArray[Any]) -> None:
    with context.lock():
        pipeline = Pipeline(context.api, module, "main", [Slot(0, 0, "buffer")], 0, {})
        buffer = context.buffers.take(data.nbytes)
        transfer = [(buffer, data.view(np.uint8))]
        context.transfers.upload(transfer)
        sets = pipeline.write_sets((), [Resource(None, buffer.handle, data.nbytes)])
        context.queue.step()
        context.queue.dispatch(Dispatch(pipeline, sets, b"", (1, 1, 1)))
        context.transfers.download(transfer)
        buffer.give_back()
        pipeline.close()

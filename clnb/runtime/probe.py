"""Find out by experiment what a driver does not tell: loops cut short, and whether Fma is fused."""

from __future__ import annotations

import contextlib
import hashlib
import json
import struct
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from clnb.cache_folder import cache_folder
from clnb.runtime.pipelines import Pipeline, Resource, Slot
from clnb.runtime.queue import Dispatch

if TYPE_CHECKING:
    from clnb.runtime.context import DeviceContext

_TURNS = 70_000  # old versions of lavapipe stop at 65,535


class Findings(NamedTuple):
    cuts_loops_short: bool
    fused_fma: bool


def _module() -> bytes:
    """Assembled by hand, so that opening a device needs no compiler.

    for (i = 0, x = 0; i < data[0]; i++) x = 3 * x + 1;
    data[0] = x;  data[1] = fma(data[1], data[1], -1.0f);
    """
    glsl, main, void, signature, boolean, uint, real, words, block, to_block, to_word = range(1, 12)
    data, zero, one, three, minus_one, entry, header, body, after, first, second = range(12, 23)
    turns, i, x, more, next_i, tripled, next_x, bits, value, fused, result, bound = range(23, 35)

    def string(text: bytes) -> tuple[int, ...]:
        return struct.unpack(f"<{len(text) // 4}I", text)

    instructions = [
        *((17, 1), (11, glsl, *string(b"GLSL.std.450\0\0\0\0")), (14, 0, 1)),  # Shader; GLSL450
        *((15, 5, main, *string(b"main\0\0\0\0")), (16, main, 17, 1, 1, 1)),  # entry, LocalSize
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
    module = [0x07230203, 0x00010300, 0, bound, 0]
    for opcode, *operands in instructions:
        module += [len(operands) + 1 << 16 | opcode, *operands]
    return struct.pack(f"<{len(module)}I", *module)


def probe(context: DeviceContext) -> Findings:
    """Run once for each driver; the answer is kept in the cache folder."""
    properties = context.adapter.properties
    identity = context.adapter.name, properties.driverVersion, list(properties.pipelineCacheUUID)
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
    with context:
        pipeline = Pipeline(context.api, _module(), "main", [Slot(0, 0, "buffer")], 0, {})
        buffer = context.buffers.take(data.nbytes)
        transfer = [(buffer, data.view(np.uint8))]
        context.transfers.upload(transfer)
        sets = pipeline.write_sets((), [Resource(None, buffer.handle, data.nbytes)])
        context.queue.step()
        context.queue.dispatch(Dispatch(pipeline, sets, b"", (1, 1, 1)))
        context.transfers.download(transfer)
        buffer.give_back()
        pipeline.close()
    expected = pow(3, _TURNS, 2**33) // 2
    return Findings(int(data[0]) != expected, bool(data.view(np.float32)[1] != 2**-11))

"""The float and 32-bit functions need none of Vulkan's optional types."""

import numpy as np
from accuracy import Call, program_source
from references import FUNCTIONS
from test_library_integers import definitions

from clnb.compiler import Compilation
from clnb.interface.options import Options
from clnb.interface.source import Source
from clnb.target import Target

CAPABILITY_OPCODE = 17
# Float16, Float64, Int64, Int16 and Int8.
OPTIONAL_TYPES = {9, 10, 11, 22, 39}


def test_no_optional_type_is_asked_for() -> None:
    calls = [function.call(np.float32, 256) for function in FUNCTIONS]
    for dtype in (np.int32, np.uint32):
        operands = [np.zeros(1, dtype)] * 3
        # ctz needs OpenCL C 2.0, and is built from popcount.
        expressions = [text for text in definitions(dtype) if text != "ctz(x)"]
        expressions += ["convert_int_sat_rte(convert_float_rtp(x))"]
        calls += [Call(text, operands, dtype) for text in expressions]
    target = Target(int8=False, int16=False, int64=False, float16=False, float64=False)

    spirv = Compilation(Source(program_source(calls)), Options(), target).spirv

    # A module's capabilities follow its five-word header, two words each.
    instructions = np.frombuffer(spirv, np.uint32)[5:69].reshape(-1, 2)
    capabilities = {
        int(value) for first, value in instructions if first == 2 << 16 | CAPABILITY_OPCODE
    }
    assert capabilities
    assert not capabilities & OPTIONAL_TYPES

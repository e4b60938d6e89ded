import numpy as np
import pytest

import clnb

SWAPS = [
    "(v & 0xff) << 8 | (v & 0xff00) >> 8",
    "v << 8 | v >> 8",
    "(v << 8) ^ (v >> 8)",
    "v % 256 * 256 + v / 256",
    "rotate(v, (ushort)8)",
    "as_ushort(as_uchar2(v).yx)",
    "in[i] << 8 | in[i] >> 8",
]


@pytest.mark.parametrize("type", ["ushort", "uint"])
def test_swaps_of_two_bytes(type):
    """NVIDIA's driver gets these wrong unless they are hidden from it."""
    stores = "".join(f"*out++ = (ushort)({each});" for each in SWAPS)
    kernel = clnb.compile(f"""
        kernel void swap(global {type}* out, global const {type}* in) {{
            int i = get_global_id(0);
            ushort v = in[i];
            out += i * {len(SWAPS)};
            {stores}
        }}""").swap
    values = np.array([0, 0xFFFF, 0xAABB, 0x1234, 0x8001, 0x00FF], np.uint16)
    out = np.zeros((len(values), len(SWAPS)), kernel.args[0].dtype)
    kernel(out, values.astype(out.dtype), global_size=len(values))
    np.testing.assert_array_equal(out.T, [values.byteswap()] * len(SWAPS))

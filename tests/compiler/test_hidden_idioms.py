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


@pytest.mark.parametrize(("type", "dtype"), [("char", np.int8), ("short", np.int16)])
def test_the_least_narrow_integer_is_its_own_negation(type, dtype, tmp_path):
    """NVIDIA's driver has given +128. A module for any host hides the idiom on every device."""
    program = clnb.compile(f"""
        kernel void negate(global int* out, global const uint* in) {{
            int i = get_global_id(0);
            {type} rest = 0;
            for (int turn = 0; turn < 1; turn++) rest -= ({type})in[i];
            out[3 * i] = ({type})-in[i];
            out[3 * i + 1] = ({type})(({type})in[i] * -1);
            out[3 * i + 2] = rest;
        }}""")
    (tmp_path / "any.spv").write_bytes(program.spirv)
    values = np.array([0, 1, 0x7F, 0x80, 0x180, 0x8000, 0x18000, 0xFFFFFF80], np.uint32)
    for kernel in (program.negate, clnb.load(tmp_path / "any.spv").negate):
        out = np.zeros((len(values), 3), np.int32)
        kernel(out, values, global_size=len(values))
        np.testing.assert_array_equal(out.T, [(-values).astype(dtype)] * 3)

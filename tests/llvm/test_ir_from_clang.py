"""clang's own output at each level of optimisation, as text and as bitcode."""

import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb
from clnb.frontend.clang.flags import PRELUDE
from clnb.frontend.clang.run import clang_command

# The optimiser turns these into i33 arithmetic, a lookup table, fshl, uadd.sat and memset.
SOURCE = """
typedef struct { uchar tag; int weights[3]; } Rule;
constant sampler_t nearest = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
int pick(int n) {
    switch (n & 3) { case 0: return 7; case 1: return -2; case 2: return 40; default: return 1; }
}
kernel void mix_up(global uint4* out, global const uint* in, Rule rule, local uint* ring,
                   read_only image2d_t picture) {
    size_t i = get_global_id(0), l = get_local_id(0);
    uint x = in[i], squares = 0, counts[8] = {0};
    for (uint k = 0; k < x % 50; k++) squares += k * k;
    for (int k = 0; k < 32; k += 4) counts[x >> k & 7]++;
    ring[l] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint next = ring[(l + 1) % get_local_size(0)], sum = x + next;
    out[i] = (uint4)(squares + counts[rule.tag], x << 5 | x >> 27, sum < x ? ~0u : sum,
                     pick(x) * rule.weights[x % 3] + read_imageui(picture, nearest, (int2)(i, 0)).x);
}
"""


@pytest.mark.parametrize(
    ("triple", "flags", "suffix"),
    [
        ("spir", "-O0 -emit-llvm", ".ll"),
        ("spir64", "-O0 -emit-llvm-bc -debug-info-kind=limited", ".bc"),
        ("spir", "-O1 -emit-llvm-bc", ".bc"),
        ("spir64", "-O2 -emit-llvm -cl-std=CL2.0", ".ll"),
        ("spir", "-O3 -emit-llvm -vectorize-loops -vectorize-slp -debug-info-kind=limited", ".ll"),
    ],
)
def test_clang_output(tmp_path, triple, flags, suffix):
    file = tmp_path / f"k{suffix}"
    language = ["-x", "cl", "-fdeclare-opencl-builtins", "-include", PRELUDE]
    command = [*clang_command(), "-cc1", "-triple", triple, *language, *flags.split(), "-o", file]
    subprocess.run([*command, "-"], input=SOURCE.encode(), check=True)
    x = np.random.default_rng(3).integers(0, 2**32, 32, "u4")
    out, picture = np.zeros((32, 4), "u4"), np.arange(20, dtype="u4").reshape(1, 20)
    rule = clnb.Raw(np.array([5, 2, -3, 11], "i4"))
    clnb.compile(file).mix_up(out, x, rule, clnb.Local(32), picture, global_size=32, local_size=8)

    x, after = x.astype("i8"), np.roll(x.reshape(4, 8), -1, 1).ravel()
    fives = sum(x >> k & 7 == 5 for k in range(0, 32, 4))
    picked = np.array([7, -2, 40, 1])[x & 3] * np.array([2, -3, 11])[x % 3]
    expected = [
        [sum(k * k for k in range(n)) for n in x % 50] + fives,
        x << 5 | x >> 27,
        np.minimum(x + after, 2**32 - 1),
        picked + np.minimum(np.arange(32), 19),
    ]
    assert_array_equal(out, np.transpose(expected) % 2**32)

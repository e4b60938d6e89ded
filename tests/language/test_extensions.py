"""The extensions, against numpy: with the device's own instructions, and emulated."""

import dataclasses
import operator
from functools import reduce

import numpy as np
import pytest
from language_tools import ENABLE_HALF, FLOATS, INTEGERS, TYPES, samples, store_all
from numpy.testing import assert_array_equal

import clnb
from clnb.runtime.devices import open_device


@pytest.fixture(params=["native", "emulated"])
def instructions(request, monkeypatch):
    context = open_device()
    if request.param == "emulated":
        monkeypatch.setattr(context, "target", dataclasses.replace(context.target, instructions=()))
    return context.target.instructions


def build(source, options=""):
    """Each is a program of its own, so that no launch is prepared already."""
    return clnb.compile(f"{ENABLE_HALF}{source} // {open_device().target}", options)


def usable(names):
    target = open_device().target
    needs = {"long": target.int64, "ulong": target.int64}
    needs |= {"half": target.float16, "double": target.float64}
    return [name for name in names if needs.get(name, True)]


@pytest.mark.parametrize("signs", ["ss", "su", "us", "uu"])
def test_integer_dot_products(instructions, signs):
    left, right = ("char" if sign == "s" else "uchar" for sign in signs)
    result = "uint" if signs == "uu" else "int"
    calls = [
        "dot(a[i], b[i])",
        f"dot_4x8packed_{signs}_{result}(as_uint(a[i]), as_uint(b[i]))",
        "dot_acc_sat(a[i], b[i], c[i])",
        f"dot_acc_sat_4x8packed_{signs}_{result}(as_uint(a[i]), as_uint(b[i]), c[i])",
    ]
    kernel = build(f"""kernel void k(global {result} *out, global {left}4 *a, global {right}4 *b,
                                     global {result} *c) {{
        size_t i = get_global_id(0); out += 4 * i; {store_all(calls)} }}""").k
    a, b, c = samples(left, (300, 4), 1), samples(right, (300, 4), 2), samples(result, 300, 3)
    limits = np.iinfo(c.dtype)
    c[:100], c[100:200] = limits.max - 9000, limits.min + 9000
    out = np.zeros((300, 4), c.dtype)
    kernel(out, a, b, c, global_size=300)
    dots = (a.astype(np.int64) * b).sum(1)
    saturated = np.clip(dots + c, limits.min, limits.max)
    assert_array_equal(out.T, [dots, dots, saturated, saturated])


@pytest.mark.parametrize("scalar", INTEGERS)
def test_bit_fields(scalar):
    calls = [
        "bit_reverse(x[i])",
        "bitfield_insert(x[i], y[i], field.x, field.y)",
        "bitfield_extract_unsigned(x[i], field.x, field.y)",
        f"bitfield_extract_signed(({scalar}3)x[i], field.x, field.y).z",
    ]
    kernel = build(f"""kernel void k(global {scalar} *out, global {scalar} *x, global {scalar} *y,
                                     global uint2 *fields) {{
        size_t i = get_global_id(0); uint2 field = fields[i]; out += 4 * i; {store_all(calls)} }}""").k
    width = np.iinfo(INTEGERS[scalar]).bits
    fields = [(offset, count) for offset in range(width + 1) for count in range(width - offset + 1)]
    x, y = samples(scalar, (2, len(fields)))
    out = np.zeros((len(x), 4), x.dtype)
    kernel(out, x, y, np.uint32(fields), global_size=len(x))
    for row, a, b, (offset, count) in zip(
        out.tolist(), x.tolist(), y.tolist(), fields, strict=True
    ):
        mask = (1 << count) - 1
        field = a >> offset & mask
        expected = (
            int(f"{a % 2**width:0{width}b}"[::-1], 2),
            a & ~(mask << offset) | (b & mask) << offset,
            field,
            field - (mask + 1 if field > mask >> 1 else 0),
        )
        assert [each % 2**width for each in row] == [each % 2**width for each in expected]


def operations(scalar):
    """Each one's function and identity."""
    dtype = TYPES[scalar]
    least, most = (
        (-np.inf, np.inf) if scalar in FLOATS else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    found = {"add": (np.add, 0), "mul": (np.multiply, 1)}
    found |= {"min": (np.minimum, most), "max": (np.maximum, least)}
    if scalar in INTEGERS:
        found |= {"and": (operator.and_, ~dtype(0)), "or": (operator.or_, 0)}
        found |= {"xor": (operator.xor, 0)}
    if scalar == "int":
        found |= {"logical_and": (np.logical_and, 1), "logical_or": (np.logical_or, 0)}
        found |= {"logical_xor": (np.logical_xor, 0)}
    return {name: (function, dtype(identity)) for name, (function, identity) in found.items()}


def operands(scalar, count):
    """Floats whose sums and products are exact in any order."""
    rng = np.random.default_rng(4)
    if scalar in FLOATS:
        return rng.choice([1, 1, 1, -1, -1, 2, 0.5], count).astype(TYPES[scalar])
    return (samples(scalar, count) | 1) * (rng.random(count) < 0.85)


@pytest.mark.parametrize("scalar", ["char", "ushort", "int", "ulong", "half", "float", "double"])
def test_sub_group_arithmetic_over_the_active_work_items(instructions, scalar):
    if not usable([scalar]):
        pytest.skip("only a GPU or SwiftShader lacks this type")
    scans = ("reduce", "scan_inclusive", "scan_exclusive")
    calls = [
        call
        for name in operations(scalar)
        for call in (
            *(f"sub_group_non_uniform_{scan}_{name}(x[i])" for scan in scans),
            *(f"sub_group_clustered_reduce_{name}(x[i], {size})" for size in (2, 4)),
        )
    ]
    kernel = build(f"""kernel void k(global {scalar} *out, global {scalar} *x, global int2 *ids) {{
        size_t i = get_global_id(0);
        ids[i] = (int2)(get_sub_group_id(), get_sub_group_local_id());
        out += {len(calls)} * i;
        if (i % 5 != 2) {{ {store_all(calls)} }} }}""").k
    x, ids = operands(scalar, 64), np.zeros((64, 2), np.int32)
    out = np.zeros((64, len(calls)), x.dtype)
    kernel(out, x, ids, global_size=64, local_size=64)
    (group, lane), active = ids.T, np.arange(64) % 5 != 2
    for i in np.flatnonzero(active):
        peers = active & (group == group[i])
        sets = [True, lane <= lane[i], lane < lane[i], *(lane // n == lane[i] // n for n in (2, 4))]
        with np.errstate(over="ignore"):
            expected = [
                reduce(function, x[peers & each], identity)
                for function, identity in operations(scalar).values()
                for each in sets
            ]
        assert_array_equal(out[i], expected)


@pytest.mark.parametrize("scalar", ["int", "ulong", "float"])
def test_work_group_products_and_bit_operations(scalar):
    names = [name for name in operations(scalar) if name not in ("add", "min", "max")]
    scans = ("reduce", "scan_inclusive", "scan_exclusive")
    calls = [f"work_group_{scan}_{name}(x[i])" for name in names for scan in scans]
    source = f"""kernel void k(global {scalar} *out, global {scalar} *x) {{
        size_t i = get_global_id(0); out += {len(calls)} * i; {store_all(calls)} }}"""
    x = operands(scalar, 13)
    out = np.zeros((13, len(calls)), x.dtype)
    build(source, "-cl-std=CL3.0").k(out, x, global_size=13, local_size=13)
    with np.errstate(over="ignore"):
        for i, row in enumerate(out):
            pairs = map(operations(scalar).get, names)
            assert_array_equal(
                row, [reduce(f, x[:end], first) for f, first in pairs for end in (13, i + 1, i)]
            )


def test_rotation():
    kernel = build("""kernel void k(global int4 *out, int distance) {
        char lane = get_sub_group_local_id();
        out[get_global_id(0)] = (int4)(lane, get_max_sub_group_size(),
            sub_group_rotate(lane, distance), sub_group_clustered_rotate((float)lane, distance, 4));
    }""").k
    for distance in (0, 1, -3, 70):
        out = np.zeros((128, 4), np.int32)
        kernel(out, distance, local_size=128)
        lane, size, whole, clustered = out.T
        assert_array_equal(whole, (lane + distance) % size)
        assert_array_equal(clustered, lane // 4 * 4 + (lane + distance) % 4)


@pytest.mark.parametrize("size", ["3", "*p"])
def test_a_cluster_size_is_a_constant_power_of_two(size):
    source = f"kernel void k(global int *p) {{\n *p = sub_group_clustered_reduce_add(1, {size}); }}"
    with pytest.raises(clnb.CompileError, match=r":2:.*constant power of two"):
        clnb.compile(source)


@pytest.mark.parametrize("size", [2, 4, 8, 16, 32, 64])
def test_a_required_sub_group_size_is_honoured_or_refused(size):
    program = build(f"""__attribute__((intel_reqd_sub_group_size({size})))
        kernel void k(global int *out) {{ out[get_global_id(0)] = sub_group_reduce_add(1); }}
        __attribute__((intel_reqd_sub_group_size({size})))
        kernel void unaware(global int *out) {{ out[get_global_id(0)] = 1; }}""")
    out, offered = np.zeros(64, np.int32), open_device().adapter.sub_group_sizes
    if size in (offered.usual, *offered.choices):
        assert_array_equal(program.k(out, local_size=64).outputs["out"], size)
    else:
        with pytest.raises(clnb.DeviceError, match=rf":3:.*of {size}, .* {offered.usual}"):
            program.k(out, local_size=64)
    assert_array_equal(program.unaware(out).outputs["out"], 1)


@pytest.mark.parametrize(("wave", "size"), [("half", 64), ("full", 128)])
def test_qualcomms_waves_are_required_sizes(wave, size):
    program = build(f'__attribute__((qcom_reqd_sub_group_size("{wave}"))) kernel void k() {{}}')
    assert program.k._interface.required_sub_group_size == size


def test_a_pipeline_asks_for_its_sub_group_size_where_there_is_a_choice(monkeypatch):
    adapter = open_device().adapter
    sizes = adapter.sub_group_sizes
    if not sizes.choices:
        pytest.skip("this GPU has no VK_EXT_subgroup_size_control")
    monkeypatch.setattr(adapter, "sub_group_sizes", sizes._replace(choices=(*sizes.choices, 512)))
    monkeypatch.setattr(
        adapter, "sub_group_sizes", adapter.sub_group_sizes._replace(most_in_a_group=2)
    )
    size = sizes.usual
    kernel = build(f"""__attribute__((intel_reqd_sub_group_size({size})))
        kernel void k(global int *n) {{ n[get_global_id(0)] = get_max_sub_group_size(); }}""").k
    out = np.zeros(4 * size, np.int32)
    with pytest.raises(clnb.DeviceError, match="4 sub-groups"):
        kernel(out, local_size=4 * size)
    if open_device().adapter.kind != "software":
        assert_array_equal(kernel(out, local_size=2 * size).outputs["n"], size)


@pytest.mark.parametrize("standard", ["CL1.2", "CL3.0"])
def test_bfloat16(standard):
    source = """kernel void k(global float *x, global ushort *bits, global float *back) {
        size_t i = get_global_id(0), n = get_global_size(0);
        float3 v = vload3(i, x);
        vstore_bfloat163(v, i, bits);
        vstore_bfloat163_rtz(v, n + i, bits);
        vstore_bfloat163_rtp(v, 2 * n + i, bits);
        for (int k = 0; k < 3; k++) vstore_bfloat16_rtn(x[3 * i + k], 9 * n + 3 * i + k, bits);
        vstore3(vload_bfloat163(i, bits), i, back);
        vstore3(intel_convert_as_bfloat163_float3(intel_convert_bfloat163_as_ushort3(v)), n + i, back);
    }"""
    words = samples("uint", 600)
    words[:200] = words[:200] & 0xFFFF0000 | 0x8000  # ties
    words[:9] = (
        0,
        1,
        0x80018000,
        0x7F7FFFFF,
        0xFF7FFFFF,
        0x7F800000,
        0xFF800000,
        0x7F800001,
        2**32 - 1,
    )
    x, bits, back = words.view(np.float32), np.zeros((4, 600), np.uint16), np.zeros((2, 600), "f4")
    build(source, f"-cl-std={standard}").k(x, bits, back, global_size=200)
    inner, rest, is_negative = words >> 16, words & 0xFFFF, np.signbit(x)
    goes_out = (
        (rest > 0x8000) | (rest == 0x8000) & (inner % 2 == 1),
        rest < 0,
        (rest > 0) & ~is_negative,
        (rest > 0) & is_negative,
    )
    is_number = ~np.isnan(x)
    assert_array_equal(bits[:, is_number], (inner + np.array(goes_out))[:, is_number])
    widened = (bits.astype(np.uint32) << 16).view(np.float32)
    assert np.isnan(widened[:, ~is_number]).all()
    assert_array_equal(back, widened[[0, 0]])


@pytest.mark.parametrize("size", ["sizeof(short)", "bytes"])
def test_copies_of_rectangles_and_boxes(size):
    kernel = build(f"""kernel void k(global short *out, global const short *box, int bytes) {{
        local short tile[2][3][4];
        event_t done = async_work_group_copy_3D3D(tile, 0, box, 37, {size}, 4, 3, 2, 6, 30, 4, 12, 0);
        async_work_group_copy_fence(CLK_LOCAL_MEM_FENCE);
        done = async_work_group_copy_2D2D(out, 1, tile, 1, {size}, 3, 6, 4, 5, done);
        wait_group_events(1, &done);
    }}""").k
    box, out = np.arange(120, dtype=np.int16).reshape(4, 5, 6), np.full((6, 5), -1, np.int16)
    expected = out.copy()
    expected[:, 1:4] = box[1:3, 1:4, 2:5].reshape(6, 3)
    kernel(out, box, 2, global_size=7, local_size=7, check="all")
    assert_array_equal(out, expected)


def test_a_program_may_have_its_own_functions_of_these_names():
    kernel = build(
        """
        uint bit_reverse(uint x, int bits) { return bit_reverse(x) >> 32 - bits; }
        kernel void k(global uint *x) { *x = bit_reverse(*x, 4); }""",
        "-w",
    ).k
    assert kernel(np.uint32([3])).outputs["x"] == 12
    kernel = build("""
        float vload_bfloat16(size_t i, const global ushort *p) { return p[i]; }
        kernel void k(global ushort *x) { *x = vload_bfloat16(0, x) + 1; }""").k
    assert kernel(np.uint16([3])).outputs["x"] == 4


HISTOGRAM = """
kernel void k(global atomic_{t} *sums, global atomic_{t} *ends, global const {t} *x) {{
    local atomic_{t} own[4];
    size_t i = get_global_id(0), lane = get_local_id(0);
    if (lane < 4) atomic_store(&own[lane], 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_fetch_add(&own[i % 4], x[i]);
    {more}
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < 4) atomic_fetch_sub(&sums[lane], atomic_load(&own[lane]));
    atomic_fetch_min(&ends[0], x[i]);
    atomic_fetch_max(&ends[1], x[i]);
}}"""


@pytest.mark.parametrize("more", ["", "atomic_fetch_or((local atomic_{word} *)own, 0);"])
@pytest.mark.parametrize(("scalar", "word"), [("float", "int"), ("double", "long")])
def test_float_atomics(instructions, scalar, word, more):
    if not usable([scalar]):
        pytest.skip("only a GPU or SwiftShader lacks this type")
    source = HISTOGRAM.format(t=scalar, more=more.format(word=word))
    scale = 5e-324 * 2 if scalar == "double" else 1  # denormal doubles are kept
    x = samples(scalar, 512) * scale
    for check in (False, "all"):
        sums, ends = np.zeros(4, x.dtype), np.full(2, np.nan, x.dtype)
        kernel = build(source, "-cl-std=CL3.0").k
        kernel(clnb.Raw(sums), clnb.Raw(ends), x, global_size=512, local_size=64, check=check)
        assert_array_equal(sums, -x.reshape(-1, 4).sum(0))
        assert_array_equal(ends, [x.min(), x.max()])


def launched_text(kernel):
    from clnb.runtime.launcher import latest_launch
    from clnb.spirv.disassembler import disassemble

    return disassemble(latest_launch(kernel._compilation, kernel.name).executable.spirv)


def test_a_launch_uses_the_instruction_and_an_exported_module_asks_for_nothing(instructions):
    source = """kernel void k(global atomic_float *sum, global const uint *x) {
        atomic_fetch_add(sum, dot_4x8packed_uu_uint(x[get_global_id(0)], 0x01010101)); }"""
    program, x, total = build(source, "-cl-std=CL3.0"), samples("uint", 999), np.zeros(1, "f4")
    program.k(clnb.Raw(total), x, global_size=999)
    assert total[0] == x.view(np.uint8).sum()
    text = launched_text(program.k)
    assert ("OpAtomicFAddEXT" in text) == ("shaderBufferFloat32AtomicAdd" in instructions)
    assert ("OpUDot" in text) == ("shaderIntegerDotProduct" in instructions)
    assert program.disassembly.count("OpCapability") == 2  # Shader, and that NaNs are kept


def test_float_atomics_in_ir(instructions):
    lines = [
        f"%p{n} = getelementptr float, ptr addrspace(1) %p, i32 {n}\n"
        f"atomicrmw {name} ptr addrspace(1) %p{n}, float 1.5 seq_cst"
        for n, name in enumerate(["fadd", "fsub", "fmin", "fmax", "xchg"])
    ]
    body = "\n".join([*lines, "ret void"])
    source = f"define spir_kernel void @k(ptr addrspace(1) %p) {{\n{body}\n}} ; {instructions}"
    cells = np.full(5, 2, np.float32)
    clnb.compile(source, language="llvm").k(cells, global_size=100)
    assert cells.tolist() == [152, -148, 1.5, 2, 1.5]


@pytest.mark.parametrize(("reader", "is_relaxed"), [("", True), ("*out = atomic_load(n);", False)])
def test_only_atomics_that_nobody_reads_lose_their_order(reader, is_relaxed):
    source = f"kernel void k(global atomic_int *n, global int *out) {{ atomic_fetch_add(n, 1); {reader} }}"
    stages = dict(clnb.compile(source, "-cl-std=CL3.0")._compilation.stages("k"))
    (add,) = (line for line in stages["relax_atomics"].splitlines() if "add" in line)
    assert (add in stages["import"]) != is_relaxed

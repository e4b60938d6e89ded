"""Every layout gives the same results: here, once loaded, and under a host written for clspv."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reflection_host import PRINTF_INFO, Host, read_records

import clnb

SOURCE = """
typedef struct { int scale; char shift; } Line;
constant short steps[3] = {1, 10, 1000};
kernel void other(global int* unused, global int* x, float a) { x[get_global_id(0)] = a; }
kernel void blend(uchar tag, global int* out, int3 tint, constant int4* table, Line line,
                  local int* ring, long wide, global int* spare) {
    int i = get_global_id(0) - get_global_offset(0), l = get_local_id(0);
    ring[l] = table[i].y * tint.z + steps[i % 3];
    barrier(CLK_LOCAL_MEM_FENCE);
    int next = ring[(l + 1) % get_local_size(0)];
    out[i] = next * line.scale + line.shift + tag + (wide >> 33) + 100000 * get_global_id(0)
           + get_work_dim() * get_num_groups(0) + get_group_id(0) * get_global_size(0);
}
"""
TABLE = np.arange(64, dtype="i4").reshape(16, 4)
LINE = np.array((-2, -7), np.dtype([("scale", "i4"), ("shift", "i1")], align=True))[()]
# The kinds that `tag` and `table` then have.
LAYOUTS = {
    "": "pod_pushconstant buffer",
    "-cluster-pod-kernel-args=0": "pod_ubo buffer",
    "-pod-ubo -constant-args-ubo": "pod_ubo buffer_ubo",
    "-constant-args-ubo -max-ubo-size=256": "pod_pushconstant buffer_ubo",
    "-pod-pushconstant": "pod_pushconstant buffer",
    "-max-pushconstant-size=16": "pod_ubo buffer",
    "-distinct-kernel-descriptor-sets -cl-kernel-arg-info": "pod_pushconstant buffer",
    "-module-constants-in-storage-buffer": "pod_pushconstant buffer",
    "-global-offset": "pod_pushconstant buffer",
    "-global-offset-push-constant": "pod_pushconstant buffer",
    "-cl-std=CL2.0 -inline-entry-points -global-offset": "pod_pushconstant buffer",
    "-long-vector -enable-printf": "pod_pushconstant buffer",
}


def assert_blends(launch, ring, offset=0):
    out, i = np.full(16, -1, "i4"), np.arange(16)
    tint, spare = np.array([1, 2, 3], "i4"), np.zeros(1, "i4")
    launch(np.uint8(200), out, tint, TABLE.copy(), LINE, ring, np.int64(5 << 33), spare)
    after = np.roll((TABLE[:, 1] * 3 + np.array([1, 10, 1000])[i % 3]).reshape(4, 4), -1, 1)
    assert_array_equal(out, after.ravel() * -2 + 198 + 100000 * (i + offset) + 4 + i // 4 * 16)


def assert_runs(program, offset=0):
    sizes = {"global_size": 16, "local_size": 4, "global_offset": offset}

    def launch(*args):
        program.blend(*args[:4], clnb.Raw(np.array(args[4])), *args[5:], **sizes)

    assert_blends(launch, clnb.Local(16), offset)


@pytest.mark.parametrize("flags", LAYOUTS)
def test_layout(flags, tmp_path):
    program, offset = clnb.compile(SOURCE, flags), 3 * ("-global-offset" in flags)
    assert f"{program.blend.args[0].kind} {program.blend.args[3].kind}" == LAYOUTS[flags]
    assert_runs(program, 3)

    host = Host(program.spirv, "blend")
    assert_blends(lambda *a: host.launch(a, (16, 1, 1), (4, 1, 1), (offset, 0, 0)), 16, offset)

    program.save(tmp_path / "k.clnb")
    (tmp_path / "k.spv").write_bytes(program.spirv)
    for loaded in map(clnb.load, tmp_path.iterdir()):
        assert loaded.descriptor_map.to_csv() == program.descriptor_map.to_csv()
        assert_runs(loaded, offset)


@pytest.mark.parametrize("minor", range(7))
def test_spirv_version(minor):
    program = clnb.compile(SOURCE, f"-spv-version=1.{minor} -module-constants-in-storage-buffer")
    assert program.spirv[4:8] == bytes([0, minor, 1, 0])
    assert_runs(program)


def test_a_host_can_read_what_is_printed():
    spirv = clnb.compile('kernel void say(int n) { printf("n is %d", n + 1); }').spirv
    host = Host(spirv, "say")
    host.launch([np.int32(41)], (1, 1, 1), (1, 1, 1))
    formats = {
        each[0]: each[1:] for _, number, each in read_records(spirv) if number == PRINTF_INFO
    }
    word_count, id, value = host.printed[:3]
    assert (word_count, formats[id], value) == (2, ["n is %d", 4], 42)


def test_large_arguments_with_arrays_go_in_a_storage_buffer():
    program = clnb.compile(
        """typedef struct { float v[40]; } Big;
        kernel void k(global float* out, char i, Big big) { *out = big.v[i]; }"""
    )
    assert [(arg.kind, arg.offset) for arg in program.k.args[1:]] == [("pod", 0), ("pod", 4)]
    out, values = np.zeros(1, "f4"), np.arange(40, dtype="f4")
    Host(program.spirv, "k").launch([out, np.int8(37), values], (1, 1, 1), (1, 1, 1))
    assert out[0] == 37


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-pod-ubo -pod-pushconstant", "cannot be used together"),
        ("-pod-pushconstant -cluster-pod-kernel-args=0", "needs clustering"),
        ("-pod-pushconstant -max-pushconstant-size=16", "only 16 are free"),
        ("-spv-version=1.7", "not '1.7'"),
        ("-max-ubo-size=lots", "a number of bytes"),
        ("-descriptormap=map.csv", "unknown build option '-descriptormap"),
    ],
)
def test_refused_flags(flags, cause):
    with pytest.raises(clnb.CompileError, match=cause):
        clnb.compile(SOURCE, flags)


@pytest.mark.parametrize("options", ["", "-pod-ubo"])
@pytest.mark.parametrize("size", [1, 2, 3, 5, 6, 7])
def test_a_packed_struct_that_ends_the_block_is_read_no_further(size, options):
    """The validation layers refuse a module that declares more than is pushed."""
    source = f"""typedef struct {{ uchar bytes[{size}]; }} S;
    kernel void k(global uchar* out, char before, S s) {{
        out[get_global_id(0)] = s.bytes[get_global_id(0)] + before;
    }}"""
    out, given = np.zeros(size, np.uint8), np.arange(10, 10 + size)
    clnb.compile(source, options).k(out, 1, [given], local_size=size)
    assert out.tolist() == list(given + 1)

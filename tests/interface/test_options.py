"""Options and macros as people give them."""

import numpy as np
import pytest

import clnb
from clnb.interface.options import option_words


@pytest.mark.parametrize(
    "values",
    [
        np.array([0.1, -0.0, 1e-40, 3e38, np.inf, -np.inf], np.float32),
        np.array([0.1, 1e300, 1 / 3, 1e22], np.float64),
        np.array([-(2**63), 2**63 - 1, -1], np.int64),
        np.array([2**64 - 1, 0], np.uint64),
        np.array([-128, 127], np.int8),
        np.linspace(0, 1, 9000, dtype=np.float32),  # longer than a command line's word may be
    ],
    ids=lambda values: f"{len(values)} of {values.dtype}",
)
def test_values_arrive_exactly(values):
    source = "constant T t[] = VALUES; kernel void k(global T* y) { y[get_global_id(0)] = t[get_global_id(0)]; }"
    kernel = clnb.compile(source, "-Werror", defines={"T": values.dtype.type, "VALUES": values}).k
    assert kernel(np.ones_like(values)).outputs["y"].tobytes() == values.tobytes()


def test_bools_text_types_and_nested_sequences():
    source = """kernel void k(global int* y) {
    #if ON && !OFF
        int grid[2][2] = GRID;
        y[0] = TWICE(grid[1][0]) + sizeof(V) + isnan(NOTHING) + sizeof(NAME);
    #endif
    }"""
    defines = {"ON": np.True_, "OFF": False, "GRID": [(1, 2), range(3, 5)], "NOTHING": np.nan}
    defines |= {"TWICE(x)": "(2 *\n x)", "V": np.dtype(("i2", 4)), "NAME": '"a \\" b"'}
    assert clnb.compile(source, defines=defines).k(np.zeros(1, "i4")).outputs["y"] == 6 + 8 + 1 + 6


@pytest.mark.parametrize(
    "value",
    [None, {}, 2**64, 1j, np.dtype("i4,i4"), np.ma.masked, np.floating, [1, None], "a // b\nc"],
    ids=repr,
)
def test_values_that_c_lacks_are_refused(value):
    with pytest.raises(clnb.ArgumentError, match="N cannot be a macro"):
        clnb.compile("", defines={"N": value})


def test_python_s_true_is_not_taken_for_0():
    with pytest.raises(clnb.CompileError, match="-DFAST=1"):
        clnb.compile("#if FAST\n#endif", f"-DFAST={True}")
    assert clnb.compile(
        "#define True 1\n#if FAST\nkernel void k() {}\n#endif", "-DFAST=True"
    ).kernels


@pytest.mark.parametrize(
    ("items", "words"),
    [
        (["-D A=1 -D B=2", "-w -Werror", ""], ["-D", "A=1", "-D", "B=2", "-w", "-Werror"]),
        (['-I "my dir" -cl-mad-enable'], ["-I", "my dir", "-cl-mad-enable"]),
        (["-I", '"my dir"', '-I"other dir"'], ["-I", "my dir", "-Iother dir"]),
        (["-DA=1 -pod-ubo"], ["-DA=1", "-pod-ubo"]),
        (["-DT=unsigned int", "-DE=a -b", "-DF=(N -Inner)", '-DS="a -DB"', "-Imy dir"], None),
        (["-D", "A=1 -D B", "-D", "C=a b"], ["-D", "A=1", "-D", "B", "-D", "C=a b"]),
        (["-I", "labs -Draft"], None),
    ],
)
def test_a_list_item_may_hold_several_options(items, words):
    assert option_words(items) == (words or items)


@pytest.mark.parametrize("option", ["--enable-printf=false", "-long-vector=0", "-fp64=maybe"])
def test_a_flag_that_would_be_ignored_is_refused(option):
    with pytest.raises(clnb.CompileError, match=f"'{option}' is not supported"):
        clnb.compile("", option)
    assert not clnb.compile("", option.partition("=")[0] + "=1").kernels


def test_ir_takes_no_macros():
    with pytest.raises(clnb.CompileError, match="cannot apply to LLVM IR"):
        clnb.compile("", defines={"N": 1}, language="llvm")

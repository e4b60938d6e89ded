"""What the first release stored gives the values that it gave then."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import clnb

# That release made both files. The pickle holds a program, a checked kernel and a loaded program.
FILE = Path(__file__).with_name("version_1_widths.clnb")
PICKLE = FILE.with_name("version_1.pickle")
SIZED = clnb.Raw(np.array([10, 0, 100], np.uint32))  # a size_t, a pointer and a uint


def assert_has_32_bits(kernel, **launch):
    y = np.zeros(3, np.uint64)
    kernel(y, SIZED, global_size=3, **launch)
    assert y.tolist() == [114, 2**31 + 114, 114]


@pytest.fixture(params=["file", "pickle", "pickled file", "saved again", "pickled again"])
def program(request, tmp_path):
    compiled, _, loaded = pickle.loads(PICKLE.read_bytes())
    if request.param == "saved again":
        compiled.save(tmp_path / "again.clnb")
        return clnb.load(tmp_path / "again.clnb")
    if request.param == "pickled again":
        return pickle.loads(pickle.dumps(compiled))
    return {"file": clnb.load(FILE), "pickle": compiled, "pickled file": loaded}[request.param]


@pytest.mark.parametrize("check", [True, False, "all"])
def test_size_t_keeps_32_bits_and_old_c_still_builds(program, check):
    assert_has_32_bits(program.widths, check=check)
    y = np.zeros(2, np.float32)
    program.slips(y, global_size=1, check=check)
    assert y.tolist() == [2, 3]


def test_a_pickle_keeps_its_level_of_checks():
    unchecked, checked, _ = pickle.loads(PICKLE.read_bytes())
    assert_has_32_bits(checked)
    unchecked.widths(np.zeros(3, np.uint64), SIZED, global_size=4)
    with pytest.raises(clnb.KernelFault):
        checked(np.zeros(3, np.uint64), SIZED, global_size=4)


def test_atomics_are_known_of_a_file_that_does_not_list_them():
    kernels = clnb.load(FILE).kernels
    assert [name for name, each in kernels.items() if each._interface.usage.has_atomics] == [
        "count"
    ]


def test_a_new_file_keeps_64_bits(tmp_path):
    source = "kernel void k(global int* y) { *y = sizeof(size_t); }"
    clnb.compile(source).save(tmp_path / "k.clnb")
    for check in (True, False):
        assert clnb.load(tmp_path / "k.clnb", check=check).k(np.zeros(1, "i4")).outputs["y"] == 8

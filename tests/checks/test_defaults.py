"""What a launch with no options checks, and what the compiler says unasked."""

import pickle
import warnings
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb
from clnb.runtime.devices import open_device

SHIFT = "kernel void k(global int* y) { y[get_global_id(0) + 1] = 1; }"
RACE = "kernel void k(global int* y) { *y = get_global_id(0); }"


def kind_of(kernel, *args, **launch):
    try:
        kernel(*(args or [np.zeros(64, np.int32)]), **launch)
    except clnb.KernelFault as fault:
        return fault.kind
    return None


@pytest.mark.parametrize(
    ("setting", "kinds"),
    [
        ("", ["out_of_bounds", None]),
        ("0", [None, None]),
        ("1", ["out_of_bounds", None]),
        ("all", ["out_of_bounds", "race"]),
        ("1, ALL", ["out_of_bounds", "race"]),
    ],
)
def test_the_environment_sets_the_level(setting, kinds, monkeypatch, tmp_path):
    monkeypatch.setenv("CLNB_CHECK", setting)
    for source, kind in zip((SHIFT, RACE), kinds, strict=True):
        program = clnb.compile(source)
        program.save(tmp_path / "k.clnb")
        for each in (program, clnb.load(tmp_path / "k.clnb"), pickle.loads(pickle.dumps(program))):
            assert kind_of(each.k) == kind


def test_the_code_outranks_the_environment(monkeypatch, tmp_path, shell):
    monkeypatch.setenv("CLNB_CHECK", "0")
    assert kind_of(clnb.compile(SHIFT, check=True).k) == "out_of_bounds"
    for line, kind in (("-q", None), ("-q --check", "out_of_bounds")):
        shell.run_cell_magic("clkernel", line, SHIFT)
        assert kind_of(shell.user_ns["k"]) == kind
    monkeypatch.setenv("CLNB_CHECK", "all")
    clnb.compile(SHIFT).save(tmp_path / "k.clnb")
    assert kind_of(clnb.load(tmp_path / "k.clnb", check=False).k) is None
    monkeypatch.setenv("CLNB_CHECK", "yes")
    with pytest.raises(clnb.ArgumentError, match="CLNB_CHECK takes"):
        clnb.compile(SHIFT)


@pytest.mark.parametrize("body", ["int s; *y = s;", "int s; if (y[1]) s = 1; *y = s;"])
def test_an_uninitialized_variable_is_a_python_warning(body):
    source = f"kernel void k(global int* y) {{ {body} }}"
    with pytest.warns(clnb.CompilerWarning, match="'s' is .*uninitialized") as caught:
        program = clnb.compile(source)
    assert [(str(each.message), each.filename) for each in caught] == [(program.log, __file__)]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert not clnb.compile(source, "-w").log


@pytest.mark.parametrize("type", ["float", "int4", "Pair", "global int*"])
def test_a_missing_return_is_a_fault_only_where_its_result_is_used(type):
    value, use = {
        "Pair": ("(Pair){*y, 2}", "r.b"),
        "int4": ("*y", "r.z"),
        "float": ("*y", "r"),
    }.get(type, ("y", "*r"))
    source = f"""typedef struct {{ int a, b; }} Pair;
    #define LEAVE if (n > 0) return {value}
    {type} half_done(global int* y, int n) {{
        y[1]++; LEAVE;
    }}
    kernel void k(global int* y, int n) {{
        half_done(y, 0);
        {type} r = half_done(y, n);
        y[2] = {use};
    }}"""
    kernel, y = clnb.compile(source, "-w").k, np.array([2, 0, 0], np.int32)
    kernel(y, 1, global_size=1)
    assert y.tolist() == [2, 2, 2]
    with pytest.raises(clnb.KernelFault, match="end of 'half_done' with no return") as raised:
        kernel(y, 0, global_size=1)
    assert (raised.value.kind, raised.value.line) == ("missing_return", 5)


def test_a_driver_that_cuts_loops_short_runs_only_those_that_are_checked(monkeypatch):
    context = open_device()
    monkeypatch.setattr(context, "target", replace(context.target, is_old_lavapipe=True))
    program = clnb.compile("""
        kernel void loops(global int* y, int n) { while (n--) *y += n; }
        kernel void straight(global int* y) { *y += 1; }""")
    y = np.zeros(1, np.int32)
    program.loops(y, 10)
    program.straight(y, check=False)
    with pytest.raises(clnb.DeviceError, match="'loops' has a loop"):
        program.loops(y, 10, check=False)
    assert_array_equal(y, 46)

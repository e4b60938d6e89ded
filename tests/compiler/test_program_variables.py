"""Writable variables at program scope, and static ones, keep their values between launches."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_cases import NARROW_TYPES, device_without

import clnb

LEDGER = """
global int ledger[4] = {5, 6, 7, 8};
kernel void deposit(global const int *amount) { ledger[get_global_id(0)] += amount[get_global_id(0)]; }
kernel void report(global int *out) { out[get_global_id(0)] = ledger[get_global_id(0)]; }
kernel void other(global int *out) { out[0] = 1; }
"""
ONES = np.ones(4, np.int32)


def build(source=LEDGER, standard="CL2.0", **keywords):
    return clnb.compile(source, f"-cl-std={standard}", **keywords)


def balance(program):
    out = np.zeros(4, np.int32)
    program.report(out)
    return (out - [5, 6, 7, 8]).tolist()


@pytest.mark.parametrize("standard", ["CL2.0", "CL3.0", "CLC++"])
def test_launches_share_the_values_whatever_their_checks(standard):
    program = build(standard=standard)
    for check in (False, True, "all", "nan"):
        program.deposit(ONES, check=check)
    assert balance(program) == [4] * 4


def test_each_program_has_its_own(tmp_path):
    first = build()
    first.deposit(ONES)
    first.save(tmp_path / "ledger.clnb")
    (tmp_path / "ledger.spv").write_bytes(first.spirv)
    others = [build(), pickle.loads(pickle.dumps(first)), pickle.loads(pickle.dumps(first))]
    others += [clnb.load(tmp_path / name) for name in ("ledger.clnb", "ledger.spv")]
    for program in others:
        program.deposit(2 * ONES)
        program.deposit(ONES, check=False)
        assert balance(program) == [3] * 4
    assert balance(first) == [1] * 4


def test_rehearsals_leave_the_values():
    program = build()
    program.deposit(ONES)
    program.deposit.benchmark(ONES)
    program.deposit.profile(ONES)
    program.deposit.debug(ONES)
    clnb.tune(program.deposit, [ONES], {"local_size": [1, 2]}, global_size=4)
    assert balance(program) == [1] * 4
    assert len(program.deposit.trace(ONES).accesses) == 12  # which is a launch like any other
    assert balance(program) == [2] * 4


MIXED = """
typedef struct { char tag; double2 at; } Probe;
global Probe probe = {'a', (double2)(1, 2)};
global char letters[3];
global atomic_int visits = ATOMIC_VAR_INIT(10);
constant int steps[2] = {100, 200};
global int left[2] = {1, 2}, right[2] = {3, 4};
global int *global cursor = &left[1];
int ticket(void) { static int next = 7; return next++; }
kernel void visit() { atomic_fetch_add(&visits, 1); letters[get_global_id(0)] += 2; }
kernel void turn() { cursor = right; probe.tag++; probe.at.y *= 4; }
kernel void show(global int *out) {
    int all[] = {ticket(), atomic_load(&visits), letters[2], *cursor + steps[1], probe.tag, probe.at.y};
    for (int i = 0; i < 6; i++) out[i] = all[i];
}"""


@pytest.mark.parametrize(("check", "missing"), [(False, NARROW_TYPES), ("all", ())])
def test_statics_structs_atomics_and_pointers(check, missing):
    program, out = build(MIXED, check=check), np.zeros(6, np.int32)
    with device_without(*missing):
        program.show(out, global_size=1)
        assert_array_equal(out, [7, 10, 0, 202, 97, 2])
        program.visit(global_size=3)
        program.turn()
        program.show(out, global_size=1)
    assert_array_equal(out, [8, 13, 2, 203, 98, 8])


def test_they_are_checked():
    with pytest.raises(clnb.KernelFault, match=r"ledger\[4\]") as raised:
        build().deposit(np.ones(5, np.int32))
    assert raised.value.line == 3
    racing = build("global int last; kernel void k() { last = get_global_id(0); }")
    with pytest.raises(clnb.KernelFault, match="last") as raised:
        racing.k(global_size=64, check="all")
    assert raised.value.kind == "race"


def test_they_are_in_the_interface():
    program = build()
    (row,) = (each for each in program.descriptor_map if each.entry == "variables")
    assert (row.descriptor_set, row.binding) == (1, 0)
    assert bytes.fromhex(row.hexbytes) == np.int32([5, 6, 7, 8]).tobytes()
    assert row in type(program.descriptor_map).from_csv(program.descriptor_map.to_csv())
    (row,) = (each for each in program.storage_classes if each.name == "ledger")
    assert (row.opencl_class, row.vulkan_class) == ("CrossWorkgroup", "StorageBuffer")
    assert clnb.diff(program, build(LEDGER.replace("5", "9"))).breaks
    assert not clnb.diff(program, build()).breaks


def test_a_pointer_to_an_argument_cannot_be_kept():
    source = "global int *global kept;\nkernel void k(global int *p) { kept = p; }"
    with pytest.raises(clnb.CompileError, match=r":2:.*'kept' outlasts the launch.*'p'"):
        build(source)

"""Seeded random programs against their models, on the device as it is and on weaker ones."""

from functools import partial

import numpy as np
import pytest
from random_cases import NARROW_TYPES, check_cases, check_cases_and_module, device_without
from random_control_flow import BarrierGotoCase, GotoCase, StructuredCase
from random_integers import IntegerCase
from random_loops import LoopCase
from random_pointers import PointerCase
from random_sizes import SizeCase
from random_structs import StructCase

import clnb
from clnb.passes.legalize import make_reducible, structurize

CONTROL_FLOW = {GotoCase: 30, BarrierGotoCase: 25, StructuredCase: 12}
DATA = {PointerCase: 20, StructCase: 10, IntegerCase: 15}
COUNTS = CONTROL_FLOW | DATA | {LoopCase: 25, SizeCase: 12}


@pytest.mark.parametrize("case", COUNTS)
def test_programs_agree_with_their_models(case):
    check_cases_and_module(case, range(COUNTS[case]))


@pytest.mark.parametrize("case", CONTROL_FLOW)
def test_flattened_control_flow_agrees_too(case, monkeypatch):
    monkeypatch.setattr(structurize, "_USUAL_NESTING", 0)
    monkeypatch.setattr(structurize, "_FLATTENED_NESTING", 2)
    monkeypatch.setattr(make_reducible, "_MAX_LOOP_DEPTH", 2)
    check_cases(case, range(100, 100 + CONTROL_FLOW[case] // 2))


@pytest.mark.parametrize("case", DATA)
def test_narrow_types_are_emulated(case):
    with device_without(*NARROW_TYPES):
        check_cases(case, range(100, 100 + DATA[case] // 2))


@pytest.mark.parametrize("feature", ["int8", "int16"])
def test_one_narrow_type_is_emulated_beside_the_other(feature):
    with device_without(feature):
        check_cases(partial(PointerCase, scalars=("uchar", "ushort")), range(200, 204))
        check_cases(partial(IntegerCase, widths=(8, 16, 32)), range(200, 203))


def test_wide_integers_are_emulated():
    with device_without(*NARROW_TYPES, "int64", "float64"):
        scalars = "uchar", "ushort", "uint", "ulong", "float"
        check_cases(partial(PointerCase, scalars=scalars), range(300, 306))
        check_cases(IntegerCase, range(300, 305))


def test_uniform_buffers_in_loops_that_nobody_enters():
    check_cases(LoopCase, range(100, 112), "-constant-args-ubo -pod-ubo")


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize("sampler", ["given", "(CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST)"])
def test_images_in_loops_that_nobody_enters(check, sampler):
    source = """
        kernel void k(global float* sums, image2d_t m, sampler_t given, write_only image2d_t copy, int rows) {
            for (int r = get_global_id(0); r < rows; r += get_global_size(0)) {
                int c = 0;
                do write_imagef(copy, (int2)(c, r), read_imagef(m, s, (int2)(c, r)));
                while (++c < get_image_width(m) - r % 2);
                for (c = 0; c < get_image_width(copy); c++) sums[r] += read_imagef(m, (int2)(c, r)).x;
                sums[r] += get_image_height(m) + read_imagef(m, s, (int2)0).x;
            }
        }"""
    kernel = clnb.compile(source, [f"-Ds={sampler}"]).k
    sums, image = np.zeros(3, np.float32), np.ones((3, 40), np.float32)
    kernel(sums, image, clnb.Sampler(), image.copy(), 3, global_size=64, check=check)
    assert sums.tolist() == [44] * 3

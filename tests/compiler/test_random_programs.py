"""Seeded random programs against their models, on the device as it is and on weaker ones."""

from functools import partial

import pytest
from random_cases import NARROW_TYPES, check_cases, check_cases_and_module, device_without
from random_control_flow import BarrierGotoCase, GotoCase, StructuredCase
from random_integers import IntegerCase
from random_pointers import PointerCase
from random_structs import StructCase

from clnb.passes import make_reducible, structurize

CONTROL_FLOW = {GotoCase: 30, BarrierGotoCase: 25, StructuredCase: 12}
DATA = {PointerCase: 20, StructCase: 10, IntegerCase: 15}
COUNTS = CONTROL_FLOW | DATA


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


def test_programs_without_wide_types_need_none():
    with device_without(*NARROW_TYPES, "int64", "float64"):
        scalars = "uchar", "ushort", "uint", "float"
        check_cases(partial(PointerCase, scalars=scalars), range(300, 306))
        check_cases(partial(IntegerCase, widths=(8, 16, 32, 7, 24)), range(300, 305))

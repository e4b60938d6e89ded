"""Random programs of each kind that need no doubles. `test_swiftshader.py` runs this file."""

import sys
from functools import partial
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "compiler"))

import random_structs
from random_cases import check_cases
from random_control_flow import BarrierGotoCase, GotoCase
from random_integers import IntegerCase
from random_loops import LoopCase
from random_pointers import PointerCase
from random_sizes import SizeCase

KINDS = {
    "goto": GotoCase,
    "barriers": BarrierGotoCase,
    "loops": LoopCase,
    "pointers": partial(PointerCase, scalars=("uchar", "ushort", "uint", "ulong", "float")),
    "structs": random_structs.StructCase,
    "integers": IntegerCase,
    "sizes": SizeCase,
}


@pytest.mark.parametrize("kind", KINDS)
def test_programs_agree_with_their_models(kind, monkeypatch):
    monkeypatch.delitem(random_structs.SCALARS, "double")
    check_cases(KINDS[kind], [0])

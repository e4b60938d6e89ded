"""An old lavapipe gives a kernel's loops one budget of turns. These tests build that into them."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb
from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.types import I32, VOID
from clnb.ir.values import Variable, i32
from clnb.passes import pipeline
from clnb.passes.legalize.demote import write
from clnb.passes.legalize.structurize import structurize
from clnb.runtime.devices import open_device

BUDGET = 5000
STEP = "s = s * 3 + 1;"
LOOPS = {
    "counted": f"for (int i = 0; i < n; i++) {STEP}",
    "tested last": f"do {STEP} while (--n);",
    "nested": f"for (int j = 0; j < 4; j++) for (int i = 0; i < n / 4; i++) {STEP}",
    "break": f"for (int i = 0; i < 1 << 30; i++) {{ if (i >= n) break; {STEP} }}",
    "return": f"for (int i = 0; i < n + 5; i++) {{ if (i == n) {{ *y = s; return; }} {STEP} }} s++;",
}


def structurize_with_a_budget(function):
    structurize(function)
    budget = Variable("budget", "Function", I32)
    function.blocks[0].instructions.insert(0, write(budget, i32(BUDGET)))
    build = Builder(function)
    function.blocks.remove(build.block)
    for header in [each for each in function.blocks if each.continue_target]:
        build.block = latch = header.continue_target
        assert latch.instructions.pop().blocks == [header]
        left = build.sub(build.emit(Op.READ, I32, [budget]), 1)
        build.emit(Op.WRITE, VOID, (budget, left))
        build.branch(build.compare("sgt", left, 0), header, header.merge)


@pytest.mark.parametrize("options", ["", "-merge-work-items=4"])
@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_that_was_cut_is_a_fault_whichever_exit_it_took(monkeypatch, loop, options):
    context = open_device()
    monkeypatch.setattr(context, "target", replace(context.target, is_old_lavapipe=True))
    monkeypatch.setattr(pipeline, "structurize", structurize_with_a_budget)
    source = f"""kernel void k(global uint* y, int n) {{
        y += get_global_id(0);
        uint s = 0;
        {LOOPS[loop]}
        *y = s;
    }}"""
    kernel, y = clnb.compile(source, options).k, np.zeros(32, np.uint32)
    kernel(y, 400)
    assert_array_equal(y, pow(3, 400, 2**33) // 2)
    for turns in (2 * BUDGET, 20_000_000):  # proven short, and polled
        with pytest.raises(clnb.KernelFault, match="cut short"):
            kernel(y, turns)

"""tools/piglit.py tells a passing file from a failing one. It needs no piglit for that."""

import subprocess
import sys
from pathlib import Path

TOOL = Path(__file__).parents[1] / "tools/piglit.py"
HALVES = """/*!
[config]
kernel_name: halve
global_size: {work_items} 0 0

[test]
name: two numbers
arg_out: 0 buffer float[2] 1.5 0 tolerance 1 ulp
arg_in:  1 buffer int[2] 3 \\ # the line goes on
                         0
!*/
kernel void halve(global float* y, global int* x) {{ y[get_global_id(0)] = x[get_global_id(0)] * 0.5f; }}
"""


def test_a_passing_and_a_failing_file(tmp_path):
    folder = tmp_path / "tests/cl/program/execute"
    folder.mkdir(parents=True)
    (folder / "whole.cl").write_text(HALVES.format(work_items=2))
    (folder / "short.cl").write_text(HALVES.format(work_items=1))  # never writes the zero

    def run(*options):
        command = [sys.executable, TOOL, "--root", tmp_path, *options]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        return done.returncode, [" ".join(line.split()) for line in done.stdout.splitlines()]

    failure = "FAIL tests/cl/program/execute/short.cl: [two numbers] value 1 of argument 0 is nan, not 0.0"
    assert run() == (1, [failure, "group passed files", "execute 1 2", "total 1 2"])
    assert run("--only", "wh*") == (0, ["group passed files", "execute 1 1", "total 1 1"])

import re

import numpy as np
import pytest

import clnb
from clnb.cli import main
from clnb.commands import rows
from clnb.commands.cupy_peer import CuPy, respelt
from clnb.commands.workloads import EVERYDAY, HELD_OUT, ORIGINAL, WORKLOADS, kernel_source
from clnb.errors import ClnbError


def tables(printed):
    """The cells of each Markdown table, by its title and the row's label."""
    found = {}
    for block in printed.split("\n\n"):
        if block.strip().startswith("|"):
            lines = [line.split("|")[1:-1] for line in block.strip().splitlines()]
            assert len({len(line) for line in lines}) == 1
            header, _, *body = [[cell.strip() for cell in line] for line in lines]
            found[header[0]] = {label: cells for label, *cells in body}
    return found


def test_bench_prints_every_row(capsys):
    assert main(["bench", "--quick"]) == 0
    found = tables(capsys.readouterr().out)
    for title in ("Kernel time", "numpy in and out, 0.25 MiB"):
        assert found[title].keys() >= (ORIGINAL | EVERYDAY).keys()
        assert found.get(f"{title}, held out", {}).keys() >= HELD_OUT.keys()
    assert "1,000 launches, each with a new scalar, one wait" in found["Wall time, saxpy"]
    assert {"x.cumsum(), 65,536", "CG step, 65,536"} <= found["Arrays"].keys()


@pytest.mark.parametrize("name", EVERYDAY | HELD_OUT)
def test_everyday_kernels_have_no_overruns_or_races(name):
    args, global_size, local_size = WORKLOADS[name](1 << 16)
    kernel = clnb.compile(kernel_source(name))[name]
    kernel(*args, global_size=global_size, local_size=local_size, check="all")
    assert args[0].any()


def test_no_qualifier_of_opencls_is_left_for_cupy():
    for name in CuPy.workloads:
        code = re.sub("//.*", "", respelt(kernel_source(name)))
        assert f'extern "C" __global__ void {name}(' in code
        assert not re.search(r"\b(__)?(kernel|global|local|constant)\b", code)


def test_held_out_kernels_are_reported_apart(capsys, monkeypatch):
    monkeypatch.setattr(rows, "ORIGINAL", {"old": None})
    monkeypatch.setattr(rows, "HELD_OUT", {"unseen": None})
    seconds = {"old": 1, "new": 4, "unseen": 16}
    table = rows.Table("Time", ["ours"], [("ours", "peer")])
    table.print_kernels(list(seconds), lambda name: {"ours": [seconds[name]], "peer": [1]})
    found = tables(capsys.readouterr().out)
    assert {label: cells[-1] for each in found.values() for label, cells in each.items()} == {
        "old": "1.00 (1.00 to 1.00)",
        "new": "4.00 (4.00 to 4.00)",
        "geometric mean": "2.00",
        "geometric mean, first 1": "1.00",
        "unseen": "16.00 (16.00 to 16.00)",
        "geometric mean, held out": "16.00",
        "geometric mean, all 3": "4.00",
    }
    assert "unseen" in found["Time, held out"]


@pytest.mark.parametrize("wrong", [np.float32(2), np.float32("nan"), np.uint8(0)])
def test_one_wrong_element_stops_the_benchmark(wrong):
    right = np.ones(100_000, wrong.dtype)
    results = {"default": right, "peer": np.append(right[1:], wrong)}
    with pytest.raises(ClnbError, match="differ between default and peer"):
        rows.require_agreement("saxpy", results)

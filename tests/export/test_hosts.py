"""Generated hosts, on the default device and on SwiftShader."""

import pytest
from hosts import (
    BUILDS,
    SOURCES,
    assert_same,
    build_host,
    default_driver,
    expected_results,
    run_host,
)
from platforms.stand_ins import SWIFTSHADER

import clnb


@pytest.mark.parametrize("device", ["default", "swiftshader"])
@pytest.mark.parametrize(("name", "options", "target"), BUILDS)
def test_a_host_prints_what_clnb_computes(tmp_path, capsys, name, options, target, device):
    host = build_host(tmp_path, SOURCES[name], options, target)
    done = run_host(host, SWIFTSHADER if device == "swiftshader" else default_driver())
    if (name, target, device) == ("buffers and structs", None, "swiftshader"):
        assert done.returncode == 1 and "lacks VK_KHR_8bit_storage" in done.stderr
        return
    assert done.returncode == 0, done.stderr
    assert (clnb.use().name if device == "default" else "SwiftShader") in done.stdout
    assert_same(done.stdout, expected_results(clnb.compile(SOURCES[name], options, target=target)))
    printed_by_kernel = capsys.readouterr().out.rpartition("] ")[2]
    assert printed_by_kernel in done.stdout
    assert ("width is   16, 0.50% or a,ff?" in printed_by_kernel) == name.startswith("local")

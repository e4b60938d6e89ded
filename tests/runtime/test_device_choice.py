import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import clnb
from clnb.runtime.devices import open_device
from clnb.runtime.software_driver import driver_prefix, is_installed
from clnb.runtime.vulkan import probe

LAUNCH = """
import clnb, numpy as np
x = np.zeros(1, np.int32)
clnb.compile("kernel void k(global int* x) { *x = 7; }").k(x)
print(x[0])
"""


def python(script, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_choosing_by_index_name_and_kind():
    first = clnb.devices()[0]
    assert clnb.use(0) == clnb.use(first.name.upper()) == clnb.use(first.kind) == first
    with pytest.raises(clnb.DeviceError, match=r"(?s)No device matches 'abacus'.*0: "):
        clnb.use("abacus")


def test_the_environment_chooses():
    assert "No device matches '99'" in python(LAUNCH, CLNB_DEVICE="99").stderr


def test_compiling_needs_no_vulkan():
    script = (
        "import clnb, sys; clnb.compile('kernel void k() {}').spirv; print('vulkan' in sys.modules)"
    )
    assert python(script).stdout == "False\n"


def test_with_no_driver_the_software_device_serves():
    if clnb.devices()[0].kind != "software" and not is_installed(driver_prefix()):
        pytest.skip("on a machine with a real GPU, nothing should have to be fetched")
    done = python(LAUNCH, VK_DRIVER_FILES="none", VK_ICD_FILENAMES="none")
    assert done.stdout == "7\n", done.stderr


def test_downloads_can_be_forbidden(tmp_path):
    none = {"VK_DRIVER_FILES": "none", "VK_ICD_FILENAMES": "none"}
    done = python(LAUNCH, CLNB_NO_DOWNLOAD="1", CLNB_CACHE_DIR=str(tmp_path), **none)
    assert "DeviceError" in done.stderr
    assert "CLNB_NO_DOWNLOAD forbids" in done.stderr


def test_a_forked_child_gets_an_error():
    fork = "import multiprocessing\nmultiprocessing.get_context('fork').Process(target=clnb.zeros, args=[1]).start()"
    assert "get_context('spawn')" in python(LAUNCH + fork).stderr


FORKED = """
import multiprocessing, sys, clnb, numpy as np
def launch():
    try:
        print(kernel(x).outputs["x"][0])
    except clnb.DeviceError as error:
        print(error)
kernel, x = clnb.compile("kernel void k(global int* x) { *x = 7; }").k, np.zeros(1, np.int32)
for _ in range(2):
    child = multiprocessing.get_context("fork").Process(target=launch)
    child.start()
    child.join(60)
    child.kill()
    kernel(x.copy()), kernel(x.copy())
"""


def test_a_child_works_if_forked_early_and_never_hangs_on_a_repeated_launch():
    early, late = python(FORKED).stdout.splitlines()
    assert early == "7"
    assert "forked" in late


def test_the_device_finishes_long_loops_as_the_probe_says():
    device = open_device()
    findings = probe.run_probe(device.adapter, device.queue, device.buffers, device.transfers)
    assert not findings.cuts_loops_short
    source = "kernel void k(global uint* x, int n) { while (n--) *x = *x * 5 + 1; }"
    x = np.zeros(1, np.uint32)
    clnb.compile(source).k(x, 200_000)
    assert x[0] == pow(5, 200_000, 2**34) // 4


def test_a_driver_that_cuts_loops_short_is_never_silent(monkeypatch):
    device = open_device()
    monkeypatch.setattr(device, "target", replace(device.target, is_old_lavapipe=True))
    kernel = clnb.compile("kernel void k(global int* x, int n) { while (n--) *x += *x; }").k
    with pytest.raises(clnb.DeviceError, match="65,535"):
        kernel(np.ones(1, np.int32), 3, check=False)
    assert kernel(np.ones(1, np.int32), 3, check=True).outputs["x"] == 8


def test_the_validation_layers_watch_synchronization(validation_log):
    context, array = open_device(), clnb.empty(4, np.int32)
    with context.lock():
        commands = context.queue.step()
        for value in (1, 2):  # two writes with no barrier between them
            context.api.CmdFillBuffer(commands, array._span.buffer.handle, 0, 16, value)
    context.finish()
    assert "WRITE_AFTER_WRITE" in validation_log.new_messages().replace("-", "_")


def test_loading_the_extension_needs_no_vulkan():
    code = (
        "import sys, IPython\n"
        "IPython.InteractiveShell.instance().run_line_magic('load_ext', 'clnb')\n"
        "print('vulkan' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_every_public_name_loads_on_first_use():
    assert python("import clnb, sys; print('clnb.program' in sys.modules)").stdout == "False\n"
    assert all(hasattr(clnb, name) for name in clnb.__all__)
    assert not hasattr(clnb, "compil")

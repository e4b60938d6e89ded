"""Each system's fetch, from a local channel whose packages are laid out as conda-forge's are.

Its files are this machine's own: the loader, lavapipe, and a mock GPU in the place of MoltenVK.
"""

import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from clnb.commands.doctor import doctor
from clnb.runtime.software_driver import install_driver

# sys.platform, platform.machine(), conda's name, the folder of the files, and the loader.
SYSTEMS = {
    "linux": ("linux", "x86_64", "linux-64", "", "lib/libvulkan.so.1"),
    "arm-linux": ("linux", "aarch64", "linux-aarch64", "", "lib/libvulkan.so.1"),
    "macos": ("darwin", "arm64", "osx-arm64", "", "lib/libvulkan.dylib"),
    "windows": ("win32", "AMD64", "win-64", "Library/", "bin/vulkan-1.dll"),
}
SCRIPT = """
import platform, sys, types
from clnb.runtime import loader, software_driver
software_driver.sys = loader.sys = types.SimpleNamespace(**vars(sys) | {"platform": sys.argv[1]})
platform.machine = lambda: sys.argv[2]
open_library = loader.ctypes.CDLL
def without_own_loader(name, *args, **named):
    return open_library(name if "/" in name else "missing", *args, **named)
loader.ctypes.CDLL = without_own_loader
import clnb, numpy as np
print(*(each.kind for each in clnb.devices()), sep=", ")
kernel = clnb.compile("kernel void k(global int* x) { *x = 7; }", device="software").k
print(kernel(np.zeros(1, np.int32)).outputs["x"])
"""


def add_package(folder, name, version, files):
    record = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": []}
    record["subdir"] = folder.name
    paths = [{"_path": path, "path_type": "hardlink"} for path in files]
    info = {"info/index.json": record, "info/paths.json": {"paths": paths, "paths_version": 1}}
    archive = folder / f"{name}-{version}-0.tar.bz2"
    with tarfile.open(archive, "w:bz2", compresslevel=1) as tar:
        for path, content in (files | info).items():
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            member = tarfile.TarInfo(path)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    index = json.loads((folder / "repodata.json").read_text())
    data = archive.read_bytes()
    sums = {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
    index["packages"][archive.name] = record | sums
    (folder / "repodata.json").write_text(json.dumps(index))


def manifest(library):
    return {
        "file_format_version": "1.0.0",
        "ICD": {"library_path": str(library), "api_version": "1.3.0"},
    }


class Machine:
    """A system with no Vulkan at all, an empty cache, and a channel to fetch from."""

    def __init__(self, folder, system):
        self.platform, self.machine, subdir, self.root, loader = SYSTEMS[system]
        self.channel, self.cache = folder / "the channel", folder / "the cache"
        self.packages, self.real = self.channel / subdir, install_driver()
        for each in (self.packages, self.channel / "noarch"):
            each.mkdir(parents=True)
            (each / "repodata.json").write_text('{"packages": {}}')
        library = (self.real / "lib/libvulkan.so.1").read_bytes()
        add_package(self.packages, "libvulkan-loader", "1.4", {self.root + loader: library})
        mock = manifest("/usr/lib/chromium/libVkICD_mock_icd.so")
        add_package(
            self.packages, "moltenvk", "1.4.1", {"share/vulkan/icd.d/MoltenVK_icd.json": mock}
        )

    def publish_mesa(self, version):
        path = f"{self.root}share/vulkan/icd.d/lvp_icd.{self.machine}.json"
        files = {path: manifest(self.real / "lib/libvulkan_lvp.so")}
        add_package(self.packages, "mesa-lavapipe", version, files)

    def mesa_versions(self):
        records = self.cache.glob("software-device/conda-meta/mesa-lavapipe-*.json")
        return [each.name.split("-")[2] for each in records]

    def run(self, **variables):
        variables = {"CLNB_CONDA_CHANNEL": self.channel.as_uri(), **variables}
        variables |= {"CLNB_CACHE_DIR": str(self.cache), "CLNB_DEVICE": "software"}
        variables |= dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), "none")
        command = [sys.executable, "-c", SCRIPT, self.platform, self.machine]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_bare_system_gets_a_device(tmp_path, system):
    machine = Machine(tmp_path, system)
    for version in ("25.3.0", "26.2.3", "26.3.0"):
        machine.publish_mesa(version)
    done = machine.run()
    kinds = "virtual GPU, software" if system == "macos" else "software"
    assert done.stdout == f"{kinds}\n[7]\n", done.stderr
    assert "100%|" in done.stderr
    assert machine.mesa_versions() == ["26.2.3"]


def test_an_old_cache_is_updated_once_and_serves_until_it_can_be(tmp_path):
    machine = Machine(tmp_path, "linux")
    machine.publish_mesa("26.0.1")
    machine.run()
    (machine.cache / "software-device/complete").write_text("")  # as the first release left it
    machine.publish_mesa("26.2.3")
    done = machine.run(CLNB_CONDA_CHANNEL=(tmp_path / "missing").as_uri())
    assert ("[7]" in done.stdout, "keeping the older files" in done.stderr) == (True, True)
    assert machine.mesa_versions() == ["26.0.1"]
    assert "[7]" in machine.run().stdout
    assert machine.mesa_versions() == ["26.2.3"]
    assert machine.run().stderr == ""


@pytest.mark.parametrize(
    ("system", "advice"),
    [("linux", "apt install libvulkan1"), ("macos", "brew install"), ("windows", "its maker")],
)
def test_where_fetching_fails_the_error_says_what_to_install(tmp_path, system, advice):
    error = Machine(tmp_path, system).run().stderr.rpartition("DeviceError: ")[2]
    assert "mesa-lavapipe" in error
    assert advice in error
    assert "doctor" not in error


def test_the_doctor_notices_an_nvidia_gpu_without_vulkan(tmp_path, monkeypatch, capsys):
    tool = Path(tmp_path, "nvidia-smi")
    tool.write_text("#!/bin/sh\necho 'Tesla T4, 580.82.07'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    for has_library, cure in ((False, "apt install libnvidia-gl-580"), (True, "nvidia_icd.json")):
        monkeypatch.setattr("clnb.commands.nvidia_driver._has_library", lambda has=has_library: has)
        assert doctor() == 0
        warning = capsys.readouterr().out.partition("WARN")[2]
        assert "Tesla T4 has no Vulkan driver" in warning
        assert cure in warning

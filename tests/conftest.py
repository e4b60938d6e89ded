"""Every test runs under the Khronos validation layers, and every module passes spirv-val."""

import ctypes
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

INSTALL_TOOLS = """
from clnb.files.cache_folder import cache_folder
from clnb.runtime.software_driver import install
packages = "vulkan-validation-layers", "spirv-tools", "libvulkan-headers", "libvulkan-loader"
print(install(cache_folder() / "test-tools", packages, "Khronos's tools for Vulkan"))
"""


def find_tools():
    """CLNB_TEST_TOOLS names a folder with bin/, include/, lib/ and share/, if none can be fetched."""
    if "CLNB_TEST_TOOLS" not in os.environ:
        # In another process: the layers need a newer C++ library than numpy would load here.
        folder = subprocess.check_output([sys.executable, "-c", INSTALL_TOOLS], text=True)
        os.environ["CLNB_TEST_TOOLS"] = folder.strip()
    tools = Path(os.environ["CLNB_TEST_TOOLS"])
    if (tools / "lib/libstdc++.so.6").exists():
        ctypes.CDLL(str(tools / "lib/libstdc++.so.6"))
    return tools


TOOLS = find_tools()
VALIDATION_LOG = Path(tempfile.mkdtemp(prefix="clnb-tests-"), "validation.log")


def pytest_configure(config):
    # A shell's background job ignores SIGINT, and the tests that interrupt would never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    manifest = (TOOLS / "share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json").read_text()
    library = TOOLS / "lib/libVkLayer_khronos_validation.so"
    # The manifest may name the library without its folder.
    (VALIDATION_LOG.parent / "layer.json").write_text(
        manifest.replace(f'"{library.name}"', f'"{library}"')
    )
    os.environ.update(
        CLNB_VERIFY="1",
        CLNB_NO_CACHE="1",  # or a module from an earlier run would escape both
        PATH=f"{os.environ['PATH']}{os.pathsep}{TOOLS / 'bin'}",
        VK_LAYER_PATH=str(VALIDATION_LOG.parent),
        VK_INSTANCE_LAYERS="VK_LAYER_KHRONOS_validation",
        VK_KHRONOS_VALIDATION_VALIDATE_SYNC="true",
        VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC="true",
        VK_KHRONOS_VALIDATION_ENABLE_MESSAGE_LIMIT="false",
        VK_KHRONOS_VALIDATION_REPORT_FLAGS="error",
        VK_KHRONOS_VALIDATION_DEBUG_ACTION="VK_DBG_LAYER_ACTION_LOG_MSG",
        VK_KHRONOS_VALIDATION_LOG_FILENAME=str(VALIDATION_LOG),
    )


def pytest_unconfigure(config):
    shutil.rmtree(VALIDATION_LOG.parent)


def _validate_spirv(spirv):
    minor = spirv[5]
    environment = {4: "vulkan1.1spv1.4", 5: "vulkan1.2", 6: "vulkan1.3"}.get(
        minor, "vulkan1.1" if minor else "vulkan1.0"
    )
    done = subprocess.run(
        [TOOLS / "bin/spirv-val", "--target-env", environment, "-"],
        input=spirv,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.fixture
def validate_spirv():
    return _validate_spirv


@pytest.fixture(scope="session", autouse=True)
def validate_every_module():
    from clnb.spirv.words import ModuleWords

    to_bytes = ModuleWords.to_bytes

    def validated(module):
        spirv = to_bytes(module)
        _validate_spirv(spirv)
        return spirv

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ModuleWords, "to_bytes", validated)
        yield


@pytest.fixture(scope="session", autouse=True)
def layers_are_loaded():
    """The loader goes on without a layer that fails to load, so look for its log."""
    import clnb

    clnb.devices()
    assert VALIDATION_LOG.exists(), "the validation layers did not load; see VK_LOADER_DEBUG=error"
    del os.environ["VK_INSTANCE_LAYERS"]  # a child process would overwrite the log


# Where a kernel only asks for the size of a buffer or an image, the layers know of no access,
# and report that as a layout transition. A dispatch makes none.
UNTOUCHED_DESCRIPTOR = re.compile(
    r"(?s)vkCmdDispatch\(\): WRITE_AFTER_.*but layout transition does"
)


class ValidationLog:
    read_bytes = 0

    @classmethod
    def new_messages(cls):
        data = VALIDATION_LOG.read_bytes() if VALIDATION_LOG.exists() else b""
        new, cls.read_bytes = data[cls.read_bytes :], len(data)
        reports = re.split(r"(?=Validation Error:)", new.decode(errors="replace"))
        return "".join(each for each in reports if not UNTOUCHED_DESCRIPTOR.search(each))


@pytest.fixture(autouse=True)
def validation_log():
    """Fails a test during which the validation layers reported anything."""
    yield ValidationLog
    messages = ValidationLog.new_messages()
    assert not messages, messages[:3000]


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """A terminal's IPython, with clnb loaded."""
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.run_cell("%load_ext clnb\nimport numpy as np\nones = np.ones(4, 'f4')").raise_error()
    yield shell
    shell.reset()
    InteractiveShell.clear_instance()

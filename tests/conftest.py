"""Every test runs under the Khronos validation layers, and every module passes spirv-val."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from clnb.cache_folder import cache_folder
from clnb.runtime.software_driver import install

TOOL_PACKAGES = ("vulkan-validation-layers", "spirv-tools")
# For a machine that has the tools already, or cannot fetch them: a folder with bin/ and share/.
TOOLS = Path(os.environ.get("CLNB_TEST_TOOLS") or cache_folder() / "test-tools")
VALIDATION_LOG = Path(tempfile.mkdtemp(prefix="clnb-tests-"), "validation.log")


def pytest_configure(config):
    if "CLNB_TEST_TOOLS" not in os.environ:
        install(TOOLS, TOOL_PACKAGES, "spirv-val and the validation layers")
    manifest = (TOOLS / "share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json").read_text()
    library = TOOLS / "lib/libVkLayer_khronos_validation.so"
    # The manifest may name the library without its folder.
    (VALIDATION_LOG.parent / "layer.json").write_text(
        manifest.replace(f'"{library.name}"', f'"{library}"')
    )
    os.environ.update(
        CLNB_VERIFY="1",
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


def validate_spirv(spirv):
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


@pytest.fixture(scope="session", autouse=True)
def validate_every_module():
    from clnb.spirv.words import ModuleWords

    to_bytes = ModuleWords.to_bytes

    def validated(module):
        spirv = to_bytes(module)
        validate_spirv(spirv)
        return spirv

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ModuleWords, "to_bytes", validated)
        yield


class ValidationLog:
    read_bytes = 0

    @classmethod
    def new_messages(cls):
        data = VALIDATION_LOG.read_bytes() if VALIDATION_LOG.exists() else b""
        new, cls.read_bytes = data[cls.read_bytes :], len(data)
        return new.decode(errors="replace")


@pytest.fixture(autouse=True)
def validation_log():
    """Fails a test during which the validation layers reported anything."""
    yield ValidationLog
    messages = ValidationLog.new_messages()
    assert not messages, messages[:3000]

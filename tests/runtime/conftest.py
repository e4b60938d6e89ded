import pytest

from clnb.runtime import devices
from clnb.runtime.context import DeviceContext


@pytest.fixture(scope="session")
def staged_context():
    return DeviceContext(devices.find_device(None)._adapter, always_stage=True)


@pytest.fixture(params=["as found", "staged"])
def context(request, monkeypatch):
    """A software device maps its memory, so the path for discrete GPUs is forced too."""
    if request.param == "staged":
        staged = request.getfixturevalue("staged_context")
        monkeypatch.setitem(devices._contexts, staged.adapter, staged)
    return devices.open_device()

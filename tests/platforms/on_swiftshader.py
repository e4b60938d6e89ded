"""A pytest plugin that runs other tests on SwiftShader, and translates their modules to Metal.

PYTHONPATH=tests/platforms pytest -p on_swiftshader tests/language

It imports clnb late, since conftest.py must load its C++ library before numpy loads another.
"""

import os
import re

import pytest

# What SwiftShader lacks and clnb does not emulate. A test that needs one is right to be refused.
LACKING = re.compile(r"shaderFloat64|shaderFloat16|shaderBufferInt64Atomics|read buffer images")


def pytest_sessionstart():
    from stand_ins import SWIFTSHADER

    os.environ.update(SWIFTSHADER)


@pytest.fixture(scope="session")
def metal_watch(validate_every_module):
    from stand_ins import MetalWatch

    import clnb

    assert "SwiftShader" in clnb.use().name
    return MetalWatch()


@pytest.fixture(autouse=True)
def translate_every_module(metal_watch):
    yield
    metal_watch.translate()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    from clnb.errors import ClnbError

    try:
        return (yield)
    except ClnbError as error:
        if lacking := LACKING.search(str(error)):
            pytest.xfail(f"needs {lacking[0]}")
        raise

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


@pytest.fixture(scope="session", autouse=True)
def translate_every_variant(validate_every_module):
    from stand_ins import also_build_for_metal, to_metal

    import clnb

    assert "SwiftShader" in clnb.use().name
    also_build_for_metal(to_metal)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    from clnb.errors import ClnbError

    try:
        return (yield)
    except ClnbError as error:
        if lacking := LACKING.search(str(error)):
            pytest.xfail(f"needs {lacking[0]}")
        raise

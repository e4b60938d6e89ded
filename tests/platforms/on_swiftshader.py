"""A pytest plugin that runs other tests on SwiftShader, and translates their modules to Metal.

PYTHONPATH=tests/platforms pytest -p on_swiftshader tests/language
"""

import os
import re

import pytest
from stand_ins import SWIFTSHADER, also_build_for_metal, to_metal

import clnb

os.environ.update(SWIFTSHADER)
# What SwiftShader lacks and clnb does not emulate. A test that needs one is right to be refused.
LACKING = re.compile(r"shaderFloat64|shaderFloat16|shaderBufferInt64Atomics")


@pytest.fixture(scope="session", autouse=True)
def translate_every_variant(validate_every_module):
    assert "SwiftShader" in clnb.use().name
    also_build_for_metal(to_metal)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except clnb.ClnbError as error:
        if lacking := LACKING.search(str(error)):
            pytest.xfail(f"needs {lacking[0]}")
        raise

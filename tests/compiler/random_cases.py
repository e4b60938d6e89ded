"""Compile many seeded kernels as one program, and check each on a full or a weakened device."""

import dataclasses
import random
import struct
from contextlib import contextmanager
from functools import partial

import pytest

import clnb
from clnb.runtime.devices import open_device
from clnb.spirv.words import ModuleWords

# SPIR-V's numbers for the capabilities that each feature allows.
CAPABILITIES = {
    "float16": {9},
    "float64": {10},
    "int64": {11, 12},
    "int16": {22, 4433, 4434, 4435},
    "int8": {39, 4448, 4449, 4450},
}
NARROW_TYPES = ("int8", "int16", "float16")
OP_CAPABILITY = 17


class _AtLevel:
    def __init__(self, kernel, check):
        self.args, self._launch = kernel.args, partial(kernel, check=check)

    def __call__(self, *args, **keywords):
        return self._launch(*args, **keywords)


class _AtLevel:
    def __init__(self, kernel, check):
        self.args, self._launch = kernel.args, partial(kernel, check=check)

    def __call__(self, *args, **keywords):
        return self._launch(*args, **keywords)


def check_cases(make_case, seeds, options=""):
    """`make_case(rng, name)` gives an object with `source` and `check(kernel)`.

    Each runs checked, as it would by default, and then unchecked.
    """
    cases = {f"k{seed}": make_case(random.Random(seed), f"k{seed}") for seed in seeds}
    program = clnb.compile("\n".join(case.source for case in cases.values()), options)
    for name, case in cases.items():
        try:
            for check in (True, False):
                case.check(_AtLevel(program[name], check))
        except Exception as error:
            error.add_note(case.source)
            raise
    return program


def check_cases_and_module(make_case, seeds):
    program = check_cases(make_case, seeds)
    assert all(name.encode() in program.spirv for name in program.kernels)


def declared_capabilities(spirv):
    words = struct.unpack(f"<{len(spirv) // 4}I", spirv)
    found, at = set(), 5
    while words[at] & 0xFFFF == OP_CAPABILITY:
        found.add(words[at + 1])
        at += 2
    return found


@contextmanager
def device_without(*features):
    """Mask features of the current device, and fail if any module then declares one."""
    context, to_bytes = open_device(), ModuleWords.to_bytes
    forbidden = set().union(*(CAPABILITIES[each] for each in features))

    def checked(module):
        spirv = to_bytes(module)
        assert not declared_capabilities(spirv) & forbidden
        return spirv

    with pytest.MonkeyPatch.context() as patch:
        weak = dataclasses.replace(context.target, **dict.fromkeys(features, False))
        patch.setattr(context, "target", weak)
        patch.setattr(ModuleWords, "to_bytes", checked)
        yield

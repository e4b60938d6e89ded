import inspect
import pydoc

import numpy as np
import pytest

import clnb

SAXPY = "kernel void saxpy(global float* y, global const float* x, float a) { *y += a * *x; }"


def test_help_shows_the_kernels_own_parameters():
    saxpy = clnb.compile(SAXPY).saxpy
    assert str(inspect.signature(saxpy)) == (
        "(y: 'global float*', x: 'global const float*', a: 'float', *, global_size=None, "
        "local_size=None, global_offset=None, check=None)"
    )
    text = pydoc.render_doc(saxpy, renderer=pydoc.plaintext)
    assert "kernel void saxpy(global float* y, global const float* x, float a)" in text
    assert "y  an array of float32, which the kernel writes" in text
    assert "global_size" in text


def test_names_that_python_cannot_spell_go_by_position():
    source = "kernel void k(int a, global int* in, int check, int check_, int b) {}"
    parameters = inspect.signature(clnb.compile(source).k).parameters.values()
    assert [(each.name, each.kind == each.POSITIONAL_ONLY) for each in parameters][:5] == [
        *(("a", True), ("in_", True), ("check__", True), ("check_", False), ("b", False))
    ]


class CommandQueue:
    pass


@pytest.mark.parametrize(
    ("queue", "local", "shown"),
    [(CommandQueue(), None, ""), (None, (2,), ", local_size=(2,)")],
)
def test_a_call_in_pyopencls_form_is_shown_ours(queue, local, shown):
    y = np.ones(4, np.float32)
    with pytest.raises(clnb.ArgumentError, match="PyOpenCL") as raised:
        clnb.compile(SAXPY).saxpy(queue, y.shape, local, y, y, np.float32(2))
    assert str(raised.value).endswith(f"saxpy(y, x, a, global_size=(4,){shown})")


def test_too_many_arguments_are_not_taken_for_that_form():
    y = np.ones(4, np.float32)
    with pytest.raises(clnb.ArgumentError, match="takes 3 arguments, and got 4"):
        clnb.compile(SAXPY).saxpy(y, y, 2, (4,))

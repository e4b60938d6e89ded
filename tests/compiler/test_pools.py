"""Tables of pointers to many variables."""

import numpy as np
import pytest

import clnb


def source(count, space="private", type="int", length=3):
    """Each access goes through the table. Every fourth variable has another size."""
    sizes = [length + (i % 4 == 0) for i in range(count)]
    values = [f"{{{i}, {i + 1}, {i + 2}}}" for i in range(count)]
    if space == "constant":
        outer = "".join(f"constant {type} v{i}[{n}] = {values[i]};" for i, n in enumerate(sizes))
        inner = ""
    else:
        outer, inner = "", "".join(f"{space} {type} v{i}[{n}];" for i, n in enumerate(sizes))
        inner += "".join(f"v{i}[{j}] = {i + j};" for i in range(count) for j in range(3))
    table = f"{space} {type}* p[] = {{{', '.join(f'v{i}' for i in range(count))}}};"
    step = "" if space == "constant" else "p[at[{i}]][1] += 2;"
    uses = "".join((step + "y[{i}] = p[at[{i}]][j];").format(i=i) for i in range(count))
    return (
        f"{outer} kernel void k(global int* y, global int* at, int j) {{ {inner} {table} {uses} }}"
    )


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize(
    ("space", "type", "length"),
    [
        ("private", "int", 3),
        ("private", "char", 3),
        ("local", "short", 3),
        ("constant", "char", 3),
        ("constant", "long", 9),
    ],
)
def test_each_pointer_reaches_its_own_variable(space, type, length, check):
    at, y = np.random.default_rng(0).permutation(16).astype("i4"), np.zeros(16, "i4")
    clnb.compile(source(16, space, type, length), check=check).k(y, at, 1, global_size=1)
    assert y.tolist() == (at + (1 if space == "constant" else 3)).tolist()


@pytest.mark.parametrize("space", ["private", "constant"])
def test_a_fault_names_the_variable(space):
    kernel = clnb.compile(source(16, space)).k
    for index in (1, 7, 15):
        with pytest.raises(clnb.KernelFault) as raised:
            kernel(np.zeros(16, "i4"), np.full(16, index, "i4"), 3, global_size=1)
        assert (raised.value.variable, raised.value.index) == (f"v{index}", 3)


@pytest.mark.parametrize("space", ["private", "local", "constant"])
def test_the_module_grows_as_the_source_does(space):
    small, large = (len(clnb.compile(source(count, space)).spirv) for count in (40, 80))
    assert large < 2.2 * small

"""torch, CuPy and JAX on a real NVIDIA GPU."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb
from clnb.runtime.devices import open_device
from clnb.runtime.storage.lending import shared_with_cuda
from clnb.runtime.vulkan.transfers import Transfers

COUNT = 1 << 22
BUSY_CYCLES = 100_000_000  # some 50 ms, by which anything that did not wait would come too early


@pytest.fixture(scope="module")
def cuda():
    if not (found := shared_with_cuda(open_device())):
        pytest.skip("the device is not one of CUDA's GPUs")
    return found


@pytest.fixture(scope="module")
def torch(cuda):
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def axpy(cuda):
    return clnb.elementwise("float* y, const float* x, float a", "y[i] += a * x[i]")


def test_a_torch_tensor_makes_the_round_trip_on_the_gpu(torch, axpy, monkeypatch):
    x = torch.arange(COUNT, dtype=torch.float32, device="cuda")
    y, d = torch.ones_like(x), clnb.zeros(COUNT)
    for direction in ("upload", "download"):
        monkeypatch.delattr(Transfers, direction)
    axpy(y, x, 2)
    assert torch.equal(y, 1 + 2 * x)
    axpy(d, y, 1)
    back = torch.from_dlpack(d)
    assert back.is_cuda
    assert torch.equal(back, y)
    back -= 1
    d /= 2
    assert torch.equal(back, x)
    axpy(back, y, -1)
    assert torch.equal(torch.from_dlpack(d), -1 - x)
    assert torch.from_dlpack(d[5:]).data_ptr() == back[5:].data_ptr()


def test_work_is_ordered_against_the_caller_s_stream(torch, axpy):
    d = clnb.zeros(COUNT)
    with torch.cuda.stream(torch.cuda.Stream()):
        x, y = torch.zeros(2, COUNT, device="cuda")
        theirs = torch.from_dlpack(d)
        for turn in range(1, 4):
            torch.cuda._sleep(BUSY_CYCLES)
            x.fill_(turn)
            axpy(y, x, 1)
            assert bool((y == turn * (turn + 1) // 2).all())
            torch.cuda._sleep(BUSY_CYCLES)
            theirs.fill_(turn)
            d *= 2
            assert bool((theirs == 2 * turn).all())


def test_strided_overlapping_and_faulty_tensors(torch, axpy):
    a = np.arange(48, dtype="f4").reshape(6, 8)
    t = torch.tensor(a, device="cuda")
    for array in (a, t):
        axpy(array[:, 1::2].T, array[:, ::2].T, 2)
        axpy(array[3], array[3], 1)
        axpy(array[:0], array[:0], 1)
    with pytest.raises(clnb.KernelFault):
        axpy(t[0], t[1], 1, global_size=9)
    for wrong, words in [
        (t[:, 1:], "share some elements"),
        (t[0].expand(6, 8), "its elements overlap"),
        (t.bfloat16(), "a type that numpy lacks"),
        (t.clone().requires_grad_(), "detach"),
    ]:
        with pytest.raises(clnb.ArgumentError, match=words):
            axpy(wrong, t[:, :-1], 1)
    assert_array_equal(t.cpu(), a)


def test_memory_lives_while_either_side_holds_it(torch):
    theirs = torch.from_dlpack(clnb.full(COUNT, 3, "f4"))
    gc.collect()
    others = [torch.from_dlpack(clnb.zeros(COUNT)) for _ in range(3)]
    assert bool((theirs == 3).all())
    d = clnb.zeros(COUNT)
    theirs = torch.from_dlpack(d)
    torch.cuda._sleep(BUSY_CYCLES)
    theirs += 1
    del theirs, others
    assert d.sum() == COUNT


def test_memory_is_reused_and_bounded(torch, axpy, cuda):
    for size in [*range(1 << 20, 1 << 26, 1 << 21)] * 2:
        t = torch.ones(size, device="cuda")
        axpy(t, t, 1)
        assert float(t[-1]) == 2
    clnb.finish()
    assert sum(each.capacity for each in cuda._kept) <= 2 << 30
    alive = open_device().api.alive["Memory"]
    for _ in range(20):
        axpy(t, t, 0)
    assert open_device().api.alive["Memory"] == alive


def test_cupy(axpy):
    cupy = pytest.importorskip("cupy")
    y, d = cupy.arange(8, dtype="f4"), clnb.full(8, 1, "f4")
    axpy(y[::-1], cupy.arange(8, dtype="f4"), 1)
    cupy.from_dlpack(d[1::2])[...] = y[:4]
    assert (d + y).tolist() == [8, 14] * 4


def test_jax(axpy, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jnp = pytest.importorskip("jax.numpy")
    d = clnb.zeros(COUNT)
    axpy(d, jnp.cumsum(jnp.ones(COUNT, "f4")), 2)
    assert float(jnp.from_dlpack(d)[-1]) == 2 * COUNT

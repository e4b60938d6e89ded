"""DLPack both ways, on the host and with a stand-in for CUDA. `test_cuda.py` has the real one."""

import ctypes
import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb
from clnb.runtime import devices
from clnb.runtime.context import DeviceContext
from clnb.runtime.storage import cuda_buffers, dlpack, mirrors

SOURCE = """
kernel void mix(global int* y, global const int* x) {
    int i = get_global_id(0);
    y[i] = 3 * y[i] + x[i];
}
kernel void fill(global int* y, int shift, global float* unused) { y[get_global_id(0) + shift] = -1; }
kernel void first_row(global float* y, read_only image2d_t picture) {
    y[get_global_id(0)] = read_imagef(picture, (int2)(get_global_id(0), 0)).x;
}
"""


class Tensor:
    """Has nothing but DLPack. It says that its memory is on the given device."""

    def __init__(self, array, device=(dlpack.CPU, 0)):
        self._array, self._device = array, device

    def __dlpack_device__(self):
        return self._device

    def __dlpack__(self, stream=None, **keywords):
        capsule = self._array.__dlpack__(**keywords)
        tensor, _ = dlpack._contents(capsule)
        tensor.device_type, tensor.device_id = self._device
        return capsule


class OlderTensor(Tensor):
    def __dlpack__(self, stream=None):
        return super().__dlpack__()


class StandInCuda:
    """A GPU and its pool, in host memory. `queued` work runs only when it is waited for."""

    ordinal, largest_bytes = 0, 1 << 24

    def __init__(self, context):
        self.gpu, self._context, self.queued, self.copies = self, context, [], 0

    def wait(self):
        while self.queued:
            self.queued.pop(0)()

    def copy(self, target, source, nbytes):
        self.wait()
        self.copies += 1
        ctypes.memmove(target, source, nbytes)

    def take(self, size):
        self.wait()
        return self._context.host_buffers.take(size, idle=True)

    def address_of(self, span):
        return span.mapped.ctypes.data


def on_cuda(array):
    return Tensor(array, (dlpack.CUDA, 0))


def borrowed(device_array):
    """What a library on the stand-in sees of it."""
    return np.from_dlpack(Tensor(device_array))


@pytest.fixture(scope="module")
def program():
    return clnb.compile(SOURCE)


@pytest.fixture
def cuda(staged_context, monkeypatch):
    stand_in = StandInCuda(staged_context)
    monkeypatch.setitem(devices._contexts, staged_context.adapter, staged_context)
    monkeypatch.setattr(cuda_buffers, "cuda_buffers", lambda context: stand_in)
    monkeypatch.setattr(mirrors, "open_gpu", lambda ordinal: stand_in)
    return stand_in


@pytest.fixture(params=["host", "older", "cuda", "cuda in pieces", "another GPU"])
def tensor(request, monkeypatch):
    if request.param in ("host", "older"):
        return Tensor if request.param == "host" else OlderTensor
    cuda = request.getfixturevalue("cuda")
    if request.param == "cuda in pieces":
        cuda.largest_bytes = 8
        monkeypatch.setattr(mirrors, "_STAGE_BYTES", 24)
    elif request.param == "another GPU":
        monkeypatch.setattr(cuda_buffers, "cuda_buffers", lambda context: None)
    return on_cuda


def ints(*shape):
    return np.arange(np.prod(shape), dtype="i4").reshape(shape)


@pytest.mark.parametrize(
    "key", [np.s_[:], np.s_[::-1, 1::2], np.s_[1], np.s_[1, 2, ...], np.s_[:0]]
)
def test_a_tensor_is_updated_in_place(key, tensor, program):
    y, x, expected = ints(4, 5), ints(4, 5) + 7, ints(4, 5)
    for _ in range(2):
        given = tensor(y[key].T)
        assert program.mix(given, tensor(x[key].T)).outputs["y"] is given
        expected[key] = 3 * expected[key] + x[key]
    assert_array_equal(y, expected)


def test_tensors_overlap_as_their_memory_does(tensor, program):
    a = ints(8)
    program.mix(tensor(a), tensor(a.reshape(2, 4)))
    program.mix(tensor(a[::2]), tensor(a[1::2]))
    assert a.tolist() == [4, 4, 36, 12, 68, 20, 100, 28]
    with pytest.raises(clnb.ArgumentError, match="share some elements"):
        program.mix(tensor(a[1:]), tensor(a[:-1]))
    with pytest.raises(clnb.ArgumentError, match="its elements overlap"):
        program.mix(tensor(np.lib.stride_tricks.as_strided(a, (8,), (0,))), a + 1)


def test_a_fault_is_raised_at_once_and_leaves_the_tensor_as_it_was(tensor, program):
    a = ints(8)
    with pytest.raises(clnb.KernelFault, match="y has 4 elements"):
        program.fill(tensor(a[:4]), 1, tensor(np.zeros(4, "f4")), global_size=4)
    assert_array_equal(a, ints(8))


def test_tensors_wherever_arrays_go(tensor, program):
    a, x = ints(4), tensor(ints(4) + 1)
    y = tensor(a)
    assert program.mix.benchmark(y, x).seconds > 0
    assert program.mix.debug(y, x, item=2).history("i")[0].value == 2
    assert sum(row.bytes_written for row in program.mix.profile(y, x).lines) == 16
    right = {"y": tensor(4 * ints(4) + 1)}
    clnb.tune(program.mix, [y, x], {"local_size": [1, 2]}, expected=right)
    assert_array_equal(a, ints(4))
    sliders = clnb.interact(program.fill, y, [0, 2], None, global_size=2)
    sliders.controls["shift"].value = 2
    sliders.close()
    assert a.tolist() == [0, 1, -1, -1]
    program.fill.trace(clnb.Raw(y), tensor(np.array(1, "i4")), None, global_size=1)
    d = clnb.to_device(y) + x
    assert d.tolist() == [1, 1, 2, 3]
    d[::-1] = x
    assert d.tolist() == [4, 3, 2, 1]


def test_tensors_as_images(tensor, program):
    texels, y = ints(3, 4).astype("f4"), np.zeros(3, "f4")
    image = clnb.Image(tensor(texels.T))
    assert (image.shape, image.dtype) == ((4, 3), "f4")
    for picture in (tensor(texels.T), image):
        texels += 1
        program.first_row(y, picture, global_size=3)
        assert_array_equal(y, texels[:, 0])
    image.set(-image.get())
    assert texels[0].tolist() == [-2, -3, -4, -5]


def test_what_cannot_be_an_argument_is_named(program):
    frozen = ints(4)
    frozen.flags.writeable = False
    program.mix(ints(4), Tensor(frozen))
    for wrong, words in [
        (Tensor(frozen), "read-only"),
        (OlderTensor(frozen), "'y' is a OlderTensor that cannot be shared"),
        (Tensor(ints(4), (8, 0)), "neither on the CPU nor on CUDA"),
        (Tensor(np.zeros(4)), "takes an array of int32"),
    ]:
        with pytest.raises(clnb.ArgumentError, match=words):
            program.mix(wrong, ints(4))


def test_work_that_cuda_has_queued_comes_first(cuda, program):
    a, d = ints(4), clnb.zeros(4, "i4")
    cuda.queued.append(lambda: a.fill(5))
    program.mix(d, on_cuda(a))
    theirs = borrowed(d)
    assert theirs.tolist() == [5] * 4
    uses = [d.get, d.copy, lambda: +d, lambda: d[::-1].get(), lambda: d.max(keepdims=True)]
    for number, use in enumerate(uses):
        cuda.queued.append(lambda number=number: theirs.fill(number))
        assert use()[0] == number
    cuda.queued.append(lambda: theirs.fill(9))
    d.set(ints(4))
    assert not cuda.queued
    assert_array_equal(theirs, ints(4))


def test_lent_memory_comes_back_with_no_copy(cuda, program):
    d = clnb.to_device(ints(2, 4))
    assert d.__dlpack_device__() == (dlpack.CUDA, 0)
    theirs = borrowed(d)
    program.mix(on_cuda(theirs[1]), d[0])
    assert (d[1].tolist(), cuda.copies) == ([12, 16, 20, 24], 0)
    with pytest.raises(clnb.ArgumentError, match="share some elements"):
        program.mix(on_cuda(theirs.T), d)


@pytest.fixture(params=["as found", "cuda"])
def borrow(request):
    """Where the host cannot reach the device's memory, only the stand-in can borrow it."""
    if request.param == "cuda" or not devices.open_device().buffers.is_mapped:
        request.getfixturevalue("cuda")
        return borrowed
    return np.from_dlpack


@pytest.mark.parametrize("dtype", ["?", "u1", "f2", "i8", "c8"])
def test_every_view_is_shared(dtype, borrow):
    a = (ints(4, 6) % 3).astype(dtype)
    d = clnb.to_device(a)
    step = 2 if borrow is borrowed else -2
    for key in (np.s_[:], np.s_[::step, None, 1:], np.s_[1, 2, ...], np.s_[:0]):
        assert_array_equal(borrow(d[key].T), a[key].T, strict=True)
    borrow(d[1])[::2] = a[1, ::2] = 1
    assert_array_equal(d.get(), a)


def test_a_borrower_sees_each_change_at_once(borrow, program):
    d = clnb.zeros(1 << 18, "i4")
    ones = clnb.full(d.shape, 1, "i4")
    program.mix(d, ones)  # so that the later launch is a repeat
    theirs = borrow(d)
    assert theirs[-1] == 1
    program.mix(d, ones)
    assert theirs[-1] == 4
    d[1::2] += 1
    assert theirs[-1] == 5
    d[...] = ones
    assert theirs[-1] == 1
    with pytest.raises(clnb.KernelFault):
        program.fill(d, 1, None)


def test_overlap_with_a_borrower_is_judged_by_memory(borrow, program):
    a = ints(1 << 21)
    d = clnb.to_device(a)
    theirs = borrow(d)
    d[...] = theirs[::-1]
    assert_array_equal(theirs, a[::-1])
    d.get(out=theirs[::-1])
    assert_array_equal(theirs, a)
    with pytest.raises(clnb.ArgumentError, match="share some elements"):
        program.mix(d[1:9], theirs[:8])


def test_memory_lives_while_either_side_holds_it(borrow):
    d = clnb.to_device(ints(64))
    theirs, storage = borrow(d[8:]), weakref.ref(d._storage)
    del d
    others = [clnb.zeros(64, "i4") for _ in range(3)]
    clnb.finish()
    assert_array_equal(theirs, ints(64)[8:])
    del theirs
    assert storage() is None
    kept = others[0]
    kept.__dlpack__()  # a capsule that nobody takes
    borrow(kept)[0] = 7
    assert kept[0] == 7
    assert not kept._storage.is_lent


def test_a_fault_is_raised_before_its_values_are_lent(borrow, program):
    d = clnb.zeros(4, "i4")
    program.fill(d, 1, None)
    with pytest.raises(clnb.KernelFault):
        borrow(d)


def test_a_lost_device_leaves_lent_memory_in_place(monkeypatch):
    context = DeviceContext(devices.find_device(None)._adapter)
    monkeypatch.setitem(devices._contexts, context.adapter, context)
    monkeypatch.setattr(context, "buffers", context.host_buffers)
    theirs = np.from_dlpack(clnb.to_device(ints(1 << 20)))
    context.queue.is_lost = True
    context.close_lost()
    gc.collect()
    assert_array_equal(theirs, ints(1 << 20))


def test_copies_on_request_and_refusals(cuda, monkeypatch):
    d = clnb.to_device(ints(4))
    np.from_dlpack(Tensor(d), copy=True)[0] = 9
    assert np.from_dlpack(d, device="cpu").tolist() == [0, 1, 2, 3]
    for refused in (
        lambda: np.from_dlpack(d, device="cpu", copy=False),
        lambda: borrowed(d[::-1]),
        lambda: borrowed(clnb.zeros(2, "i4,f4")),
        lambda: borrowed(d.view("u1")[1:9].view("i4")),
        lambda: borrowed(clnb.zeros(cuda.largest_bytes)),
    ):
        with pytest.raises(BufferError):
            refused()
    monkeypatch.setattr(cuda_buffers, "cuda_buffers", lambda context: None)
    with pytest.raises(BufferError, match="Neither the host nor CUDA"):
        np.from_dlpack(clnb.zeros(4))

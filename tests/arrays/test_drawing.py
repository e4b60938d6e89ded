"""A device array's own figure, and animations with no notebook."""

import io

import ipywidgets
import numpy as np
import pytest
from PIL import Image

import clnb
from clnb.runtime.vulkan.transfers import Transfers


@pytest.mark.parametrize(
    ("shape", "dtype", "words"),
    [
        (3_000_000, "f4", "one value in 3,572"),
        ((2000, 1500), "f4", "one row in 4, and one column in 4"),
        ((700, 700, 4), "u1", "Picture of 700 by 700"),
        ((90, 90, 90), "?", "Only the slice [0, :, :]"),
        (500_000, [("a<b", "f4", 2)], "a&lt;b"),
        ((), "f4", "shape ()"),
        ((0, 3), "f4", "shape (0, 3)"),
    ],
)
def test_an_array_draws_itself_from_a_sample(shape, dtype, words, monkeypatch):
    array, download, sizes = clnb.zeros(shape, dtype), Transfers.download, []

    def counted(transfers, pairs):
        sizes.extend(span.nbytes for span, _ in pairs)
        download(transfers, pairs)

    monkeypatch.setattr(Transfers, "download", counted)
    assert words in array._repr_html_()
    assert sum(sizes) < 1 << 20


def picture(animation):
    return np.asarray(Image.open(io.BytesIO(animation._player.png)).convert("RGB")).astype(int)


def test_a_gif_has_each_frame_on_one_scale(tmp_path):
    field, calls = clnb.to_device(np.float32([[0, 100], [0, np.nan]])), []

    def step(gain, mode, is_on, base):
        calls.append((gain, mode, is_on, base))
        field[0, 0] += gain

    animation = clnb.animate(
        step, field, every=3, gain=(0, 10), mode=["a"], is_on=True, base=ipywidgets.fixed(7)
    )
    animation.save(tmp_path / "a wave é.gif", frames=4)
    assert calls == [(5, "a", True, 7)] * 12
    gif, corners = Image.open(tmp_path / "a wave é.gif"), []
    for number in range(gif.n_frames):
        gif.seek(number)
        corners.append(np.asarray(gif.convert("L"))[::255, ::255].ravel().tolist())
    rising, *others = zip(*corners, strict=True)
    assert len(set(rising)) == 4
    assert list(rising) == sorted(rising)
    assert [len(set(each)) for each in others] == [1, 1, 1]
    animation.controls["gain"].value = 10
    animation.step()
    assert (field[0, 0], animation.frame, animation.limits) == (90, 5, (0, 100))


def test_a_flat_start_does_not_fix_the_scale():
    line = np.zeros(5000)
    animation = clnb.animate(lambda: np.add(line[:9], 2, out=line[:9]), lambda: line)
    animation.step()
    animation.step()
    assert animation.limits == (0, 2)


def test_vectors_show_their_magnitude_and_bytes_their_colour():
    def drawn(array):
        return picture(clnb.animate(lambda: None, clnb.to_device(array), limits=(0, 10)))

    expected = drawn(np.float32([[5, 10]]))
    assert np.array_equal(drawn(np.float32([[[3, -4], [6, 8]]])), expected)
    assert np.array_equal(drawn(np.complex64([[3 - 4j, 10]])), expected)
    assert drawn(np.uint8([[[1, 2, 3, 0]]]))[0, 0].tolist() == [1, 2, 3]


def test_a_fault_pauses_it_though_it_is_not_in_what_is_shown(tmp_path):
    overrun, hidden = clnb.elementwise("int* y, int shift", "y[i + shift] = 0"), clnb.zeros(4, "i4")
    animation = clnb.animate(lambda shift: overrun(hidden, shift), clnb.zeros((2, 2)), shift=[0, 1])
    animation._answer(None, "frame", [])
    assert (animation.playing, animation.frame) == (True, 1)
    animation.controls["shift"].value = 1
    for _ in range(2):
        animation._answer(None, "frame", [])
    assert (animation.playing, animation.frame) == (False, 1)
    assert "wrote y[4]" in animation._caption.value
    with pytest.raises(clnb.KernelFault):
        animation.save(tmp_path / "never.gif")
    assert not (tmp_path / "never.gif").exists()


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"step": 3}, "step takes a function"),
        ({"speed": 1.0}, "unexpected keyword argument 'speed'"),
        ({"step": lambda speed: 0, "speed": "fast"}, "The slider 'speed' takes"),
        ({"every": 0}, "every takes"),
        ({"limits": (1, 1)}, "limits takes"),
        ({"show": np.zeros((5, 5, 5))}, r"show takes .* \(5, 5, 5\)"),
        ({"show": lambda: None}, "it got None"),
    ],
)
def test_mistakes_are_named(keywords, words):
    with pytest.raises(clnb.ArgumentError, match=words):
        clnb.animate(**{"step": lambda: None, "show": np.zeros((2, 2)), **keywords})

"""What a launch shows, and the sliders that redraw it."""

import re

import ipywidgets
import numpy as np
import pytest
from notebook_tools import SAXPY, Page, pictures

import clnb
from clnb.notebook.views.results import launch_html

TOUCH = "kernel void touch(global TYPE* data) { if (get_global_id(0) == ~0u) data[0] = data[1]; }"


def shown(array, type="float", global_size=1):
    """The display of a launch that may write the array, but leaves it as it is."""
    kernel = clnb.compile(
        f"typedef struct {{ int id; float mass; }} Body;\n{TOUCH}", f"-DTYPE={type}"
    )
    return launch_html(kernel.touch(array, global_size=global_size, check=False))


@pytest.fixture(scope="module")
def saxpy():
    return clnb.compile(SAXPY).saxpy


def test_one_dimension_is_a_short_table_and_a_plot(saxpy):
    page = Page(launch_html(saxpy(2, np.zeros(100, "f4"), np.arange(100, dtype="f4"))))
    assert "y float32 · shape (100,) · from 0 to 198" in page.text
    assert "[2] ⋯ [97] [98] [99] y 0.0 2.0 4.0 ⋯ 194.0" in page.text
    assert page.tags.count("img") == page.tags.count("table") == 1  # x is only read
    assert "Sampled" not in page.text


def test_a_plot_has_each_value_at_its_height_and_breaks_at_nan():
    (pixels,) = pictures(shown(np.array([3, 9, np.nan, 5, 5], "f4")))
    ys, xs = (pixels == [0x2F, 0x81, 0xF7, 255]).all(-1).nonzero()
    across = (xs - xs.min()) / np.ptp(xs)
    low, high, middle = (ys[abs(across - at) < 0.01].mean() for at in (0, 0.25, 1))
    assert (low - middle) / (low - high) == pytest.approx(1 / 3, abs=0.05)  # a dot's size
    assert not ((across > 0.3) & (across < 0.7)).any()


def test_a_long_array_is_sampled_but_keeps_a_lone_spike():
    array = np.zeros(1_000_003, "f4")
    array[777_777] = 5
    html = shown(array)
    assert "Sampled" in html
    assert "from 0 to 5" in re.search(r'<img alt="([^"]*)', html)[1]
    assert len(html) < 20_000


def test_a_heat_map_gets_lighter_with_the_value_and_leaves_nan_clear():
    array = np.arange(120, dtype="f4").reshape(10, 12)
    array[9, 11] = np.nan
    html = shown(array)
    pixels = pictures(html)[0][::22, ::22]  # enlarged to at least 256 across
    lightness = pixels[:, 0, :3] @ [0.3, 0.6, 0.1]
    assert (np.diff(lightness) > 0).all()
    assert (pixels[..., 3] == 0).nonzero() == ([9], [11])
    assert "1 NaN or infinite" in html


@pytest.mark.parametrize(("shape", "drawn"), [((1000, 2000), (250, 500)), ((3, 6400), (24, 640))])
def test_a_large_grid_is_sampled(shape, drawn):
    html = shown(np.zeros(shape, "f4"))
    assert pictures(html)[0].shape[:2] == drawn
    assert "Sampled" in html


@pytest.mark.parametrize("wrong", [99, -99, np.nan])
def test_a_sampled_heat_map_keeps_one_wrong_element(wrong):
    array = np.zeros((1000, 1000), "f4")
    array[1, 1] = wrong
    html = shown(array)
    (pixels,) = pictures(html)
    assert np.argwhere((pixels != pixels[-1, -1]).any(-1)).tolist() == [[0, 0]]
    assert f"{np.fmin(wrong, 0):g} (dark) {np.fmax(wrong, 0):g} (light)" in Page(html).text


def test_a_flat_array_takes_the_shape_of_a_2d_launch():
    assert pictures(shown(np.zeros(600, "f4"), global_size=(30, 20)))[0].shape[:2] == (180, 270)


def test_a_buffer_of_colours_is_a_picture():
    colours = np.random.default_rng(0).integers(1, 256, (5, 7, 4), np.uint8)
    assert np.array_equal(pictures(shown(colours, "uchar4"))[0][::37, ::37], colours)


@pytest.mark.parametrize(
    ("array", "type", "words"),
    [
        (np.arange(8, dtype="f4").reshape(2, 4), "float3", ".s0 .s1 .s2 [0] 0.0 1.0 2.0 [1]"),
        (np.array([(1, 2.5)] * 2, [("id", "i4"), ("mass", "f4")]), "Body", "id mass [0] 1 2.5"),
        (np.zeros((3, 9, 9), "i4"), "int", "Only the slice [0, :, :]"),
        (np.full(9, np.nan, "f4"), "float", "9 NaN or infinite"),
        (np.array([-1.7e308, 1.7e308]), "double", "from -1.7e+308 to 1.7e+308"),
        (np.array([0, 2**64 - 1], "u8"), "ulong", "data 0 18446744073709551615"),
        (np.array([b"<b>", b"x"]), "char", "b'<b>'"),
        (np.zeros(0, "f4"), "float", "shape (0,)"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_awkward_arrays(array, type, words):
    assert words in Page(shown(array, type, global_size=min(array.size, 1))).text


def test_a_device_array_is_read_back():
    assert "data 7.0 8.0" in Page(shown(clnb.to_device(np.array([7, 8], "f4")))).text


def test_an_integer_image_is_scaled_and_says_so():
    source = """kernel void paint(write_only image2d_array_t out) {
        write_imagei(out, (int4)(get_global_id(0), 0, 0, 0), (int4)(500 * get_global_id(0)));
    }"""
    html = launch_html(clnb.compile(source).paint(np.zeros((2, 1, 3), "i4"), global_size=3))
    assert pictures(html)[0][0, ::86].tolist() == [0, 128, 255]
    assert "full brightness is 1000" in html
    assert "Layer 0 of 2" in html


@pytest.mark.parametrize("place", [np.array, clnb.to_device])
def test_each_slider_move_starts_from_the_first_contents(saxpy, place):
    y = place(np.ones(4, "f4"))
    sliders = clnb.interact(saxpy, (0, 10), y, np.ones(4, "f4"))
    assert np.asarray(y).tolist() == [6] * 4
    sliders.controls["a"].value = 2
    assert np.asarray(y).tolist() == [3] * 4
    assert "from 3 to 3" in sliders.children[-1].value
    sliders.close()


def test_each_form_of_a_scalar_gives_its_control():
    source = """kernel void k(global float* y, uchar a, int b, float c, int d, int e, float2 f,
                              float g) { *y = a + b + c + d + e + f.y + g; }"""
    y, own = np.zeros(1, "f4"), ipywidgets.IntText(1000)
    sliders = clnb.interact(
        clnb.compile(source).k, y, 200, (0, 9, 3), [0.5, 2], own, ipywidgets.fixed(10), (0, 20)
    )
    a, b, c, d, g = sliders.controls.values()
    assert (a.min, a.max, b.value, b.step, c.value, g.value) == (1, 255, 3, 3, 0.5, 1)
    assert d is own
    assert own.description == "d"
    own.value = 2000
    assert y[0] == 200 + 3 + 0.5 + 2000 + 10 + 20 + 1
    sliders.close()
    assert own.comm is not None
    assert a.comm is None


def test_a_widget_keeps_its_label_and_saved_settings_show_no_rounding():
    kernel = clnb.compile("kernel void k(global float* y, float a, int n) { *y = a * n; }").k
    own = ipywidgets.IntSlider(3, description="turns")
    sliders = clnb.interact(kernel, np.zeros(1, "f4"), (0.2, 1.4), own)
    assert own.description == "turns"
    assert "a = 0.8, n = 3" in sliders.static_bundle()["text/html"]


def test_a_refused_value_shows_in_place_of_the_result():
    kernel = clnb.compile("kernel void k(global int* y, uchar n) { *y = n; }").k
    sliders = clnb.interact(kernel, np.zeros(1, "i4"), [1, 300])
    sliders.controls["n"].value = 300
    assert "ArgumentError" in sliders.children[-1].value
    sliders.close()


@pytest.mark.parametrize("given", [(3, 1), (0, 1, 0), (0, np.inf), "two", (), [], (0, 1e99)])
def test_a_bad_range_names_its_parameter(saxpy, given):
    with pytest.raises(clnb.ArgumentError, match="'a' is float, and its slider takes"):
        clnb.interact(saxpy, given, np.ones(4, "f4"), np.ones(4, "f4"))


def test_what_a_kernel_prints_goes_with_its_result(capsys):
    kernel = clnb.compile('kernel void k(global int* y, int n) { printf("<n> %d", *y = n); }').k
    sliders = clnb.interact(kernel, np.zeros(1, "i4"), 5)
    sliders.controls["n"].value = 10
    text = Page(sliders.children[-1].value).text
    assert "<n> 10" in text and "<n> 5" not in text
    assert capsys.readouterr().out == ""

"""The debugger and the profiler in real JupyterLab, driven in Chromium."""

import re

import pytest
from lab import Notebook, chromium, lab_server, watched_page
from mistakes import RAYS, SOFTMAX, STENCIL
from playwright.sync_api import expect

SETUP = """%load_ext clnb
import clnb, ipywidgets, numpy as np
picture = np.arange(256, dtype='f4').reshape(16, 16)
tiles = dict(global_size=(16, 16), local_size=(8, 8))
scores = np.ones((64, 500), 'f4')
scores[37, 6] = 95
shares = np.zeros_like(scores)
starts = np.arange(128, dtype='f4').reshape(32, 4)"""
CELLS = {
    "setup": SETUP,
    "kernels": f"%%clkernel -q\n{STENCIL}{SOFTMAX}{RAYS}",
    "one": "",
    "two": "",
}
DEBUG_BLUR = "%cldebug blur(picture.copy(), picture, 16, item=(7, 10), **tiles)"
PROFILE_BLUR = "%clprofile blur(picture.copy(), picture, 16, **tiles)"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder, problems = tmp_path_factory.mktemp("lab"), []
    with chromium() as browser, lab_server(folder) as address:
        notebook = Notebook(watched_page(browser, problems), folder, address, CELLS)
        notebook.run("setup")
        notebook.run("kernels")
        yield notebook, problems


@pytest.fixture
def notebook(session):
    notebook, problems = session
    yield notebook
    found, problems[:] = problems[:], []
    assert [each for each in found if "widget model not found" not in each] == []


class Debugger:
    """Each action waits until Python has answered it."""

    def __init__(self, notebook, cell):
        self._keyboard = notebook.page.keyboard
        self.root = notebook.run("one", cell).locator(".clnb-debugger")
        self.where, self.line = self.root.locator(".clnb-where"), self.root.locator(".lit")
        self.settle()

    def settle(self):
        expect(self.root).to_have_attribute("aria-busy", "false")

    def press(self, *keys):
        self.group("Source").focus()
        for key in keys:
            self._keyboard.press(key)
        self.settle()

    def click(self, scope, name):
        scope.get_by_role("button", name=name, exact=True).first.click()
        self.settle()

    def group(self, name):
        return self.root.get_by_role("group", name=name, exact=True)

    def source(self, text):
        return self.root.locator(".clnb-line", has_text=text)


def test_a_wrong_halo_is_found_from_the_wrong_result_by_clicks_alone(notebook):
    debugger = Debugger(notebook, DEBUG_BLUR)
    expect(debugger.group("Source")).not_to_contain_text("softmax")
    debugger.press("End")
    expect(debugger.line).to_contain_text("out[167] = 167.33333")
    debugger.click(debugger.line, "502.0")
    expect(debugger.line).to_contain_text("tile[2][9] is 169.0")
    debugger.click(debugger.line, "169.0")
    expect(debugger.line).to_contain_text("at(in, x + 2, y, n)")
    expect(debugger.source("return in")).to_contain_text("in[169] is 169.0")
    tile = debugger.group("Local memory tile")
    expect(tile.locator(".clnb-cells .write.odd")).to_have_attribute("data-name", "tile[2][9]")

    tile.locator('[data-name="tile[5][0]"]').click()
    expect(debugger.line).to_contain_text("tile[5][0] = 208.0")
    expect(debugger.root.locator(".clnb-head")).to_contain_text("work-item (0, 13)")
    branch = debugger.group("Branch")
    expect(branch).to_contain_text("true: 8false: 56")
    branch.locator('[data-name="(3, 9)"]').click()
    expect(debugger.root).to_contain_text("Work-item (3, 9) did not take that step.")


def test_a_nan_is_found_from_the_result_however_many_turns_ago(notebook):
    launch = "softmax(shares, scores, 500, global_size=64, local_size=4"
    expect(notebook.run("two", f"{launch})")).to_contain_text("the first at [37, 6]")
    debugger = Debugger(notebook, f"%cldebug {launch}, item=37)")
    debugger.press("End")
    debugger.click(debugger.group("Variables of softmax"), "inf")
    expect(debugger.where).to_have_text("line 28, turn 7")
    across = debugger.group("Across the group")
    expect(across).to_contain_text("Not valid: 37")
    expect(across.locator(".clnb-axis").last).to_have_text("36")
    debugger.click(debugger.line, "inf")
    expect(debugger.line).to_contain_text("scores[18506] is 95.0e = inf")


def test_a_fault_opens_the_debugger_at_its_step(notebook):
    notebook.run("two", "softmax(shares, scores, 500, global_size=64, local_size=4, check='nan')")
    debugger = Debugger(notebook, "%cldebug")
    expect(debugger.root.get_by_role("note")).to_contain_text("made an infinity from exp(95.0)")
    debugger.press("Home")
    expect(debugger.root.locator(".faulty")).to_have_count(0)
    debugger.click(debugger.root, "Go to the fault")
    expect(debugger.where).to_have_text("line 27, turn 7, it faults here")


def test_keys_buttons_the_slider_and_python_all_step(notebook):
    call = DEBUG_BLUR.replace("%cldebug blur", "blur.debug")
    debugger = Debugger(notebook, f"widget = clnb.inspect({call})\nwidget")
    for keys, where in [
        (["ArrowDown"] * 3, "line 12"),
        (["ArrowLeft"], "line 5"),
        (["b"], "line 17, at barrier 1"),
        (["t", "t", "t"], "line 20, turn 3, after barrier 1"),
        (["Shift+T"], "line 20, turn 2, after barrier 1"),
        (["Shift+B", "ArrowUp"], "line 16"),
    ]:
        debugger.press(*keys)
        expect(debugger.where).to_have_text(where)
    debugger.click(debugger.root, "Previous barrier")
    expect(debugger.root).to_contain_text("There is no earlier barrier.")
    debugger.root.get_by_role("slider").fill("2")
    expect(debugger.where).to_have_text("line 11")
    expect(notebook.run("two", "widget.item = (1, 9); widget.step * 111")).to_contain_text("222")
    expect(debugger.line).to_contain_text("x = 1y = 9")


def test_values_have_their_own_types_and_a_long_recording_says_where_it_is_cut(notebook):
    cell = "%cldebug rays(np.zeros(32, 'f4'), starts, 60_000, item=3, local_size=32)"
    debugger = Debugger(notebook, cell)
    expect(debugger.root.get_by_role("note")).to_contain_text(re.compile(r"cut after [\d,]+ steps"))
    debugger.source("*= 0.5f").locator(".clnb-gutter").click()
    expect(debugger.line).to_contain_text("beam.at.y = 6.5")
    expect(debugger.group("Variables of bounce")).to_contain_text("ray&beamRay*")
    caller = debugger.group("Variables of rays")
    expect(caller).to_contain_text("{.at = (12.0, 6.5, 14.0), .hits = {0, 7}}")
    expect(caller).to_contain_text("kept?float[4]pstarts + 12")
    debugger.click(caller, "beam")
    debugger.click(caller, ".at.z")
    across = debugger.group("Across the group")
    across.locator('[data-name="6"]').hover()
    expect(across).to_contain_text("work-item 6: beam.at.z = 26.0Not here: 21 of 32")


def test_the_profiler_gives_each_lines_counts_and_a_roofline(notebook):
    output = notebook.run("two", PROFILE_BLUR)
    profiler = output.locator(".clnb-profiler")
    load = profiler.locator(".clnb-line", has_text="return in")
    expect(load.locator(".clnb-heat")).to_have_text(["320", "1,280", "", ""])
    expect(output.locator(".clnb-static")).to_be_hidden()
    profiler.locator(".clnb-line", has_text="tile[ly][lx + 1]").hover()
    profiler.get_by_role("group", name="Counts by line").press("ArrowDown")
    expect(profiler.get_by_role("status")).to_contain_text("held in 32 of 256 runs")
    expect(profiler.get_by_role("img")).to_contain_text("blur: 0.444 a byte")
    expect(profiler.get_by_role("row")).to_have_text(
        [re.compile("variable"), "in1,280", "out1,024"]
    )


def test_a_saved_notebook_shows_both_without_python(notebook):
    Debugger(notebook, DEBUG_BLUR)
    expect(notebook.output("one").locator(".clnb-static")).to_be_hidden()
    notebook.run("two", PROFILE_BLUR)
    notebook.run("setup", "ipywidgets.Widget.close_all()")
    notebook.command("docmanager:save")
    notebook.page.goto(notebook.page.url)
    expect(notebook.output("one").get_by_role("cell", name="tile[2][9] = 169.0")).to_be_visible()
    expect(notebook.output("two").get_by_role("cell", name="1,280")).to_be_visible()

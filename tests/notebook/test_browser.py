"""The widgets in real JupyterLab, and the standalone page, driven in Chromium."""

import re

import pytest
from lab import Notebook, chromium, lab_server, watched_page
from notebook_tools import BLEND, MANDELBROT, SAXPY, TRANSPOSE
from playwright.sync_api import expect

import clnb
from clnb.notebook.views.page import standalone_page

MARKUP = '</script><img src=x onerror="console.error(1)">'
SOURCE = f"{BLEND}// {MARKUP}\n"
MANY = "".join(SAXPY.replace("saxpy", f"step{number}") for number in range(60))
TITLES = ("Arguments", "Descriptor map", "Storage classes", "Code", "What if")
GATHER = """%%clkernel -merge-work-items=4
kernel void gather(global int* y, global const int* x) {
    size_t i = get_global_id(0);
    y[i] = x[x[i]];  // <b>next</b>
}"""
CELLS = {
    "load": "%load_ext clnb\nimport clnb, ipywidgets, numpy as np",
    "blend": f"%%clkernel --name program\n{SOURCE}",
    "python": "",
    "probe": "",
    "gather": GATHER,
}

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def problems():
    return []


@pytest.fixture(autouse=True)
def no_console_errors(problems):
    yield
    found, problems[:] = problems[:], []
    assert found == []


@pytest.fixture(scope="module")
def notebook(browser, problems, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with lab_server(folder) as address:
        notebook = Notebook(watched_page(browser, problems), folder, address, CELLS)
        notebook.run("load")
        yield notebook
        notebook.page.close()


@pytest.fixture
def inspector(notebook):
    notebook.run("python", "pass")
    return notebook.run("blend").locator(".clnb")


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def open_view(inspector, title):
    button(inspector, title).click()
    panel = inspector.locator(f'.clnb-panel[aria-label="{title}"][aria-busy="false"]')
    panel.wait_for()
    return panel


def test_a_selection_shows_in_every_view_and_reaches_python(notebook, inspector):
    expect(inspector.locator(".clnb-head")).to_contain_text("tint push constant at 16")
    expect(notebook.output("blend").locator(".clnb-static")).to_be_hidden()
    notebook.run(
        "python", "seen = []; w = clnb.inspect(program); w.observe(seen.append, 'selection')"
    )
    open_view(inspector, "Arguments").locator(".clnb-card", has_text="tint").first.click()
    for title in reversed(TITLES):
        selected = open_view(inspector, title).locator(".selected")
        expect(selected.first).to_contain_text("tint")
        assert {each.get_attribute("data-argument") for each in selected.all()} == {"tint"}
    expect(notebook.run("probe", "seen[-1].new")).to_contain_text("('blend', 'tint')")
    notebook.run("probe", "w.selection = ('blend', 'photo')")
    expect(inspector.locator(".clnb-head .selected")).to_contain_text("photo")


def test_the_tables_are_widgets_of_their_own(notebook, inspector):
    cell = """out = ipywidgets.Output()
display(ipywidgets.VBox([program.storage_classes.widget(), out]))
with out: display(program.descriptor_map)
blend.remap"""
    tables = notebook.run("python", cell)
    tables.locator(".clnb-card", has_text="width").first.click()
    expect(tables.locator(".clnb-classes .selected")).to_contain_text("width")
    expect(inspector.locator(".selected")).to_contain_text("width")
    expect(tables.locator(".clnb-sets .selected")).to_be_visible()
    expect(tables.locator(".clnb-static:visible")).to_have_count(0)


def test_the_map_sorts_filters_and_downloads(notebook, inspector):
    panel = open_view(inspector, "Descriptor map")
    panel.get_by_placeholder("Filter").press_sequentially("pod")
    expect(panel.locator("td.name")).to_have_text(["mode", "tint", "width"])
    button(panel, "size").click()
    expect(panel.locator("td.size")).to_have_text(["1", "2", "12"])
    button(panel, "size").click()
    expect(panel.locator("td.size")).to_have_text(["12", "2", "1"])
    with notebook.page.expect_download() as download:
        button(panel, "Download CSV").click()
    assert download.value.path().read_text() == clnb.compile(SOURCE).descriptor_map.to_csv()


def test_code_lights_counterparts_and_steps_through_passes(inspector):
    panel = open_view(inspector, "Code")
    source, llvm, spirv = panel.locator(".clnb-listing").all()
    expect(source).to_contain_text(MARKUP)
    source.locator(".clnb-line", has_text="barrier").hover()
    expect(llvm.locator(".lit")).to_contain_text(["@barrier("])
    expect(spirv.locator(".lit")).to_contain_text(["OpControlBarrier"])
    spirv.locator(".clnb-line", has_text="OpImageSample").hover()
    expect(source.locator(".lit")).to_contain_text(["read_imagef"])
    button(panel, "Pass by pass").click()
    panel.get_by_role("button", name="lower_pointers").click()
    expect(panel.locator(".removed").first).to_contain_text("pointer_add")


def test_code_tells_of_a_launch_when_it_is_opened_again(notebook):
    cell = notebook.run("gather").locator(".clnb-live")
    expect(open_view(cell, "Code").locator(".clnb-launch")).to_contain_text("depends on the launch")
    button(cell, "Code").click()
    launch = "import numpy; print(gather(*numpy.zeros((2, 65536), 'i4')).global_size)"
    expect(notebook.run("probe", launch)).to_contain_text("65536")
    panel = open_view(cell, "Code")
    expect(panel.locator(".clnb-launch")).to_contain_text("The range was 65,536")
    expect(panel.locator(".clnb-launch td")).to_contain_text(["4", "bounds test", "<b>next</b>"])
    button(panel, "Pass by pass").click()
    panel.get_by_role("button", name="merge_work_items").click()
    expect(panel.locator(".added").first).to_be_visible()
    button(panel, "Exported module").click()
    expect(panel.get_by_role("button", name="merge_work_items")).to_have_count(0)


def test_a_switch_marks_what_moves_and_leaves_the_kernel(notebook, inspector):
    panel = open_view(inspector, "What if")
    button(panel, "Uniform buffer").click()
    expect(panel.locator(".moved .clnb-chip")).to_have_text(["mode", "tint", "width"])
    expect(notebook.run("probe", "blend.args[0].kind")).to_contain_text("pod_pushconstant")
    button(panel, "Push constants").click()
    button(panel, "Separate").click()
    expect(panel.get_by_role("alert")).to_contain_text("needs clustering")


BODIES = """%%clkernel --name bodies
typedef struct { char tag; float3 at; float mass; } Body;
__attribute__((reqd_work_group_size(16, 16, 1)))
kernel void drift(global const float* wind, global Body* bodies, float dt) {
    size_t i = get_global_id(0);
    bodies[i].at += dt * wind[i];
    bodies[i].mass *= 0.9;  // <b>a double</b>
}"""


def test_requirements_have_lines_and_what_if_tries_targets(notebook):
    inspector = notebook.run("python", BODIES).locator(".clnb")
    panel = open_view(inspector, "Arguments")
    expect(panel).to_contain_text("Each Body of bodies")
    expect(panel).to_contain_text("work-groups of 16 x 16 x 1")
    row = open_view(inspector, "Requirements").locator("tr", has_text="shaderFloat64")
    expect(row.locator("td")).to_contain_text(["double", "<b>a double</b>line 7", "no", "no", "no"])
    panel = open_view(inspector, "What if")
    button(panel, "android").click()
    expect(panel).to_contain_text("256 work-items in a group")
    button(panel, "apple").click()
    expect(panel).to_contain_text("no longer needs shaderFloat64")


def test_a_rerun_marks_what_moved(notebook):
    notebook.run("python", BODIES).locator(".clnb").wait_for()
    notebook.run("probe", "shipped = bodies")
    inspector = notebook.run("python", BODIES.replace(" * wind[i]", "")).locator(".clnb")
    expect(inspector.locator(".changed b")).to_have_text(["wind", "bodies"])
    expect(inspector.locator(".breaks")).to_contain_text("binding 1 to set 0, binding 0")
    output = notebook.run("probe", "clnb.diff(shipped, bodies)")
    old, new = (output.locator("table").nth(index).bounding_box() for index in (0, 1))
    assert old["y"] == new["y"] and old["x"] < new["x"]
    expect(notebook.run("python").locator(".clnb-changes")).to_be_hidden()


def test_the_keyboard_reaches_views_arguments_lines_and_switches(notebook, inspector):
    def press(*keys):
        for key in keys:
            notebook.page.keyboard.press(key)

    inspector.locator(".clnb-chip").last.focus()
    press("Space")
    expect(inspector.locator(".selected")).to_contain_text("spare")
    press("Escape")
    expect(inspector.locator(".selected")).to_have_count(0)
    press(*["Tab"] * 5, "Enter")
    inspector.locator(".clnb-listing").first.wait_for()
    press(*["Tab"] * 6, *["ArrowDown"] * 3)
    expect(inspector.locator(".lit").first).to_contain_text("int x = get_global_id(0)")
    press(*["Shift+Tab"] * 5, "Enter")
    button(inspector, "Separate").wait_for()
    press("Tab", "Tab", "Enter")
    expect(inspector.locator(".moved").first).to_be_visible()
    expect(button(inspector, "Separate")).to_be_focused()


def test_sixty_kernels_can_be_searched(notebook):
    inspector = notebook.run("python", f"%%clkernel\n{MANY}").locator(".clnb")
    panel = open_view(inspector, "Code")
    inspector.get_by_placeholder("Find a kernel").fill("p4")
    expect(inspector.locator("option")).to_have_count(11)
    inspector.get_by_label("Kernel", exact=True).select_option("step47")
    expect(panel.get_by_role("group", name="LLVM IR")).to_contain_text("@step47")
    expect(panel.locator(".clnb-line", has_text="kernel void step47")).to_be_in_viewport()


def test_a_slider_redraws_the_picture(notebook):
    notebook.run("probe", f"%%clkernel -q\n{MANDELBROT}")
    cell = (
        "clnb.interact(mandelbrot, np.zeros((40, 60, 4), 'f4'), (1, 3), 20, global_size=(60, 40))"
    )
    output = notebook.run("python", cell)
    picture = output.locator(".clnb-live img")
    before = picture.get_attribute("src")
    output.locator(".noUi-handle").first.drag_to(output.locator(".widget-readout").first)
    expect(picture).not_to_have_attribute("src", before)


WAVE = """
push = clnb.elementwise(
    "float* v, const float* u, float c, int n",
    "if (i >= n && i < 511 * 512) v[i] += c * (u[i - 1] + u[i + 1] + u[i - n] + u[i + n] - 4 * u[i])",
)
y, x = np.ogrid[-8:8:512j, -8:8:512j]
u = clnb.to_device(np.exp(-x * x - y * y).astype("f4"))
v, speeds = clnb.zeros_like(u), []

def step(c, n):
    speeds.append(c)
    push(v, u, c, n)
    u[...] += v

wave = clnb.animate(step, u, limits=(-0.5, 0.5), c=(0.1, 0.4), n=[512, 600])
wave"""


def test_a_wave_plays_beside_other_cells_and_saves_its_gif(notebook):
    output = notebook.run("python", WAVE)
    counter = output.locator(".clnb-frame-number")
    expect(counter).to_have_text(re.compile(r"Frame \d[\d,]"))
    expect(output.locator(".clnb-live img")).to_have_js_property("naturalWidth", 512)
    expect(output.locator(".clnb-static")).to_be_hidden()
    output.locator(".noUi-handle").first.drag_to(output.locator(".widget-readout").first)
    expect(notebook.run("probe", "wave.playing, speeds[0]")).to_contain_text("(True, 0.25)")

    button(output, "Pause").click()
    static = output.locator(".clnb-static")
    expect(static).to_contain_text("c = 0.4")
    paused_at = int(re.search(r"Frame ([\d,]+)", static.text_content())[1].replace(",", ""))
    button(output, "Step").click()
    expect(counter).to_have_text(f"Frame {paused_at + 1:,}")
    expect(notebook.run("probe", "wave.playing, speeds[-1]")).to_contain_text("(False, 0.4)")
    script = "wave.save('wave.gif', 5); import PIL.Image; PIL.Image.open('wave.gif').n_frames * 111"
    expect(notebook.run("probe", script)).to_contain_text("555")

    button(output, "Play").click()
    output.locator(".noUi-handle").last.drag_to(output.locator(".widget-readout").last)
    expect(output.get_by_role("alert")).to_contain_text("KernelFault")
    expect(button(output, "Play")).to_be_visible()
    notebook.run("python", "pass")
    expect(notebook.run("probe", "repr(wave)")).to_contain_text("closed animation")


def test_a_trace_steps_through_phases_and_links_to_its_source(notebook):
    notebook.run("probe", f"%%clkernel -q\n{TRANSPOSE}// {MARKUP}")
    cell = """matrix = np.zeros((32, 32), 'f4')
transpose.trace(matrix.copy(), matrix, 32, global_size=(32, 32), local_size=(16, 16))"""
    output = notebook.run("python", cell)
    trace = output.locator(".clnb-trace")
    variables, lit = trace.locator(".clnb-variable"), trace.locator(".lit")
    tile = trace.get_by_role("group", name="tile", exact=True)
    expect(trace).to_contain_text("local 1,024 reads, 1,024 writes")
    expect(trace).to_contain_text(MARKUP)
    expect(output.locator(".clnb-static")).to_be_hidden()
    expect(tile).to_contain_text("Line 8, warp 0: 32 reads in 8 turns; 1 would do")

    button(trace, "Previous phase").click()
    expect(variables).to_have_text(["in", "tile"])
    trace.get_by_label("group", exact=True).fill("3")
    notebook.page.keyboard.press("Enter")
    source = trace.get_by_role("group", name="in", exact=True)
    expect(source.locator(".clnb-reading")).to_have_text("work-item (16, 16) read in[528]")
    source.get_by_role("application").press("ArrowDown")
    expect(source.get_by_role("status")).to_have_text("work-item (17, 16) read in[529]")
    expect(lit).to_contain_text("tile[y][x] = in[")

    trace.get_by_role("button", name="bank conflict").press("Enter")
    expect(variables).to_have_text(["tile", "out"])
    expect(trace.locator(".clnb-mark.dim")).to_have_class("clnb-mark write dim")
    button(trace, "Previous warp").click()
    expect(tile.locator(".clnb-scatter text", has_text="224")).to_have_count(2)  # on both axes
    notebook.page.keyboard.press("Escape")
    expect(lit).to_have_count(0)


def test_the_inspector_follows_the_theme(notebook, inspector):
    for theme, paper in (("Dark", "rgb(17, 17, 17)"), ("Light", "rgb(255, 255, 255)")):
        notebook.use_theme(theme)
        expect(inspector).to_have_css("background-color", paper)


def test_a_saved_notebook_shows_its_tables_without_python(notebook, inspector, problems):
    open_view(inspector, "Code")
    static = notebook.output("blend").locator(".clnb-static")
    expect(static).to_contain_text("OpControlBarrier")
    notebook.run("probe", "ipywidgets.Widget.close_all()")
    notebook.command("docmanager:save")
    notebook.page.goto(notebook.page.url)
    notebook.wait_for_kernel()
    expect(static.get_by_text("OpControlBarrier")).to_be_visible()
    complaint = notebook.output("blend").get_by_text("model not found")
    complaint.wait_for(state="attached")
    expect(complaint).to_be_hidden()
    problems[:] = [each for each in problems if "widget model not found" not in each]


def test_the_standalone_page_needs_no_python(browser, problems, tmp_path):
    file = tmp_path / "page.html"
    file.write_text(standalone_page(clnb.compile(SOURCE + SAXPY)), encoding="utf-8")
    page = watched_page(browser, problems, color_scheme="dark")
    page.goto(file.as_uri())
    page.locator(".clnb-card", has_text="tint").first.click()
    for title in TITLES[1:]:
        expect(open_view(page, title).locator(".selected").first).to_contain_text("tint")
    page.get_by_label("Kernel", exact=True).select_option("saxpy")
    button(page, "One per kernel").click()
    expect(page.locator(".moved .clnb-chip")).to_have_text(["y", "x"])
    button(page, "android").click()
    expect(page.get_by_role("region")).to_contain_text("--target android, it builds")
    expect(open_view(page, "Requirements")).to_contain_text("y[i] += a * x[i];")
    expect(open_view(page, "Code")).to_contain_text(MARKUP)
    expect(page.locator(".clnb")).to_have_css("color", "rgb(255, 255, 255)")
    page.close()

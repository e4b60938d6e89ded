"""Typing kernels into a real JupyterLab, and what its pages then show, save and export."""

import re

import pytest
from lab import Notebook, chromium, lab_server, watched_page
from notebook_tools import SAXPY, Page, pictures
from playwright.sync_api import expect

CELLS = {
    "load": "%load_ext clnb\nimport clnb, numpy as np\nx = np.arange(8, dtype='f4'); y = x * 0",
    "header": "",
    "kernel": "",
    "other": "",
    "python": "",
}
HEAD = "%%clkernel -q\nkernel void fill(global float4* y, float alpha) {\n"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("editor")


@pytest.fixture(scope="module")
def problems():
    return []


@pytest.fixture(scope="module")
def notebook(folder, problems):
    with chromium() as browser, lab_server(folder) as address:
        notebook = Notebook(watched_page(browser, problems), folder, address, CELLS)
        notebook.run("load")
        yield notebook
        notebook.page.close()


@pytest.fixture(autouse=True)
def no_console_errors(problems):
    yield
    found, problems[:] = problems[:], []
    assert found == []


def expect_colour(editor, text, kind):
    """The innermost element with that text has the theme's colour for that kind of token."""
    script = """(editor, kind) => {
        const probe = editor.appendChild(document.createElement("span"));
        probe.style.color = `var(--jp-mirror-editor-${kind}-color)`;
        const { color } = getComputedStyle(probe);
        probe.remove();
        return color;
    }"""
    token = editor.get_by_text(text, exact=True).last
    expect(token).to_have_css("color", editor.evaluate(script, kind))


def edit_kernel(notebook, text):
    editor = notebook.edit("kernel", text)
    expect(editor.locator(".cm-lineNumbers")).to_be_visible()
    return editor


def test_a_kernel_cell_has_the_colours_of_c_in_both_themes(notebook):
    comment = "// it's a kernel, don't fret"
    editor = edit_kernel(notebook, f"{HEAD}{comment}\nbarrier(CLK_LOCAL_MEM_FENCE);\n}}")
    for theme in ("Dark", "Light"):
        notebook.use_theme(theme)
        expect_colour(editor, comment, "comment")
        expect_colour(editor, "kernel", "keyword")
        expect_colour(editor, "float4", "builtin")
        expect_colour(editor, "barrier", "def")
        expect_colour(editor, "CLK_LOCAL_MEM_FENCE", "atom")


@pytest.mark.parametrize("magic", ["%%clkernel -q", "%%cl_kernel", "%%clheader a.h"])
def test_typing_indents_matches_brackets_and_comments_as_c(notebook, magic):
    keyboard = notebook.page.keyboard
    editor = edit_kernel(notebook, magic)
    lines = [
        "kernel void f(global float* y, local uint* t) {",
        "    if (y[0] > 0) {",
        "        for (int i = 0; i < 4; i++) {",
        "            y[i] = 1;",
        "        }",
        "        if (t[0])  // it's {",
        "            t[1] = max(1u,",
        "                       2u);",
        "        t[2] = 0;",
        "    }",
        "}",
    ]
    keyboard.type("".join(f"\n{line.lstrip()}" for line in lines))
    assert notebook.text("kernel") == "\n".join([magic, *lines])
    expect(editor.locator(".cm-matchingBracket")).to_have_text(["{", "}"])
    keyboard.press("Control+/")
    assert notebook.text("kernel").endswith("\n// }")


def test_a_cell_without_the_magic_is_python_again(notebook):
    edit_kernel(notebook, HEAD)
    editor = notebook.edit("kernel", "local = 7 // 2")
    expect(editor.locator(".cm-lineNumbers")).to_have_count(0)
    notebook.page.keyboard.press("Control+/")
    assert notebook.text("kernel") == "# local = 7 // 2"


def test_llvm_ir_has_colours(notebook):
    editor = edit_kernel(notebook, "%%clkernel --lang llvm\ndefine i32 @f() {\n; it's\nret i32 0")
    expect_colour(editor, "define", "keyword")
    expect_colour(editor, "; it's", "comment")
    notebook.page.keyboard.press("Control+/")
    assert notebook.text("kernel").endswith("; ret i32 0")


def test_a_cl_file_is_opencl_c(notebook, folder):
    (folder / "saxpy.cl").write_text(f"// it's C\n{SAXPY}")
    notebook.command("docmanager:open", path="saxpy.cl")
    editor = notebook.page.locator(".jp-FileEditor .cm-editor")
    expect_colour(editor, "// it's C", "comment")
    expect_colour(editor, "kernel", "keyword")
    notebook.command("application:close")
    notebook.command("docmanager:open", path="test.ipynb")


def test_tab_completes_and_shift_tab_explains(notebook):
    page = notebook.page
    editor = edit_kernel(notebook, HEAD)
    page.keyboard.type("y[get_glo")
    page.keyboard.press("Tab")
    page.locator(".jp-Completer-item", has_text="get_global_size").click()
    page.keyboard.type("(0)] = max(")
    expect(editor).to_contain_text("y[get_global_size(0)] = max(")
    page.keyboard.press("Shift+Tab")
    expect(page.locator(".jp-Tooltip")).to_contain_text("Tn max(Tn, T)")
    page.keyboard.press("Escape")


def test_problems_are_underlined_as_they_are_typed(notebook):
    keyboard = notebook.page.keyboard
    editor = edit_kernel(notebook, HEAD)
    keyboard.type("int unset; y[0] = unset * beta; }")
    expect(editor.locator(".clnb-error")).to_have_text(["beta"])
    editor.locator(".clnb-error").hover()
    expect(notebook.page.locator(".clnb-tooltip")).to_contain_text("undeclared identifier 'beta'")
    for _ in "beta; }":
        keyboard.press("Backspace")
    keyboard.type("alpha; }")
    expect(editor.locator(".clnb-warning")).to_have_text(["unset"])
    expect(editor.locator(".clnb-error")).to_have_count(0)


def test_a_fault_marks_its_line_and_links_to_it(notebook):
    source = f"%%clkernel -q\n{SAXPY}"
    notebook.run("other", source)
    notebook.run("kernel", source)  # the later of two like cells made the kernel
    link = notebook.run("python", "saxpy(2, y, x, global_size=9)").get_by_role("link")
    expect(link).to_contain_text("line 4: work-item (8, 0, 0)")
    marked = notebook.page.locator(".clnb-fault-line")
    expect(marked).to_have_count(1)
    expect(notebook.cell("kernel").locator(marked)).to_have_text("y[i] += a * x[i];")
    link.click()
    expect(notebook.cell("kernel").locator(".cm-focused")).to_be_visible()
    notebook.page.keyboard.type("if (i < 8) ")
    assert "\n    if (i < 8) y[i] +=" in notebook.text("kernel")
    notebook.run("kernel")
    expect(marked).to_have_count(0)
    expect(link).to_have_count(0)


def test_a_fault_in_a_header_links_to_the_headers_cell(notebook):
    notebook.run("header", "%%clheader at.h\n\nfloat at(global float* p, int i) { return p[i]; }")
    notebook.run("kernel", '%%clkernel -q\n#include "at.h"\n' + SAXPY.replace("x[i]", "at(y, 99)"))
    notebook.run("python", "saxpy(2, y, x)").get_by_role("link", name="line 3").click()
    expect(notebook.cell("header").locator(".cm-focused .clnb-fault-line")).to_contain_text("p[i]")


def test_tab_after_a_kernels_parenthesis_offers_its_parameters(notebook):
    notebook.run("kernel", f"%%clkernel -q\n{SAXPY}")
    notebook.edit("python", "")
    notebook.page.keyboard.type("saxpy(")
    notebook.page.keyboard.press("Tab")
    offered = ["a=", "y=", "x=", "global_size=", "local_size=", "global_offset=", "check="]
    expect(notebook.page.locator(".jp-Completer-match")).to_have_text(offered)
    notebook.page.keyboard.press("Escape")


def wait_until_saved(notebook):
    notebook.page.wait_for_function("!jupyterapp.shell.currentWidget.context.model.dirty")


def test_the_notebooks_keys_work_from_the_inspector(notebook, folder):
    output = notebook.run("kernel", f"%%clkernel\n{SAXPY}// edited")
    output.get_by_role("button", name="Arguments").click()
    expect(output.locator(".clnb-card").first).to_be_visible()
    notebook.page.keyboard.press("Control+s")
    wait_until_saved(notebook)
    assert "// edited" in (folder / "test.ipynb").read_text()
    prompt = notebook.cell("kernel").locator(".jp-InputPrompt")
    count = int(prompt.inner_text().strip("[]:"))
    notebook.page.keyboard.press("Shift+Enter")
    expect(prompt).to_have_text(f"[{count + 1}]:")


def test_a_changed_header_and_a_lost_word_both_stop_the_old_kernel(notebook):
    source = f'%%clkernel\n#include "half.h"\n{SAXPY.replace("x[i]", "halve(x[i])")}'
    notebook.run("header", "%%clheader half.h\nfloat halve(float v) { return v / 2; }")
    output = notebook.run("kernel", source)
    output.get_by_role("button", name="Code").click()
    output.locator(".clnb-line", has_text="float halve").hover()
    expect(output.get_by_text("Line 2 of half.h became")).to_be_visible()
    notebook.run("header", "%%clheader half.h\nfloat halve(float v) { return v * 0.5f; }")
    expect(notebook.run("python", "saxpy(1, y, x)")).to_contain_text("half.h has changed")
    notebook.run("kernel")
    expect(notebook.run("kernel", source.replace("kernel void", "void"))).to_contain_text(
        "no kernel"
    )
    expect(notebook.run("python")).to_contain_text("no longer has it as a kernel")


def test_a_narrow_window_and_a_long_table_hide_nothing(notebook):
    def is_inside(part, whole):
        inner, outer = part.bounding_box(), whole.bounding_box()
        return all(
            inner[start] + inner[size] <= outer[start] + outer[size] + 1
            for start, size in (("x", "width"), ("y", "height"))
        )

    parameters = ", ".join(f"global int* p{n}" for n in range(14))
    body = "".join(f"*p{n} = 1; " for n in range(14))
    output = notebook.run("kernel", f"%%clkernel\nkernel void many({parameters}) {{ {body}}}")
    panel = output.locator(".clnb-panel")
    notebook.command("application:toggle-left-area")
    size = notebook.page.viewport_size
    notebook.page.set_viewport_size({**size, "width": 480})
    output.get_by_role("button", name="Arguments").click()
    binding = panel.locator(".clnb-after small", has_text="binding 13")
    expect(binding).to_be_visible()
    assert is_inside(binding, panel)
    output.get_by_role("button", name="Code").click()
    output.get_by_role("button", name="Pass by pass").click()
    assert is_inside(panel.locator(".clnb-listing"), panel)
    notebook.page.set_viewport_size(size)
    output.get_by_role("button", name="Descriptor map").click()
    assert is_inside(panel.locator("td.name").last, panel.locator(".clnb-scroll"))


STEPS = """%%clkernel -q
kernel void steps(global float* y, int step) {
    for (int i = 0; i < 40; i += step)
        for (int j = 0; j < 40; j += step) y[get_global_id(0)] = y[get_global_id(0)] / 2 + j;
    y[get_global_id(0)] = 111 * step;
}"""


def set_slider(notebook, output, value):
    output.locator(".widget-readout").fill(str(value))
    notebook.page.keyboard.press("Enter")


def test_the_stop_button_ends_a_sliders_launch(notebook):
    notebook.run("kernel", STEPS)
    output = notebook.run("python", "clnb.interact(steps, y, (0, 10))")
    live = output.locator(".clnb-live")
    expect(live).to_contain_text("from 555 to 555")
    set_slider(notebook, output, 0)
    expect(live).to_contain_text("Waiting for Python")
    for _ in range(60):  # Python ignores an interrupt that comes before it has begun
        notebook.command("notebook:interrupt-kernel")
        notebook.page.wait_for_timeout(1000)
        if live.get_by_role("alert").count():
            break
    expect(live.get_by_role("alert")).to_contain_text("KeyboardInterrupt")
    expect(live).not_to_contain_text("555")
    set_slider(notebook, output, 2)
    expect(live).to_contain_text("from 222 to 222")


def test_the_default_export_has_the_tables_and_the_sliders_last_result(notebook):
    notebook.run("kernel", STEPS.replace(" -q", ""))
    output = notebook.run("python", "clnb.interact(steps, y, (0, 10))")
    set_slider(notebook, output, 7)
    expect(output.locator(".clnb-static")).to_contain_text("from 777 to 777")
    expect(output.locator("img:visible")).to_have_count(1)
    notebook.command("docmanager:save")
    with notebook.page.expect_download() as download:
        notebook.page.evaluate(
            "void jupyterapp.commands.execute('notebook:export-to-format', {format: 'html'})"
        )
        expect(notebook.page.get_by_role("dialog").get_by_role("checkbox")).to_be_checked()
        notebook.page.locator(".jp-Dialog .jp-mod-accept").click()
    body = download.value.path().read_text().partition("<body")[2]
    text = Page(body).text
    assert "step = 7" in text and "from 777 to 777" in text and "555" not in text
    assert "new index" in text
    assert not re.search(r"</?(table|t[hd]|style|img|details|thead|tbody)", text)
    assert len(pictures(body)) == 1


def test_without_python_the_widgets_say_so_or_give_way(notebook, problems):
    notebook.run("kernel", STEPS.replace(" -q", ""))
    output = notebook.run("python", "clnb.interact(steps, y, (0, 10))")
    expect(output.locator(".clnb-live")).to_contain_text("555")
    notebook.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    set_slider(notebook, output, 3)
    expect(output.get_by_role("status")).to_contain_text("run the cell again")

    notebook.command("docmanager:save")
    notebook.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    notebook.command("application:close")
    notebook.command("docmanager:open", path="test.ipynb", kernelPreference={"shouldStart": False})
    expect(output.get_by_text("step = 5")).to_be_visible()
    expect(output.get_by_text("Loading widget")).to_be_hidden()
    tables = notebook.output("kernel")
    tables.locator("summary", has_text="Arguments").click()
    expect(tables.get_by_text("new index", exact=True)).to_be_visible()
    problems.clear()  # ipywidgets logs that Python has gone

"""Typing kernels into a real JupyterLab, and what its pages then show, save and export."""

import pytest
from lab import Notebook, chromium, lab_server, watched_page
from notebook_tools import SAXPY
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

"""One notebook, run from top to bottom in a real Jupyter kernel."""

import re
import time

import nbclient
import nbconvert
import nbformat
import pytest
from jupyter_client.manager import start_new_kernel
from notebook_tools import MANDELBROT, SAXPY, Page, pictures

CELLS = {
    "load": "%load_ext clnb\nimport clnb, numpy as np\ntile = 8\nrng = np.random.default_rng(1)",
    "matmul": """%%clkernel -DTILE={tile} --name program
kernel void matmul(global const float* a, global const float* b, global float* c, int n) {
    local float ta[TILE][TILE], tb[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1), col = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int t = 0; t < n; t += TILE) {
        ta[y][x] = a[row * n + t + x];
        tb[y][x] = b[(t + y) * n + col];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++) sum += ta[y][k] * tb[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + col] = sum;
}""",
    "run matmul": """a, b = rng.integers(-9, 9, (2, 32, 32)).astype(np.float32)
c = np.zeros_like(a)
launch = matmul(a, b, c, 32, global_size=(32, 32), local_size=(tile, tile))
print(np.array_equal(c, a @ b))
launch""",
    "data": "values, total = np.arange(1024, dtype=np.int32), np.zeros(1, np.int32)",
    "reduce": """%%clkernel -q --run "reduce(values, total, clnb.Local(256), global_size=1024, \
local_size=64)"
kernel void reduce(global const int* values, global int* total, local int* part) {
    int i = get_local_id(0);
    part[i] = values[get_global_id(0)];
    for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < step) part[i] += part[i + step];
    }
    if (i == 0) atomic_add(total, part[0]);
}""",
    "mandelbrot": f"%%clkernel -q\n{MANDELBROT}",
    "draw": "mandelbrot(np.zeros((60, 90, 4), np.float32), 2.0, 40, global_size=(90, 60))",
    "saxpy": f"%%clkernel -q\n{SAXPY}",
    "time": "%cltime saxpy(2.0, c, a)",
    "times": "for size in (8, 16):\n    %cltime saxpy(2.0, c, a, local_size=size)\n"
    "%cltime saxpy(1, c, a);",
    "sliders": "clnb.interact(saxpy, 2.0, c, a)",
    "trace": "saxpy.trace(2.0, c, a)",
    "tune": f"""clnb.tune({SAXPY!r}, "saxpy", [2.0, c, a], {{"local_size": [8, 16, 7]}})""",
    "typo": f"%%clkernel\n{SAXPY.replace('a * x', 'b * x')}",
    "stale": "saxpy(1.0, a, a)",
    "remap": "matmul.remap",
}


@pytest.fixture(scope="module")
def notebook():
    cells = [nbformat.v4.new_code_cell(text) for text in CELLS.values()]
    return nbclient.execute(nbformat.v4.new_notebook(cells=cells), allow_errors=True, timeout=120)


@pytest.fixture(scope="module")
def outputs(notebook):
    return {name: cell.outputs for name, cell in zip(CELLS, notebook.cells, strict=True)}


def html_of(outputs):
    bundles = [output.get("data", {}) for output in outputs]
    return "".join(
        each.get("text/html") or f'<img src="data:image/png;base64,{each["image/png"]}">'
        for each in bundles
        if "text/html" in each or "image/png" in each
    )


def test_only_the_broken_cells_fail(outputs):
    failed = [name for name in CELLS if any(o.output_type == "error" for o in outputs[name])]
    assert failed == ["typo", "stale"]


def test_a_cell_shows_the_three_tables(outputs):
    text = Page(html_of(outputs["matmul"])).text
    for word in ("new index", "binding", "pod_pushconstant", "CrossWorkgroup"):
        assert word in text


def test_tiled_matmul_is_right_and_shows_a_heat_map(outputs):
    assert outputs["run matmul"][0].text == "True\n"
    assert pictures(html_of(outputs["run matmul"]))[0].shape[:2] == (256, 256)


def test_run_shows_the_sum_of_a_reduction(outputs):
    (output,) = outputs["reduce"]
    assert f"[0] {sum(range(1024))}" in Page(output.data["text/html"]).text


def test_cltime_plots_copies_apart_from_compute(outputs):
    text = Page(html_of(outputs["time"])).text
    assert re.search(r"upload [\d.]+ .?s compute [\d.]+ .?s download [\d.]+ .?s", text)


def test_cltime_shows_each_launch_once_wherever_it_stands(outputs):
    launches = [each.data["text/plain"].partition(":")[0] for each in outputs["times"]]
    assert launches == [*["saxpy(2.0, c, a, local_size=size)"] * 2, "saxpy(1, c, a)"]


def test_tune_shows_a_progress_bar_and_a_plot(outputs):
    bar, result = outputs["tune"]
    assert "Tuning saxpy" in bar.data["text/plain"]
    assert "Bar plot" in result.data["text/html"]
    assert "2 timed, 1 left out" in Page(result.data["text/html"]).text


def test_mandelbrot_is_a_picture(outputs):
    pixels = pictures(html_of(outputs["draw"]))[0][::3, ::3]
    assert pixels.shape == (60, 90, 4)
    assert pixels[30, 60].tolist() == [0, 0, 0, 255]  # c = 0 is in the set
    assert pixels[0, 0, 2] > 0


def test_an_error_is_one_message_with_the_editors_line(outputs):
    (error,) = outputs["typo"]
    (message,) = error.traceback
    assert re.sub(r"\x1b\[[\d;]*m", "", message).splitlines() == [
        "CompileError: cell:4:13: error: use of undeclared identifier 'b'",
        "    y[i] += b * x[i];",
        "            ^",
    ]


def test_the_old_kernel_is_out_of_date(outputs):
    (message,) = outputs["stale"][0].traceback
    assert "'saxpy' is out of date" in message


@pytest.mark.parametrize("is_sanitized", [False, True])
def test_an_export_keeps_tables_and_figures_and_shows_no_tags(notebook, is_sanitized):
    html, _ = nbconvert.HTMLExporter(sanitize_html=is_sanitized).from_notebook_node(notebook)
    body = html.partition("<body")[2]
    assert "within the limit of 128" in body
    assert len(pictures(body)) == 3
    assert not re.findall(r"&lt;/?[a-z]+(?:&gt;| [a-z-]+=)", body)


def test_a_table_is_a_widget_with_a_static_form(outputs):
    widget, static = outputs["remap"]
    assert "application/vnd.jupyter.widget-view+json" in widget.data
    assert "new index" in static.data["text/html"]
    assert "new index" in static.data["text/plain"]


SPIN = """%%clkernel -q
kernel void spin(global uint* out, uint last) {
    uint n = 0;
    for (uint i = 0; i != last; i += 2)
        for (uint j = 0; j != last; j += 2) n = n * 3 + 1;
    *out = n;
}"""


def test_the_stop_button_ends_an_endless_loop():
    manager, client = start_new_kernel()

    def run(code, hook=lambda message: None):
        return client.execute_interactive(code, output_hook=hook, timeout=60)["content"]

    def press_stop(message):
        if message["content"].get("text", "").startswith("launching"):
            time.sleep(0.5)  # for the launch to reach the device
            manager.interrupt_kernel()

    try:
        run("%load_ext clnb\nimport numpy as np\nout = np.zeros(1, 'u4')")
        run(SPIN)
        assert run("spin(out, 2)")["status"] == "ok"
        for _ in range(10):  # on a busy machine, the interrupt may come before the launch
            stopped = run("print('launching', flush=True); spin(out, 1)", press_stop)
            assert stopped.get("ename") == "KeyboardInterrupt"
            if stopped["evalue"]:
                break
        (message,) = stopped["traceback"]
        assert "The kernel was stopped" in message
        assert run("assert out == 1; spin(out, 4); assert out == 40")["status"] == "ok"
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)

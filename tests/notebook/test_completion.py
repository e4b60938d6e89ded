"""Tab and `?`, asked of a real Jupyter kernel as a front end asks."""

import pytest
from jupyter_client.manager import start_new_kernel
from notebook_tools import SAXPY

import clnb
from clnb.interface.options import OPTION_SPELLINGS, parse_options
from clnb.notebook.editor.builtins import descriptions
from clnb.notebook.editor.cell_build import cell_build
from clnb.notebook.editor.clang_queries import declared
from clnb.notebook.kernel_cell import read_kernel_cell
from clnb.notebook.magics.magic_line import MAGIC_OPTIONS


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("completion")
    (folder / "headers").mkdir()
    manager, client = start_new_kernel(cwd=folder)
    for cell in (
        "%load_ext clnb\n%reload_ext clnb\nimport clnb\ntile_size = 4",
        f"%%clkernel -q --name program\n{SAXPY.replace(' a', ' alpha')}",
    ):
        assert client.execute_interactive(cell, timeout=120)["content"]["status"] == "ok"
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def completed(client, text):
    """What the text before the cursor can become. A bar stands for the cursor."""
    before, _, after = text.partition("|")
    reply = client.complete(before + after, len(before), reply=True, timeout=120)["content"]
    return [before[: reply["cursor_start"]] + match for match in reply["matches"]]


@pytest.mark.parametrize(
    ("before", "endings"),
    [
        ("%%clkernel --n", ["ame", "o-check"]),
        ("\n%%clkernel -q --lang ", ["opencl", "llvm"]),
        ("%%clkernel --check a", ["ll"]),
        ("%%clkernel -DN=4 -cl-fast", ["-relaxed-math"]),
        ("%%clkernel -cl-std=CL1.", ["0", "1", "2"]),
        ('%%clkernel -o "-pod-', ["pushconstant", "ubo"]),
        ('%%clkernel --run "f(1)" -max-u', ["bo-size="]),
    ],
)
def test_options(client, before, endings):
    assert completed(client, f"{before}|\n{SAXPY}") == [before + each for each in endings]


def test_the_quotes_of_o_hold_only_build_options(client):
    offered = completed(client, '%%clkernel -o "-w -|"')
    assert offered == [f'%%clkernel -o "-w {each}' for each in OPTION_SPELLINGS]


@pytest.mark.parametrize(
    ("before", "ending"),
    [
        ("%%clk", "ernel"),
        ("%cl_load", "_edit_kernel"),
        ("%%clkernel -I head", "ers"),
        ("program.sax", "py"),
        ("program.descr", "iptor_map"),
        ('program["', "saxpy"),
        ("program.saxpy(", "alpha="),
        ("saxpy(al", "pha="),
        ("saxpy(2.0, y, x, glo", "bal_size="),
        ("program.saxpy(al", "pha="),
    ],
)
def test_names(client, before, ending):
    assert before + ending in [each.rstrip('/"') for each in completed(client, before)]


@pytest.mark.parametrize("text", ["x = 1 --n", "%%clkernel\ni --n", '%%clkernel --run "x --n'])
def test_options_are_offered_nowhere_else(client, text):
    assert not any(each.endswith("--name") for each in completed(client, text))


def test_the_package_offers_its_public_names_and_no_others(client):
    public = {f"clnb.{name}" for name in clnb.__all__ if not name.startswith("_")}
    assert set(completed(client, "clnb.")) == public


def test_every_offered_build_option_is_accepted():
    for spelling in OPTION_SPELLINGS:
        word = spelling + "X" * (spelling in ("-D", "-U", "-I")) + "64" * spelling.endswith("=")
        assert parse_options([word]).words == (word,)


def test_the_help_names_every_option(client):
    (page,) = client.execute_interactive("%%clkernel?", timeout=120)["content"]["payload"]
    assert set(MAGIC_OPTIONS) <= set(page["data"]["text/plain"].replace(",", " ").split())


def test_a_kernels_tooltip_has_its_signature(client):
    reply = client.inspect("saxpy(", reply=True, timeout=120)["content"]
    assert "float alpha, global float* y" in reply["data"]["text/plain"]


C_CELL = """%%clkernel -q -DTILE={tile_size}
#define TWICE(x) (2 * (x))
typedef struct { float4 position; int mass; } Body;
float damp(float speed) { return speed / 2; }  // it's naïve
kernel void move(global Body* bodies, float alpha) {
    local float tile[TILE][TILE];
    float3 v = 0;
    """


@pytest.mark.parametrize(
    ("before", "endings"),
    [
        ("get_glo", ["bal_id", "bal_offset", "bal_size"]),
        ("barrier(CLK_LO", ["CAL_MEM_FENCE"]),
        ("v = sq", ["rt"]),
        ("v = al", ["pha", "l"]),
        ("v = TI", ["LE"]),
        ("v = da", ["mp"]),
        ("ulong1", ["6"]),
        ("cons", ["t", "tant"]),
        ("bodies->", ["mass", "position"]),
        ("nonsense here; bodies[0].p", ["osition"]),
        ("bodies->position.lo.", ["x", "y", "s0", "s1", "lo", "hi", "even", "odd"]),
        ("v.z", ["", "x", "y", "z"]),
        ("alpha.", []),
        ("// sq", []),
        ("impor", []),
        ("work_group_red", []),
    ],
)
def test_c_in_the_body_of_a_cell(client, before, endings):
    offered = completed(client, f"{C_CELL}{before}|\n}}")
    assert offered == [C_CELL + before + each for each in endings]


def test_built_ins_follow_the_cells_standard(client):
    cell = C_CELL.replace("-q", "-cl-std=CL2.0")
    assert completed(client, f"{cell}work_group_reduce_ad") == [f"{cell}work_group_reduce_add"]


def tooltip(client, text):
    before, _, after = text.partition("|")
    reply = client.inspect(before + after, len(before), reply=True, timeout=120)["content"]
    return reply["data"].get("text/plain")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("max(", "Tn max(Tn, T)\n    T: char, uchar,"),
        ("max(", "The larger of the two"),
        ("get_glo|bal_id(0)", "size_t get_global_id(uint)"),
        ("clamp(sqrt(v.x), (1 + 2", "clamp(x, low, high)"),
        ("clamp(|alpha, 0", "clamp(x, low, high)"),
        ("clamp(al|pha, 0", "float alpha"),
        ("fract(", "Tn fract(Tn, global Tn*)"),
        ("damp(", "float damp(float speed)"),
        ("tile", "local float tile[4][4]"),
        ("TWICE(", "#define TWICE(x) (2 * (x))"),
        ("float step = 1; v = step", "float step"),
        ("work_group_all(", "-cl-std=CL1.2 does not have it"),
    ],
)
def test_help_in_the_body_of_a_cell(client, text, expected):
    assert expected in tooltip(client, C_CELL + text)


def test_pythons_help_stays_in_python_cells(client):
    assert tooltip(client, f"{C_CELL}len(") is None
    assert tooltip(client, "%%clkernel --lang llvm\nmax(") is None
    assert "iterable" in tooltip(client, "max(")


def test_every_described_built_in_is_one_that_clang_declares():
    build = cell_build(read_kernel_cell("%%clkernel -cl-std=CL2.0"), {})
    functions = [name for name in descriptions() if not name.startswith("as_")]  # those are macros
    assert declared(build, [*functions, "no_such_function"]) == functions

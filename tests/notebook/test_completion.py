"""Tab and `?`, asked of a real Jupyter kernel as a front end asks."""

import pytest
from jupyter_client.manager import start_new_kernel
from notebook_tools import SAXPY

import clnb
from clnb.interface.options import OPTION_SPELLINGS, parse_options
from clnb.notebook.magic_line import MAGIC_OPTIONS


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

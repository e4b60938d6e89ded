"""The README and each page of docs/ run as a notebook, from top to bottom, in an empty folder.

A page stands alone: it imports and defines all that it uses. Of its fenced blocks,

- one marked `python`, or one that starts with `%%`, is a cell;
- one whose first line is a comment that holds only a file's name, such as `// blend.cl`, is saved
  as that file;
- in one marked `sh`, each line that starts with `clnb` is run in a shell. `clnb bench` gets
  `--quick`, and `clnb lab` loses `--no-browser` and is stopped when it opens the browser;
- the rest, such as output and fragments of C, are not run.
"""

import re
import shlex
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"(?://|;|#) ([\w-]+\.\w+)\n")
# The browser stops the server. A signal would be lost if it came before the server's loop exists.
JUPYTER_CONFIG = """
import time, webbrowser
from jupyter_server.serverapp import ServerApp

class Stop(webbrowser.BaseBrowser):
    def open(self, url, new=0, autoraise=True):
        server = ServerApp.instance()
        while not getattr(server, "io_loop", None):
            time.sleep(0.01)
        server.io_loop.add_callback(server.stop)

webbrowser.register("stop", None, Stop())
c.ServerApp.allow_root, c.ServerApp.ip, c.ServerApp.port = True, "127.0.0.1", 0
c.ServerApp.browser = "stop"
"""


def cells_of(text):
    for indent, language, block in BLOCK.findall(text):
        block = re.sub(rf"(?m)^{indent}", "", block)
        if name := FILE_NAME.match(block):
            yield f"%%writefile {name[1]}\n{block}"
        elif language == "python" or block.startswith("%%"):
            yield block
        elif language == "sh":
            for line in re.findall(r"(?m)^clnb (.*)", block.replace("\\\n", "")):
                words = re.sub(r"^bench", "bench --quick", line).replace("--no-browser", "")
                yield f"%%sh\n{shlex.quote(sys.executable)} -m clnb {words}"


def run(text, folder):
    cells = [nbformat.v4.new_code_cell(each) for each in cells_of(text)]
    return nbclient.execute(nbformat.v4.new_notebook(cells=cells), cwd=str(folder), timeout=300)


@pytest.fixture(autouse=True)
def jupyter_of_its_own(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("jupyter")
    (folder / "jupyter_server_config.py").write_text(JUPYTER_CONFIG)
    for each in ("CONFIG", "DATA", "RUNTIME"):
        monkeypatch.setenv(f"JUPYTER_{each}_DIR", str(folder))


def read(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(cells_of(read(page)))], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path):
    assert all(cell.execution_count for cell in run(read(page), tmp_path).cells)


@pytest.mark.parametrize(
    "example",
    [
        "```python\nassert 1 == 2\n```",
        "```python\n%load_ext clnb\n```\n- Then:\n  ```c\n  %%clkernel\n  kernel k(\n  ```",
        "```c\n// k.cl\nkernel k(\n```\n```sh\nclnb compile k.cl\nclnb --version\n```",
    ],
)
def test_a_broken_example_is_noticed(example, tmp_path):
    with pytest.raises(nbclient.exceptions.CellExecutionError):
        run(example, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", read(page))
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", prose):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", read(target))
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in read(PAGES[0])] == []

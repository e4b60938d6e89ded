"""A JupyterLab server on this machine, and a notebook open in Chromium."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
from playwright.sync_api import sync_playwright

_BUNDLE = Path(__file__).parents[2] / "clnb/notebook/editor/labextension"
_CHROMIUM_FLAGS = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
)
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "completer-extension/manager": {"providerTimeout": 60_000},  # the machine may be busy
    "notebook-extension/tracker": {"windowingMode": "none"},
}


@contextlib.contextmanager
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "These tests need Chromium on PATH; on Debian, apt-get install chromium."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_CHROMIUM_FLAGS)


def watched_page(browser, problems, **options):
    """A page that adds its errors, and any request that leaves this machine, to `problems`."""
    page = browser.new_page(viewport={"width": 1280, "height": 1400}, **options)
    page.set_default_timeout(60_000)
    local = ("http://127.0.0.1:", "blob:", "data:", "file:")
    page.on("console", lambda each: each.type == "error" and problems.append(each.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda each: each.url.startswith(local) or problems.append(each.url))
    return page


@contextlib.contextmanager
def lab_server(folder):
    """Gives a function from a notebook's file name to its address."""
    for name, values in _SETTINGS.items():
        file = folder / f".settings/@jupyterlab/{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    extensions = folder / ".data/labextensions"  # this checkout's, whichever one is installed
    shutil.copytree(_BUNDLE, extensions / "clnb-editor")
    token = secrets.token_hex(16)
    environment = os.environ | {
        "JUPYTER_TOKEN": token,
        "JUPYTER_PATH": str(extensions.parent),
        "JUPYTERLAB_SETTINGS_DIR": str(folder / ".settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(folder / ".workspaces"),
        "IPYTHONDIR": str(folder / ".ipython"),
        **{
            f"JUPYTER_{each}_DIR": str(folder / ".jupyter")
            for each in ("CONFIG", "DATA", "RUNTIME")
        },
    }
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"),
        *("--port=0", "--expose-app-in-browser", "--LabApp.extension_manager=readonly"),
    ]
    with (folder / ".log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        record = folder / f".jupyter/jpserver-{server.pid}.json"
        while not (record.exists() and record.read_text().endswith("}")):
            assert server.poll() is None, (folder / ".log").read_text()
            time.sleep(0.1)
        url = json.loads(record.read_text())["url"]
        yield lambda name: f"{url}lab/tree/{name}?reset&token={token}"
    finally:
        server.terminate()
        server.wait()


class Notebook:
    """Cells go by the names in the dictionary that the notebook was made from."""

    def __init__(self, page, folder, address, cells):
        self.page, self._names = page, list(cells)
        kernel = {"name": "python3", "display_name": "Python 3"}
        content = nbformat.v4.new_notebook(
            cells=[nbformat.v4.new_code_cell(text) for text in cells.values()],
            metadata={"kernelspec": kernel},
        )
        nbformat.write(content, folder / "test.ipynb")
        page.goto(address("test.ipynb"))
        self.wait_for_kernel()

    def wait_for_kernel(self):
        session = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session"
        self.page.wait_for_function(f"{session}?.kernel?.status === 'idle'")

    def command(self, name, **arguments):
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def cell(self, name):
        return self.page.locator(".jp-Notebook .jp-CodeCell").nth(self._names.index(name))

    def output(self, name):
        return self.cell(name).locator(".jp-OutputArea").first

    def text(self, name):
        script = "i => jupyterapp.shell.currentWidget.model.cells.get(i).sharedModel.getSource()"
        return self.page.evaluate(script, self._names.index(name))

    def edit(self, name, text):
        """Replace a cell's text, put the cursor at its end, and give its editor."""
        self._activate(name, text)
        editor = self.cell(name).locator(".cm-editor").first
        editor.locator(".cm-content").click()
        self.page.keyboard.press("Control+End")
        return editor

    def run(self, name, text=None):
        """Run a cell, after replacing its text if there is any, and give its output."""
        self._activate(name, text)
        self.command("notebook:run-cell")
        return self.output(name)

    def _activate(self, name, text):
        self.page.evaluate(
            """([index, text]) => {
                const notebook = jupyterapp.shell.currentWidget.content;
                notebook.activeCellIndex = index;
                if (text !== null) notebook.activeCell.model.sharedModel.setSource(text);
            }""",
            [self._names.index(name), text],
        )

    def use_theme(self, theme):
        self.command("apputils:change-theme", theme=f"JupyterLab {theme}")
        self.page.wait_for_selector(
            f"body[data-jp-theme-name='JupyterLab {theme}']", state="attached"
        )
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

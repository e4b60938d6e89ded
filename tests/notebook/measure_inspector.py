"""Run this file to print what the inspector costs in a real Jupyter kernel."""

import json
import statistics
import time
from pathlib import Path
from unittest import mock

import nbclient
import nbformat
from notebook_tools import BLEND, SAXPY

import clnb

SOURCES = {
    "3 arguments": SAXPY,
    "7 arguments": BLEND,
    "60 kernels": "".join(SAXPY.replace("saxpy", f"step{number}") for number in range(60)),
}


def milliseconds(function, *args):
    start = time.perf_counter()
    function(*args)
    return 1000 * (time.perf_counter() - start)


def measure(shell, source):
    def rerun(line):
        runs = (milliseconds(shell.run_cell_magic, "clkernel", line, source) for _ in range(25))
        return statistics.median(runs)

    quiet, shown = rerun("-q"), rerun("--name program")
    session = shell.kernel.session
    with mock.patch.object(session, "serialize", wraps=session.serialize) as serialize:
        shell.run_cell_magic("clkernel", "", source)
    sent = sum(len(json.dumps(call.args[0]["content"])) for call in serialize.call_args_list)
    inspector = clnb.inspect(shell.user_ns["program"])
    code = milliseconds(setattr, inspector, "view", "code")
    inspector.view = "what_if"
    switch = milliseconds(setattr, inspector, "what_if", {"cluster": False})
    return (
        f"quiet rerun {quiet:.1f} ms; closed inspector adds {shown - quiet:.1f} ms and "
        f"{sent / 1000:.0f} kB; opening Code {code:.0f} ms; a switch {switch:.0f} ms"
    )


if __name__ == "__main__":
    cells = [
        "%load_ext clnb\nfrom measure_inspector import SOURCES, measure",
        "lines = [f'{name}: {measure(get_ipython(), text)}' for name, text in SOURCES.items()]",
        "print(*lines, sep='\\n')",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(notebook, cwd=str(Path(__file__).parent))
    print(notebook.cells[-1].outputs[0].text, end="")

"""Run lessons again, and save them with fresh outputs: `python -m course.refresh [NOTEBOOK...]`."""

from __future__ import annotations

import argparse
import hashlib
import re
import time
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient

_WIDGET = "application/vnd.jupyter.widget-view+json"
_RANDOM_CLASS = re.compile(r" clnb-[0-9a-f]{32}")


def code_digest(notebook: Any) -> str:
    """It is saved with the outputs, to tell when the code has changed since."""
    code = "\0".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    return hashlib.sha256(code.encode()).hexdigest()[:16]


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, 4)  # type: ignore[no-untyped-call]
    NotebookClient(
        notebook,
        kernel_name="python3",
        resources={"metadata": {"path": str(path.parent)}},
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
    ).execute()
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if _tidy(output)]
    notebook.metadata = {
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
        "language_info": {"name": "python"},
        "code_digest": code_digest(notebook),
    }
    nbformat.write(notebook, path)  # type: ignore[no-untyped-call]


def _tidy(output: Any) -> bool:
    """Keep one form of an output, which needs no running Python. False if nothing is left."""
    if "data" not in output:
        return True
    data = output.data
    # clnb follows each widget with a static copy, and that is what a reader sees.
    if data.pop(_WIDGET, None) and "text/html" not in data:
        return False  # a progress bar
    if "text/html" in data:
        data["text/html"] = _RANDOM_CLASS.sub("", data["text/html"])
    if len(data) > 1:
        data.pop("text/plain", None)
    return any(data.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m course.refresh", description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="by default, every lesson")
    lessons = sorted(Path(__file__).parents[1].glob("[0-9]*.ipynb"))
    for path in parser.parse_args().notebooks or lessons:
        start = time.perf_counter()
        refresh(path)
        print(f"{path.name}: {time.perf_counter() - start:.1f} s, {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()

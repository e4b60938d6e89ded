"""What the compiler makes of a few telling kernels, as text. These show a change, not a mistake.

Write them again with `python tests/snapshots/test_snapshots.py`, and read the diff.
"""

import re
from pathlib import Path

import pytest

import clnb

FOLDER = Path(__file__).parent
KERNELS = sorted((FOLDER / "kernels").iterdir())


def snapshot(kernel):
    language = "llvm" if kernel.suffix == ".ll" else "opencl"
    try:
        program = clnb.compile(kernel.read_text(), language=language)
    except clnb.CompileError as error:
        return f"{error}\n"
    (name,) = program.kernels
    (_, imported), *_, (_, lowered) = program._compilation.stages(name)
    parts = {
        "Descriptor map": program.descriptor_map.to_csv(),
        "Imported": imported,
        "Lowered": lowered,
        "SPIR-V": re.sub(r"(?m)^ +", "", program.disassembly),
    }
    return "\n".join(f"== {title}\n{text}" for title, text in parts.items())


def stored(kernel):
    return FOLDER / "expected" / f"{kernel.stem}.txt"


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.stem)
def test_the_output_is_as_it_was(kernel):
    assert snapshot(kernel) == stored(kernel).read_text(), __doc__


if __name__ == "__main__":
    for each in KERNELS:
        stored(each).write_text(snapshot(each))

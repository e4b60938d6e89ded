"""Parse a piglit program test into a source, its options, and the launches to try.

A test is a `.cl` file with its description between `/*!` and `!*/`, or a `.program_test` file that
is all description. Only the forms that the portable tests use are known; any other is a ValueError.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SCALARS = {"half": "f2", "float": "f4", "double": "f8"} | {
    sign + name: f"{sign or 'i'}{size}"
    for name, size in (("char", 1), ("short", 2), ("int", 4), ("long", 8))
    for sign in ("", "u")
}
ARGUMENT = re.compile(
    r"(?:(?P<kind>buffer|image) )?(?P<scalar>[a-z]+)(?P<lanes>\d*)(?:\[(?P<length>\d+)\])?"
    r" (?P<values>.+?)(?: tolerance (?P<tolerance>\S+)(?P<ulp> ulp)?)?(?P<image> image_.+)?"
)
SIZES = "global_size", "local_size", "global_offset"
USED_KEYS = {"name", "kernel_name", "dimensions", "arg_in", "arg_out", *SIZES}
USED_KEYS |= {"build_options", "expect_build_fail", "program_source_file", "clc_version_max"}
# piglit skips a test whose demands the device does not meet. Here it runs, and may fail.
DEMANDS = {"clc_version_min", "need_image_support", "require_device_extensions"}


@dataclass
class Argument:
    kind: str  # value, buffer, null, image or sampler
    slots: NDArray[Any]  # as in memory, where a vector of 3 takes 4 slots of the last axis
    lanes: int
    settings: dict[str, str]  # of an image or a sampler
    tolerance: float = 0
    in_ulps: bool = False

    @property
    def values(self) -> NDArray[Any]:
        return self.slots[..., : self.lanes]


@dataclass
class Case:
    name: str
    kernel: str
    sizes: dict[str, tuple[int, ...]]  # the keywords of a launch
    given: dict[int, Argument]
    expected: dict[int, Argument]


@dataclass
class Description:
    source: str
    options: str
    must_build: bool
    cases: list[Case]


def parse_numbers(words: list[str], dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind == "f":
        reals = [(float.fromhex if "0x" in word.lower() else float)(word) for word in words]
        with np.errstate(over="ignore"):  # too large for the type means infinity
            return np.array(reals, dtype)
    # The tests give bit patterns to signed types and negative numbers to unsigned ones, so wrap.
    bits = [int(word, 0) & ((1 << 8 * dtype.itemsize) - 1) for word in words]
    return np.array(bits, f"u{dtype.itemsize}").view(dtype)


def parse_settings(text: str) -> dict[str, str]:
    words = text.lower().split()
    return dict(zip(words[::2], words[1::2], strict=True))


def parse_argument(text: str) -> Argument:
    if text.startswith("sampler "):
        return Argument("sampler", np.empty(0), 0, parse_settings(text.removeprefix("sampler")))
    found = ARGUMENT.fullmatch(text)
    if not found or found["scalar"] not in SCALARS:
        raise ValueError(f"not an argument: {text[:60]}")
    settings = parse_settings(found["image"] or "")
    lanes = int(found["lanes"] or 1)
    shape = [int(found["length"] or 1)]
    if found["kind"] == "image":
        shape = [int(settings["image_height"]), int(settings["image_width"])]
    slots = np.zeros([*shape, lanes + (lanes == 3)], SCALARS[found["scalar"]])
    words = found["values"].split()
    if words == ["NULL"]:
        return Argument("null", slots, lanes, settings)
    if words[0] == "repeat":
        values = np.resize(parse_numbers(words[1:], slots.dtype), [*shape, lanes])
    else:
        values = parse_numbers(words, slots.dtype).reshape(*shape, lanes)
    slots[..., :lanes] = values
    tolerance = float(found["tolerance"] or 0)
    return Argument(found["kind"] or "value", slots, lanes, settings, tolerance, bool(found["ulp"]))


def parse_section(text: str) -> list[tuple[str, str]]:
    """Its keys and values, as a list since `arg_in` and `arg_out` repeat."""
    entries = []
    for line in filter(str.strip, text.splitlines()):
        key, _, value = (" ".join(part.split()) for part in line.partition(":"))
        if key not in USED_KEYS | DEMANDS:
            raise ValueError(f"unknown key: {key[:60]}")
        entries.append((key, value))
    return entries


def parse_case(config: dict[str, str], entries: list[tuple[str, str]]) -> Case:
    merged = {"global_size": "1"} | config | dict(entries)
    sizes = {
        key: tuple(int(word) for word in merged[key].split()[: int(merged.get("dimensions", 1))])
        for key in SIZES
        if key in merged
    }
    arguments: dict[str, dict[int, Argument]] = {"arg_in": {}, "arg_out": {}}
    for key, value in entries:
        if key in arguments:
            position, text = value.split(" ", 1)
            arguments[key][int(position)] = parse_argument(text)
    kernel = merged["kernel_name"]
    name = dict(entries).get("name", kernel)
    return Case(name, kernel, sizes, arguments["arg_in"], arguments["arg_out"])


def parse_file(path: Path) -> Description:
    source = text = path.read_text("utf-8")
    if path.suffix == ".cl":
        text = source.partition("/*!")[2].partition("!*/")[0]
    # Comments go first, because one may follow the backslash that continues a line.
    text = re.sub(r"\\[ \t]*(\n|\Z)", " ", re.sub("#.*", "", text))
    head, *sections = map(parse_section, text.replace("[config]", "", 1).split("[test]"))
    config = dict(head)
    if "program_source_file" in config:
        source = (path.parent / config["program_source_file"]).read_text("utf-8")
    options = config.get("build_options", "")
    # piglit asks for the newest language that the test allows, but -cl-std has no name for 1.0.
    language = {"10": "", "11": "-cl-std=CL1.1"}.get(
        config.get("clc_version_max", ""), "-cl-std=CL1.2"
    )
    if "-cl-std" not in options:
        options = f"{options} {language}".strip()
    must_build = config.get("expect_build_fail") != "true"
    return Description(source, options, must_build, [parse_case(config, s) for s in sections])

"""The `clnb` command. It exits with 0 on success, 1 on an error, and 2 on wrong usage."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from clnb.commands import bench, demo, doctor, files, lab
from clnb.commands.workloads import WORKLOADS
from clnb.errors import ClnbError, CompileError
from clnb.version import __version__

_BUILDS = ("compile", "inspect")
_TAKE_A_VALUE = (
    "-D",
    "-U",
    "-I",
    "-max-pushconstant-size",
    "-arch",
    "-max-ubo-size",
    "-spv-version",
    "-printf-buffer-size",
)
_OWN_FLAGS = ("-o", "-h", "--help", "--output", "--descriptor-map", "--html")
_OTHER_OPTIONS = {
    **dict.fromkeys(_BUILDS, "Build options, such as -DN=4 or -pod-ubo, can go anywhere."),
    "lab": "Edited files are kept. Other options, such as --no-browser, go to JupyterLab.",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("clnb", description="OpenCL kernels on any Vulkan device.")
    parser.add_argument("--version", action="version", version=f"clnb {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        epilog = _OTHER_OPTIONS.get(name)
        command = commands.add_parser(name, help=summary, description=summary, epilog=epilog)
        if name in _BUILDS:
            command.add_argument("file", type=Path, help="a .cl, .ll, .bc, .clnb or .spv file")
        return command

    command = add("compile", "compile a file to SPIR-V")
    command.add_argument(
        "-o", "--output", type=Path, help="a .spv or .clnb file; FILE's name with .spv by default"
    )
    command.add_argument("--descriptor-map", type=Path, metavar="CSV", help="write the map too")
    command = add("inspect", "show where a program's arguments go")
    command.add_argument("--html", type=Path, metavar="OUT", help="write a page instead")
    add("devices", "list the Vulkan devices")
    add("doctor", "check the compiler and the device")
    add("demo", "run some kernels, and compare them with numpy")
    add("lab", f"copy the course to ./{lab.FOLDER}, and open it in JupyterLab")
    command = add("bench", "time clnb beside PyOpenCL")
    command.add_argument("--only", action="append", choices=WORKLOADS, default=[], metavar="KERNEL")
    command.add_argument("--quick", action="store_true", help="tiny sizes and one round")
    return parser


def _split_options(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The command's own words, and those that it passes on to the compiler or to JupyterLab.

    argparse cannot do this: it would take the value of `-D NAME` for the file.
    """
    if words and words[0] == "lab" and {"-h", "--help"}.isdisjoint(words):
        return ["lab"], list(words[1:])
    if not words or words[0] not in _BUILDS:
        return list(words), []
    own, options, remaining = [], [], iter(words)
    for word in remaining:
        if not word.startswith("-") or word == "-" or word.partition("=")[0] in _OWN_FLAGS:
            own.append(word)
        else:
            options += [word, next(remaining, "")] if word in _TAKE_A_VALUE else [word]
    return own, options


def _run(args: argparse.Namespace, options: list[str]) -> int:
    match args.command:
        case "compile":
            return files.compile_file(args.file, args.output, args.descriptor_map, options)
        case "inspect":
            return files.inspect_file(args.file, args.html, options)
        case "bench":
            return bench.bench(args.only, args.quick)
        case "lab":
            return lab.lab(options)
        case "devices":
            return doctor.list_devices()
        case "doctor":
            return doctor.doctor()
        case _:
            return demo.demo()


def main(argv: Sequence[str] | None = None) -> int:
    own, options = _split_options(sys.argv[1:] if argv is None else argv)
    try:
        return _run(_parser().parse_args(own), options)
    except CompileError as error:
        print(error, file=sys.stderr)
    except ClnbError as error:
        print(f"clnb: error: {error}", file=sys.stderr)
    return 1

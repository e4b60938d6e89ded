"""The `clnb` command. It exits with 0 on success, 1 on an error, and 2 on wrong usage.

As with diff(1), `clnb diff` exits with 1 where a change breaks a host, and with 2 on any error.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from clnb.commands import bench, demo, doctor, files, lab
from clnb.commands.workloads import WORKLOADS
from clnb.errors import ClnbError, CompileError
from clnb.interface.targets.profiles import NAMED_TARGETS
from clnb.version import __version__

_BUILDS = ("compile", "inspect", "diff")
_INPUT = "a .cl, .ll, .bc, .clnb or .spv file"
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
_OWN_FLAGS = (
    *("-o", "-h", "--help", "--output", "--descriptor-map", "--html"),
    *("--target", "--kernel", "--local-size", "--image-format", "--strip"),
    *("--reflect", "--header", "--host"),
)
_OTHER_OPTIONS = {
    **dict.fromkeys(_BUILDS, "Build options, such as -DN=4 or -pod-ubo, can go anywhere."),
    "lab": f"Edited files are kept. With {lab.COPY_ONLY}, JupyterLab is not started. Other "
    "options, such as --no-browser, go to it.",
}


def _add_build_arguments(command: argparse.ArgumentParser, inputs: Sequence[str]) -> None:
    for name in inputs:
        command.add_argument(name, type=Path, help=_INPUT)
    targets = f"build for {', '.join(NAMED_TARGETS)}, or a Vulkan profile's JSON file"
    command.add_argument("--target", help=targets)
    command.add_argument(
        "--kernel", action="append", default=[], metavar="NAME", help="build only these kernels"
    )
    command.add_argument("--local-size", metavar="X,Y,Z", help="fix the work-group size")
    command.add_argument(
        "--image-format",
        action="append",
        default=[],
        metavar="NAME=FORMAT",
        help="fix a written image's format, as in out=rgba8",
    )
    command.add_argument("--strip", action="store_true", help="no names, paths or reflection")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("clnb", description="OpenCL kernels on any Vulkan device.")
    parser.add_argument("--version", action="version", version=f"clnb {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        epilog = _OTHER_OPTIONS.get(name)
        command = commands.add_parser(name, help=summary, description=summary, epilog=epilog)
        if name in _BUILDS:
            _add_build_arguments(command, ("old", "new") if name == "diff" else ("file",))
        return command

    command = add("compile", "compile a file to SPIR-V")
    command.add_argument(
        "-o", "--output", type=Path, help="a .spv or .clnb file; FILE's name with .spv by default"
    )
    command.add_argument("--descriptor-map", type=Path, metavar="CSV", help="write the map too")
    command.add_argument("--reflect", type=Path, metavar="JSON", help="describe the module too")
    command.add_argument("--header", type=Path, metavar="H", help="write a C and C++ header too")
    command.add_argument("--host", type=Path, metavar="C", help="write a C program that runs it")
    add("diff", "tell whether a host for one program works with another")
    command = add("inspect", "show where a program's arguments go")
    command.add_argument("--html", type=Path, metavar="OUT", help="write a page instead")
    add("devices", "list the Vulkan devices")
    add("doctor", "check the compiler and the device")
    add("demo", "run some kernels, and compare them with numpy")
    add("lab", f"copy the course to ./{lab.FOLDER}, and open it in JupyterLab")
    command = add("bench", "time clnb beside PyOpenCL")
    command.add_argument("--only", action="append", choices=WORKLOADS, default=[], metavar="KERNEL")
    command.add_argument("--arrays", action="store_true", help="only the rows for device arrays")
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


def _build(args: argparse.Namespace, options: list[str]) -> files.Build:
    hand_over = [f"--kernel={name}" for name in args.kernel]
    hand_over += [] if args.local_size is None else [f"--local-size={args.local_size}"]
    hand_over += [f"--image-format={each}" for each in args.image_format]
    return files.Build(options, [*hand_over, "--strip"] if args.strip else hand_over, args.target)


def _run(args: argparse.Namespace, options: list[str]) -> int:
    match args.command:
        case "compile":
            extras = {name: path for name in files.EXTRAS if (path := getattr(args, name))}
            return files.compile_file(args.file, args.output, extras, _build(args, options))
        case "diff":
            return files.diff_files(args.old, args.new, _build(args, options))
        case "inspect":
            return files.inspect_file(args.file, args.html, _build(args, options))
        case "bench":
            return bench.bench(args.only, args.quick, args.arrays)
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
    args = _parser().parse_args(own)
    try:
        return _run(args, options)
    except CompileError as error:
        print(error, file=sys.stderr)
    except ClnbError as error:
        print(f"clnb: error: {error}", file=sys.stderr)
    return 2 if args.command == "diff" else 1

"""Run clang on OpenCL C."""

from __future__ import annotations

import importlib.util
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from clnb.errors import CompileError, Diagnostic, compile_error
from clnb.interface.options import Options, split_options
from clnb.interface.source import Source
from clnb.target import Target

PRELUDE = Path(__file__).with_name("prelude.h")
TIME_LIMIT_S = 120

_WITHOUT_DOUBLES = PRELUDE.with_name("without_doubles.h")
_NOT_THE_USERS = (str(PRELUDE), "<scratch space>", "<command line>", "<built-in>")
_DIAGNOSTIC = re.compile(r"(?:(.+?):(\d+):(\d+): )?(?:fatal )?(error|warning|note): (.*)")
_INCLUDED = re.compile(r"^\.+ ([^\r\n]+)", re.MULTILINE)
_FIXED_FLAGS = (
    *("-cc1", "-triple", "spir", "-x", "cl", "-fdeclare-opencl-builtins"),
    *("-O2", "-disable-llvm-passes", "-emit-llvm", "-ferror-limit", "20"),
    # Keep what the source says, even where C would let the optimiser assume otherwise.
    *("-relaxed-aliasing", "-fwrapv", "-fno-delete-null-pointer-checks"),
    *("-no-enable-noundef-analysis", "-disable-lifetime-markers"),
    # A plain `inline` function must have a body to inline, as with other OpenCL compilers.
    "-fgnu89-inline",
    *("-fno-caret-diagnostics", "-fno-diagnostics-fixit-info", "-Wno-unknown-warning-option"),
    "-Werror=return-type",
    # Newer clangs refuse these, but kernels in use were written for compilers that only warn.
    *("-Wno-error=incompatible-pointer-types", "-Wno-error=int-conversion"),
)
_REFUSED_TYPES = {
    f"image2d{array}{kind}_t": f"{name} images are not supported"
    for array in ("", "_array")
    for kind, name in (
        ("_depth", "depth"),
        ("_msaa", "multisample"),
        ("_msaa_depth", "multisample"),
    )
}
_HINTS = {
    "variable length arrays": "give it a constant size, or pass a local pointer and clnb.Local(n)",
    "of type 'half' is not allowed": "add: #pragma OPENCL EXTENSION cl_khr_fp16 : enable",
    "could not emit constant value": "a sampler must be a constant or a sampler_t parameter",
    "file not found": "name its folder with -I",
    "'read_write' cannot be used": "build with -cl-std=CL2.0",
}


def clang_command() -> list[str]:
    if chosen := os.environ.get("CLNB_CLANG"):
        return split_options(chosen)
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        raise compile_error(
            "clang is missing", hint="install the ziglang package, or set CLNB_CLANG"
        )
    return [str(Path(package.origin).with_name("zig")), "clang"]


def _extensions(target: Target, standard: str) -> list[str]:
    offered = {
        "cl_khr_byte_addressable_store": True,
        "cl_khr_3d_image_writes __opencl_c_3d_image_writes": True,
        "cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics": True,
        "cl_khr_local_int32_base_atomics cl_khr_local_int32_extended_atomics": True,
        "cl_khr_int64_base_atomics cl_khr_int64_extended_atomics": target.int64_atomics,
        "cl_khr_fp16": target.float16,
        "cl_khr_fp64 __opencl_c_fp64": target.float64,
        "cl_khr_subgroups __opencl_c_subgroups": target.subgroups and standard >= "CL2.0",
        "cl_clang_storage_class_specifiers": True,
        "__opencl_c_images __opencl_c_read_write_images __opencl_c_generic_address_space": True,
        "__opencl_c_atomic_order_acq_rel __opencl_c_atomic_order_seq_cst": True,
    }
    return [name for names, has in offered.items() if has for name in names.split()]


def language_flags(target: Target, standard: str) -> list[str]:
    extensions = _extensions(target, standard)
    macros = [f"__OPENCL_VERSION__={max(int(standard[2] + standard[4]) * 10, 120)}", "VULKAN=100"]
    if "cl_khr_subgroups" in extensions:
        macros += ["__opencl_subgroup_builtins=1", "cl_khr_subgroup_shuffle=1"]
        macros.append("cl_khr_subgroup_shuffle_relative=1")
    if standard >= "CL2.0":
        macros += ["cl_ext_float_atomics=1", "__opencl_c_work_group_collective_functions=1"]
        macros += [f"__opencl_c_ext_fp32_{s}_atomic_add=1" for s in ("global", "local")]
    macros += [
        f'{name}=_Pragma("GCC error \\"{text}\\"") image2d_t'
        for name, text in _REFUSED_TYPES.items()
    ]
    if standard >= "CL3.0":
        macros.append("__opencl_c_atomic_scope_device=1")
    return [
        *_FIXED_FLAGS,
        f"-cl-std={standard}",
        "-cl-ext=-all," + ",".join(f"+{name}" for name in extensions),
        *(f"-D{macro}" for macro in macros),
        *("-include", str(PRELUDE)),
    ]


def run_clang(flags: Sequence[str], text: str, directory: str) -> tuple[str | None, str]:
    """The LLVM IR, or None if clang refused; and what it printed."""
    command = [*clang_command(), *flags, "-o", "-", "-"]
    try:
        done = subprocess.run(
            command,
            input=text.encode(errors="replace"),
            capture_output=True,
            cwd=directory,
            timeout=TIME_LIMIT_S,
        )
    except subprocess.TimeoutExpired:
        raise compile_error(f"clang did not finish within {TIME_LIMIT_S} s") from None
    except OSError as error:
        raise compile_error(f"cannot run clang ({command[0]}): {error}") from None
    messages = done.stderr.decode(errors="replace")
    return (done.stdout.decode(errors="replace") if done.returncode == 0 else None), messages


def compile_opencl(source: Source, options: Options, target: Target) -> tuple[str, Source, str]:
    """The unoptimised LLVM IR, the source with its included files, and the warnings."""
    flags = [
        *language_flags(target, options.standard),
        *("-cl-kernel-arg-info", "-debug-info-kind=standalone", "-fdebug-compilation-dir=.", "-H"),
        *options.clang_flags,
        *(f"-I{each}" for each in options.include_directories),
    ]
    run = _run_on_stored_files if source.is_frozen else _run_in_place
    ir, messages = run(flags, source)
    if ir is None and not target.float64 and "cl_khr_fp64" in messages:
        # Let the types exist, so that only the kernels that use them are refused, at launch.
        # The macros still say that the device has no doubles, and 0.5 is still a float.
        lenient = ("-cl-ext=+cl_khr_fp64,+__opencl_c_fp64", "-cl-single-precision-constant")
        ir, messages = run([*flags, *lenient, "-include", str(_WITHOUT_DOUBLES)], source)
    if not source.is_frozen:
        paths = dict.fromkeys(_INCLUDED.findall(messages))
        included = [(path, _read(Path(source.directory, path))) for path in paths]
        source = replace(source, included=tuple(included))
    lines = messages.splitlines()
    diagnostics = [source.quote(each) for each in _diagnostics(lines, source.name)]
    if ir is not None:
        return ir, source, "\n".join(map(str, diagnostics))
    # Errors first: a warning above them would read as the cause.
    while diagnostics and diagnostics[0].severity != "error":
        diagnostics.pop(0)
    if not diagnostics:
        hint = "very deeply nested code can do this"
        raise compile_error(f"clang stopped without a diagnosis. {messages[-300:]}", hint=hint)
    # `pipe` is an ordinary name where pipes do not exist, so clang's own message is obscure.
    if re.search(r"\bpipe\s+\w+\s+\w", diagnostics[0].source_line):
        diagnostics = [
            replace(diagnostics[0], message="pipes are not supported", hint="pass a buffer")
        ]
    raise CompileError(diagnostics)


def _run_in_place(flags: list[str], source: Source) -> tuple[str | None, str]:
    return run_clang(flags, source.text, source.directory)


def _run_on_stored_files(flags: list[str], source: Source) -> tuple[str | None, str]:
    with tempfile.TemporaryDirectory() as folder:
        for index, (path, text) in enumerate(source.included):
            stand_in = Path(folder, f"stored-{index}")
            stand_in.write_text(text, encoding="utf-8")
            flags = [*flags, "-remap-file", f"{path};{stand_in}"]
        return run_clang(flags, source.text, folder)


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _diagnostics(lines: Sequence[str], name: str) -> list[Diagnostic]:
    found = []
    for match in filter(None, map(_DIAGNOSTIC.fullmatch, lines)):
        file, line, column, severity, message = match.groups()
        # One note for each overload of a built-in would bury the error.
        if severity == "note" and (message.startswith("candidate") or file in _NOT_THE_USERS):
            continue
        hint = next((hint for cause, hint in _HINTS.items() if cause in message), "")
        file = name if file == "<stdin>" else file or ""
        found.append(Diagnostic(file, int(line or 0), int(column or 0), message, severity, hint))
    return found

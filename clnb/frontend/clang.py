"""Run clang on OpenCL C."""

from __future__ import annotations

import importlib.util
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from clnb.errors import CompileError, Diagnostic, compile_error
from clnb.interface.options import Options, split_options
from clnb.interface.source import Source
from clnb.target import Target

PRELUDE = Path(__file__).with_name("prelude.h")
TIME_LIMIT_S = 120

_WITHOUT_DOUBLES = PRELUDE.with_name("without_doubles.h")
_RESTORED = "<restored built-ins>"
_NOT_THE_USERS = (str(PRELUDE), _RESTORED, "<scratch space>", "<command line>", "<built-in>")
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
    # Newer clangs refuse these, but kernels in use were written for compilers that only warn.
    *("-Wno-error=incompatible-pointer-types", "-Wno-error=int-conversion"),
    *("-Wno-error=implicit-int", "-Wno-error=ignored-pragmas"),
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
# The keys of these two tables are patterns for clang's messages.
_HINTS = {
    "variable length arrays": "give it a constant size, or pass a local pointer and clnb.Local(n)",
    "half' is not allowed": "add: #pragma OPENCL EXTENSION cl_khr_fp16 : enable",
    "could not emit constant value": "a sampler must be a constant or a sampler_t parameter",
    "file not found": "name its folder with -I",
    "'read_write' cannot be used": "build with -cl-std=CL2.0",
    "(undeclared identifier|unknown type name) '(work_group_|memory_(order|scope)|to_(global|local)"
    "|atomic_(fetch_|load|store|exchange|compare_|u?int|u?long|float|flag)|get_.*_linear_id)": (
        "if you mean the built-in of OpenCL C 2.0, build with -cl-std=CL2.0"
    ),
    "must reside in constant address space": "declare it constant, or pass it as a buffer",
    "pointer to a pointer": "there is no shared virtual memory: pass a buffer and indices into it",
    "call to '(min|max|clamp)' is ambiguous": "cast the arguments to one type; size_t is uint here",
}
_REFUSALS = {
    "(undeclared identifier|unknown type name) '(enqueue_(kernel|marker)|get_default_queue|queue_t"
    "|ndrange_(t|.D)|clk_event_t|(create_user|retain|release)_event|CLK_ENQUEUE_.*)'": (
        "device-side enqueue is not supported"
    ),
    "blocks support disabled": "blocks are supported only with -cl-std=CL2.0",
}
# Those that a program might name a function of its own after.
_BUILT_IN_NAME = re.compile(
    r"a?(sin|cos|tan)(h|pi)?|atan2(pi)?|sincos|cbrt|r?sqrt|ceil|floor|trunc|rint|round|copysign"
    r"|erfc?|exp(2|10|m1)?|log(2|10|1p|b)?|ilogb|f?abs|fdim|fma|f?(min|max)|(min|max)mag|fmod|fract"
    r"|frexp|ldexp|hypot|[lt]gamma|lgamma_r|mad|modf|nan|nextafter|pow[nr]?|rootn|remainder|remquo"
    r"|abs_diff|(add|sub|mad)_sat|r?hadd|clamp|c[lt]z|(mad|mul)(_hi|24)|rotate|upsample|popcount"
    r"|degrees|radians|mix|(smooth)?step|sign|cross|dot|(fast_)?(distance|length|normalize)"
    r"|is(not)?equal|is(greater|less)(equal)?|is(lessgreater|finite|inf|nan|normal|(un)?ordered)"
    r"|signbit|any|all|(bit)?select|shuffle2?|prefetch"
)
_ATOMICS = {
    f"{prefix}_{name}"
    for prefix in ("atom", "atomic")
    for name in ("inc", "dec", "add", "sub", "min", "max", "and", "or", "xor", "xchg", "cmpxchg")
}
_DEFINITION = re.compile(r"\b(\w+)\s*\([^;{}()]*\)\s*(?:__attribute__\s*\(\([^;{}]*)?\{")
_LANES = re.compile(r" __attribute__\(\(ext_vector_type\((\d+)\)\)\)$")
_SCALAR = re.compile(r"\b(?:(u)nsigned )?(char|short|int|long|half|float|double)\b")


def clang_command() -> list[str]:
    if chosen := os.environ.get("CLNB_CLANG"):
        return split_options(chosen)
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        raise compile_error(
            "clang is missing", hint="install the ziglang package, or set CLNB_CLANG"
        )
    return [str(Path(package.origin).with_name("zig")), "clang"]


def _extensions(target: Target) -> list[str]:
    offered = {
        "cl_khr_byte_addressable_store": True,
        "cl_khr_3d_image_writes __opencl_c_3d_image_writes": True,
        "cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics": True,
        "cl_khr_local_int32_base_atomics cl_khr_local_int32_extended_atomics": True,
        "cl_khr_int64_base_atomics cl_khr_int64_extended_atomics": target.int64_atomics,
        "cl_khr_fp16": target.float16,
        "cl_khr_fp64 __opencl_c_fp64": target.float64,
        "cl_khr_subgroups __opencl_c_subgroups": target.subgroups,
        "cl_clang_storage_class_specifiers": True,
        "__opencl_c_images __opencl_c_read_write_images __opencl_c_generic_address_space": True,
        "__opencl_c_atomic_order_acq_rel __opencl_c_atomic_order_seq_cst": True,
    }
    return [name for names, has in offered.items() if has for name in names.split()]


def _feature_macros(target: Target, standard: str) -> list[str]:
    """Those that clang does not define for an extension that it is told of."""
    names = []
    if target.subgroups:
        kinds = ("shuffle", "shuffle_relative", "extended_types", "non_uniform_vote", "ballot")
        names += [f"cl_khr_subgroup_{kind}" for kind in kinds]
        names += ["cl_khr_subgroups"] * (standard < "CL2.0")
    if standard >= "CL2.0":
        names += ["cl_ext_float_atomics", "__opencl_c_work_group_collective_functions"]
        names += [
            f"__opencl_c_ext_fp{bits}_{space}_atomic_{operation}"
            for bits in ((32, 64) if target.float64 and target.int64_atomics else (32,))
            for space in ("global", "local")
            for operation in ("add", "min_max")
        ]
    if standard >= "CL3.0":
        names += ["__opencl_c_atomic_scope_device"]
    return names


def language_flags(target: Target, standard: str) -> list[str]:
    macros = [f"__OPENCL_VERSION__={max(int(standard[2] + standard[4]) * 10, 120)}", "VULKAN=100"]
    macros += _feature_macros(target, standard)
    macros += [
        f'{name}=_Pragma("GCC error \\"{text}\\"") image2d_t'
        for name, text in _REFUSED_TYPES.items()
    ]
    return [
        *_FIXED_FLAGS,
        f"-cl-std={standard}",
        "-cl-ext=-all," + ",".join(f"+{name}" for name in _extensions(target)),
        *(f"-D{macro}" for macro in macros),
        *["-U__opencl_c_int64"] * (not target.int64),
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
        *("-cl-kernel-arg-info", "-debug-info-kind=standalone", "-fdebug-compilation-dir=.", "-H"),
        *options.clang_flags,
        *(f"-I{each}" for each in options.include_directories),
    ]
    ir, messages, source = _run([*language_flags(target, options.standard), *flags], source)
    # Only here does clang say which literals became floats.
    literals = [line for line in messages.splitlines() if "casting to single precision" in line]
    for lenient in _lenient_flags(target, options.standard):
        if ir is None:
            ir, messages, source = _run([*lenient, *flags], source)
            messages = "\n".join([*literals, messages])
    offered = "|".join([*_extensions(target), *_feature_macros(target, options.standard)])
    needless = re.compile(rf"OpenCL extension '({offered})'.* - ignoring")
    lines = [line for line in messages.splitlines() if not needless.search(line)]
    diagnostics = [source.quote(each) for each in _diagnostics(lines, source.name)]
    if "-Werror" in options.clang_flags:  # the -Wno-error flags outrank it
        diagnostics = [
            replace(each, severity=each.severity.replace("warning", "error"))
            for each in diagnostics
        ]
    if ir is not None and all(each.severity != "error" for each in diagnostics):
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
    for cause, message in _REFUSALS.items():
        if refused := next((each for each in diagnostics if re.search(cause, each.message)), None):
            raise CompileError([replace(refused, message=message)])
    raise CompileError(diagnostics)


def _lenient_flags(target: Target, standard: str) -> list[list[str]]:
    """Let what a device lacks exist, so that only the kernels that use it are refused, at launch.

    The first try keeps the macros for doubles undefined, for programs that choose by them. But
    clang goes by them too, when it declares built-ins. In both, 0.5 is still a float.
    """
    if _extensions(target) == _extensions(Target()):
        return []
    flags = language_flags(Target(), standard)
    if target.float64:
        return [flags]
    flags.append("-cl-single-precision-constant")
    return [[*flags, "-include", str(_WITHOUT_DOUBLES)], flags]


def _run(flags: list[str], source: Source) -> tuple[str | None, str, Source]:
    """Like run_clang, and also gives the source with the files that it included."""
    run = _run_on_stored_files if source.is_frozen else _run_in_place
    if source.is_frozen or "#" not in source.text:
        ir, messages = run(flags, source)
    else:
        ir, messages, source = _run_noting_includes(flags, source)

    # A function named like a built-in hides all of its overloads, where other compilers keep
    # them. So declare them again, but for those that clash with the program's own.
    texts = [source.text, *(text for _, text in source.included)]
    defined = {name for text in texts for name in _DEFINITION.findall(text)}
    hidden = tuple(sorted(filter(_BUILT_IN_NAME.fullmatch, defined)))
    language = tuple(flags[: flags.index("-H")])
    if defined & _ATOMICS:  # the prelude's own declarations of these may clash too
        hidden, flags = (*hidden, *sorted(_ATOMICS)), [*flags, "-D__CLNB_ATOMICS_COME_LATER"]
    overloads = list(_overloads(hidden, language)) if hidden else []
    while overloads:
        with tempfile.TemporaryDirectory() as folder:
            header = Path(folder, "restored.h")
            header.write_text("\n".join([f'#line 1 "{_RESTORED}"', *overloads]))
            new_ir, said = run([*flags, "-include", str(header), "-ferror-limit", "0"], source)
        if new_ir is not None:
            return new_ir, said, source
        clashes = re.findall(rf"{_RESTORED}:(\d+):\d+: (?:note: previous|error)", said)
        if not clashes:
            # If it compiled before, the overloads only made a call to its own one ambiguous.
            return ir, messages if ir else said, source
        overloads = [each for line, each in enumerate(overloads, 1) if str(line) not in clashes]
    return ir, messages, source


@lru_cache(64)
def _overloads(names: tuple[str, ...], flags: tuple[str, ...]) -> tuple[str, ...]:
    """Declarations of these built-ins. The syntax tree of a call that fits none lists them all."""
    calls = f"void __clnb_probe(void) {{ {'(); '.join(names)}(); }}"
    dump = ("-ast-dump=json", "-ast-dump-filter", "__clnb_probe", "-ferror-limit", "0")
    command = [*clang_command(), *flags, *dump, "-"]
    tree = subprocess.run(command, input=calls, capture_output=True, text=True).stdout
    found = []

    def collect(node: dict[str, Any]) -> dict[str, Any]:
        for each in node.get("lookups", ()):
            signature = each["type"]["qualType"]
            lanes = _LANES.search(signature)  # the result's are printed last
            result, _, parameters = _LANES.sub("", signature)[:-1].partition("(")
            found.append(
                f"{_spelt(result + (lanes[0] if lanes else ''))} __attribute__((overloadable)) "
                f"{each['name']}({', '.join(map(_spelt, parameters.split(', ')))});"
            )
        return node

    json.loads(tree or "{}", object_hook=collect)
    return tuple(found)


def _spelt(type: str) -> str:
    """In OpenCL's words: clang prints vector types in a way that it cannot read back."""
    lanes, type = _LANES.search(type), type.replace("__size_t", "size_t")
    return _SCALAR.sub(rf"\1\g<2>{lanes[1] if lanes else ''}", _LANES.sub("", type))


def _run_in_place(flags: list[str], source: Source) -> tuple[str | None, str]:
    return run_clang(flags, source.text, source.directory)


def _run_noting_includes(flags: list[str], source: Source) -> tuple[str | None, str, Source]:
    """-H spells a file as the messages do, but only in one way. A rebuild needs every spelling."""
    with tempfile.TemporaryDirectory() as folder:
        rule = Path(folder, "rule")
        ir, messages = _run_in_place([*flags, "-dependency-file", str(rule), "-MT", "x"], source)
        words = re.findall(r"(?:\\ |\S)+", _read(rule)) if rule.exists() else []
    paths = dict.fromkeys(_INCLUDED.findall(messages))
    files = {Path(source.directory, path).resolve() for path in paths}
    for word in words:
        path = re.sub(r"\\([ #])|\$(\$)", r"\1\2", word)
        if f"./{path}" not in paths and Path(source.directory, path).resolve() in files:
            paths[path] = None
    included = tuple((path, _read(Path(source.directory, path))) for path in paths)
    return ir, messages, replace(source, included=included)


def _run_on_stored_files(flags: list[str], source: Source) -> tuple[str | None, str]:
    with tempfile.TemporaryDirectory() as folder:
        folder = os.path.realpath(folder)  # as clang will see it
        # One file for each text, so that #pragma once holds between the spellings of a header.
        texts = dict.fromkeys(text for _, text in source.included)
        stand_ins = {text: Path(folder, f"stored-{index}") for index, text in enumerate(texts)}
        for text, stand_in in stand_ins.items():
            stand_in.write_text(text, encoding="utf-8")
        roots = [
            {
                "type": "file",
                "name": os.path.abspath(Path(folder, path)),
                "external-contents": str(stand_ins[text]),
            }
            for path, text in source.included
        ]
        overlay = Path(folder, "overlay.json")
        overlay.write_text(
            json.dumps(
                {"version": 0, "use-external-names": False, "roots": roots}, ensure_ascii=False
            ),
            encoding="utf-8",
        )
        return run_clang([*flags, "-ivfsoverlay", str(overlay)], source.text, folder)


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _diagnostics(lines: Sequence[str], name: str) -> list[Diagnostic]:
    found = []
    for match in filter(None, map(_DIAGNOSTIC.fullmatch, lines)):
        file, line, column, severity, message = match.groups()
        # One note for each overload of a built-in would bury the error.
        if severity == "note" and (message.startswith("candidate") or file in _NOT_THE_USERS):
            continue
        hint = next((hint for cause, hint in _HINTS.items() if re.search(cause, message)), "")
        file = name if file == "<stdin>" else file or ""
        found.append(Diagnostic(file, int(line or 0), int(column or 0), message, severity, hint))
    return found

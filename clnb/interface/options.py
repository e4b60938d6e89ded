"""Build options: OpenCL's own, and clspv's interface flags."""

from __future__ import annotations

import difflib
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from clnb.errors import CompileError, compile_error
from clnb.interface.images import STORAGE_FORMATS, ImageFormat

_STANDARDS = ("CL1.0", "CL1.1", "CL1.2", "CL2.0", "CL3.0", "CLC++", "CLC++1.0", "CLC++2021")
_ARCHITECTURES = ("spir", "spir64")
_SPIRV_VERSIONS = ("1.0", "1.1", "1.2", "1.3", "1.4", "1.5", "1.6")
_FOR_CLANG = (
    "-Werror",
    "-Wall",
    "-Wextra",
    "-cl-single-precision-constant",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-fast-relaxed-math",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-uniform-work-group-size",
)
_ALWAYS_ON = ("-long-vector", "-enable-printf", "-inline-entry-points", "-rewrite-packed-structs")
# clspv's flags for features, with what each takes from the target: these with =0,
_TYPE_FLAGS = {"-int8": "shaderInt8", "-fp16": "shaderFloat16", "-fp64": "shaderFloat64"}
# and these for the kinds of memory that they name. clnb has narrow types only in storage buffers.
_STORAGE_FLAGS = {f"-no-{n}bit-storage": f"storageBuffer{n}BitAccess" for n in (8, 16)}
_STORAGE_KINDS = ("ssbo", "ubo", "pushconstant")
# These ask for what clnb always has, or allow what it has no use for.
_WITHOUT_EFFECT = (
    "-g",
    "-cl-opt-disable",
    "-cl-strict-aliasing",
    "-cl-no-subgroup-ifp",
    *_ALWAYS_ON,
)
_SWITCHES = {
    "-cluster-pod-kernel-args": "cluster_pod",
    "-pod-ubo": "pod_ubo",
    "-pod-pushconstant": "pod_pushconstant",
    "-constant-args-ubo": "constant_args_ubo",
    "-distinct-kernel-descriptor-sets": "distinct_sets",
    "-module-constants-in-storage-buffer": "constants_in_buffer",
    "-global-offset": "global_offset",
    "-global-offset-push-constant": "global_offset_push_constant",
    "-cl-kernel-arg-info": "kernel_arg_info",
    "-cl-denorms-are-zero": "denorms_are_zero",
    "-cl-native-math": "native_math",
    "-uniform-workgroup-size": "uniform_groups",
    "-w": "hides_warnings",
    "-strip": "strips",
}
_SIZES = {
    "-max-pushconstant-size": "max_pushconstant_size",
    "-max-ubo-size": "max_ubo_size",
    "-printf-buffer-size": "printf_buffer_size",
}
_BOOLEANS = {"1": True, "true": True, "0": False, "false": False}
_MERGE_FACTORS = tuple(map(str, range(17)))
_WITH_CHOICES = ("-arch", "-cl-std", "-merge-work-items", "-spv-version")
_KNOWN = (
    *(*_FOR_CLANG, *_WITHOUT_EFFECT, *_SWITCHES, *_SIZES, *_WITH_CHOICES),
    *(*_TYPE_FLAGS, *_STORAGE_FLAGS, "-kernel", "-local-size", "-image-format"),
)
# What tab completion offers: the options that do something.
OPTION_SPELLINGS = (
    *("-D", "-I", "-U"),
    *sorted((*_FOR_CLANG, *_SWITCHES, *(f"{name}=" for name in _SIZES))),
    *(*(f"{name}=0" for name in _TYPE_FLAGS), *_STORAGE_FLAGS),
    *(f"-arch={each}" for each in _ARCHITECTURES),
    *(f"-cl-std={each}" for each in _STANDARDS),
    *(f"-merge-work-items={each}" for each in (0, 2, 4, 8)),
    *(f"-spv-version={each}" for each in _SPIRV_VERSIONS),
)
# What a stored program that names no -arch was built with: a 32-bit size_t, and no errors or
# faults for these slips of old C.
VERSION_1_OPTIONS = (
    "-arch=spir",
    "-Wno-return-type",
    "-Wno-implicit-int",
    "-Wno-int-conversion",
    "-Wno-incompatible-pointer-types",
)
_OPTION_START = re.compile(r"-[DU]($|[^\W\d])|-I|-cl-|-Wno-|-O[0-3]$")
_MACRO = re.compile(r"[^\W\d]\w*(\(.*?\))?(=.*)?")


@dataclass(frozen=True)
class Options:
    words: tuple[str, ...] = ()  # as given
    clang_flags: tuple[str, ...] = ()
    include_directories: tuple[str, ...] = ()
    architecture: str = "spir64"
    standard: str = "CL1.2"
    spirv_version: str = ""  # empty leaves it to the target
    cluster_pod: bool = True
    pod_ubo: bool = False
    pod_pushconstant: bool = False
    constant_args_ubo: bool = False
    distinct_sets: bool = False
    constants_in_buffer: bool = False
    global_offset: bool = False
    global_offset_push_constant: bool = False
    kernel_arg_info: bool = False
    denorms_are_zero: bool = False
    native_math: bool = False
    uniform_groups: bool = False
    hides_warnings: bool = False
    max_pushconstant_size: int = 128
    max_ubo_size: int = 65536
    printf_buffer_size: int = 1 << 20
    merge_work_items: int | None = None  # None leaves it to the compiler
    disabled_features: tuple[str, ...] = ()  # under Vulkan's names
    kernels: tuple[str, ...] = ()  # the only ones to build, if any are named
    local_size: tuple[int, int, int] | None = None
    image_formats: tuple[tuple[str, ImageFormat], ...] = ()  # by the parameter's name
    strips: bool = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "architecture" not in state:
            migrated = parse_options([*state["words"], *VERSION_1_OPTIONS])
            state = vars(migrated) | {"include_directories": state["include_directories"]}
        vars(self).update(state)

    def with_words(self, words: Sequence[str]) -> Options:
        """With more options after its own. It keeps its include folders, as they were resolved."""
        options = parse_options([*self.words, *words])
        return replace(options, include_directories=self.include_directories)

    @property
    def relaxed_math(self) -> bool:
        flags = {"-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations"}
        return self.native_math or not flags.isdisjoint(self.clang_flags)

    @property
    def rounded_divide_sqrt(self) -> bool:
        return "-cl-fp32-correctly-rounded-divide-sqrt" in self.clang_flags

    @property
    def allows_partial_groups(self) -> bool:
        uniform = self.uniform_groups or "-cl-uniform-work-group-size" in self.clang_flags
        uniform |= self.local_size is not None
        return self.standard >= "CL2.0" and not uniform


def split_options(text: str) -> list[str]:
    """Split as a shell does, but keep backslashes, which Windows paths have."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        return list(lexer)
    except ValueError:
        raise compile_error(f"the options have a quote that is never closed: {text}") from None


def option_words(options: str | Sequence[str]) -> list[str]:
    """The words of a user's options. As in PyOpenCL, one item of a list may hold several."""
    if isinstance(options, str):
        return split_options(options)
    words: list[str] = []
    for item in map(str, options or ()):
        if words[-1:] == ["-I"]:
            words.append(_unquoted(item))
        elif words[-1:] == ["-D"] and _is_one_option(f"-D{item}"):
            words.append(item)
        elif _is_one_option(item):
            words.append("-I" + _unquoted(item[2:]) if item.startswith("-I") else item)
        else:
            words += split_options(item)
    return words


def _is_one_option(item: str) -> bool:
    """A macro's text and a folder's name may have spaces, and dashes after them."""
    if item[:2] not in ("-D", "-I"):
        return False
    if item[:2] == "-I" and os.path.isdir(item[2:].strip()):
        return True
    later = re.sub(r'"[^"]*"|\([^()]*\)', "_", item).split()[1:]
    return not any(_OPTION_START.match(word) or word.partition("=")[0] in _KNOWN for word in later)


def _unquoted(folder: str) -> str:
    match = re.fullmatch(r"""\s*(["'])(.*)\1\s*""", folder)
    return match[2] if match else folder


def refuse_ignored(options: Options, language: str) -> None:
    """Refuse what a new build would not obey. A stored program may hold such words."""
    for word in options.words:
        name, equals, value = word.removeprefix("-" if word.startswith("--") else "").partition("=")
        is_on = _BOOLEANS.get(value.lower()) if equals else True
        if (name in _WITHOUT_EFFECT and not is_on) or (name in _TYPE_FLAGS and is_on is None):
            raise compile_error(f"the option '{word}' is not supported", hint="remove it")
        if language == "llvm" and word[:2] in ("-D", "-U", "-I"):
            message = f"'{word}' cannot apply to LLVM IR, which has no macros and no #include"
            raise compile_error(message, hint="remove it")


def parse_options(options: str | Sequence[str]) -> Options:
    """Each item of a list is one word."""
    words = split_options(options) if isinstance(options, str) else list(map(str, options or ()))
    values: dict[str, Any] = {}
    flags: list[str] = []
    directories: list[str] = []
    kernels: list[str] = []
    image_formats: dict[str, ImageFormat] = {}
    has_feature: dict[str, bool] = {}
    remaining = iter(words)

    def argument(name: str, attached: str) -> str:
        value = attached.strip() or next(remaining, "")
        if not value or "\0" in value:
            raise compile_error(f"the option {name} needs a value")
        return value

    for word in remaining:
        name, equals, value = word.removeprefix("-" if word.startswith("--") else "").partition("=")
        if word[:2] in ("-D", "-U"):
            macro = argument(word[:2], word[2:])
            if not _MACRO.fullmatch(macro):
                raise compile_error(f"'{word[:2]} {macro}' does not start with a macro name")
            flags.append(word[:2] + macro)
        elif word.startswith("-I"):
            directories.append(argument("-I", word[2:]))
        elif word in _FOR_CLANG or re.fullmatch(r"-Wno-[\w-]+", word):
            flags.append(word)
        elif name in _SWITCHES:
            choice = _one_of(name, value.lower(), tuple(_BOOLEANS)) if equals else "1"
            values[_SWITCHES[name]] = _BOOLEANS[choice]
        elif name in _SIZES:
            values[_SIZES[name]] = _size(name, argument(name, value))
        elif name in _TYPE_FLAGS:
            has_feature[_TYPE_FLAGS[name]] = _BOOLEANS.get(value.lower(), True)
        elif name in _STORAGE_FLAGS:
            kinds = value.split(",") if equals else _STORAGE_KINDS
            if "ssbo" in [_one_of(name, each, _STORAGE_KINDS) for each in kinds]:
                has_feature[_STORAGE_FLAGS[name]] = False
        elif name == "-kernel":
            kernels += argument("--kernel", value).split(",")
        elif name == "-local-size":
            values["local_size"] = _group_size(argument("--local-size", value))
        elif name == "-image-format":
            image_formats |= map(_image_format, argument("--image-format", value).split(","))
        elif name == "-arch":
            values["architecture"] = _one_of(name, argument(name, value), _ARCHITECTURES)
        elif name == "-cl-std":
            values["standard"] = _one_of(name, value.upper(), _STANDARDS)
        elif name == "-merge-work-items":
            values["merge_work_items"] = int(_one_of(name, argument(name, value), _MERGE_FACTORS))
        elif name == "-spv-version":
            values["spirv_version"] = _one_of(name, argument(name, value), _SPIRV_VERSIONS)
        elif name not in _WITHOUT_EFFECT and not re.fullmatch(r"-O[0-3sz]", word):
            raise _unknown(word, name)
    values["disabled_features"] = tuple(name for name, has in has_feature.items() if not has)
    values["image_formats"] = tuple(image_formats.items())
    return Options(tuple(words), tuple(flags), tuple(directories), kernels=tuple(kernels), **values)


def _group_size(text: str) -> tuple[int, int, int]:
    if not re.fullmatch(r" *[1-9][0-9]{0,3}( *[,x] *[1-9][0-9]{0,3}){0,2} *", text):
        message = f"--local-size takes one to three sizes from 1 to 9,999, as in 8,8; not '{text}'"
        raise compile_error(message)
    x, y, z, *_ = *map(int, re.split("[,x]", text)), 1, 1
    return x, y, z


def _image_format(text: str) -> tuple[str, ImageFormat]:
    name, equals, format = text.rpartition("=")
    if not equals:
        raise compile_error(f"--image-format takes NAME=FORMAT, as in out=rgba8; not '{text}'")
    choice = _one_of("--image-format", format.strip(), tuple(STORAGE_FORMATS))
    return name.strip(), STORAGE_FORMATS[choice]


def _one_of(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise compile_error(f"{name} takes {', '.join(choices)}, not '{value}'")
    return value


def _size(name: str, value: str) -> int:
    if not re.fullmatch(r"[0-9]{1,10}", value) or int(value) >= 2**31:
        raise compile_error(f"{name} takes a number of bytes below 2 GiB, not '{value}'")
    return int(value)


def _unknown(word: str, name: str) -> CompileError:
    near = difflib.get_close_matches(name, _KNOWN, 1, 0.75)
    hint = f"did you mean {near[0]}?" if near else ""
    return compile_error(f"unknown build option '{word}'", hint=hint)

"""What Tab offers in the body of an OpenCL C cell."""

from __future__ import annotations

import re
from typing import NamedTuple

from clnb.notebook.c_text import code_only, ends_in_prose
from clnb.notebook.editor import clang_queries
from clnb.notebook.editor.builtins import descriptions
from clnb.notebook.editor.cell_build import CellBuild
from clnb.notebook.editor.clang_queries import Name

# clang offers only some of C's, and none of OpenCL's own.
_KEYWORDS = """
    kernel global local constant private read_only write_only read_write __kernel __global __local
    __constant __private __read_only __write_only __read_write __attribute__ reqd_work_group_size
    if else for while do switch case default break continue return goto typedef inline sizeof
    bool true false half image1d_t image1d_array_t image1d_buffer_t image2d_t image2d_array_t
    image3d_t
"""
_DIRECTIVES = "define elif else endif error if ifdef ifndef include pragma undef"
# Macros that stand in for the image types that clnb refuses, and clang's own.
_HIDDEN = re.compile(r"image2d\w*_(depth|msaa)\w*_t|_[A-Z]\w*|__clnb\w*|__CLNB\w*")


class Completion(NamedTuple):
    text: str
    type: str  # one of the words for which Jupyter has an icon


def complete(build: CellBuild, before: str) -> tuple[str, list[Completion]]:
    """The part of a word that ends the text before the cursor, and what it can become."""
    word = re.findall(r"\w*\Z", before)[0]
    start = before.removesuffix(word)
    code = code_only(start).rstrip()
    if ends_in_prose(before) or word[:1].isdigit():
        found = []
    elif code.endswith("#"):
        found = [Completion(each, "keyword") for each in _DIRECTIVES.split()]
    elif code.endswith((".", "->")):
        members = [each.name for each in clang_queries.names_at(build, start)]
        if not members and code.endswith("."):
            members = _swizzles(clang_queries.vector_width(build, start[: len(code) - 1]), word)
        found = [Completion(each, "property") for each in members]
    else:
        found = _names(build, start, word)
    return word, [each for each in found if each.text.startswith(word)]


def _names(build: CellBuild, start: str, word: str) -> list[Completion]:
    """The cell's own names come first."""
    functions = [name for name in descriptions() if name.startswith(word)]
    types = dict.fromkeys(clang_queries.declared(build, functions), "function")
    types |= {each.name: _type_of(each) for each in clang_queries.names_at(build, start)}
    types |= dict.fromkeys(_KEYWORDS.split(), "keyword")
    written = set(re.findall(r"\w+", code_only(start)))
    names = [
        name
        for name in types
        if name in written or not (_HIDDEN.fullmatch(name) or (name[0] == "_" and not word))
    ]
    names.sort(key=lambda name: (name not in written, name.lower()))
    return [Completion(name, types[name]) for name in names]


def _type_of(name: Name) -> str:
    if not name.declaration:
        return "keyword"
    if name.declaration.endswith(")"):
        return "function"
    return "class" if name.declaration == name.name and not name.name.isupper() else "instance"


def _swizzles(width: int, word: str) -> list[str]:
    """The halves of a vector, and the components that can be added to those typed so far."""
    if not width:
        return []
    letters = "xyzw"[:width] if width <= 4 else ""
    digits = "0123456789abcdef"[:width]
    if re.fullmatch(f"s[{digits}]+", word):
        return [word, *(word + each for each in digits)]
    if word and set(word) <= set(letters):
        return [word, *(word + each for each in letters if len(word) < 4)]
    return [*letters, *(f"s{each}" for each in digits), "lo", "hi", "even", "odd"]

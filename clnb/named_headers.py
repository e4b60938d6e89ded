"""Headers that have a name but no file, as `%%clheader` makes them. Every compile sees them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from weakref import WeakKeyDictionary

from clnb.interface.source import Source
from clnb.kernel import Kernel

_texts: dict[str, str] = {}
# The text of each header that a kernel was compiled with, by name.
_used_by: WeakKeyDictionary[Kernel, dict[str, str]] = WeakKeyDictionary()


def define_header(name: str, text: str | None) -> list[str]:
    """Set a header, or with None remove it. Gives the names of the kernels now out of date."""
    if text is None:
        _texts.pop(name, None)
    else:
        _texts[name] = text
    outdated = []
    for kernel, used in list(_used_by.items()):
        if used.get(name, text) == text:
            kernel.clear_out_of_date(f"header {name}")
        else:
            reason = f"the header {name} has changed since it was compiled. Run its cell again."
            kernel.mark_out_of_date(f"header {name}", reason)
            outdated.append(kernel.name)
    return sorted(set(outdated))


def with_named_headers(source: Source) -> Source:
    """They lie beside the source, so they hide files of the same names."""
    if source.is_frozen or "include" not in source.text:
        return source
    beside = ((os.path.join(source.folder, name), text) for name, text in _texts.items())
    return replace(source, stand_ins=tuple(beside))


def note_users(kernels: Iterable[Kernel], compiled: Source) -> None:
    """Remember which named headers these kernels included."""
    included = {os.path.normpath(path) for path, _ in compiled.included}
    used = {
        name: text
        for name, text in _texts.items()
        if os.path.normpath(os.path.join(compiled.folder, name)) in included
    }
    if used and not compiled.is_frozen:
        _used_by.update(dict.fromkeys(kernels, used))

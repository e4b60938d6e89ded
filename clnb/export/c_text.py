"""Write C in which a user's names stay names, and a user's text stays text."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable
from hashlib import sha256

# The keywords of C and C++ that OpenCL C lets a user take, and lower-case macros of their headers.
_RESERVED = frozenset(
    """alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class
    co_await co_return co_yield compl complex concept const const_cast consteval constexpr constinit
    continue decltype default delete do double dynamic_cast else enum errno explicit export extern
    false far float for friend goto i386 if imaginary inline int interface linux long
    math_errhandling mutable namespace near new noexcept noreturn not not_eq nullptr offsetof
    operator or or_eq private protected public register reinterpret_cast requires restrict return
    short signed sizeof small static static_assert static_cast stderr stdin stdout struct switch
    template this thread_local throw true try typedef typeid typename typeof typeof_unqual union
    unix unsigned using virtual void volatile while xor xor_eq""".split()  # noqa: SIM905
)
# The standard headers' types, and what may be any header's macro.
_LOOKS_RESERVED = re.compile(r"\w+_t|[A-Z][A-Z0-9_]{2,}\w*")
_STAMP = "/* Made by clnb, which replaces this file only while it is unedited. {} */\n"
_NUMBERS_IN_A_LINE = 8


def identifier(name: str) -> str:
    """ASCII, and with none of the underscores that C and C++ reserve."""
    spelt = "".join(each if each.isascii() else f"u{ord(each):04x}" for each in name)
    plain = "_".join(re.findall(r"[A-Za-z0-9]+", spelt))
    return plain if plain[:1].isalpha() else f"n{plain}"


class Scope:
    """Hands out names that differ from each other."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._counts = dict.fromkeys(taken, 1)

    def add(self, name: str) -> str:
        unique = name
        while unique in self._counts:
            self._counts[name] += 1
            unique = f"{name.rstrip('_')}_{self._counts[name]}"
        self._counts[unique] = 1
        return unique

    def add_member(self, name: str) -> str:
        """A member has no prefix to keep it from keywords and macros."""
        plain = identifier(name)
        is_unsafe = plain in _RESERVED or _LOOKS_RESERVED.fullmatch(plain)
        return self.add(f"{plain}_" if is_unsafe else plain)


def string(text: str) -> str:
    """A literal. Question marks could make trigraphs."""
    return '"{}"'.format(
        "".join(
            chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"
            for byte in text.encode(errors="replace")
        )
    )


def words(data: bytes) -> str:
    """The initializer of an array of uint32_t."""
    padded = data + bytes(-len(data) % 4) or bytes(4)
    numbers = [f"0x{each:08x}," for (each,) in struct.iter_unpack("<I", padded)]
    starts = range(0, len(numbers), _NUMBERS_IN_A_LINE)
    lines = (f"    {' '.join(numbers[at : at + _NUMBERS_IN_A_LINE])}\n" for at in starts)
    return f"{{\n{''.join(lines)}}}"


def stamped(text: str) -> str:
    """With a first line by which `is_unedited` knows it."""
    return _STAMP.format(sha256(text.encode()).hexdigest()[:16]) + text


def is_unedited(data: bytes) -> bool:
    """Whether clnb made this file, so that nothing is lost with it. Git may change line ends."""
    text = data.decode(errors="replace").replace("\r\n", "\n")
    return text == stamped(text.partition("\n")[2])

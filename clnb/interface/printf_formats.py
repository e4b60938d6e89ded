"""OpenCL's printf formats: check a call against one, and fill one in."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from clnb.errors import compile_error

CONVERSION = re.compile(
    r"%(?P<flags>[-+ #0]*)(?P<width>\d{0,4})(?:\.(?P<precision>\d{0,4}))?"
    r"(?:v(?P<lanes>16|[2348]))?(?P<length>hh|hl|h|ll|l|z|t|j)?(?P<letter>.?)",
    re.DOTALL,
)
_FLOAT_LETTERS = "fFeEgGaA"
_INTEGER_LETTERS = "diouxXc"


class Conversion(NamedTuple):
    start: int  # in the format
    text: str
    letter: str
    width: int
    precision: int | None
    pads_right: bool


def check_arguments(text: str, given: Sequence[tuple[str, int]]) -> list[Conversion]:
    """The conversions that take an argument. `given` has each one's IR scalar and lane count."""
    conversions: list[Conversion] = []
    for match in CONVERSION.finditer(text):
        letter, lanes = match["letter"], int(match["lanes"] or 1)
        if match[0] == "%%":
            continue
        if not letter or letter not in _FLOAT_LETTERS + _INTEGER_LETTERS + "sp":
            raise compile_error(f"printf has no conversion '{match[0].strip()}'")
        if len(conversions) == len(given):
            raise compile_error(f"printf has no argument for '{match[0]}'")
        scalar, count = given[len(conversions)]
        wanted = "f" if letter in _FLOAT_LETTERS else "i" if letter in _INTEGER_LETTERS else "p"
        if scalar[0] != wanted or count != lanes:
            kind = {"f": "floating-point", "i": "integer", "p": "pointer"}[scalar[0]]
            shape = f"a vector of {count} {kind} values" if count > 1 else f"one {kind} value"
            raise compile_error(f"printf's '{match[0]}' does not fit its argument, {shape}")
        width, pads_right = int(match["width"] or 0), "-" in match["flags"]
        conversions.append(
            Conversion(match.start(), match[0], letter, width, _precision(match), pads_right)
        )
    return conversions


def _precision(match: re.Match[str]) -> int | None:
    return None if match["precision"] is None else int(match["precision"] or 0)


def fill_in(text: str, arguments: Sequence[bytes], string: Callable[[int], str]) -> str:
    """Print as C does. `string` gives the text that an id stands for.

    A byte of %c or %s beyond ASCII comes out as a surrogate, for `join_bytes` to decode.
    """
    remaining = iter(arguments)

    def convert(match: re.Match[str]) -> str:
        if match[0] == "%%":
            return "%"
        data, letter, lanes = next(remaining), match["letter"], int(match["lanes"] or 1)
        size = len(data) // (4 if lanes == 3 else lanes)
        if letter in _FLOAT_LETTERS:
            return ",".join(
                _float(match, float(x)) for x in np.frombuffer(data, f"<f{size}", lanes)
            )
        numbers = [int.from_bytes(data[n * size : (n + 1) * size], "little") for n in range(lanes)]
        if letter in "cs":
            body = data[:1] if letter == "c" else string(numbers[0]).encode()[: _precision(match)]
            return _pad(match, body.decode("ascii", "surrogateescape"))
        if letter == "p":
            return _pad(match, hex(numbers[0]))
        bits = min(8 * size, {"hh": 8, "h": 16}.get(match["length"], 64))
        return ",".join(_integer(match, number & (1 << bits) - 1, bits) for number in numbers)

    return CONVERSION.sub(convert, text)


def join_bytes(text: str) -> str:
    """Read the bytes that `fill_in` left as UTF-8, and any that are not as Latin-1."""
    decoded = text.encode(errors="surrogateescape").decode(errors="surrogateescape")
    return decoded.translate({0xDC00 + byte: byte for byte in range(0x80, 0x100)})


def _pad(match: re.Match[str], body: str, prefix: str = "", zeros: bool = False) -> str:
    width = int(match["width"] or 0)
    if "-" in match["flags"]:
        return (prefix + body).ljust(width)
    if zeros and "0" in match["flags"]:
        return prefix + body.rjust(width - len(prefix), "0")
    return (prefix + body).rjust(width)


def _sign(match: re.Match[str], is_negative: bool) -> str:
    return "-" if is_negative else next((each for each in "+ " if each in match["flags"]), "")


def _integer(match: re.Match[str], number: int, bits: int) -> str:
    letter, precision, prefix = match["letter"], match["precision"], ""
    if letter in "di":
        is_negative = bool(number >> bits - 1)
        prefix, number = _sign(match, is_negative), (1 << bits) - number if is_negative else number
    digits = format(number, letter if letter in "oxX" else "d")
    if precision is not None:
        digits = digits.lstrip("0").zfill(int(precision or 0))
    if "#" in match["flags"]:
        if letter == "o" and not digits.startswith("0"):
            digits = "0" + digits
        elif letter in "xX" and number:
            prefix = "0" + letter
    return _pad(match, digits, prefix, zeros=precision is None)


def _float(match: re.Match[str], number: float) -> str:
    letter, digits = match["letter"], _precision(match)
    prefix = _sign(match, math.copysign(1, number) < 0 and not math.isnan(number))
    if letter in "aA" and math.isfinite(number):
        prefix, body = prefix + "0x", _hexadecimal(abs(number), digits, "#" in match["flags"])
    else:
        alternate = "#" if "#" in match["flags"] else ""
        style = "f" if letter in "aA" else letter
        body = f"%{alternate}.{6 if digits is None else digits}{style}" % abs(number)
    text = _pad(match, body, prefix, zeros=math.isfinite(number))
    return text.upper() if letter.isupper() else text


def _hexadecimal(number: float, digits: int | None, keeps_point: bool) -> str:
    mantissa, _, exponent = number.hex()[2:].partition("p")
    whole, _, fraction = mantissa.partition(".")
    if digits is None:
        fraction = fraction.rstrip("0")
    elif digits < len(fraction):
        rounded = round(int(whole + fraction, 16) / 16 ** (len(fraction) - digits))
        whole, fraction = (text := f"{rounded:0{digits + 1}x}")[0], text[1:]
    fraction = fraction.ljust(digits or 0, "0")
    return f"{whole}{'.' if keeps_point or fraction else ''}{fraction}p{exponent}"

"""The names of OpenCL C's built-in functions, and a sentence on each, from `builtins.txt`."""

from __future__ import annotations

import itertools
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

# What a capital letter in braces stands for.
_CHOICES = {
    "T": "char,uchar,short,ushort,int,uint,long,ulong,half,float,double",
    "I": "char,uchar,short,ushort,int,uint,long,ulong",
    "N": "2,3,4,8,16",
    "W": ",2,3,4,8,16",
    "R": ",_rte,_rtz,_rtp,_rtn",
}


class Description(NamedTuple):
    parameters: str  # the names that the sentence uses
    sentence: str


@cache
def descriptions() -> dict[str, Description]:
    found: dict[str, Description] = {}
    for line in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            call, sentence = line.split(": ", 1)
            pattern, _, parameters = call.removesuffix(")").partition("(")
            found |= dict.fromkeys(_expand(pattern), Description(parameters, sentence))
    return found


def _expand(pattern: str) -> list[str]:
    """As a shell expands braces."""
    parts = [_CHOICES.get(each, each).split(",") for each in re.split(r"[{}]", pattern)]
    return ["".join(each) for each in itertools.product(*parts)]

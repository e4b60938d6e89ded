"""What a result is shown as: pieces of HTML, and figures between them.

A sanitized export, which is JupyterLab's default, shows most tags as text. It keeps `div`, `span`,
`table`, `tr`, `td`, `b`, `code` and `pre`, without their styles, so static HTML here uses only
those. It keeps a picture only if that is an output of its own.
"""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape

from PIL.Image import Image

_FAST = 3  # figures are redrawn while a slider moves


@dataclass(frozen=True)
class Figure:
    """A PNG, the width to show it at, and words for those who cannot see it."""

    png_base64: str
    width: int
    description: str

    @classmethod
    def of(cls, image: Image, width: int, description: str) -> Figure:
        file = io.BytesIO()
        image.save(file, "PNG", compress_level=_FAST)
        return cls(base64.b64encode(file.getvalue()).decode(), width, description)


Output = str | Figure  # a string is HTML


def note(text: str) -> str:
    return f'<div style="opacity:.75;font-size:.9em">{escape(text)}</div>'


def merge_html(parts: Iterable[Output]) -> list[Output]:
    """Neighbouring pieces of HTML become one output."""
    outputs: list[Output] = []
    for part in parts:
        if isinstance(part, str) and outputs and isinstance(outputs[-1], str):
            outputs[-1] += part
        elif part:
            outputs.append(part)
    return outputs


def inline_html(outputs: Iterable[Output]) -> str:
    """All of them as one piece, for the inside of a widget."""
    return "".join(
        each
        if isinstance(each, str)
        else f'<img alt="{escape(each.description)}" width="{each.width}" style="display:block;'
        f'margin:4px 0;max-width:100%" src="data:image/png;base64,{each.png_base64}">'
        for each in outputs
    )

"""Boxes, arrows and words on a grid, turned into a small PNG."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, Any

from IPython.display import Image

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INK, FAINT = "#24292f", "#8c959f"
BLUE, ORANGE, GREEN, PURPLE = "#cfe3ff", "#ffdfb8", "#c9efd6", "#e6d6fb"
YELLOW, PINK, GREY, WHITE = "#fff3b0", "#ffd3d6", "#eceff2", "#ffffff"
FILLS = (BLUE, ORANGE, GREEN, PURPLE, YELLOW, PINK)
STROKES = ("#2f81f7", "#e8710a", "#1a9e5c", "#9a4fe0", "#b08800", "#d1383d")

_PIXELS_PER_INCH, _SHARPNESS, _UNIT_INCHES = 100, 1.6, 0.4

Point = tuple[float, float]


def new_figure(width_inches: float, height_inches: float, **options: Any) -> Figure:
    from matplotlib.figure import Figure  # slow to import, and checking needs none of it

    return Figure((width_inches, height_inches), facecolor=WHITE, **options)


def to_picture(figure: Figure, description: str, is_photo: bool = False) -> Image:
    """Diagrams get a palette, and photographs JPEG, so that saved notebooks stay small."""
    import PIL.Image

    raw, packed = io.BytesIO(), io.BytesIO()
    figure.savefig(raw, dpi=_PIXELS_PER_INCH * _SHARPNESS, bbox_inches="tight", pad_inches=0.08)
    pixels = PIL.Image.open(raw).convert("RGB")
    if is_photo:
        pixels.save(packed, "jpeg", quality=85, subsampling=0)
    else:
        pixels.quantize(128, PIL.Image.Quantize.MAXCOVERAGE).save(packed, "png")
    width = round(pixels.width / _SHARPNESS)
    metadata = {"alt": description}  # Colab's IPython has no keyword for it
    return Image(packed.getvalue(), width=width, metadata=metadata)  # type: ignore[no-untyped-call]


class Canvas:
    """A unit is the side of one array element. y grows downwards."""

    def __init__(self, width: float, height: float, scale: float = 1) -> None:
        self.figure = new_figure(width * _UNIT_INCHES * scale, height * _UNIT_INCHES * scale)
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        self.axes.set_axis_off()

    def box(
        self, at: Point, size: Point = (1, 1), text: object = "", fill: str = WHITE, **font: Any
    ) -> None:
        from matplotlib.patches import Rectangle

        self.axes.add_patch(Rectangle(at, *size, fc=fill, ec=FAINT, lw=0.8, clip_on=False))
        self.text((at[0] + size[0] / 2, at[1] + size[1] / 2), text, **font)

    def text(self, at: Point, text: object, **font: Any) -> None:
        if str(text):
            font = {"ha": "center", "va": "center", "fontsize": 9.5, "color": INK, **font}
            self.axes.text(*at, str(text), **font)

    def arrow(self, start: Point, end: Point, colour: str = INK, bend: float = 0) -> None:
        from matplotlib.patches import FancyArrowPatch

        look: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 9, "lw": 1, "color": colour}
        look |= {"shrinkA": 1, "shrinkB": 1, "connectionstyle": f"arc3,rad={bend}"}
        self.axes.add_patch(FancyArrowPatch(start, end, clip_on=False, zorder=2, **look))

    def line(self, start: Point, end: Point, colour: str = FAINT, **look: Any) -> None:
        self.axes.plot(*zip(start, end, strict=True), color=colour, clip_on=False, **look)

    def picture(self, description: str) -> Image:
        return to_picture(self.figure, description)

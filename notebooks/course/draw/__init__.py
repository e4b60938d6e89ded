"""The lessons' pictures."""

from course.draw.data import bars, curves, grids, images, rows, wiring
from course.draw.diagrams import work_items

__all__ = ["bars", "curves", "grids", "images", "rows", "wiring", "work_items"]

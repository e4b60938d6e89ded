"""What the lessons use beside clnb: the exercise checker, the solutions and the pictures."""

from course import draw
from course.checker import check, debug, exercise, require
from course.errors import show_error
from course.solutions import solution

__all__ = ["check", "debug", "draw", "exercise", "require", "show_error", "solution"]

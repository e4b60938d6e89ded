"""Find an exercise by its name, and judge the notebook's answer to it."""

from __future__ import annotations

import importlib
import inspect
import linecache
import os
import pkgutil
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import clnb
from course.definitions import definitions, describe_error
from course.time_limit import TimedOut, run_within
from course.trials import weighing_all_trials
from course.verdicts import NotAKernel, NotStarted, NotYet, Verdict

Judge = Callable[[Any], str | None]

SECONDS = float(os.environ.get("COURSE_SECONDS", 30))  # for one check
GRADING = "COURSE_GRADING"  # with this in the environment, or nbgrader's, hidden exercises run

_FROM_NOTEBOOK: Any = object()


@dataclass(frozen=True)
class Exercise:
    judge: Judge
    answer: str  # the name of the kernel, function or value
    points: float
    hidden: bool
    clash: str = ""  # another module that has an exercise of this name


_exercises: dict[str, Exercise] = {}


def exercise(
    judge: Judge | None = None, *, answer: str = "", points: float = 1, hidden: bool = False
) -> Any:
    """Register a function that takes an answer, and raises `NotYet` if it is wrong.

    The function's name is the exercise's, and by default that of the variable with the answer.
    Its docstring is the nudge for a student who has not started. It may return a closing remark.
    """
    if judge is None:
        return partial(exercise, answer=answer, points=points, hidden=hidden)
    if not callable(judge) or not points >= 0:
        raise ValueError('Write @exercise, or @exercise(answer="name", points=2, hidden=True).')
    name, earlier = judge.__name__, _exercises.get(judge.__name__)
    is_clash = earlier and earlier.judge.__module__ != judge.__module__
    clash = earlier.judge.__module__ if earlier and is_clash else ""
    _exercises[name] = Exercise(judge, answer or name, points, hidden, clash)
    return judge


def all_exercises() -> dict[str, Exercise]:
    """Those of every module in `course/exercises/`."""
    package = importlib.import_module("course.exercises")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"course.exercises.{module.name}")
    return _exercises


def find_exercise(name: str) -> Exercise:
    found = all_exercises().get(name)
    if found is None:
        raise ValueError(f'There is no exercise {name!r}. Give its name in quotes: check("name").')
    if found.clash:
        modules = f"{found.clash} and {found.judge.__module__}"
        raise ValueError(f"{modules} both have an exercise {name!r}. Rename one.")
    return found


def check(name: str, answer: Any = _FROM_NOTEBOOK, *, seconds: float = SECONDS) -> Verdict:
    """Judge the notebook's kernel, function or value of that name. A wrong one raises nothing."""
    found = find_exercise(name)
    if found.hidden and not {GRADING, "NBGRADER_EXECUTION"} & os.environ.keys():
        return Verdict(name, "hidden")
    try:
        return Verdict(name, "passed", run_within(seconds, partial(_judge, found, answer)) or "")
    except NotStarted as empty:
        return Verdict(name, "not started", str(empty), nudge=inspect.getdoc(found.judge) or "")
    except NotYet as wrong:
        verdict = Verdict(
            name, "not yet", wrong.hint, wrong.details, wrong.table, debug=wrong.debug
        )
        if wrong.debug and answer is _FROM_NOTEBOOK:
            offer = f'To step through that work-item, run course.debug("{name}").'
            return replace(verdict, details=f"{wrong.details}\n{offer}")
        return verdict
    except TimedOut:
        hint = f"It was stopped after {seconds:g} s. A loop is endless, or the machine is busy."
        return Verdict(name, "timed out", hint)
    except KeyboardInterrupt as stop:  # IPython shows this, and not the checker's insides
        vars(stop)["_render_traceback_"] = [f"The check of {name} was stopped."].copy
        raise


def require(name: str, answer: Any = _FROM_NOTEBOOK, *, seconds: float = SECONDS) -> Verdict:
    """As `check`, but raise `AssertionError` with the hint unless the answer passes."""
    __tracebackhide__ = True
    verdict = check(name, answer, seconds=seconds)
    if not verdict:
        raise AssertionError(repr(verdict))
    return verdict


def debug(name: str, answer: Any = _FROM_NOTEBOOK) -> Any:
    """Open the debugger on the launch that the check fails, at the work-item that goes wrong."""
    verdict = check(name, answer)
    return verdict.debug() if verdict.debug else verdict


def _judge(found: Exercise, answer: Any) -> str | None:
    if answer is not _FROM_NOTEBOOK:
        return _try(found.judge, answer)
    try:
        return _try(found.judge, definitions.answer(found.answer))
    except NotAKernel:
        kernel = definitions.earlier_kernel(found.answer)
        if kernel is None:
            raise
        return _try(found.judge, kernel)


def _try(judge: Judge, answer: Any) -> str | None:
    try:
        with weighing_all_trials():
            return judge(started(answer))
    except (NotYet, NotStarted):
        raise
    except NotImplementedError:  # nbgrader's placeholder
        raise NotStarted from None
    except clnb.ClnbError as error:
        raise NotYet("clnb stopped it:", str(error)) from None
    except (Exception, SystemExit) as error:  # an answer in Python may raise anything
        raise NotYet("Trying it raised an error:", error_in(answer, error)) from None


def error_in(function: Any, error: BaseException) -> str:
    """The error, and the last line of the function's own cell or file that led to it."""
    file = getattr(getattr(function, "__code__", None), "co_filename", None)
    steps = traceback.walk_tb(error.__traceback__)
    numbers = [number for frame, number in steps if frame.f_code.co_filename == file]
    if not file or not numbers:
        return describe_error(error)
    line = linecache.getline(file, numbers[-1]).strip()
    return f"{describe_error(error)}\non line {numbers[-1]}{f': {line}' if line else ''}"


def started(answer: Any) -> Any:
    """The answer, unless it is still the starter's `...` or `None`."""
    if answer is ... or answer is None:
        raise NotStarted
    return answer

"""Find an exercise by its name, and judge the notebook's answer to it."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
import traceback
from collections.abc import Callable
from typing import Any

from IPython.core.getipython import get_ipython

import clnb
from course.verdicts import NotStarted, NotYet, Verdict

Exercise = Callable[[Any], str | None]

_exercises: dict[str, Exercise] = {}
_FROM_NOTEBOOK: Any = object()
_MISSING: Any = object()


def exercise(judge: Exercise) -> Exercise:
    """Register a function that takes an answer, and raises `NotYet` if it is wrong.

    The function's name is the exercise's, and that of the variable that holds the answer.
    Its docstring is the nudge for a student who has not started. It may return a closing remark.
    """
    earlier = _exercises.get(judge.__name__)
    if earlier and earlier.__module__ != judge.__module__:
        raise ValueError(f"{earlier.__module__} already has an exercise '{judge.__name__}'.")
    _exercises[judge.__name__] = judge
    return judge


def all_exercises() -> dict[str, Exercise]:
    """Those of every module in `course/exercises/`."""
    package = importlib.import_module("course.exercises")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"course.exercises.{module.name}")
    return _exercises


def check(name: str, answer: Any = _FROM_NOTEBOOK) -> Verdict:
    """Judge the notebook's kernel, function or value of that name. A wrong one raises nothing."""
    judge = all_exercises().get(name)
    if judge is None:
        raise ValueError(f'There is no exercise {name!r}. Give its name in quotes: check("name").')
    if answer is _FROM_NOTEBOOK:
        answer = getattr(get_ipython(), "user_ns", {}).get(name, _MISSING)
    if answer is _MISSING:
        hint = f"Nothing is called `{name}`. Run the exercise's cell first, and keep that name."
        return Verdict(name, "not started", hint)
    try:
        return Verdict(name, "passed", judge(started(answer)) or "")
    except NotStarted as empty:
        return Verdict(name, "not started", str(empty), nudge=inspect.getdoc(judge) or "")
    except NotYet as wrong:
        return Verdict(name, "not yet", wrong.hint, wrong.details, wrong.table)
    except clnb.ClnbError as error:
        return Verdict(name, "not yet", "clnb stopped it:", str(error))
    except Exception as error:  # an answer in Python may raise anything, or return anything
        details = "".join(traceback.format_exception_only(error)).strip()
        return Verdict(name, "not yet", "Trying it raised an error:", details)


def started(answer: Any) -> Any:
    """The answer, unless it is still the starter's `...` or `None`."""
    if answer is ... or answer is None:
        raise NotStarted
    return answer

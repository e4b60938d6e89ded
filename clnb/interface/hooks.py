"""Let an object reach a room that it must not import: to be drawn, or to run a kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

Hook = Literal["diff_html", "table_widget", "tuning_html", "array_html", "array_operations"]

_hooks: dict[Hook, Callable[..., Any]] = {}


def register(hook: Hook, function: Callable[..., Any]) -> None:
    _hooks[hook] = function


def call(hook: Hook, *args: object) -> Any:
    return _hooks[hook](*args)

"""Let an object be drawn by the notebook layer, which it must not import."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

Hook = Literal["table_widget", "tuning_html"]

_hooks: dict[Hook, Callable[[Any], Any]] = {}


def register(hook: Hook, function: Callable[[Any], Any]) -> None:
    _hooks[hook] = function


def draw(hook: Hook, subject: object) -> Any:
    return _hooks[hook](subject)

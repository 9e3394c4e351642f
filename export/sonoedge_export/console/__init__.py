"""Progress goes to standard error, so that standard output can be piped."""

from collections.abc import Iterable
from typing import TypeVar

from rich import progress
from rich.console import Console

T = TypeVar("T")

# Markup is off so that a name such as [red] stays text.
messages = Console(stderr=True, markup=False, highlight=False, emoji=False)
results = Console(markup=False, highlight=False, emoji=False)


def say(message: str) -> None:
    messages.print(message, soft_wrap=True)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    hidden = not messages.is_terminal
    return progress.track(items, description, total, console=messages, transient=True, disable=hidden)

"""Progress on standard error, so that standard output holds results alone."""

from collections.abc import Iterable
from typing import TypeVar

from rich import progress
from rich.console import Console

T = TypeVar("T")

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def track(items: Iterable[T], description: str, total: int, shown: bool) -> Iterable[T]:
    if not shown:
        return items
    return progress.track(items, description, total, console=console, refresh_per_second=4)


def say(text: str, shown: bool) -> None:
    if shown:
        console.print(text)

"""One channel for progress, notes and cancellation."""

import json
import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any, TextIO, TypeVar

from rich.console import Console
from rich.progress import Progress as Bars

from roofdiff.errors import CancelledError

T = TypeVar("T")

logger = logging.getLogger("roofdiff")


@dataclass(frozen=True)
class Event:
    """A progress update or a note.

    Attributes:
        text: The title of the current stage of work, or the text of a note.
        done: How much of `total` is finished.
        total: The amount of work in this stage, or None for a note.
    """

    text: str
    done: float = 0
    total: float | None = None


Listener = Callable[[Event], object]


class Reporter:
    """Passes progress events to listeners, and lets the caller cancel the work.

    Notes also go to the `roofdiff` logger, at level INFO.

    Args:
        *listeners: Functions to call with each `Event`.
        terminal: Whether to also show progress bars and notes on standard error.

    Examples:
        >>> reporter = roofdiff.Reporter(lambda event: print(event.text, event.done))
        >>> roofdiff.detect("2019.tif", "2024.tif", "changes/", progress=reporter)
    """

    def __init__(self, *listeners: Listener, terminal: bool = False) -> None:
        self._listeners = listeners
        self._console = _standard_error() if terminal else None
        self._cancelled = threading.Event()

    @classmethod
    def of(cls, progress: "Progress") -> "Reporter":
        """Return the reporter for a public function's `progress` argument."""
        if isinstance(progress, Reporter):
            return progress
        return cls(progress) if callable(progress) else cls(terminal=progress)

    @classmethod
    def json_lines(cls, stream: TextIO) -> "Reporter":
        """Return a reporter that writes each event to a stream, as one line of JSON."""
        return cls(lambda event: print(json.dumps(asdict(event)), file=stream, flush=True))

    def cancel(self) -> None:
        """Make the work raise `CancelledError` at its next event. Any thread may call this."""
        self._cancelled.set()

    def note(self, text: str) -> None:
        """Send a sentence to the listeners, the logger and any terminal."""
        logger.info("%s", text)
        if self._console:
            self._console.print(text)
        self._send(Event(text))

    @contextmanager
    def stage(self, title: str, total: float) -> Iterator[Callable[[float], None]]:
        """Report a stage of work. Yields a function to call with how much of `total` is done."""
        bars = Bars(console=self._console, refresh_per_second=4)
        bar = bars.add_task(title, total=total)

        def advance(done: float) -> None:
            bars.update(bar, completed=done)
            self._send(Event(title, done, total))

        logger.debug("%s", title)
        if self._console:
            bars.start()
        try:
            yield advance
        finally:
            if self._console:
                bars.stop()

    def track(self, items: Iterable[T], title: str, total: int) -> Iterator[T]:
        """Yield the items, and report each as done when the next is requested."""
        with self.stage(title, total) as advance:
            advance(0)
            for done, item in enumerate(items, start=1):
                yield item
                advance(done)

    def _send(self, event: Event) -> None:
        for listener in self._listeners:
            listener(event)
        if self._cancelled.is_set():
            raise CancelledError(event.text, "was cancelled", "Repeat the call to resume.")

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the terminal setting: another process cannot reach the listeners."""
        return Reporter.of, (self._console is not None,)


Progress = bool | Listener | Reporter


def _standard_error() -> Console:
    """Return a console on standard error, so that standard output holds only results."""
    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

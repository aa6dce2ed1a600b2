"""The one error that users can fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class RoofdiffError(Exception):
    """Names the file or setting at fault, the cause and the fix."""

    def __init__(self, subject: object, cause: str, fix: str) -> None:
        super().__init__(str(subject), cause, fix)

    def __str__(self) -> str:
        subject, cause, fix = self.args
        return f"{subject}: {cause.rstrip('.')}. {fix}"


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise RoofdiffError(
            feature,
            f"needs the package {error.name}, which is not installed",
            f'In the roofdiff folder, run: pip install ".[{extra}]"',
        ) from error


def require_range(option: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise RoofdiffError(
            option, f"{value} is out of range", f"Give a value from {low:g} to {high:g}."
        )

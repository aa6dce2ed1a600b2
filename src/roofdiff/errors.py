"""The errors that users can fix."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# Messages name an option as Python callers write it, in backticks: `aoi`, `overwrite=True`.
KEYWORD = re.compile(r"`([a-z_]+)(?:=([^`]+))?`")
FLAGS = {"start_from": "--from", "options": "--option", "datasets": "DATASET"}


def public(text: str) -> str:
    """Return the text with credentials and query strings removed from any URL in it."""
    return re.sub(r"(?<=://)[^/\s]*@|\?[^\s?]*=\S*", "", text)


class RoofdiffError(Exception):
    """An error that the user can fix, such as an unreadable file or an invalid option.

    URLs in the subject and the cause lose their passwords and query strings.

    Attributes:
        subject: The file or setting at fault.
        cause: What is wrong with it.
        fix: What to do about it.
    """

    def __init__(self, subject: object, cause: str, fix: str) -> None:
        self.subject, self.cause, self.fix = public(str(subject)), public(cause).rstrip("."), fix
        super().__init__(self.subject, self.cause, fix)

    def __str__(self) -> str:
        return f"{self.subject}: {self.cause}. {self.fix}"

    def for_command_line(self) -> str:
        """Return the message with each Python keyword written as its command-line flag."""
        return KEYWORD.sub(_as_flag, str(self))


class CancelledError(RoofdiffError):
    """The caller stopped the work, through `Reporter.cancel`."""


class BandsError(RoofdiffError):
    """An image does not say which of its bands are red, green and blue."""


class FormatError(RoofdiffError):
    """A file is in no format that GDAL knows for the purpose, as opposed to being damaged."""


class NoRoofsError(RoofdiffError):
    """The task needs building segmentation, but the model only outputs change."""


class DecisionError(RoofdiffError):
    """A review decision cannot be applied."""


class ConflictError(DecisionError):
    """The target of a decision was changed or deleted after the reviewer saw it."""


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import into a `RoofdiffError` that says which extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise RoofdiffError(
            feature,
            f"needs the package {error.name}, which is not installed",
            f'In the roofdiff folder, run: pip install ".[{extra}]"',
        ) from error


def require_range(keyword: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        fix = f"Pass a value from {low:g} to {high:g}."
        raise RoofdiffError(f"`{keyword}`", f"{value} is out of range", fix)


def _as_flag(keyword: re.Match[str]) -> str:
    name, value = keyword.groups()
    flag = FLAGS.get(name, "--" + name.replace("_", "-"))
    if value == "False":
        return f"--no-{flag[2:]}"
    if value in (None, "True"):
        return flag
    bare = re.sub(r"""[][(){}"' ]""", "", value)
    if value.startswith("{"):  # {'key': 'value'} becomes key=value
        bare = bare.replace(":", "=", 1)
    return f"{flag} {bare}"

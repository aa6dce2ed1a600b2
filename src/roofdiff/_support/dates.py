"""ISO dates that keep the precision that the user passed: a year, a month or a day."""

import calendar
import re
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import TypeVar

from roofdiff.errors import RoofdiffError

T = TypeVar("T")
Day = str | int | date


def as_iso(given: Day, keyword: str) -> str:
    text = str(given.date() if isinstance(given, datetime) else given).strip()
    try:
        partial = re.fullmatch(r"\d{4}(-\d\d)?", text)
        day = date.fromisoformat(f"{text}-01-01"[:10] if partial else text)
    except ValueError as error:
        fix = "Write a year, a month or a day, such as 2024, 2024-06 or 2024-06-30."
        raise RoofdiffError(f"`{keyword}`", f"{text} is not a date", fix) from error
    return text if partial else day.isoformat()


def in_order(dates: tuple[Day, Day]) -> tuple[str, str]:
    earlier, later = (as_iso(day, "dates") for day in dates)
    if first_day(earlier) > last_day(later):
        cause = f"{earlier} is later than {later}"
        raise RoofdiffError("`dates`", cause, "Pass the before image and its date first.")
    return earlier, later


def further_dates(images: Mapping[Day, T], taken: Iterable[str | None]) -> dict[str, T]:
    """Return the images by ISO date, or raise RoofdiffError if their order is not clear."""
    found = dict[str, T]()
    for given, image in images.items():
        day = as_iso(given, "history")
        if same := [other for other in (*taken, *found) if other and agree(day, other)]:
            cause = f"{day} may be the same day as {same[0]}, the date of another image"
            raise RoofdiffError("`history`", cause, "Pass the month or day of each image.")
        found[day] = image
    return found


def agree(one: str, other: str) -> bool:
    """Return whether two dates can be the same day, as 2024 and 2024-06-30 can."""
    return one.startswith(other) or other.startswith(one)


def first_day(iso: str) -> str:
    return f"{iso}-01-01"[:10]


def last_day(iso: str) -> str:
    year, month, *_ = map(int, f"{iso}-12".split("-"))
    return f"{f'{iso}-12'[:7]}-{iso[8:] or calendar.monthrange(year, month)[1]}"

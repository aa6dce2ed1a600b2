"""ISO dates that keep the precision that the user passed: a year, a month or a day."""

import calendar
import re
from datetime import date, datetime

from roofdiff.errors import RoofdiffError

Day = str | int | date


def as_iso(given: Day, keyword: str) -> str:
    text = str(given.date() if isinstance(given, datetime) else given).strip()
    try:
        partial = re.fullmatch(r"\d{4}(-\d\d)?", text)
        day = date.fromisoformat(f"{text}-01-01"[:10] if partial else text)
    except ValueError as error:
        fix = "Give a year, a month or a day: 2024, 2024-06 or 2024-06-30."
        raise RoofdiffError(f"`{keyword}`", f"{text} is not a date", fix) from error
    return text if partial else day.isoformat()


def in_order(dates: tuple[Day, Day]) -> tuple[str, str]:
    earlier, later = (as_iso(day, "dates") for day in dates)
    if first_day(earlier) > last_day(later):
        cause = f"{earlier} is later than {later}"
        raise RoofdiffError("`dates`", cause, "Give the earlier image and its date first.")
    return earlier, later


def agree(one: str, other: str) -> bool:
    """Return whether two dates can be the same day, as 2024 and 2024-06-30 can."""
    return one.startswith(other) or other.startswith(one)


def first_day(iso: str) -> str:
    return f"{iso}-01-01"[:10]


def last_day(iso: str) -> str:
    year, month, *_ = map(int, f"{iso}-12".split("-"))
    return f"{f'{iso}-12'[:7]}-{iso[8:] or calendar.monthrange(year, month)[1]}"

"""Reading a permit table's columns of dates and areas. An ambiguous column raises an error."""

import re
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta

from dateutil import parser

from roofdiff.errors import RoofdiffError
from roofdiff.parcels.areas import M2_PER_FT2

BLANK = re.compile(r"(?i)\W*|n/?a|nan|null|none|tbd|pending|unknown")
TIME = re.compile(r"[T ]\s*\d{1,2}:\d\d.*")
DAY_AND_MONTH = re.compile(r"(\d{1,2})([-/. ]) ?(\d{1,2})[-/. ] ?(?:\d\d){1,2}")
EXCEL_EPOCH, UNIX_EPOCH = date(1899, 12, 30), date(1970, 1, 1)
UNITS = {
    "m2": re.compile(r"(?i)sq(uare)?[\W_]*m|m\^?[2²]|(?<![a-z])qm(?![a-z])|met(re|er)s"),
    "ft2": re.compile(r"(?i)sq(uare)?[\W_]*f|ft\^?[2²]|(?<![a-z])[gn]?sf(?![a-z])|feet"),
}
NUMBER = re.compile(r"\W*?([\d.,' ]*\d)\.?\W*(.*)")  # and any unit after it
EXPONENT = re.compile(r"(?i)\d([.,]\d+)?e[-+]?\d\d?")
THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234 could also have three decimals


def date_reader(days: Iterable[str], order: str | None, column: str) -> Callable[[str], str]:
    """Return a function that converts a day of this column to an ISO date, or raises ValueError.

    Whether the day or the month comes first follows `order`, or else the column's other dates.
    """
    found = {day: match for day in set(days) if (match := DAY_AND_MONTH.fullmatch(day))}
    orders = {"day-first" for m in found.values() if int(m[1]) > 12}
    orders |= {"month-first" for m in found.values() if int(m[3]) > 12}
    orders = orders or {"day-first" for m in found.values() if m[2] == "."}  # as in 01.02.2024
    doubtful = [day for day, m in found.items() if int(m[1]) != int(m[3])]
    if not order and doubtful and len(orders) != 1:
        cause = f"has dates such as {min(doubtful)}, in which the day or the month may be first"
        raise _ambiguous(column, cause, "order", ["day-first", "month-first"])
    day_first = "day-first" in ([order] if order else orders)
    return lambda day: _iso(day, day_first and day in found)


def _iso(text: str, day_first: bool) -> str:
    if re.fullmatch(r"(19|20)\d\d(-(0[1-9]|1[0-2]))?", text):  # a year or a month
        return text
    if re.fullmatch(r"\d{5}(\.\d+)?", text):
        return str(EXCEL_EPOCH + timedelta(float(text)))
    if re.fullmatch(r"\d{10}|\d{13}", text):  # seconds, or milliseconds as ArcGIS exports them
        return str(UNIX_EPOCH + timedelta(seconds=int(text[:10])))
    try:
        day = parser.parse(text, dayfirst=day_first, default=datetime.min, ignoretz=True)
    except OverflowError as error:
        raise ValueError(text) from error
    if day.year < 1800:  # it has no year
        raise ValueError(text)
    return str(day.date())


def area_reader(
    cells: Iterable[str], unit: str | None, decimal: str | None, heading: str, column: str
) -> Callable[[str], float]:
    """Return a function that converts a cell of this column to m², or raises ValueError.

    A cell's own unit wins over `unit`, and that over the one in the heading or in the other cells.
    """
    cells = set(cells)
    matches = (NUMBER.fullmatch(cell) for cell in cells if not EXPONENT.fullmatch(cell))
    numbers = {re.sub("[' ]", "", match[1]) for match in matches if match}
    units = [unit] if unit else _units_in(heading) or _units_in(" ".join(cells))
    if len(units) != 1 and any(NUMBER.fullmatch(c) and not _units_in(c) for c in cells):
        raise _ambiguous(column, "does not state the unit of its areas", "unit", list(UNITS))
    mark = {"point": ".", "comma": ","}.get(decimal or "") or _decimal_mark(numbers, units, column)

    def read(cell: str) -> float:
        if EXPONENT.fullmatch(cell):
            cell = f"{float(cell.replace(',', '.')):.4f}".replace(".", mark)
        match = NUMBER.fullmatch(cell)
        if not match or (match[2] and len(_units_in(match[2])) != 1):
            raise ValueError(cell)
        whole, _, fraction = re.sub("[' ]", "", match[1]).partition(mark)
        if not re.fullmatch(r"\d*([.,]\d{3})*", whole):
            raise ValueError(cell)
        value = float(f"{re.sub('[.,]', '', whole)}.{fraction}")
        return value * (M2_PER_FT2 if (_units_in(match[2]) or units) == ["ft2"] else 1)

    return read


def _units_in(text: str) -> list[str]:
    return [name for name, pattern in UNITS.items() if pattern.search(text)]


def _decimal_mark(numbers: set[str], units: list[str], column: str) -> str:
    doubtful, marks = set(filter(THOUSANDS.fullmatch, numbers)), set()
    for number in numbers - doubtful:
        if found := re.findall("[.,]", number):  # a mark that repeats separates thousands
            marks.add(found[-1] if found.count(found[-1]) == 1 else ".,".replace(found[-1], ""))
    if units == ["ft2"] and not marks:  # offices that measure in feet write 1,234 for thousands
        doubtful = {number for number in doubtful if "." in number}
    if len(marks) > 1 or (doubtful and not marks):
        example = min(doubtful or {number for number in numbers if "," in number})
        cause = f"has areas such as {example}, whose decimal mark may be a point or a comma"
        raise _ambiguous(column, cause, "decimal", ["point", "comma"])
    return marks.pop() if marks else "."


def _ambiguous(column: str, cause: str, key: str, choices: list[str]) -> RoofdiffError:
    options = " or ".join(f"`permit_format={{'{key}': '{choice}'}}`" for choice in choices)
    return RoofdiffError(column, cause, f"Pass {options}.")

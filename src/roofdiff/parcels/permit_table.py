"""A permit office's table: finding its columns, and its permits for the parcels of a layer."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, TypeVar

from roofdiff._support.tables import Sheet, read_sheets
from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.parcels.numbers import ParcelNumbers, is_number
from roofdiff.parcels.permit_cells import BLANK, TIME, area_reader, date_reader

T = TypeVar("T")
Cells = dict[str, list[str]]  # the column of each role of HEADINGS, and the rows' numbers as "line"

DIGIT, TOTAL = re.compile(r"\d"), re.compile(r"(?i)(grand |sub)?total\b|summe\b")
NO = "(id|no|nr|num|number|numb|nbr|ref|reference)"
# The usual headings of each column, best first, in lower case with only their letters and digits.
HEADINGS = {
    "parcel": (
        rf"(tax|assessors?)?(parcel|apn|pin|pid|folio|taxlot|flurstu?e?ck|parcelle|perceel){NO}?",
        rf"(tax|prop|property|lot|account){NO}|(?!.*(area|size|addr|owner))parcel.*{NO}",
    ),
    "number": (rf"(building)?permit{NO}?|aktenzeichen", rf"(record|case|application|file)?{NO}"),
    "date": (
        r"(permit)?(date(of)?)?(issued?|issuance|approved|approval|granted)(date|dt|on|at|year)?",
        r"(permit)?(date|datum|year)",
        r"(?!.*(expir|final|complet|clos|updat|inspect|status)).*(date|datum|applied|filed).*",
    ),
    "type": (
        r"(permit|work)?(type|kind|art|typ)(of(work|permit))?",
        r"(permit|work|record)?(class|category|type).*|work",
        r"(permit|work|project)?desc(ription)?(ofwork)?",
    ),
    "area": (
        r"(?!.*(lot|land|parcel|site|plan|code|name|exist|fee$))"
        r".*(area|size|sq(uare)?(f|m)|footage|fla?e?che|surface|m2|ft2).*|(total|new|gross)?g?sf",
    ),
    "status": (r"(permit|record|application|current)?status(current)?",),
}
CHOICES = {
    "unit": ("m2", "ft2"),
    "order": ("day-first", "month-first"),
    "decimal": ("point", "comma"),
}


class Row(NamedTuple):
    """A permit, as its table states it."""

    parcel: str  # as the parcel layer spells it
    number: str  # or else its place in the table, such as "row 7"
    date: str | None
    type: str | None
    area_m2: float | None
    status: str | None


@dataclass(frozen=True)
class PermitTable:
    path: Path
    format: dict[str, str]  # the columns and choices that the user stated
    rows: list[Row]  # those that match exactly one parcel
    is_dated: bool
    notes: list[str]

    @classmethod
    def read(
        cls,
        source: StrPath,
        parcels: ParcelNumbers,
        field: str | None,
        options: Mapping[str, str],
    ) -> "PermitTable":
        """Read a table, or raise RoofdiffError with the choices if any of it is ambiguous.

        `field` is the parcel column. `options` names other columns, and has any of CHOICES.
        """
        _check(options)
        path, named = Path(source).expanduser(), {**options, **({"parcel": field} if field else {})}

        def score(header: list[str]) -> float:
            roles = [role for role in HEADINGS if _candidates(role, header, named)]
            # Ties go to the row with the most words, which is the header of an unknown table.
            words = sum(any(map(str.isalpha, cell)) for cell in header)
            return 10 * ("parcel" in roles and words > 1) + len(roles) + words / 1000

        sheets = sorted(read_sheets(path, score), key=lambda sheet: -sheet.score)
        columns = _columns(path, sheets[0].header, named)
        # Further sheets with the same columns continue the table, as with one sheet a year.
        cells = _cells([s for s in sheets if set(columns.values()) <= set(s.header)], columns)
        rows, missed = _permits(path, cells, columns, options, parcels)
        if not rows and not missed:
            raise RoofdiffError(path, "lists no permit below its header", "Export it again.")
        if not rows:
            example = next(filter(DIGIT.search, cells["parcel"]), "it has no numbers")
            cause = (
                f'has no ID from the parcel layer in its column "{columns["parcel"]}" ({example})'
            )
            fix = "Set `permit_field` and `parcel_field` to columns that hold the same parcel IDs."
            raise RoofdiffError(path, cause, fix)
        used = ", ".join(f'{role} "{name}"' for role, name in columns.items())
        notes = [
            f"Permits are from {path.name}, with the columns {used}.",
            f"Permits that match no parcel: {missed['none']:,} of {len(rows) + missed.total():,}.",
        ]
        if count := missed["several"]:
            notes.append(f"Permits left out because they match several parcels: {count:,}.")
        return cls(path.resolve(), named, rows, any(row.date for row in rows), notes)


def _check(options: Mapping[str, str]) -> None:
    for key, value in options.items():
        if key not in HEADINGS and value not in CHOICES.get(key, ()):
            choices = [f"{name}={'|'.join(values)}" for name, values in CHOICES.items()]
            fix = f"Pass a column's name for {', '.join(HEADINGS)}; or {'; '.join(choices)}."
            raise RoofdiffError("`permit_format`", f"{key}={value} is unknown", fix)


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", heading).casefold())


def _candidates(role: str, header: list[str], named: Mapping[str, str]) -> list[str]:
    """Return the headings that fit a role best."""
    if role in named:
        alike = [name for name in header if name and _plain(name) == _plain(named[role])]
        return [named[role]] if named[role] and named[role] in header else alike
    free = [name for name in header if _plain(name) not in map(_plain, named.values())]
    fits = ([n for n in free if re.fullmatch(usual, _plain(n))] for usual in HEADINGS[role])
    return next(filter(None, fits), [])


def _columns(path: Path, header: list[str], named: Mapping[str, str]) -> dict[str, str]:
    """Return the heading of each role that the table has."""
    columns = {}
    for role in HEADINGS:
        found = _candidates(role, header, named)
        if len(found) == 1:
            columns[role] = found[0]
        elif found or role == "parcel" or named.get(role):
            cause = (
                f"has {'several columns that could be' if found else 'no column recognised as'} "
            )
            cause += f'"{named[role]}"' if named.get(role) else f"the permit's {role}"
            option = "permit_field" if role == "parcel" else f"permit_format={{'{role}': 'NAME'}}"
            choices = ", ".join(f'"{name}"' for name in found or header if name) or "it has none"
            raise RoofdiffError(path, cause, f"Set `{option}` to one of its columns: {choices}.")
    return columns


def _cells(sheets: list[Sheet], columns: Mapping[str, str]) -> Cells:
    rows = list[tuple[object, ...]]()
    for header, _, numbered in sheets:
        # The padding fills short rows, and its last cell stands for a column that the table lacks.
        pick = itemgetter(*[header.index(columns[r]) if r in columns else -1 for r in HEADINGS])
        padding = [""] * len(header)
        rows += [(line, *pick([*row, *padding])) for line, row in numbered]
    roles = enumerate(["line", *HEADINGS])
    return {role: list(map(_text, map(itemgetter(n), rows))) for n, role in roles}


def _text(cell: object) -> str:
    if isinstance(cell, float):  # with an even number of decimals, none look like thousands
        return f"{cell:.0f}" if cell.is_integer() else f"{cell:.4f}"
    return unicodedata.normalize("NFKC", str(cell)).strip()


def _permits(
    path: Path,
    cells: Cells,
    columns: Mapping[str, str],
    options: Mapping[str, str],
    parcels: ParcelNumbers,
) -> tuple[list[Row], Counter[str]]:
    """Return the permits that match one parcel, and count those that match "none" or "several"."""
    subject = {role: f'{path}, column "{columns.get(role)}"' for role in HEADINGS}
    cells["date"] = [TIME.sub("", cell) for cell in cells["date"]]

    def checked(role: str, reader: Callable[[str], T]) -> Callable[[str], T | None]:
        def read(cell: str) -> T | None:
            try:
                return None if BLANK.fullmatch(cell) else reader(cell)
            except ValueError as error:
                line = cells["line"][cells[role].index(cell)]
                cause = f'has "{cell}" in row {line}, which cannot be read as the permit\'s {role}'
                fix = f"Correct it, or pass `permit_format={{'{role}': ''}}` to ignore the column."
                raise RoofdiffError(subject[role], cause, fix) from error

        return cache(read)

    unit, decimal, heading = options.get("unit"), options.get("decimal"), columns.get("area", "")
    as_date = checked("date", date_reader(cells["date"], options.get("order"), subject["date"]))
    as_area = checked("area", area_reader(cells["area"], unit, decimal, heading, subject["area"]))
    rows, missed, find = [], Counter[str](), cache(parcels.find)
    for line, parcel, number, day, kind, area, status in zip(*cells.values(), strict=True):
        if len(found := find(parcel)) == 1 and is_number(found[0]):
            number = number.removesuffix(".0") or f"row {line}"  # it may have been saved as a float
            stated = as_date(day), kind or None, as_area(area) or None, status or None
            rows.append(Row(found[0], number, *stated))
        elif DIGIT.search(parcel + number + day) and not any(map(TOTAL.match, (parcel, number))):
            # So it is no empty row, row of units or totals, or repeated header.
            missed["several" if found[1:] else "none"] += 1
    return list(dict.fromkeys(rows)), missed

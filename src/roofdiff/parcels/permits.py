"""The run's `permits` table, and whether each change is permitted."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from roofdiff._support.dates import first_day, last_day
from roofdiff.buildings.geopackage import Feature, GeoPackage
from roofdiff.geo.gpkg import has_table
from roofdiff.kinds import Permitted
from roofdiff.parcels import totals
from roofdiff.parcels.permit_table import PermitTable

TABLE = "permits"
NOTE_OPENING = "Permits "  # of every note that describes a table
YEARS_VALID = 5  # a permit may be issued this long before the before image
# A change exceeds its permits from this multiple of their area, plus this margin. That allows for
# eaves, which a floor area leaves out, and for the error of an outline.
EXCESS_FACTOR, EXCESS_M2 = 1.5, 10
# Words in a permit's type. One that also BUILDS is for construction, whatever else it is for.
DEMOLISHES = r"demol|\bdemo?\b|\braz(e|ing)|wreck|tear.?down|abbruch|abriss|sloop"
TRADES = r"electri|plumb|mechanical|hvac|re-?roof|^roof(ing)?$|fence|\bsigns?\b|solar|water heater"
BUILDS = (
    r"re-?build|reconstruct|addition|carport|neubau|(and|&|,) (build|construct|erect)\b"
    r"|new (house|home|dwell|build|constr|garage|sf)"
)
INCLUDED_WORK = r"\b(with\b|w/|incl).*"  # "garage with electrical" is no permit for a trade
VOID = r"(?i)denied|reject|refused|withdr|void|cancel|revoked|abgelehnt"  # words in its status


class Permit(NamedTuple):
    parcel: str
    number: str
    date: str | None
    type: str | None
    area_m2: float | None
    status: str | None
    covers: str  # "any" change, or only a "demolition"
    excluded: str | None  # why it covers no change of this run


def store_permits(layers: GeoPackage, table: PermitTable, dates: Sequence[str | None]) -> list[str]:
    """Replace the file's permits, and return notes. `dates` are those of the run's two inputs."""
    earlier, later = dates
    start = f"{int(earlier[:4]) - YEARS_VALID:04}{first_day(earlier)[4:]}" if earlier else ""

    @cache
    def untimely(day: str | None) -> str | None:
        if not day:
            return "no date of issue" if table.is_dated else None
        if last_day(day) < start:
            return "issued too early"
        return "issued after the image" if later and first_day(day) > last_day(later) else None

    def permits() -> Iterator[tuple[object, ...]]:
        scope = cache(_scope)
        for row in table.rows:
            covers, excluded = scope(row.type or "", row.status or "")
            yield *row, covers, excluded or untimely(row.date)

    database = layers.database
    database.execute(f"DROP TABLE IF EXISTS {TABLE}")
    database.execute(
        f"""CREATE TABLE {TABLE} (id INTEGER PRIMARY KEY NOT NULL, parcel TEXT, number TEXT,
        date TEXT, type TEXT, area_m2 REAL, status TEXT, covers TEXT, excluded TEXT)"""
    )
    database.executemany(f"INSERT INTO {TABLE} VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", permits())
    database.execute(f"CREATE INDEX {totals.PERMITS_INDEX} ON {TABLE} (parcel)")
    query = "INSERT OR IGNORE INTO gpkg_contents (table_name, data_type) VALUES (?, 'attributes')"
    database.execute(query, [TABLE])

    query = f"SELECT excluded, count(*) FROM {TABLE} WHERE excluded NOT NULL GROUP BY 1"
    reasons = "; ".join(f"{count:,} {reason}" for reason, count in database.execute(query))
    notes = [*table.notes, *([f"Permits that do not count: {reasons}."] if reasons else [])]
    if "permitted" in layers.users_columns:
        notes.append(
            "The buildings layer already has a column of yours named permitted, "
            "so it was not overwritten."
        )
    if table.is_dated and not later:
        notes.append("Permits of any date count, because the images have no stated dates.")
    return notes


def _scope(kind: str, status: str) -> tuple[str, str | None]:
    """Return a permit's `covers` and `excluded`, as far as its type and status decide them."""
    kind = kind.casefold()
    builds, demolishes = re.search(BUILDS, kind), re.search(DEMOLISHES, kind)
    covers = "demolition" if demolishes and not builds else "any"
    if re.search(VOID, status):
        return covers, "denied, withdrawn or void"
    is_trade = re.search(TRADES, re.sub(INCLUDED_WORK, "", kind)) and not (builds or demolishes)
    return covers, "not for building work" if is_trade else None


def has_permits(layers: GeoPackage) -> bool:
    return has_table(layers.database, totals.PERMITS_INDEX)


def permits_of(layers: GeoPackage, parcel: str | None) -> list[Permit]:
    """Return the permits of a parcel and of any that are stacked with it, newest first."""
    if parcel is None or not has_permits(layers):
        return []
    labels = [parcel, *totals.stacked_with(layers, parcel)]
    query = f"""SELECT {", ".join(Permit._fields)} FROM {TABLE}
        WHERE parcel IN ({", ".join("?" * len(labels))}) ORDER BY date DESC, id"""
    return [Permit(*row) for row in layers.database.execute(query, labels)]


def match_permits(layers: GeoPackage, parcels: Iterable[str | None] | None = None) -> None:
    """Set `permitted` and `permit_ids` for the changes on these parcels, or on all."""
    if not has_permits(layers):
        return
    where, labels = "1", list({*(parcels or ())} - {None})
    if parcels is not None:  # changes on no parcel may be many, and do not affect each other
        unmatched = "parcel IS NULL AND permitted IS NOT 'no'"
        where = f"parcel IN ({', '.join('?' * len(labels))}) OR {unmatched}"
    by_parcel: dict[str | None, list[Feature]] = {}
    for change in layers.buildings(where, labels):
        by_parcel.setdefault(change.parcel, []).append(change._replace(outline=None))
    for parcel, changes in by_parcel.items():
        valid = [permit for permit in permits_of(layers, parcel) if not permit.excluded]
        _match(layers, [c for c in changes if c.change == "demolished"], valid)
        for_building = [permit for permit in valid if permit.covers == "any"]
        _match(layers, [c for c in changes if c.change != "demolished"], for_building)


def _match(layers: GeoPackage, changes: list[Feature], permits: list[Permit]) -> None:
    """Share the permitted area among the changes, largest first. Rejected ones use none of it."""
    numbers = ", ".join(dict.fromkeys(permit.number for permit in permits)) or None
    left = sum(permit.area_m2 or float("inf") for permit in permits)
    for change in sorted(changes, key=lambda change: -change.area_m2):
        fits = change.area_m2 < EXCESS_FACTOR * left + EXCESS_M2
        permitted: Permitted = "yes" if fits else "exceeds"
        if not permits:
            permitted = "no"
        elif permitted == "yes" and change.status != "rejected":
            left = max(left - change.area_m2, 0)
        if (change.permitted, change.permit_ids) != (permitted, numbers):
            layers.update(change.id, {"permitted": permitted, "permit_ids": numbers})


def keep_permits_of_changes(layers: GeoPackage) -> None:
    """Delete the permits of parcels that have no change, which an export should not pass on."""
    if has_permits(layers):
        labels = {label for (label,) in layers.database.execute("SELECT parcel FROM buildings")}
        labels |= {other for label in labels for other in totals.stacked_with(layers, label)}
        layers.database.create_function("has_change", 1, labels.__contains__)
        layers.database.execute(f"DELETE FROM {TABLE} WHERE NOT has_change(parcel)")

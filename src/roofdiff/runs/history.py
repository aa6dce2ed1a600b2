"""The history of a review, in the GeoPackage: who changed what and when, and how to undo it.

A step is one action of a reviewer. It has a row for each feature that it touched, with the fields
that changed as JSON, before and after. Undoing a step is another step.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple

import shapely

from roofdiff.buildings.geopackage import GeoPackage
from roofdiff.errors import ConflictError
from roofdiff.geo.gpkg import Table, from_blobs, has_table

TABLE = "history"
STACKS = "gpkgext_roofdiff_undo_stacks"  # of the review page's tabs. GDAL hides this prefix
COLUMNS = "run, step, time, reviewer, action, layer, feature, before, after"

Row = dict[str, Any]  # its outline, `geom`, and any other bytes are in hexadecimal


class Change(NamedTuple):
    """The fields of one feature that a step changed. None stands for no feature."""

    layer: str
    feature: int
    before: Row | None
    after: Row | None

    @property
    def moves_outline(self) -> bool:
        return not (self.before and self.after) or "geom" in self.before


class Step(GeoPackage):
    """A GeoPackage that keeps each feature's state from before the step first changed it."""

    def __init__(self, layers: GeoPackage, run: str, reviewer: str) -> None:
        vars(self).update(vars(layers))
        self.reviewer, self.time = reviewer, datetime.now(UTC).isoformat(timespec="milliseconds")
        self.run = run
        self.remarks: list[str] = []  # sentences that tell the reviewer of its side effects
        self.earlier: dict[tuple[str, int], Row | None] = {}
        self.number: int | None = None  # set when it is recorded, if it changed anything

    @property
    def signature(self) -> dict[str, object]:
        return {"reviewer": self.reviewer, "reviewed_at": self.time}

    @property
    def touched(self) -> list[int]:
        """The IDs of the buildings that it has changed so far."""
        return [number for layer, number in self.earlier if layer == "buildings"]

    @property
    def reshaped(self) -> list[int]:
        """The IDs of the buildings that it has added, deleted or given another outline."""
        rows = ((n, self.earlier["buildings", n], self.row("buildings", n)) for n in self.touched)
        return [n for n, was, now in rows if not (was and now) or was["geom"] != now["geom"]]

    def insert(self, layer: str, outline: shapely.Polygon, fields: Mapping[str, object]) -> int:
        number = super().insert(layer, outline, fields)
        self.earlier.setdefault((layer, number), None)
        return number

    def update(
        self, number: int, fields: Mapping[str, object], outline: shapely.Polygon | None = None
    ) -> None:
        self._remember("buildings", number)
        super().update(number, fields, outline)

    def delete(self, layer: str, number: int) -> None:
        self._remember(layer, number)
        super().delete(layer, number)

    def undo(self, number: int) -> None:
        """Revert a step. Buildings changed since are skipped if the step only set attributes.

        Raises ConflictError if none can be reverted, or if only part of a geometry edit can.
        """
        changes = self._changes(number)
        intact = list(filter(self.is_intact, changes))
        skipped = len(changes) - len(intact)
        if not intact or (skipped and any(change.moves_outline for change in changes)):
            cause = "cannot be undone, because its building has since been changed elsewhere"
            raise ConflictError("That step", cause, "Undo again to revert the step before it.")
        self.revert(intact)
        if skipped:
            self.remarks.append(
                f"{skipped:,} building(s) have since been changed elsewhere, and were not reverted."
            )

    def cuts_made_by(self, building: int) -> Iterator[list[Change]]:
        """Yield the changes to its neighbours' outlines from each drawing of it, latest first."""
        # A step puts its time on the building that it draws, and on none of the neighbours.
        query = f"""SELECT step FROM {TABLE} WHERE action = 'draw' AND layer = 'buildings'
            AND feature = ? AND instr(after, time) ORDER BY id DESC"""
        for (number,) in self.database.execute(query, (building,)).fetchall():
            yield [c for c in self._changes(number) if c.feature != building and c.moves_outline]

    def is_intact(self, change: Change) -> bool:
        """Return whether a feature still has the values that a change gave it."""
        row, expected = self.row(change.layer, change.feature), change.after
        return row == expected or bool(row and expected and expected.items() <= row.items())

    def revert(self, changes: Iterable[Change]) -> None:
        for layer, key, before, after in changes:
            self._remember(layer, key)
            self._restore(Table(self.database, layer), key, before, exists=after is not None)

    def earlier_outlines(self) -> list[shapely.Polygon]:
        """Return the outlines that the step's buildings had before it."""
        rows = (row for (layer, _), row in self.earlier.items() if layer == "buildings" and row)
        outlines = self.in_pixels([bytes.fromhex(row["geom"] or "") for row in rows])
        return [outline for outline in outlines if outline.area]

    def row(self, layer: str, number: int) -> Row | None:
        cursor = self.database.execute(f"SELECT * FROM {layer} WHERE fid = ?", (number,))
        if (values := cursor.fetchone()) is None:
            return None
        row = dict(zip((column[0] for column in cursor.description), values, strict=True))
        return {name: v.hex() if isinstance(v, bytes) else v for name, v in row.items()}

    def _changes(self, number: int) -> list[Change]:
        query = f"SELECT layer, feature, before, after FROM {TABLE} WHERE run = ? AND step = ?"
        rows = self.database.execute(f"{query} ORDER BY id", (self.run, number)).fetchall()
        return [Change(layer, key, json.loads(a), json.loads(b)) for layer, key, a, b in rows]

    def _restore(self, table: Table, number: int, row: Row | None, exists: bool) -> None:
        if row is None:
            return table.delete(number)
        binary = {table.geometry, *(n for n, kind in table.columns().items() if "BLOB" in kind)}
        row = row | {name: bytes.fromhex(row[name]) for name in binary if row.get(name)}
        if exists:
            return table.update(number, row)
        table.insert(from_blobs([row["geom"]])[0], row)

    def _remember(self, layer: str, number: int) -> None:
        if (layer, number) not in self.earlier:
            self.earlier[layer, number] = self.row(layer, number)


@contextmanager
def recorded(layers: GeoPackage, run: str, reviewer: str, action: str) -> Iterator[Step]:
    """Yield a Step. Changes made through it enter the history together when the block ends."""
    create(database := layers.database)
    yield (step := Step(layers, run, reviewer))
    number = latest_step(database) + 1
    for (layer, key), before in step.earlier.items():
        after = step.row(layer, key)
        if before and after:
            names = [name for name in after if before[name] != after[name]]
            before, after = ({name: row[name] for name in names} for row in (before, after))
        if before != after:
            facts = run, number, step.time, reviewer, action, layer, key
            _append(database, (*facts, json.dumps(before), json.dumps(after)))
            step.number = number


def latest_step(database: sqlite3.Connection) -> int:
    row = database.execute(f"SELECT step FROM {TABLE} ORDER BY id DESC LIMIT 1").fetchone()
    return row[0] if row else 0


def first_run(database: sqlite3.Connection) -> str | None:
    """Return the ID of the run in which the review began, if it has."""
    query = f"SELECT run FROM {TABLE} ORDER BY id LIMIT 1"
    row = has_table(database, TABLE) and database.execute(query).fetchone()
    return row[0] if row else None


def deleted(database: sqlite3.Connection) -> set[int]:
    """Return the IDs of the buildings that a step merged away or removed. None is reused."""
    if not has_table(database, TABLE):
        return set()
    query = f"SELECT feature, after FROM {TABLE} WHERE layer = 'buildings' ORDER BY id"
    latest = dict(database.execute(query))
    return {number for number, after in latest.items() if after == "null"}


def create(database: sqlite3.Connection) -> None:
    """Create the history table if it is missing, and list it in the GeoPackage's contents."""
    if not has_table(database, TABLE):
        database.execute(
            f"""CREATE TABLE {TABLE} (id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, run TEXT,
            step INTEGER, time TEXT, reviewer TEXT, action TEXT, layer TEXT, feature INTEGER,
            before TEXT, after TEXT)"""
        )
        query = "INSERT INTO gpkg_contents (table_name, data_type) VALUES (?, 'attributes')"
        database.execute(query, (TABLE,))


def copy(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    if has_table(source, TABLE):
        create(target)
        for row in source.execute(f"SELECT {COLUMNS} FROM {TABLE} ORDER BY id"):
            _append(target, row)


def drop(database: sqlite3.Connection) -> None:
    database.execute(f"DROP TABLE IF EXISTS {TABLE}")
    database.execute(f"DROP TABLE IF EXISTS {STACKS}")
    database.execute("DELETE FROM gpkg_contents WHERE table_name = ?", (TABLE,))


def _append(database: sqlite3.Connection, row: tuple[object, ...]) -> None:
    database.execute(f"INSERT INTO {TABLE} ({COLUMNS}) VALUES ({', '.join('?' * len(row))})", row)

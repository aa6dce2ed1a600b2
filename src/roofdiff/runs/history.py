"""The history of a review, in the GeoPackage: who changed what and when, and how to undo it.

A step is one action of a reviewer. It has a row for each feature that it touched, with the fields
that changed as JSON, before and after. Undoing a step is another step.
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import shapely

from roofdiff.buildings.geopackage import GeoPackage
from roofdiff.errors import ConflictError
from roofdiff.geo.gpkg import Table, from_blobs, has_table

TABLE = "history"
COLUMNS = "run, step, time, reviewer, action, layer, feature, before, after"

Row = dict[str, Any]  # its outline, `geom`, and any other bytes are in hexadecimal


class Step(GeoPackage):
    """A GeoPackage that keeps each feature's state from before the step first changed it."""

    def __init__(self, layers: GeoPackage, reviewer: str) -> None:
        vars(self).update(vars(layers))
        self.reviewer, self.time = reviewer, datetime.now(UTC).isoformat(timespec="milliseconds")
        self.earlier: dict[tuple[str, int], Row | None] = {}
        self.number: int | None = None  # set when it is recorded, if it changed anything

    @property
    def signature(self) -> dict[str, object]:
        return {"reviewer": self.reviewer, "reviewed_at": self.time}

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

    def undo(self, run: str, number: int) -> None:
        """Revert a step. Buildings changed since are skipped if the step only set attributes.

        Raises ConflictError if none can be reverted, or if only part of a geometry edit can.
        """
        query = f"SELECT layer, feature, before, after FROM {TABLE} WHERE run = ? AND step = ?"
        rows = self.database.execute(query, (run, number)).fetchall()
        changes = [(layer, key, json.loads(a), json.loads(b)) for layer, key, a, b in rows]
        intact = [change for change in changes if self._is_as(*change[:2], change[3])]
        moves_outlines = any(not (a and b) or "geom" in a for *_, a, b in changes)
        if not intact or (moves_outlines and len(intact) < len(changes)):
            cause = "cannot be taken back, as its building has been changed elsewhere since"
            raise ConflictError("That step", cause, "The one before it is next.")
        for layer, key, before, after in intact:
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

    def _is_as(self, layer: str, number: int, expected: Row | None) -> bool:
        row = self.row(layer, number)
        return row == expected or bool(row and expected and expected.items() <= row.items())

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
    yield (step := Step(layers, reviewer))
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
    database.execute("DELETE FROM gpkg_contents WHERE table_name = ?", (TABLE,))


def _append(database: sqlite3.Connection, row: tuple[object, ...]) -> None:
    database.execute(f"INSERT INTO {TABLE} ({COLUMNS}) VALUES ({', '.join('?' * len(row))})", row)

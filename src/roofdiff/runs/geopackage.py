"""buildings.gpkg as the SQLite file that it is. Review decisions live in it, and nowhere else."""

import sqlite3
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from roofdiff.errors import RoofdiffError
from roofdiff.geo.grid import Grid
from roofdiff.kinds import Kind, Scope

FORMAT_VERSION = 2  # version 1 had no `scope`
BOXES_MEET = "maxx >= ? AND maxy >= ? AND minx <= ? AND miny <= ?"  # in the spatial index
BATCH = 10_000
NOT_REJECTED = "status IS NOT 'rejected'"
DECIDED = "status IS NOT 'unreviewed' OR change IS NOT detected OR source IS NOT 'model'"
# A feature that was added in a GIS may have nothing but its outline.
COLUMNS = """fid, geom,
    CASE WHEN change IN ('new', 'demolished') THEN change ELSE 'changed' END,
    coalesce(area_m2, 0), confidence, coalesce(status, 'accepted'), coalesce(source, 'drawn'),
    detected, parcel"""


class Feature(NamedTuple):
    """A row of the `buildings` layer."""

    id: int
    outline: shapely.Polygon  # in the grid's pixels
    change: Kind
    area_m2: float
    confidence: float | None
    status: str
    source: str
    detected: str | None  # the kind that the model gave it
    parcel: str | None
    scope: Scope | None


@dataclass(frozen=True)
class GeoPackage:
    database: sqlite3.Connection
    grid: Grid

    def batches(self, where: str = "1", values: Sequence[object] = ()) -> Iterator[list[Feature]]:
        query = f"SELECT {COLUMNS}, {self._scope} FROM buildings WHERE geom NOT NULL AND ({where})"
        cursor = self.database.execute(query, values)
        while rows := cursor.fetchmany(BATCH):
            shapes = self._in_pixels([row[1] for row in rows])
            yield [Feature(row[0], s, *row[2:]) for row, s in zip(rows, shapes, strict=True)]

    def buildings(self, where: str = "1", values: Sequence[object] = ()) -> Iterator[Feature]:
        return (feature for batch in self.batches(where, values) for feature in batch)

    def near(self, shape: shapely.Geometry) -> tuple[str, tuple[float, ...]]:
        """A condition for the buildings whose boxes meet that of a shape, and its values."""
        bounds = shapely.transform(shape, self.grid.to_map).bounds
        return f"fid IN (SELECT id FROM rtree_buildings_geom WHERE {BOXES_MEET})", bounds

    def checked(self) -> dict[int, shapely.Polygon]:
        rows = self.database.execute("SELECT fid, geom FROM checked WHERE geom NOT NULL").fetchall()
        return dict(zip((r[0] for r in rows), self._in_pixels([r[1] for r in rows]), strict=True))

    def insert(self, layer: str, outline: shapely.Polygon, fields: Mapping[str, object]) -> int:
        shape = shapely.orient_polygons(shapely.transform(outline, self.grid.to_map))
        (crs,) = self.database.execute(
            """UPDATE gpkg_contents SET
                min_x = min(coalesce(min_x, :0), :0), min_y = min(coalesce(min_y, :1), :1),
                max_x = max(coalesce(max_x, :2), :2), max_y = max(coalesce(max_y, :3), :3)
            WHERE table_name = :layer RETURNING srs_id""",
            {"layer": layer} | {str(index): edge for index, edge in enumerate(shape.bounds)},
        ).fetchone()
        row = {"geom": struct.pack("<2sBBi", b"GP", 0, 1, crs) + shape.wkb, **fields}
        places = ", ".join(f":{name}" for name in row)
        query = f"INSERT INTO {layer} ({', '.join(row)}) VALUES ({places})"
        number = self.database.execute(query, row).lastrowid or 0
        if layer == "buildings":
            self.update(number, {"id": number})
        return number

    def update(self, number: int, fields: Mapping[str, object]) -> None:
        settings = ", ".join(f"{name} = ?" for name in fields)
        query = f"UPDATE buildings SET {settings} WHERE fid = ?"
        self.database.execute(query, (*fields.values(), number))

    def delete(self, layer: str, number: int) -> None:
        self.database.execute(f"DELETE FROM {layer} WHERE fid = ?", (number,))

    def keep_only(self, statuses: Sequence[str]) -> None:
        places = ", ".join("?" * len(statuses))
        query = f"DELETE FROM buildings WHERE coalesce(status, 'accepted') NOT IN ({places})"
        self.database.execute(query, statuses)

    def copy_to(self, path: Path) -> None:
        """Copy through SQLite, which also sees the edits in an open GIS's journal."""
        with closing(sqlite3.connect(path)) as copy:
            self.database.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")

    @cached_property
    def _scope(self) -> str:
        columns = self.database.execute("SELECT name FROM pragma_table_info('buildings')")
        return "scope" if ("scope",) in columns.fetchall() else "NULL"

    def _in_pixels(self, blobs: list[bytes]) -> list[shapely.Polygon]:
        shapes = shapely.from_wkb(np.array([_wkb(blob) for blob in blobs], object))
        return list(shapely.transform(shapes, self.grid.to_pixels))


@contextmanager
def opened(path: Path, grid: Grid, writing: bool = False) -> Iterator[GeoPackage]:
    """Open the file for one transaction, which is on disk when the `with` block ends."""
    address = f"{path.absolute().as_uri()}?mode=rw"
    with closing(sqlite3.connect(address, timeout=10, isolation_level=None, uri=True)) as database:
        # The triggers of the spatial index call these.
        database.create_function("ST_IsEmpty", 1, lambda blob: blob and bool(blob[3] & 16))
        for side, name in enumerate(("ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY")):
            database.create_function(name, 1, partial(_edge, side))
        database.execute("PRAGMA synchronous = EXTRA")
        database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        yield GeoPackage(database, grid)
        database.execute("COMMIT")


def unreadable(path: Path, error: Exception) -> RoofdiffError:
    fix = "Close it in any GIS that is editing it. If it is damaged or not a run's, move it away."
    return RoofdiffError(path, f"cannot be used as a layer of buildings ({error})", fix)


def _wkb(blob: bytes) -> bytes:
    envelope = (0, 32, 48, 48, 64)[blob[3] >> 1 & 7]
    return blob[8 + envelope :]


def _edge(side: int, blob: bytes) -> Any:
    return shapely.from_wkb(_wkb(blob)).bounds[side]

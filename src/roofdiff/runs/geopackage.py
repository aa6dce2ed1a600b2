"""buildings.gpkg as the SQLite file that it is. Review decisions live in it, and nowhere else."""

import sqlite3
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from roofdiff.errors import RoofdiffError
from roofdiff.geo.grid import Grid
from roofdiff.kinds import Kind, Scope

FORMAT_VERSION = 2
BOXES_MEET = "maxx >= ? AND maxy >= ? AND minx <= ? AND miny <= ?"  # in the spatial index
BATCH = 10_000
FIELDS = {
    "fid",
    "geom",
    "id",
    "change",
    "area_m2",
    "confidence",
    "status",
    "source",
    "detected",
    "parcel",
    "scope",
}
# A copy of the outlines, by which edits in a GIS are noticed. GDAL lists no table with this prefix.
AS_WRITTEN = "gpkgext_roofdiff_as_written"

# A GIS lets people type anything, and a feature that was added there may have only its outline.
SOURCE = "coalesce(source, 'drawn')"
STATUS = f"""coalesce(nullif(lower(trim(status)), ''),
    CASE {SOURCE} WHEN 'drawn' THEN 'accepted' ELSE 'unreviewed' END)"""
CHANGE = """CASE WHEN lower(trim(change)) IN ('new', 'demolished') THEN lower(trim(change))
    ELSE 'changed' END"""
NOT_REJECTED = f"{STATUS} != 'rejected'"
COLUMNS = (
    f"fid, geom, {CHANGE}, coalesce(area_m2, 0), confidence, {STATUS}, {SOURCE}, detected, parcel"
)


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


class GeoPackage:
    """An open file. Shapes come and go in the pixels of the run's grid."""

    def __init__(self, database: sqlite3.Connection, grid: Grid) -> None:
        self.database = database
        # Version 1 had no `scope`, and its y pointed down over plain images.
        is_current = "scope" in self.columns()
        self.grid, self._scope = (grid.for_gis(), "scope") if is_current else (grid, "NULL")

    def columns(self) -> dict[str, str]:
        """The names and types of the fields of `buildings`."""
        return dict(self.database.execute("SELECT name, type FROM pragma_table_info('buildings')"))

    def batches(self, where: str = "1", values: Sequence[object] = ()) -> Iterator[list[Feature]]:
        """The buildings that an SQL condition selects, apart from any with no outline."""
        query = f"SELECT {COLUMNS}, {self._scope} FROM buildings WHERE geom NOT NULL AND ({where})"
        cursor = self.database.execute(query, values)
        while rows := cursor.fetchmany(BATCH):
            shapes = self.in_pixels([row[1] for row in rows])
            both = zip(rows, shapes, strict=True)
            if batch := [Feature(row[0], shape, *row[2:]) for row, shape in both if shape.area]:
                yield batch

    def fields_of(self, number: int) -> dict[str, object]:
        """A building's row, with the user's own columns, and without its key and outline."""
        cursor = self.database.execute("SELECT * FROM buildings WHERE fid = ?", (number,))
        row = zip((column[0] for column in cursor.description), cursor.fetchone(), strict=True)
        return {name: value for name, value in row if name not in ("fid", "geom", "id")}

    def buildings(self, where: str = "1", values: Sequence[object] = ()) -> Iterator[Feature]:
        return (feature for batch in self.batches(where, values) for feature in batch)

    def near(self, shape: shapely.Geometry) -> tuple[str, tuple[float, ...]]:
        """A condition for the buildings whose boxes meet that of a shape, and its values."""
        bounds = shapely.transform(shape, self.grid.to_map).bounds
        return f"fid IN (SELECT id FROM rtree_buildings_geom WHERE {BOXES_MEET})", bounds

    def checked(self) -> dict[int, shapely.Polygon]:
        rows = self.database.execute("SELECT fid, geom FROM checked WHERE geom NOT NULL").fetchall()
        return dict(zip((r[0] for r in rows), self.in_pixels([r[1] for r in rows]), strict=True))

    def insert(self, layer: str, outline: shapely.Polygon, fields: Mapping[str, object]) -> int:
        shape = shapely.orient_polygons(shapely.transform(outline, self.grid.to_map))
        west, south, east, north = shape.bounds
        self.database.execute(
            """UPDATE gpkg_contents SET
                min_x = min(coalesce(min_x, :w), :w), min_y = min(coalesce(min_y, :s), :s),
                max_x = max(coalesce(max_x, :e), :e), max_y = max(coalesce(max_y, :n), :n)
            WHERE table_name = :layer""",
            {"layer": layer, "w": west, "s": south, "e": east, "n": north},
        )
        query = "SELECT srs_id FROM gpkg_contents WHERE table_name = ?"
        (crs,) = self.database.execute(query, (layer,)).fetchone()
        row = {"geom": struct.pack("<2sBBi", b"GP", 0, 1, crs) + shape.wkb, **fields}
        columns, places = ", ".join(map(quoted, row)), ", ".join("?" * len(row))
        query = f"INSERT INTO {layer} ({columns}) VALUES ({places})"
        number = self.database.execute(query, list(row.values())).lastrowid or 0
        if layer == "buildings":
            self.update(number, {"id": number})
        return number

    def update(self, number: int, fields: Mapping[str, object]) -> None:
        settings = ", ".join(f"{quoted(name)} = ?" for name in fields)
        query = f"UPDATE buildings SET {settings} WHERE fid = ?"
        self.database.execute(query, (*fields.values(), number))

    def delete(self, layer: str, number: int) -> None:
        self.database.execute(f"DELETE FROM {layer} WHERE fid = ?", (number,))

    def statuses(self, where: str = "1") -> dict[str, int]:
        """How many buildings have each status."""
        query = f"SELECT {STATUS}, count(*) FROM buildings WHERE {where} GROUP BY 1"
        return dict(self.database.execute(query))

    def keep_only(self, statuses: Sequence[str]) -> None:
        places = ", ".join("?" * len(statuses))
        self.database.execute(f"DELETE FROM buildings WHERE {STATUS} NOT IN ({places})", statuses)

    def copy_to(self, path: Path) -> None:
        """Copy through SQLite, which also sees the edits in an open GIS's journal."""
        with closing(sqlite3.connect(path)) as copy:
            self.database.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")

    def in_pixels(self, blobs: list[bytes]) -> list[shapely.Polygon]:
        shapes = shapely.from_wkb(np.array([_wkb(blob) for blob in blobs], object))
        return list(shapely.transform(shapes, self.grid.to_pixels))


@contextmanager
def opened(path: Path, grid: Grid, writing: bool = False) -> Iterator[GeoPackage]:
    """Open the file for one transaction, which is on disk when the `with` block ends."""
    if not path.is_file():  # SQLite would create it
        raise sqlite3.OperationalError("no such file")
    with closing(sqlite3.connect(path, timeout=10, isolation_level=None)) as database:
        # The triggers of the spatial index call these.
        database.create_function("ST_IsEmpty", 1, lambda blob: blob and bool(blob[3] & 16))
        for side, name in enumerate(("ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY")):
            database.create_function(name, 1, partial(_edge, side))
        database.execute("PRAGMA synchronous = EXTRA")
        database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        yield GeoPackage(database, grid)
        database.execute("COMMIT")


def quoted(name: str) -> str:
    """A column's name, as SQL."""
    return '"' + name.replace('"', '""') + '"'


def unreadable(path: Path, error: Exception) -> RoofdiffError:
    fix = "Close it in any GIS that is editing it. If it is damaged or not a run's, move it away."
    return RoofdiffError(path, f"cannot be used as a layer of buildings ({error})", fix)


def _wkb(blob: bytes) -> bytes:
    envelope = (0, 32, 48, 48, 64)[blob[3] >> 1 & 7]
    return blob[8 + envelope :]


def _edge(side: int, blob: bytes) -> Any:
    return shapely.from_wkb(_wkb(blob)).bounds[side]

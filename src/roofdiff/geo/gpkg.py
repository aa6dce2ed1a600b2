"""A GeoPackage as the SQLite file that it is, for edits in place that pyogrio cannot make."""

import sqlite3
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from roofdiff.geo.grid import parsed, reproject

BATCH = 10_000
VERSION = {"VERSION": "1.2"}  # older GIS releases warn about later versions
OWN_CRS = 200_000  # the number that a CRS with no EPSG code is given


@contextmanager
def connected(path: Path, writing: bool = False) -> Iterator[sqlite3.Connection]:
    """Open the file for one transaction, which is on disk when the `with` block ends."""
    if not path.is_file():  # SQLite would create it
        raise sqlite3.OperationalError("no such file")
    with closing(sqlite3.connect(path, timeout=10, isolation_level=None)) as database:
        add_spatial_functions(database)
        database.execute("PRAGMA synchronous = EXTRA")
        database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        yield database
        database.execute("COMMIT")


def add_spatial_functions(database: sqlite3.Connection) -> None:
    """The triggers of the spatial index call these."""
    database.create_function("ST_IsEmpty", 1, lambda blob: blob and bool(blob[3] & 16))
    for side, name in enumerate(("ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY")):
        database.create_function(name, 1, partial(_edge, side))


def vacuum(path: Path) -> None:
    """Rewrite the file, or what was deleted would travel in its free pages."""
    with closing(sqlite3.connect(path)) as database:
        database.execute("VACUUM")


def quoted(name: str) -> str:
    """A column's name, as SQL."""
    return '"' + name.replace('"', '""') + '"'


def from_blobs(blobs: Sequence[bytes | None]) -> NDArray[Any]:
    """Shapes, with None for one that is missing or that shapely cannot hold."""
    wkb = [blob[8 + _envelope_bytes(blob) :] if blob else None for blob in blobs]
    try:
        return np.asarray(shapely.from_wkb(np.array(wkb, object), on_invalid="fix"))
    except NotImplementedError:  # curves
        return np.array([from_blobs([blob])[0] for blob in blobs] if blobs[1:] else [None], object)


class Table:
    """One layer of an open file. Shapes are in its own CRS."""

    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self.database, self.name = database, name
        query = "SELECT column_name, srs_id FROM gpkg_geometry_columns WHERE table_name = ?"
        if not (row := database.execute(query, (name,)).fetchone()):
            raise sqlite3.OperationalError(f"no layer {name}")
        self.geometry, self._crs_number = row

    def columns(self) -> dict[str, str]:
        """The name and the type of each, with the key and the geometry."""
        query = "SELECT name, type FROM pragma_table_info(?)"
        return dict(self.database.execute(query, (self.name,)))

    def add_columns(self, types: Mapping[str, str]) -> None:
        """Add those that it lacks. SQLite ignores letter case in names."""
        present = {name.lower() for name in self.columns()}
        for name, kind in types.items():
            if name.lower() not in present:
                self.database.execute(f"ALTER TABLE {self.name} ADD {quoted(name)} {quoted(kind)}")

    def batches(self) -> Iterator[tuple[list[int], NDArray[Any]]]:
        """The keys and shapes of its rows, which may be updated meanwhile."""
        query = f"""SELECT rowid, {quoted(self.geometry)} FROM {self.name}
            WHERE rowid > ? ORDER BY rowid LIMIT {BATCH}"""
        last = -(2**63)
        while rows := self.database.execute(query, (last,)).fetchall():
            last = rows[-1][0]
            yield [row[0] for row in rows], from_blobs([row[1] for row in rows])

    def near(self, shape: shapely.Geometry) -> dict[int, shapely.Geometry]:
        """The shapes whose boxes meet that of this one, by key."""
        rows = self.database.execute(
            f"""SELECT rowid, {quoted(self.geometry)} FROM {self.name} WHERE rowid IN (
                SELECT id FROM {quoted(f"rtree_{self.name}_{self.geometry}")}
                WHERE maxx >= ? AND maxy >= ? AND minx <= ? AND miny <= ?)""",
            shape.bounds,
        ).fetchall()
        shapes = zip(rows, from_blobs([row[1] for row in rows]), strict=True)
        return {row[0]: found for row, found in shapes if found}

    def insert(self, shape: shapely.Geometry, fields: Mapping[str, object]) -> int:
        row = {self.geometry: self.as_blob(shape), **fields}
        columns, places = ", ".join(map(quoted, row)), ", ".join("?" * len(row))
        query = f"INSERT INTO {self.name} ({columns}) VALUES ({places})"
        self._extend(shape)
        return self.database.execute(query, list(row.values())).lastrowid or 0

    def update(
        self, key: int, fields: Mapping[str, object], shape: shapely.Geometry | None = None
    ) -> None:
        if shape is not None:
            fields = {self.geometry: self.as_blob(shape), **fields}
            self._extend(shape)
        settings = ", ".join(f"{quoted(name)} = ?" for name in fields)
        query = f"UPDATE {self.name} SET {settings} WHERE rowid = ?"
        self.database.execute(query, (*fields.values(), key))

    def delete(self, key: int) -> None:
        self.database.execute(f"DELETE FROM {self.name} WHERE rowid = ?", (key,))

    def as_blob(self, shape: shapely.Geometry) -> bytes:
        west, south, east, north = shape.bounds
        flags = 0b11 | shape.is_empty << 4  # little-endian, with an envelope
        header = struct.pack(
            "<2sBBi4d", b"GP", 0, flags, self._crs_number, west, east, south, north
        )
        return header + bytes(shapely.to_wkb(shape, flavor="iso"))

    def reproject(self, source: str, target: str) -> None:
        """Move the layer from its CRS to another."""
        if parsed(source) == parsed(target):
            return
        self._crs_number = _registered(self.database, target)
        for table in ("gpkg_contents", "gpkg_geometry_columns"):
            query = f"UPDATE {table} SET srs_id = ? WHERE table_name = ?"
            self.database.execute(query, (self._crs_number, self.name))
        self.database.execute(
            """UPDATE gpkg_contents SET min_x = NULL, min_y = NULL, max_x = NULL, max_y = NULL
            WHERE table_name = ?""",
            (self.name,),
        )

        def moved(points: NDArray[np.float64]) -> NDArray[np.float64]:
            points[:, :2] = reproject(points[:, :2], source, target)
            return points

        query = f"UPDATE {self.name} SET {quoted(self.geometry)} = ? WHERE rowid = ?"
        for keys, shapes in self.batches():
            shapes = shapely.transform(shapes, moved, include_z=None)
            blobs = (self.as_blob(shape) if shape else None for shape in shapes)
            self.database.executemany(query, zip(blobs, keys, strict=True))
            self._extend(shapely.box(*shapely.total_bounds(shapes)))

    def _extend(self, shape: shapely.Geometry | None) -> None:
        """Grow the layer's recorded extent."""
        if shape:
            self.database.execute(
                """UPDATE gpkg_contents SET
                    min_x = min(coalesce(min_x, :w), :w), min_y = min(coalesce(min_y, :s), :s),
                    max_x = max(coalesce(max_x, :e), :e), max_y = max(coalesce(max_y, :n), :n)
                WHERE table_name = :layer""",
                {"layer": self.name, **dict(zip("wsen", shape.bounds, strict=True))},
            )


def _registered(database: sqlite3.Connection, crs: str) -> int:
    """The CRS's number in the file, which gains it if need be."""
    system = parsed(crs)
    code = system.to_epsg(min_confidence=100)
    database.execute(
        """INSERT OR IGNORE INTO gpkg_spatial_ref_sys
        (srs_name, srs_id, organization, organization_coordsys_id, definition)
        VALUES (?1, ?2, ?3, ?2, ?4)""",
        (system.name, code or OWN_CRS, "EPSG" if code else "NONE", system.to_wkt("WKT1_GDAL")),
    )
    return code or OWN_CRS


def _envelope_bytes(blob: bytes) -> int:
    return (0, 32, 48, 48, 64)[blob[3] >> 1 & 7]


def _edge(side: int, blob: bytes) -> float:
    """One of west, east, south and north."""
    if _envelope_bytes(blob):
        return float(struct.unpack_from("<d" if blob[3] & 1 else ">d", blob, 8 + 8 * side)[0])
    return float(from_blobs([blob])[0].bounds[(0, 2, 1, 3)[side]])

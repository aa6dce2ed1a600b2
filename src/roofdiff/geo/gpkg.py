"""Direct SQLite access to a GeoPackage, for in-place edits that pyogrio cannot make."""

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

from roofdiff.geo.wkb import linear, type_code

BATCH = 10_000
VERSION = {"VERSION": "1.2"}  # older GIS releases warn about later versions
# Layer geometry types by the WKB codes that they allow. A curved type also allows the straight one.
TYPE_NAMES = {
    frozenset({3}): "POLYGON",
    frozenset({3, 10}): "CURVEPOLYGON",
    frozenset({6}): "MULTIPOLYGON",
    frozenset({6, 12}): "MULTISURFACE",
}


@contextmanager
def connected(path: Path, writing: bool = False) -> Iterator[sqlite3.Connection]:
    """Open the file for one transaction, which is committed to disk when the `with` block ends."""
    if not path.is_file():  # SQLite would create it
        raise sqlite3.OperationalError("no such file")
    with closing(sqlite3.connect(path, timeout=10, isolation_level=None)) as database:
        add_spatial_functions(database)
        database.execute("PRAGMA synchronous = EXTRA")
        database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        yield database
        database.execute("COMMIT")


def add_spatial_functions(database: sqlite3.Connection) -> None:
    """Define the SQL functions that the spatial index's triggers call."""
    database.create_function("ST_IsEmpty", 1, lambda blob: blob and bool(blob[3] & 16))
    for side, name in enumerate(("ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY")):
        database.create_function(name, 1, partial(_edge, side))


def vacuum(path: Path) -> None:
    """Rewrite the file, so that deleted data does not remain in its free pages."""
    with closing(sqlite3.connect(path)) as database:
        database.execute("VACUUM")


def has_table(database: sqlite3.Connection, name: str) -> bool:
    return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchall())


def quoted(name: str) -> str:
    """Return a name as a quoted SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def from_blobs(blobs: Sequence[bytes | None]) -> NDArray[Any]:
    """Return the geometries in GeoPackage blobs, with None for a missing or curved one."""
    wkb = [_wkb(blob) if blob else None for blob in blobs]
    try:
        return np.asarray(shapely.from_wkb(np.array(wkb, object), on_invalid="fix"))
    except NotImplementedError:  # curves
        return np.array([from_blobs([blob])[0] for blob in blobs] if blobs[1:] else [None], object)


class Table:
    """One layer of an open GeoPackage. Geometries are in the layer's CRS."""

    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self.database, self.name = database, name
        query = "SELECT column_name, srs_id, geometry_type_name, z FROM gpkg_geometry_columns"
        query += " WHERE table_name = ?"
        if not (row := database.execute(query, (name,)).fetchone()):
            raise sqlite3.OperationalError(f"no layer {name}")
        self.geometry, self._crs_number, self._type, self._has_z = row

    @property
    def key(self) -> str:
        """The name of the column of feature IDs."""
        query = "SELECT name FROM pragma_table_info(?) WHERE pk"
        return str(self.database.execute(query, (self.name,)).fetchone()[0])

    def columns(self) -> dict[str, str]:
        """Return each column's type by name, including the key and the geometry."""
        query = "SELECT name, type FROM pragma_table_info(?)"
        return dict(self.database.execute(query, (self.name,)))

    def add_columns(self, types: Mapping[str, str]) -> None:
        """Add the columns that the layer lacks, ignoring letter case as SQLite does."""
        present = {name.lower() for name in self.columns()}
        for name, kind in types.items():
            if name.lower() not in present:
                self.database.execute(f"ALTER TABLE {self.name} ADD {quoted(name)} {quoted(kind)}")

    def row_batches(self, size: int) -> Iterator[list[int]]:
        """Yield the feature IDs in ascending batches."""
        rows = [
            row for (row,) in self.database.execute(f"SELECT rowid FROM {self.name} ORDER BY 1")
        ]
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def rows_near(self, shape: shapely.Geometry, columns: str, limit: int = -1) -> list[Any]:
        """Return some columns of the features whose bounds meet those of a shape."""
        index = quoted(f"rtree_{self.name}_{self.geometry}")
        query = f"""SELECT {columns} FROM {self.name} WHERE rowid IN (SELECT id FROM {index}
            WHERE maxx >= ? AND maxy >= ? AND minx <= ? AND miny <= ? LIMIT {limit})"""
        return self.database.execute(query, shape.bounds).fetchall()

    @property
    def is_single_part(self) -> bool:
        return self._type in ("POLYGON", "CURVEPOLYGON")

    def conforming(self, shape: shapely.Geometry) -> shapely.Geometry:
        """Return a shape as multipart, or with z = 0, if the layer's type requires it."""
        if self._type.startswith("MULTI") and shape.geom_type == "Polygon":
            shape = shapely.MultiPolygon([shape])
        return shapely.force_3d(shape) if self._has_z == 1 else shape

    def require_utf8(self) -> None:
        """Raise UnicodeDecodeError if any text is in another encoding."""
        for name in (name for name, kind in self.columns().items() if kind.startswith("TEXT")):
            query = f"SELECT CAST(group_concat({quoted(name)}) AS BLOB) FROM {quoted(self.name)}"
            (self.database.execute(query).fetchone()[0] or b"").decode()

    def declare_type(self) -> None:
        """Set the layer's geometry type and z flag to the narrowest that fit all features."""
        column = quoted(self.geometry)
        query = f"SELECT {column} FROM {self.name} WHERE {column} NOT NULL"
        if not (codes := {type_code(_wkb(blob)) for (blob,) in self.database.execute(query)}):
            return
        flat, heights = {code % 1000 for code in codes}, {code // 1000 % 2 for code in codes}
        name = next((name for kinds, name in TYPE_NAMES.items() if flat <= kinds), "GEOMETRY")
        z = heights.pop() if len(heights) == 1 else 2  # 2 means that heights are optional
        query = (
            "UPDATE gpkg_geometry_columns SET geometry_type_name = ?, z = ? WHERE table_name = ?"
        )
        self.database.execute(query, (name, z, self.name))
        # The standard wants the same type in the table's definition.
        self._redefine(*(f"{quoted(self.geometry)} {kind}" for kind in (self._type, name)))
        self._type, self._has_z = name, z

    def allow_nulls(self) -> None:
        """Remove NOT NULL from the user's columns, for which a new feature has no values."""
        query = 'SELECT name, type FROM pragma_table_info(?) WHERE "notnull" AND NOT pk'
        for name, kind in self.database.execute(query, (self.name,)).fetchall():
            self._redefine(f"{quoted(name)} {kind} NOT NULL", f"{quoted(name)} {kind}")

    def _redefine(self, old: str, new: str) -> None:
        """Replace text in the table's definition, for changes that no ALTER can make."""
        self.database.execute("PRAGMA writable_schema = ON")
        query = "UPDATE sqlite_master SET sql = replace(sql, ?, ?) WHERE name = ?"
        self.database.execute(query, (old, new, self.name))
        self.database.execute("PRAGMA writable_schema = RESET")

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
        if not fields:
            return
        settings = ", ".join(f"{quoted(name)} = ?" for name in fields)
        query = f"UPDATE {self.name} SET {settings} WHERE rowid = ?"
        self.database.execute(query, (*fields.values(), key))

    def delete(self, key: int) -> None:
        self.database.execute(f"DELETE FROM {self.name} WHERE rowid = ?", (key,))

    def attributes(self, key: int) -> dict[str, object]:
        """Return a feature's fields, without its ID and its geometry."""
        names = [name for name in self.columns() if name not in (self.key, self.geometry)]
        query = f"SELECT rowid, {', '.join(map(quoted, names))} FROM {self.name} WHERE rowid = ?"
        return dict(zip(names, self.database.execute(query, (key,)).fetchone()[1:], strict=True))

    def stored_wkb(self, key: int) -> bytes:
        """Return a feature's geometry as it is stored, with any arcs."""
        query = f"SELECT {quoted(self.geometry)} FROM {self.name} WHERE rowid = ?"
        return _wkb(self.database.execute(query, (key,)).fetchone()[0])

    def as_blob(self, shape: shapely.Geometry, wkb: bytes | None = None) -> bytes:
        """Return a shape as a GeoPackage stores it. `wkb` is the same shape with its arcs."""
        west, south, east, north = shape.bounds
        flags = 0b11 | shape.is_empty << 4  # little-endian, with an envelope
        header = struct.pack(
            "<2sBBi4d", b"GP", 0, flags, self._crs_number, west, east, south, north
        )
        return header + (wkb or bytes(shapely.to_wkb(shape, flavor="iso")))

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


def _wkb(blob: bytes) -> bytes:
    return blob[8 + _envelope_bytes(blob) :]


def _envelope_bytes(blob: bytes) -> int:
    return (0, 32, 48, 48, 64)[blob[3] >> 1 & 7]


def _edge(side: int, blob: bytes) -> float:
    """Return a geometry's west, east, south or north bound, for `side` 0 to 3."""
    if _envelope_bytes(blob):
        return float(struct.unpack_from("<d" if blob[3] & 1 else ">d", blob, 8 + 8 * side)[0])
    return float((from_blobs([blob])[0] or linear(_wkb(blob))).bounds[(0, 2, 1, 3)[side]])

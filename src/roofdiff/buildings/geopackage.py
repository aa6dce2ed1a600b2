"""Reading and editing buildings.gpkg through SQLite. It is the only store of review decisions."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import shapely

from roofdiff.errors import RoofdiffError
from roofdiff.geo.gpkg import BATCH, Table, connected, from_blobs, has_table
from roofdiff.geo.grid import Grid
from roofdiff.kinds import Kind, Permitted, Scope

FORMAT_VERSION = 3
BOXES_MEET = "maxx >= ? AND maxy >= ? AND minx <= ? AND miny <= ?"  # in the spatial index
ADDED = {  # the fields that earlier format versions may lack, with their types
    **dict.fromkeys(["footprint", "note", "reviewer", "reviewed_at"], "TEXT"),
    **{"parcel_share": "REAL", "already_listed": "BOOLEAN"},
    **{"footprint_keys": "TEXT", "parcel_row": "INTEGER"},
    **dict.fromkeys(["located_on", "permitted", "permit_ids", "absent_in", "present_in"], "TEXT"),
}
# A user may have added columns with these names to a file of an earlier format version.
LIKELY_USERS = {"parcel_share", "located_on", "permitted", "permit_ids", "absent_in", "present_in"}
FIELDS = {
    *("fid", "geom", "id", "change", "area_m2", "confidence", "status", "source", "detected"),
    *("parcel", "scope", *ADDED),
}
# Lists a user's columns whose names a later format version also uses. roofdiff leaves them alone.
USERS_COLUMNS = "gpkgext_roofdiff_users_columns"
# A copy of the outlines, used to detect GIS edits. GDAL hides tables with this prefix.
AS_WRITTEN = "gpkgext_roofdiff_as_written"

# A GIS lets people type anything, and a feature that was added there may have only its outline.
SOURCE = "coalesce(source, 'drawn')"
STATUS = f"""coalesce(nullif(lower(trim(status)), ''),
    CASE {SOURCE} WHEN 'drawn' THEN 'accepted' ELSE 'unreviewed' END)"""
CHANGE = """CASE WHEN lower(trim(change)) IN ('new', 'demolished') THEN lower(trim(change))
    ELSE 'changed' END"""
NOT_REJECTED = f"{STATUS} != 'rejected'"
LISTED = f"({CHANGE} = 'new' AND already_listed IS 1)"
UNPERMITTED = "coalesce(permitted, '') IN ('no', 'exceeds')"
UNLISTED = f"{CHANGE} = 'new' AND scope IS NOT 'part' AND footprint_keys IS NULL"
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
    detected: str | None  # the change type that the model assigned
    parcel: str | None
    scope: Scope | None
    footprint: str | None
    note: str | None
    reviewer: str | None
    reviewed_at: str | None
    parcel_share: float | None
    already_listed: int | None  # 1 for a new building that the footprint layer has already
    footprint_keys: str | None
    parcel_row: int | None  # the feature ID of its row in the layer `parcels`
    located_on: str | None  # the parcel that roofdiff assigned
    permitted: Permitted | None
    permit_ids: str | None
    absent_in: str | None
    present_in: str | None

    @property
    def typed_parcel(self) -> str | None:
        """The parcel number that a user typed over the assigned one, if any."""
        return (self.parcel or "").strip() or None if self.parcel != self.located_on else None

    @property
    def named(self) -> list[str]:
        """The inventory keys of the footprints that this change is linked to."""
        return (self.footprint_keys or "").split()


class GeoPackage:
    """An open buildings.gpkg. Shapes are passed and returned in pixels of the run's grid."""

    def __init__(self, database: sqlite3.Connection, grid: Grid) -> None:
        self.database, self.table = database, Table(database, "buildings")
        self.users_columns = set[str]()
        if has_table(database, USERS_COLUMNS):
            self.users_columns = {
                name for (name,) in database.execute(f"SELECT * FROM {USERS_COLUMNS}")
            }
        self._present = {name.lower() for name in self.table.columns()}
        # Version 1 had no `scope`, and its y pointed down over non-georeferenced images.
        self.grid = grid.for_gis() if "scope" in self._present else grid

    @property
    def is_current(self) -> bool:
        return "footprint_keys" in self._present

    def add_current_columns(self) -> None:
        """Add the fields of the current format version to a file of an earlier one."""
        self.leave_to_user(self._present & LIKELY_USERS)
        self.table.add_columns(ADDED)
        self._present |= ADDED.keys()

    def leave_to_user(self, names: set[str]) -> None:
        """Record that these columns are the user's, so that roofdiff never writes to them."""
        self.database.execute(f"CREATE TABLE IF NOT EXISTS {USERS_COLUMNS} (name TEXT)")
        self.database.executemany(f"INSERT INTO {USERS_COLUMNS} VALUES (?)", zip(names))
        self.users_columns |= names

    def batches(self, where: str = "1", values: Sequence[object] = ()) -> Iterator[list[Feature]]:
        """Yield batches of the buildings that an SQL condition selects, skipping empty outlines."""
        ours = self._present - self.users_columns
        optional = ", ".join(name if name in ours else "NULL" for name in ("scope", *ADDED))
        query = f"SELECT {COLUMNS}, {optional} FROM buildings WHERE geom NOT NULL AND ({where})"
        cursor = self.database.execute(query, values)
        while rows := cursor.fetchmany(BATCH):
            shapes = self.in_pixels([row[1] for row in rows])
            both = compress(zip(rows, shapes, strict=True), shapely.area(shapes))
            if batch := [Feature(row[0], shape, *row[2:]) for row, shape in both]:
                yield batch

    def fields_of(self, number: int) -> dict[str, object]:
        """Return a building's fields, including the user's own, without its IDs and geometry."""
        cursor = self.database.execute("SELECT * FROM buildings WHERE fid = ?", (number,))
        row = zip((column[0] for column in cursor.description), cursor.fetchone(), strict=True)
        return {name: value for name, value in row if name not in ("fid", "geom", "id")}

    def buildings(self, where: str = "1", values: Sequence[object] = ()) -> Iterator[Feature]:
        return (feature for batch in self.batches(where, values) for feature in batch)

    def near(self, shape: shapely.Geometry) -> tuple[str, tuple[float, ...]]:
        """Return an SQL condition and its values for buildings whose bounds meet a shape's."""
        bounds = shapely.transform(shape, self.grid.to_map).bounds
        return f"fid IN (SELECT id FROM rtree_buildings_geom WHERE {BOXES_MEET})", bounds

    def checked(self) -> dict[int, shapely.Polygon]:
        rows = self.database.execute("SELECT fid, geom FROM checked WHERE geom NOT NULL").fetchall()
        return dict(zip((r[0] for r in rows), self.in_pixels([r[1] for r in rows]), strict=True))

    def assessed(self, around: shapely.Geometry) -> shapely.Geometry:
        """Return the analysed area within a shape's bounding box, plus a one-pixel margin."""
        near = shapely.transform(around, self.grid.to_map)
        blobs = [blob for (blob,) in Table(self.database, "assessed").rows_near(near, "geom")]
        box = shapely.box(*around.bounds).buffer(1, join_style="mitre")
        return shapely.union_all(self.in_pixels(blobs)) & box

    def insert(self, layer: str, outline: shapely.Polygon, fields: Mapping[str, object]) -> int:
        number = Table(self.database, layer).insert(self.on_the_map(outline), fields)
        if layer == "buildings":
            self.table.update(number, {"id": number})
        return number

    def update(
        self, number: int, fields: Mapping[str, object], outline: shapely.Polygon | None = None
    ) -> None:
        ours = self._present - self.users_columns
        fields = {
            name: value for name, value in fields.items() if name in ours or name not in FIELDS
        }
        self.table.update(number, fields, outline and self.on_the_map(outline))

    def update_all(self, fields: Mapping[str, object], where: str = "1") -> None:
        """Set roofdiff's own fields in all buildings that an SQL condition selects."""
        if names := fields.keys() & self._present - self.users_columns:
            settings = ", ".join(f"{name} = :{name}" for name in names)
            self.database.execute(f"UPDATE buildings SET {settings} WHERE {where}", dict(fields))

    def delete(self, layer: str, number: int) -> None:
        self.database.execute(f"DELETE FROM {layer} WHERE fid = ?", (number,))

    def statuses(self, where: str = "1") -> dict[str, int]:
        """Return the number of buildings with each status."""
        query = f"SELECT {STATUS}, count(*) FROM buildings WHERE {where} GROUP BY 1"
        return dict(self.database.execute(query))

    def keep_only(self, statuses: Sequence[str]) -> None:
        places = ", ".join("?" * len(statuses))
        self.database.execute(f"DELETE FROM buildings WHERE {STATUS} NOT IN ({places})", statuses)

    def copy_to(self, path: Path) -> None:
        """Copy the file through SQLite, which includes edits still in an open GIS's journal."""
        with closing(sqlite3.connect(path)) as copy:
            self.database.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")

    def in_pixels(self, blobs: list[bytes]) -> list[shapely.Polygon]:
        shapes = shapely.transform(from_blobs(blobs), self.grid.to_pixels)
        return [shapely.Polygon() if shape is None else shape for shape in shapes]

    def on_the_map(self, outline: shapely.Polygon) -> shapely.Polygon:
        return shapely.orient_polygons(shapely.transform(outline, self.grid.to_map))


@contextmanager
def opened(path: Path, grid: Grid, writing: bool = False) -> Iterator[GeoPackage]:
    """Open the file for one transaction, which is on disk when the `with` block ends."""
    with connected(path, writing) as database:
        yield GeoPackage(database, grid)


def unreadable(path: Path, error: Exception) -> RoofdiffError:
    fix = (
        "Close it in any GIS that is editing it. If it is damaged, or roofdiff did not write it, "
        "move it away."
    )
    return RoofdiffError(path, f"cannot be used as a layer of buildings ({error})", fix)

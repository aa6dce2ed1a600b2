"""The `zones` layer: each ward or district, its totals, and how much of it was analysed."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
import shapely

from roofdiff.buildings.geopackage import GeoPackage, opened
from roofdiff.footprint_layers import inventory
from roofdiff.geo.gpkg import BATCH, Table, has_table, quoted
from roofdiff.geo.grid import Grid
from roofdiff.geo.identifiers import IdentifiedLayer
from roofdiff.geo.polygons import Layer, Shapes, valid
from roofdiff.kinds import Finding
from roofdiff.parcels.assignment import copy_features
from roofdiff.parcels.totals import COUNTS, DETAILS, TOTALS, add_totals_columns, sum_changes

LAYER = "zones"
FINDINGS = {finding.replace(" ", "_"): finding for finding in get_args(Finding)}
COLUMNS = {"zone": "TEXT", "assessed_share": "REAL"} | {
    name: kind
    for name, kind in (TOTALS | DETAILS).items()
    if name not in ("parcel", "building_ids", "stacked_with")
}
FIRST_COLUMNS = "zone", "assessed_share", *COUNTS, "net_m2", *FINDINGS  # before the user's own
KINDS = "zone|ward|district|tract|neighbou?rhood|precinct|municipality|borough|parish|commune"


class Zones(IdentifiedLayer):
    NOUN = "zone"
    LAYER_NAMES = KINDS
    IDENTIFIERS = rf"({KINDS})(name|id|no|nr|num|number|code)?", r"name|namelsad|label", r"(geo)?id"


class Zone(NamedTuple):
    """A zone's row, and its shapes in the pixels of the run's grid."""

    fields: dict[str, Any]
    outline: shapely.Geometry
    analysed: shapely.Geometry


def copy_zones(path: Path, zones: Zones, grid: Grid) -> None:
    """Copy every zone into the file. Features with one name become the first one's row."""
    _, labels, numbers = zones.read_all(read_geometry=False)
    names = dict(zip(numbers.tolist(), labels, strict=True))
    copy_features(zones.layer, list(names), path, LAYER, grid.crs)
    outlines = _outlines(path, grid)
    with opened(path, grid, writing=True) as layers:
        table, rows = Table(layers.database, LAYER), dict[str, list[int]]()
        has_findings = has_table(layers.database, inventory.LAYER)
        add_totals_columns(
            table, COLUMNS | dict.fromkeys(FINDINGS if has_findings else (), "INTEGER")
        )
        for row, name in names.items():
            rows.setdefault(name or f"feature {row}", []).append(row)
        for name, (row, *others) in rows.items():
            whole = shapely.union_all([outlines[one] for one in (row, *others)]) if others else None
            table.update(row, {"zone": name}, whole and table.conforming(layers.on_the_map(whole)))
            for other in others:
                table.delete(other)
        table.declare_type()


def total_zones(path: Path, grid: Grid, where: str, foot_m: float | None) -> list[Zone]:
    """Write and return each zone's totals of the buildings that `where` selects.

    A building or footprint counts in the smallest zone that holds a point inside it. Those in no
    zone share a last row with no name.
    """
    outlines = {row: outline for row, outline in _outlines(path, grid).items() if outline}
    rows = sorted(outlines, key=lambda row: -outlines[row].area)
    shapes = np.array([outlines[row] for row in rows], object)

    def rows_of(features: Shapes) -> list[int | None]:
        zone, point = shapely.STRtree(shapely.point_on_surface(features)).query(
            shapes, "intersects"
        )
        smallest = np.full(len(features), -1)
        np.maximum.at(smallest, point, zone)
        return [rows[index] if index >= 0 else None for index in smallest]

    with opened(path, grid, writing=True) as layers:
        database, table = layers.database, Table(layers.database, LAYER)
        zone_of, findings = dict[int, int | None](), Counter[tuple[int | None, str]]()
        for ids, buildings in _batches(layers, "buildings", "fid"):
            zone_of |= zip(ids, rows_of(buildings), strict=True)
        has_findings = has_table(database, inventory.LAYER)
        for found, footprints in (
            _batches(layers, inventory.LAYER, "finding") if has_findings else ()
        ):
            findings.update(zip(rows_of(footprints), found, strict=True))
        database.create_function("zone_of", 1, zone_of.get)
        totals, nothing = sum_changes(layers, table, "zone_of(fid)", where, foot_m)
        ground = [piece for _, pieces in _batches(layers, "assessed", "fid") for piece in pieces]
        tree, zones = shapely.STRtree(ground), []

        database.execute(f"DELETE FROM {LAYER} WHERE zone IS NULL")
        if None in totals or any(row is None for row, _ in findings):
            database.execute(f"INSERT INTO {LAYER} (zone) VALUES (NULL)")
        query = f"SELECT rowid, zone FROM {LAYER} ORDER BY zone IS NULL, zone"
        for row, name in database.execute(query).fetchall():
            outline, key = outlines.get(row, shapely.Polygon()), None if name is None else row
            analysed = shapely.union_all(tree.geometries[tree.query(outline)] & outline)
            share = round(analysed.area / outline.area, 4) if outline else None
            fields = {"zone": name, "assessed_share": share} | totals.get(key, nothing)
            del fields["building_ids"]  # a zone has too many for one cell
            if has_findings:
                fields |= {column: findings[key, finding] for column, finding in FINDINGS.items()}
            table.update(row, fields)
            zones.append(Zone(fields, outline, analysed))
    return zones


def _outlines(path: Path, grid: Grid) -> dict[int, shapely.Geometry]:
    """Return the zones of a run's file by row. GDAL reads them, because they may have arcs."""
    layer = Layer(str(path), str(path), LAYER)
    shapes, rows, _ = layer.read(columns=[])
    return dict(zip(rows.tolist(), layer.in_pixels(shapes, grid), strict=True))


def _batches(layers: GeoPackage, name: str, column: str) -> Iterator[tuple[list[Any], Shapes]]:
    """Yield a layer's values of one column, with its shapes."""
    geometry = quoted(Table(layers.database, name).geometry)
    cursor = layers.database.execute(f"SELECT {column}, {geometry} FROM {name}")
    while rows := cursor.fetchmany(BATCH):
        shapes = np.array(layers.in_pixels([blob for _, blob in rows]), object)
        yield [value for value, _ in rows], valid(shapes)

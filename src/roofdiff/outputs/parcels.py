"""Each building's parcel, and the changes on each parcel."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from roofdiff._support.spreadsheet import write_csv
from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.geo.grid import Grid
from roofdiff.geo.polygons import LAYER_FIX, Shapes, polygons_in
from roofdiff.kinds import CODES
from roofdiff.runs.geopackage import GeoPackage

# Usual names of the identifier, best first, in lower case and without separators.
IDENTIFIERS = (r"parcel(id|no|nr|num|number|numb)?", r"apn|pin|pid|(tax|prop|lot)id", r"id")


@dataclass(frozen=True)
class Parcels:
    path: str
    field: str
    info: dict[str, Any]

    @classmethod
    def open(cls, source: StrPath, field: str | None) -> "Parcels":
        """Open a layer, and find the field that identifies its parcels unless one is given."""
        path = os.fspath(Path(source).expanduser().absolute())
        try:
            info = pyogrio.read_info(path, layer=0)
        except (DataSourceError, DataLayerError) as error:
            raise RoofdiffError(
                source, f"cannot be read as a layer ({error})", LAYER_FIX
            ) from error
        names = list(info["fields"])
        if (field := field or _identifier(names)) not in names:
            fix = (
                f"Give `parcel_field` with one of its fields: {', '.join(names) or 'it has none'}."
            )
            raise RoofdiffError(source, "has no field that is known to identify a parcel", fix)
        return cls(path, str(field), info)

    def require_on(self, grid: Grid) -> None:
        """Refuse a layer that has no parcel on the grid."""
        if grid.crs and not self.info["crs"]:
            raise RoofdiffError(self.path, "has no CRS", "Assign its CRS, or add its .prj file.")
        if not len(self._within(shapely.box(*grid.window), grid, max_features=50)[0]):
            cause = "has no polygon where the images overlap"
            raise RoofdiffError(self.path, cause, "Check its CRS.")

    def assign(self, layers: GeoPackage) -> None:
        """Give each building the parcel that it overlaps most, a batch of buildings at a time."""
        for batch in layers.batches():
            outlines = shapely.make_valid([feature.outline for feature in batch])
            shapes, names = self._within(shapely.box(*shapely.total_bounds(outlines)), layers.grid)
            building, parcel = shapely.STRtree(shapes).query(outlines)
            shared = shapely.area(shapely.intersection(outlines[building], shapes[parcel]))
            order = np.argsort(shared, kind="stable")
            best = {building[i]: names[parcel[i]] for i in order if shared[i] > 0}  # the last wins
            for index, feature in enumerate(batch):
                layers.update(feature.id, {"parcel": best.get(index)})

    def _within(self, box: shapely.Polygon, grid: Grid, **query: Any) -> tuple[Shapes, list[Any]]:
        edge = shapely.get_coordinates(box.buffer(8).segmentize(box.length / 64 + 1))
        points = grid.to_map(edge, self.info["crs"])
        if np.isfinite(points).all():
            query["bbox"] = (*points.min(axis=0), *points.max(axis=0))
        if self.info["driver"] == "GeoJSON":
            query["DATE_AS_STRING"] = "YES"  # or 1204-05-06 would be read as a day
        if self.info["dtypes"][list(self.info["fields"]).index(self.field)].startswith("int"):
            # With one null among them, integers would arrive as floats, and lose digits.
            field, layer = (_quoted(name) for name in (self.field, self.info["layer_name"]))
            query["sql"] = f"SELECT CAST({field} AS character(32)) FROM {layer}"
            query["sql_dialect"] = "OGRSQL"
        else:
            query |= {"layer": 0, "columns": [self.field]}
        shapes, (names,) = polygons_in(self.path, grid, **query)
        return shapes, [_as_text(name) for name in names]


def write_parcel_table(layers: GeoPackage, where: str, path: Path) -> None:
    sums = (
        f"sum(change = '{kind}'), round(total(area_m2 * (change = '{kind}')), 2)" for kind in CODES
    )
    rows = layers.database.execute(
        f"""SELECT parcel, {", ".join(sums)}, group_concat(fid, ' ') FROM buildings
        WHERE parcel NOT NULL AND {where} GROUP BY parcel ORDER BY parcel"""
    )
    columns = [name for kind in CODES for name in (kind, f"{kind}_m2")]
    write_csv(path, ["parcel", *columns, "building_ids"], rows)


def _identifier(names: list[str]) -> str | None:
    for pattern in IDENTIFIERS:
        for name in names:
            if re.fullmatch(pattern, re.sub("[^a-z]", "", name.lower())):
                return name
    return names[0] if len(names) == 1 else None


def _quoted(name: str) -> str:
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _as_text(value: object) -> str | None:
    if isinstance(value, float | np.floating):
        return None if np.isnan(value) else np.format_float_positional(value, trim="-")
    return None if value is None else str(value)

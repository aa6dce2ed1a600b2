"""Each building's parcel, and the changes on each parcel."""

from pathlib import Path

import numpy as np
import shapely

from roofdiff._support.spreadsheet import write_csv
from roofdiff.geo.grid import Grid
from roofdiff.geo.parcels import Parcels
from roofdiff.kinds import CODES
from roofdiff.runs.geopackage import CHANGE, GeoPackage


def assign_parcels(layers: GeoPackage, parcels: Parcels, grid: Grid) -> None:
    """Give each building the parcel that it overlaps most, a batch of buildings at a time."""
    for batch in layers.batches():
        outlines = shapely.make_valid([feature.outline for feature in batch])
        shapes, names = parcels.within(shapely.box(*shapely.total_bounds(outlines)), grid)
        building, parcel = shapely.STRtree(shapes).query(outlines)
        shared = shapely.area(shapely.intersection(outlines[building], shapes[parcel]))
        order = np.argsort(shared, kind="stable")
        best = {building[i]: names[parcel[i]] for i in order if shared[i] > 0}  # the last wins
        for index, feature in enumerate(batch):
            layers.update(feature.id, {"parcel": best.get(index)})


def write_parcel_table(layers: GeoPackage, where: str, path: Path) -> None:
    sums = (
        f"sum({CHANGE} = '{kind}'), round(total(area_m2 * ({CHANGE} = '{kind}')), 2)"
        for kind in CODES
    )
    rows = layers.database.execute(
        f"""SELECT parcel, {", ".join(sums)}, group_concat(fid, ' ') FROM buildings
        WHERE parcel NOT NULL AND {where} GROUP BY parcel ORDER BY parcel"""
    )
    columns = [name for kind in CODES for name in (kind, f"{kind}_m2")]
    write_csv(path, ["parcel", *columns, "building_ids"], rows)

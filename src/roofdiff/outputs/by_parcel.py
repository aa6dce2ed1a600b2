"""Each building's parcel, and the changes on each parcel."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely

from roofdiff.geo.gpkg import Table, quoted
from roofdiff.geo.grid import Grid, parsed
from roofdiff.geo.keyed import FEATURE_ID, Parcels, as_text
from roofdiff.kinds import CODES
from roofdiff.outputs.layers import write_layer
from roofdiff.runs.geopackage import CHANGE, GeoPackage, opened

LAYER = "parcels"
AT_ONCE = 4000  # GDAL's limit on a list of feature ids is a little higher
UNITS = {"foot": "ft2", "US survey foot": "ft2"}
COUNTS = {name: kind for k in CODES for name, kind in ((k, "INTEGER"), (f"{k}_m2", "REAL"))}
TOTALS = {"parcel": "TEXT", **COUNTS, "building_ids": "TEXT", "net_m2": "REAL"}


def assign_parcels(path: Path, parcels: Parcels, grid: Grid) -> None:
    """Give each building the parcel that it overlaps most, and copy those parcels into the file."""
    numbers: dict[str, int] = {}
    with opened(path, grid, writing=True) as layers:
        for batch in layers.batches():
            outlines = shapely.make_valid([feature.outline for feature in batch])
            shapes, names, own = parcels.within(shapely.box(*shapely.total_bounds(outlines)), grid)
            building, parcel = shapely.STRtree(shapes).query(outlines)
            shared = shapely.area(shapely.intersection(outlines[building], shapes[parcel]))
            order = np.argsort(shared, kind="stable")
            best = {building[i]: parcel[i] for i in order if shared[i] > 0}  # the last wins
            for index, feature in enumerate(batch):
                layers.update(feature.id, {"parcel": names[best[index]] if index in best else None})
            numbers |= {name: int(own[i]) for i in best.values() if (name := names[i])}
    _copy(parcels, sorted(numbers.values()), path, grid)


def _copy(parcels: Parcels, numbers: list[int], path: Path, grid: Grid) -> None:
    """Write the layer anew: these parcels in the run's CRS, with their columns and ours."""
    for start in range(0, len(numbers) or 1, AT_ONCE):
        chosen = {"fids": numbers[start : start + AT_ONCE]} if numbers else {"where": "0 = 1"}
        parcels.layer.copy(path, LAYER, {}, append=start > 0, **chosen)
    with opened(path, grid, writing=True) as layers:
        database, table = layers.database, Table(layers.database, LAYER)
        if grid.crs:
            table.reproject(parcels.layer.info["crs"], grid.crs)
        field = "rowid" if parcels.field == FEATURE_ID else parcels.field
        for name in table.columns():
            if name.lower() in (*TOTALS, *map("net_{}".format, UNITS.values())):
                renamed = f"{name}_1"
                database.execute(f"ALTER TABLE {LAYER} RENAME {quoted(name)} TO {quoted(renamed)}")
                field = renamed if field == name else field
        table.add_columns(TOTALS)
        database.create_function("as_text", 1, as_text)
        database.execute(f"UPDATE {LAYER} SET parcel = as_text({quoted(field)})")


def ensure_layer(path: Path, grid: Grid) -> None:
    """Add an empty layer to the file of a run that kept none, as those of version 1 did not."""
    with opened(path, grid) as layers:
        if has_parcels(layers):
            return
    write_layer(path, LAYER, [], {}, grid, append=False)
    with opened(path, grid, writing=True) as layers:
        Table(layers.database, LAYER).add_columns(TOTALS)


def has_parcels(layers: GeoPackage) -> bool:
    query = "SELECT 1 FROM gpkg_contents WHERE table_name = ?"
    return bool(layers.database.execute(query, (LAYER,)).fetchall())


def total_parcels(layers: GeoPackage, where: str, crs: str | None) -> None:
    """Sum the buildings that `where` selects on their parcels, and drop parcels that have none.

    The net area is also given in the unit of `crs`, if that is the foot.
    """
    database, table = layers.database, Table(layers.database, LAYER)
    sums = (
        f"sum({CHANGE} = '{kind}'), round(total(area_m2 * ({CHANGE} = '{kind}')), 2)"
        for kind in CODES
    )
    rows = database.execute(
        f"""SELECT parcel, {", ".join(sums)}, group_concat(fid, ' ') FROM buildings
        WHERE parcel NOT NULL AND {where} GROUP BY parcel"""
    )
    totals = {row[0]: dict(zip(TOTALS, row, strict=False)) for row in rows}
    metres = {"net_m2": 1.0}
    if crs and (axis := parsed(crs).axis_info[0]).unit_name in UNITS:
        metres[f"net_{UNITS[axis.unit_name]}"] = axis.unit_conversion_factor
    table.add_columns(dict.fromkeys(metres, "REAL"))
    # A parcel that was typed in a GIS, or whose layer has moved, has its totals and no more.
    for name in totals.keys() - {
        name for (name,) in database.execute(f"SELECT parcel FROM {LAYER}")
    }:
        database.execute(f"INSERT INTO {LAYER} (parcel) VALUES (?)", [name])
    for key, name in database.execute(f"SELECT rowid, parcel FROM {LAYER}").fetchall():
        if own := totals.get(name):
            net = own["new_m2"] - own["demolished_m2"]
            table.update(key, own | {n: round(net / unit**2, 2) for n, unit in metres.items()})
        else:
            table.delete(key)


def parcel_rows(layers: GeoPackage) -> tuple[list[str], Iterator[tuple[object, ...]]]:
    """The header and the rows of the parcel table: our totals, then the parcels' own columns."""
    table = Table(layers.database, LAYER)
    _key, *columns = (name for name in table.columns() if name != table.geometry)
    first = columns.index("parcel")
    header = columns[first:] + columns[:first]
    query = f"SELECT {', '.join(map(quoted, header))} FROM {LAYER} ORDER BY parcel"
    return header, layers.database.execute(query)

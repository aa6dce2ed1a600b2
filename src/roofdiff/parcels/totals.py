"""The `parcels` layer: totals for each parcel with a change, and a row for changes on no parcel."""

import itertools
from collections.abc import Iterator

from roofdiff.buildings.geopackage import CHANGE, LISTED, GeoPackage
from roofdiff.geo.gpkg import Table, quoted
from roofdiff.geo.grid import parsed
from roofdiff.kinds import CODES

LAYER = "parcels"
COUNTS = {name: kind for k in CODES for name, kind in ((k, "INTEGER"), (f"{k}_m2", "REAL"))}
TOTALS = {"parcel": "TEXT", **COUNTS, "building_ids": "TEXT", "net_m2": "REAL"}
# These follow the user's own columns in the tables.
DETAILS = {"already_listed": "INTEGER", "already_listed_m2": "REAL", "stacked_with": "TEXT"}
NET_IN_FEET, FEET = "net_ft2", ("foot", "US survey foot")


def add_totals_columns(table: Table) -> None:
    """Add roofdiff's columns. A user's column of the same name is renamed with the suffix `_1`."""
    for name in table.columns():
        if name.lower() in (*TOTALS, *DETAILS, NET_IN_FEET):
            taken = {column.lower() for column in table.columns()}
            suffixed = (f"{name}_{number}" for number in itertools.count(1))
            renamed = quoted(next(one for one in suffixed if one.lower() not in taken))
            table.database.execute(f"ALTER TABLE {LAYER} RENAME {quoted(name)} TO {renamed}")
    table.add_columns(TOTALS | DETAILS)


def total_parcels(layers: GeoPackage, where: str, crs: str | None) -> None:
    """Write each parcel's totals of the buildings that `where` selects. Delete parcels with none.

    Every building counts in exactly one row. If `crs` is in feet, `net_ft2` is added.
    """
    database, table = layers.database, Table(layers.database, LAYER)
    _find_rows_by_label(layers, where)
    tests = {kind: f"{CHANGE} = '{kind}'" for kind in CODES} | {"already_listed": LISTED}
    sums = {"building_ids": "group_concat(fid, ' ')"}
    for name, test in tests.items():
        sums |= {name: f"sum({test})", f"{name}_m2": f"round(total(area_m2 * ({test})), 2)"}
    query = f"SELECT parcel_row, {', '.join(sums.values())} FROM buildings WHERE {where} GROUP BY 1"
    totals = {row: dict(zip(sums, values, strict=True)) for row, *values in database.execute(query)}
    metres = {"net_m2": 1.0}
    if crs and (axis := parsed(crs).axis_info[0]).unit_name in FEET:
        metres[NET_IN_FEET] = axis.unit_conversion_factor
    table.add_columns(dict.fromkeys(metres, "REAL"))
    for (row,) in database.execute(f"SELECT rowid FROM {LAYER}").fetchall():
        if own := totals.get(row):
            net = own["new_m2"] - own["already_listed_m2"] - own["demolished_m2"]
            table.update(row, own | {n: round(net / unit**2, 2) for n, unit in metres.items()})
        else:
            table.delete(row)


def _find_rows_by_label(layers: GeoPackage, where: str) -> None:
    """Set `parcel_row` for buildings with no parcel, or one typed in a GIS. May add parcel rows."""
    database = layers.database
    labels = dict(database.execute(f"SELECT rowid, parcel FROM {LAYER}"))
    rows = {label: row for row, label in labels.items() if label is not None}
    query = f"SELECT fid, parcel, parcel_row FROM buildings WHERE {where}"
    for building, label, row in database.execute(query).fetchall():
        if row not in labels or labels[row] != label:
            if label not in rows:
                added = database.execute(f"INSERT INTO {LAYER} (parcel) VALUES (?)", [label])
                rows[label] = added.lastrowid
            layers.update(building, {"parcel_row": rows[label]})


def parcel_rows(layers: GeoPackage) -> tuple[list[str], Iterator[tuple[object, ...]]]:
    """Return the header and rows. Each row starts with its feature ID, which the header omits."""
    table = Table(layers.database, LAYER)
    columns = [name for name in table.columns() if name not in (table.key, table.geometry)]
    ours = [name for name in columns if name in (*TOTALS, NET_IN_FEET)]
    header = ours + [name for name in columns if name not in ours]
    names = ", ".join(map(quoted, header))
    query = f"SELECT rowid, {names} FROM {LAYER} ORDER BY parcel IS NULL, parcel, rowid"
    return header, layers.database.execute(query)

"""Totals of changes, for the `parcels` and `zones` layers. Each change counts in one row."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from roofdiff.buildings.geopackage import CHANGE, LISTED, UNPERMITTED, GeoPackage
from roofdiff.geo.gpkg import Table, has_table, quoted
from roofdiff.kinds import CODES

LAYER = "parcels"
PERMITS_INDEX = "roofdiff_permits"  # marks the table `permits` as ours, and not a user's
COUNTS = {name: kind for k in CODES for name, kind in ((k, "INTEGER"), (f"{k}_m2", "REAL"))}
TOTALS = {"parcel": "TEXT", **COUNTS, "building_ids": "TEXT", "net_m2": "REAL"}
# These follow the user's own columns in the tables.
DETAILS = {"already_listed": "INTEGER", "already_listed_m2": "REAL", "stacked_with": "TEXT"}
# These are only added with a CRS in feet, or with permits.
OPTIONAL = {"net_ft2": "REAL", "unpermitted": "INTEGER", "unpermitted_m2": "REAL"}


def add_totals_columns(table: Table, types: Mapping[str, str]) -> None:
    """Add roofdiff's columns. A user's column of the same name is renamed with the suffix `_1`."""
    for name in table.columns():
        if name.lower() in (*types, *OPTIONAL):
            taken = {column.lower() for column in table.columns()}
            suffixed = (f"{name}_{number}" for number in itertools.count(1))
            renamed = quoted(next(one for one in suffixed if one.lower() not in taken))
            table.database.execute(f"ALTER TABLE {table.name} RENAME {quoted(name)} TO {renamed}")
    table.add_columns(types)


def is_checked_for_permits(layers: GeoPackage) -> bool:
    """Return whether the field `permitted` holds roofdiff's results."""
    return has_table(layers.database, PERMITS_INDEX) and "permitted" not in layers.users_columns


def sum_changes(
    layers: GeoPackage, table: Table, row: str, where: str, foot_m: float | None
) -> tuple[dict[int | None, dict[str, Any]], dict[str, Any]]:
    """Return totals by the SQL expression `row`, and those of no change. Adds columns to `table`.

    With `foot_m`, the length of a foot, the net area is also given in square feet.
    """
    tests = {kind: f"{CHANGE} = '{kind}'" for kind in CODES} | {"already_listed": LISTED}
    tests |= {"unpermitted": UNPERMITTED} if is_checked_for_permits(layers) else {}
    sums = {"building_ids": "group_concat(fid, ' ')"}
    for name, test in tests.items():
        sums |= {name: f"sum({test})", f"{name}_m2": f"round(total(area_m2 * ({test})), 2)"}
    net = f"total(area_m2 * (({tests['new']}) - {LISTED} - ({tests['demolished']})))"
    sums["net_m2"] = f"round({net}, 2)"
    if foot_m:
        sums["net_ft2"] = f"round({net} / {foot_m**2!r}, 2)"
    table.add_columns({name: kind for name, kind in OPTIONAL.items() if name in sums})
    query = f"SELECT {row}, {', '.join(sums.values())} FROM buildings WHERE {where} GROUP BY 1"
    rows = layers.database.execute(query)
    totals = {key: dict(zip(sums, values, strict=True)) for key, *values in rows}
    return totals, dict.fromkeys(sums, 0) | {"building_ids": None}


def total_parcels(layers: GeoPackage, where: str, foot_m: float | None) -> None:
    """Write each parcel's totals of the buildings that `where` selects. Delete the others."""
    table = Table(layers.database, LAYER)
    _find_rows_by_label(layers, where)
    totals, _ = sum_changes(layers, table, "parcel_row", where, foot_m)
    for (row,) in layers.database.execute(f"SELECT rowid FROM {LAYER}").fetchall():
        if own := totals.get(row):
            table.update(row, own)
        else:
            table.delete(row)


def stacked_with(layers: GeoPackage, parcel: str | None) -> list[str]:
    """Return the numbers of the other parcels on the same ground as a parcel with a change."""
    query = f"SELECT stacked_with FROM {LAYER} WHERE parcel = ? AND stacked_with NOT NULL"
    rows = layers.database.execute(query, [parcel])
    return [label for (labels,) in rows for label in labels.split(", ")]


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


def table_rows(
    layers: GeoPackage, name: str, first: Iterable[str]
) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
    """Return a layer's header, and its rows in the order of the first column.

    The columns in `first` precede the user's. Each row starts with its feature ID, which the header
    omits.
    """
    table = Table(layers.database, name)
    columns = [name for name in table.columns() if name not in (table.key, table.geometry)]
    ours = [name for name in (*first, *OPTIONAL) if name in columns]
    header = ours + [name for name in columns if name not in ours]
    names = ", ".join(map(quoted, header))
    query = f"SELECT rowid, {names} FROM {table.name} ORDER BY {ours[0]} IS NULL, 2, rowid"
    return header, layers.database.execute(query)

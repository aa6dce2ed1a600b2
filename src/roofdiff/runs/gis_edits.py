"""Handling the edits that a user made to buildings.gpkg in a GIS."""

from typing import get_args

import shapely

from roofdiff.buildings.geopackage import AS_WRITTEN, SOURCE, STATUS, Feature, GeoPackage
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.geo.gpkg import has_table
from roofdiff.geo.layout import Layout
from roofdiff.kinds import CODES, Status
from roofdiff.runs import history

MAX_ROUNDING_PX = 0.01  # a GIS may move vertices this far just by saving them
WRITTEN = f"(SELECT geom FROM {AS_WRITTEN} WHERE id = buildings.id)"


def remember_outlines(layers: GeoPackage) -> None:
    """Copy the current outlines into a hidden table, so that later GIS edits can be detected."""
    layers.database.execute(
        f"CREATE TABLE {AS_WRITTEN} (id INTEGER PRIMARY KEY, geom BLOB, change TEXT, source TEXT)"
    )
    layers.database.execute(
        f"INSERT INTO {AS_WRITTEN} SELECT id, geom, change, source FROM buildings"
    )


def forget_outlines(layers: GeoPackage) -> None:
    layers.database.execute(f"DROP TABLE IF EXISTS {AS_WRITTEN}")


def take_up_edits(layers: GeoPackage, layout: Layout, drop_empty: bool = False) -> list[str]:
    """Normalise typed values, and update areas, sources and footprint links in the file.

    Returns notes on unknown values and missing outlines. `drop_empty` deletes rows with no outline.
    """
    notes = _tidy_values(layers)
    for feature in _reshaped(layers, layout):
        source = "drawn" if feature.source == "drawn" else "edited"
        layers.update(feature.id, {"area_m2": layout.area_m2(feature.outline), "source": source})
    if empty := _without_outline(layers):
        notes.append(f"Building(s) {_first_ten(empty)} have no outline, and are not counted.")
    for number in empty if drop_empty else ():
        layers.delete("buildings", number)
    follow_footprints(layers, layout)
    return notes


def follow_footprints(layers: GeoPackage, layout: Layout) -> None:
    """Update the changes' footprint links and the findings, if the run has an inventory."""
    if inventory := Inventory.of(layers, layout.pixel_size):
        inventory.follow_all()


def _without_outline(layers: GeoPackage) -> list[int]:
    changed = f"geom IS NOT {WRITTEN}" if has_table(layers.database, AS_WRITTEN) else "1"
    outlined = {feature.id for feature in layers.buildings(changed)}
    suspects = layers.database.execute(f"SELECT fid FROM buildings WHERE {changed} OR geom IS NULL")
    return [number for (number,) in suspects if number not in outlined]


def restore_deleted(layers: GeoPackage) -> None:
    """Reinsert detections deleted in a GIS as rejected, so that a rerun does not offer them."""
    if not has_table(layers.database, AS_WRITTEN):
        return
    query = f"""SELECT geom, change, id FROM {AS_WRITTEN} WHERE source != 'drawn'
        AND id NOT IN (SELECT id FROM buildings WHERE id NOT NULL)"""
    in_review = history.deleted(layers.database)
    rows = [row for row in layers.database.execute(query) if row[2] not in in_review]
    for outline, row in zip(layers.in_pixels([row[0] for row in rows]), rows, strict=True):
        fields = {"change": row[1], "detected": row[1], "status": "rejected", "source": "model"}
        layers.insert("buildings", outline, fields)


def _tidy_values(layers: GeoPackage) -> list[str]:
    """Normalise case and spaces in `status` and `change`. Return notes on unknown values."""
    notes = []
    for column, tidied, known, counted in (
        ("status", STATUS, get_args(Status), "unreviewed"),
        ("change", "lower(trim(change))", tuple(CODES), "changed"),
    ):
        is_known = f"coalesce({tidied}, '') IN ({', '.join('?' * len(known))})"
        untidy = f"{is_known} AND {column} IS NOT {tidied}"
        layers.database.execute(f"UPDATE buildings SET {column} = {tidied} WHERE {untidy}", known)
        query = f"""SELECT coalesce({column}, ''), group_concat(fid) FROM buildings
            WHERE NOT {is_known} GROUP BY 1"""
        for value, numbers in layers.database.execute(query, known):
            some = _first_ten(numbers.split(","))
            notes.append(f'Building(s) {some} have the {column} "{value}", and count as {counted}.')
    layers.database.execute(f"UPDATE buildings SET source = {SOURCE} WHERE source IS NULL")
    return notes


def _reshaped(layers: GeoPackage, layout: Layout) -> list[Feature]:
    if not has_table(layers.database, AS_WRITTEN):  # version 1: only a stale area shows an edit
        return [
            feature
            for feature in layers.buildings()
            if abs(layout.area_m2(feature.outline) - feature.area_m2) > 0.002 * feature.area_m2
        ]
    found = []
    for feature in list(layers.buildings(f"geom IS NOT {WRITTEN}")):
        query = f"SELECT {WRITTEN} FROM buildings WHERE fid = ?"
        (blob,) = layers.database.execute(query, (feature.id,)).fetchone()
        if (
            not blob
            or shapely.hausdorff_distance(*layers.in_pixels([blob]), feature.outline)
            > MAX_ROUNDING_PX
        ):
            found.append(feature)
    return found


def _first_ten(numbers: list[int] | list[str]) -> str:
    return ", ".join(map(str, numbers[:10])) + (" and more" if len(numbers) > 10 else "")

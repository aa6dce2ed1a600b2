"""Assigning each change to one parcel. Parcels are identified by feature, not by number."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import shapely

from roofdiff.buildings.geopackage import GeoPackage, opened
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.geo.gpkg import Table, connected, quoted
from roofdiff.geo.grid import parsed
from roofdiff.geo.identifiers import FEATURE_ID
from roofdiff.geo.layer_files import copy_layer, reproject_layers
from roofdiff.geo.layout import Layout
from roofdiff.geo.polygons import Layer
from roofdiff.imagery.registration import Correction
from roofdiff.parcels.layer import Parcels, overlaps
from roofdiff.parcels.numbers import ParcelNumbers, is_number
from roofdiff.parcels.totals import DETAILS, LAYER, TOTALS, add_totals_columns

MIN_SHARE = 0.1  # of a building that must lie on a parcel
MIN_STACKED_SHARE = 0.9  # of a building's area on its parcel that a stacked parcel also covers
PIECES_WITHIN_M = 500  # search distance around the changes for other pieces of their parcels
MAX_IDS_PER_QUERY = 4000  # GDAL's limit on a list of feature IDs is a little higher
PER_PIECE_COLUMNS = r"(?i)(object|ogc_f|f)id|shape_*(st)?_?(area|len).*"


class Parcel(NamedTuple):
    row: int  # in the user's layer, and in the run's copy of it
    label: str | None
    outline: shapely.Geometry  # on the image


class Match(NamedTuple):
    """A building, and the rows of the parcel layer that it overlaps."""

    id: int
    outline: shapely.Geometry
    rows: list[int]
    typed: str | None  # the parcel number that a user typed, which is kept


def assign_parcels(
    path: Path, parcels: Parcels, layout: Layout, correction: Correction | None
) -> list[str]:
    """Set each building's parcel, copy those parcels into the file, and return notes.

    `correction` is the offset of the run's footprint layer, which the parcels may share.
    """
    grid = layout.output
    with opened(path, grid) as layers:
        inventory = Inventory.of(layers, layout.pixel_size)
        correction = parcels.shared_offset(inventory, grid, correction)
        matches, pieces = _candidates(layers, parcels, layout, correction)
    copy_features(parcels.layer, sorted(pieces), path, LAYER, grid.crs)
    with opened(path, grid, writing=True) as layers:
        table = Table(layers.database, LAYER)
        wholes, by_piece = _group_pieces(table, parcels.field, pieces), dict[int, Parcel]()
        add_totals_columns(table, TOTALS | DETAILS)
        layers.database.execute(f"CREATE INDEX parcels_parcel ON {LAYER} (parcel)")
        for row, *others in wholes:
            outline = shapely.union_all([pieces[one].outline for one in (row, *others)])
            by_piece |= dict.fromkeys([row, *others], Parcel(row, pieces[row].label, outline))
            redrawn = table.conforming(layers.on_the_map(outline)) if others or correction else None
            table.update(row, {"parcel": pieces[row].label}, redrawn)
        stacks = defaultdict[int, set[str]](set)
        by_label = {parcel.label: parcel for parcel in by_piece.values()}
        for building, outline, rows, typed in matches:
            parcel, share, stacked = best_parcel(outline, {by_piece[row] for row in rows})
            located_on = parcel and parcel.label
            if typed and typed != located_on:
                parcel, stacked = by_label.get(typed), []
                share = parcel and _share(outline, parcel)
            fields = {"parcel": typed or located_on, "parcel_row": parcel and parcel.row}
            layers.update(building, fields | {"parcel_share": share, "located_on": located_on})
            if parcel and stacked:
                stacks[parcel.row].update(other.label or "no number" for other in stacked)
        for row, labels in stacks.items():
            table.update(row, {"stacked_with": ", ".join(sorted(labels))})
        if parcels.layer.info["geometry_type"] != "Unknown":
            table.declare_type()
    notes = (
        ["The parcels have the same offset as the footprints, so they were aligned too."]
        if correction
        else []
    )
    if stacks:
        notes.append(
            f"{len(stacks):,} parcel(s) lie in a stack of overlapping parcels. "
            "The field stacked_with lists the others in each stack."
        )
    return notes


def _candidates(
    layers: GeoPackage, parcels: Parcels, layout: Layout, correction: Correction | None
) -> tuple[list[Match], dict[int, Parcel]]:
    """Return each building's overlaps, and those parcels plus nearby ones with the same label."""
    matches, pieces = [], {}
    for batch in layers.batches():
        outlines = shapely.make_valid([feature.outline for feature in batch])
        box = shapely.box(*shapely.total_bounds(outlines)).buffer(
            PIECES_WITHIN_M / layout.pixel_size
        )
        shapes, labels, numbers = parcels.on_image(box.envelope, layout.output, correction)
        nearby = ParcelNumbers(labels)
        own = [
            Match(f.id, outline, [], f.typed_parcel and _as_spelled(f.typed_parcel, nearby))
            for f, outline in zip(batch, outlines, strict=True)
        ]
        met = set()
        for building, parcel, _ in overlaps(outlines, shapes):
            own[building].rows.append(int(numbers[parcel]))
            met.add(parcel)
        named = {*(labels[parcel] for parcel in met), *(match.typed for match in own)} - {None}
        for parcel in met.union(i for i, label in enumerate(labels) if label in named):
            row = int(numbers[parcel])
            pieces[row] = Parcel(row, labels[parcel], shapes[parcel])
        matches += own
    return matches, pieces


def _as_spelled(typed: str, numbers: ParcelNumbers) -> str:
    """Return a typed number as the layer spells it, or unchanged if it fits no single parcel."""
    found = numbers.find(typed)
    return found[0] if len(found) == 1 else typed


def copy_features(layer: Layer, rows: list[int], path: Path, name: str, crs: str | None) -> None:
    """Replace a layer of the file with these rows of the user's layer, in the run's CRS."""
    copied = list[int]()
    for start in range(0, len(rows) or 1, MAX_IDS_PER_QUERY):
        chosen = ", ".join(map(str, rows[start : start + MAX_IDS_PER_QUERY]))
        key = quoted(layer.key) if layer.info["driver"] == "GPKG" else "FID"
        where = f"{key} IN ({chosen})" if rows else "0 = 1"
        copy_layer(layer, path, name, append=start > 0, where=where)
        if layer.has_field(layer.key):
            copied += layer.read_wkb(columns=[], where=where).numbers.tolist()
    if copied:  # a field had the name of the feature IDs, so the copy is numbered from 1
        with connected(path, writing=True) as database:
            database.execute(f"UPDATE {name} SET rowid = -rowid - 1")
            query = f"UPDATE {name} SET rowid = ?2 WHERE rowid = -?1 - 1"
            database.executemany(query, enumerate(copied, start=1))
    if crs and parsed(crs) != parsed(layer.info["crs"]):
        reproject_layers(path, {name}, crs)


def _group_pieces(table: Table, field: str, pieces: dict[int, Parcel]) -> list[list[int]]:
    """Return the rows grouped by parcel. Pieces of one parcel share a label and attributes."""
    skipped = {table.key, table.geometry, field, FEATURE_ID}
    columns = [
        n for n in table.columns() if n not in skipped and not re.fullmatch(PER_PIECE_COLUMNS, n)
    ]
    groups = defaultdict(list)
    query = f"SELECT {', '.join(['rowid', *map(quoted, columns)])} FROM {LAYER}"
    for row, *attributes in table.database.execute(query):
        label = pieces[row].label
        groups[(label, *attributes) if is_number(label) else (row,)].append(row)
    return list(groups.values())


def best_parcel(
    outline: shapely.Geometry, parcels: set[Parcel]
) -> tuple[Parcel | None, float | None, list[Parcel]]:
    """Return the parcel that holds most of an outline, that share, and the parcels stacked on it.

    Ties go to the smallest parcel, then to the first label. Below MIN_SHARE, the parcel is None.
    """
    share = partial(_share, outline)
    ranked = sorted(parcels, key=lambda p: (-share(p), round(p.outline.area), p.label or "", p.row))
    if not ranked or share(ranked[0]) < MIN_SHARE:
        return None, None, []
    best, ground = ranked[0], outline & ranked[0].outline
    stacked = [
        p for p in ranked[1:] if (ground & p.outline).area >= MIN_STACKED_SHARE * ground.area
    ]
    return best, share(best), stacked


def _share(outline: shapely.Geometry, parcel: Parcel) -> float:
    return round(float((outline & parcel.outline).area / outline.area), 3)

"""Finding parcels, footprints and buildings by a number, an address or a place.

Each match states its kind, because the same number may belong to one of each.
"""

from typing import Any

import shapely

from roofdiff.buildings.geopackage import GeoPackage
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.reviewing.footprints import footprint_match
from roofdiff.reviewing.parcels import ParcelLookup, folded

MAX_MATCHES = 20

Match = dict[str, Any]


def parcels_by_text(parcels: ParcelLookup, text: str) -> tuple[list[Match], str]:
    """Return the parcels with a number or an address, and a remark if they are not all of those."""
    rows, is_exact = _parcel_rows(parcels, text)
    matches = parcels.as_matches(rows[:MAX_MATCHES], folded(text).split())
    if not (rows and is_exact):
        return matches, "No parcel has this number or address."
    more = f"These are the first {MAX_MATCHES} of {len(rows):,} parcels."
    return matches, more if len(rows) > MAX_MATCHES else ""


def others_by_text(layers: GeoPackage, inventory: Inventory | None, text: str) -> list[Match]:
    """Return the footprints and the building that have a number."""
    footprints = inventory.labelled(text, MAX_MATCHES) if inventory else []
    return [*map(footprint_match, footprints)] + [
        {"kind": "building", "key": b.id, "label": b.id, "detail": f"{b.change} · {b.status}"}
        for b in layers.buildings("fid = ?1 AND CAST(fid AS TEXT) = ?1", [text])
    ]


def at_point(
    inventory: Inventory | None, parcels: ParcelLookup | None, point: shapely.Point
) -> list[Match]:
    """Return the footprints at a point, or else its parcels."""
    footprints = inventory.near(point) if inventory else []
    matches = [footprint_match(one) for one in footprints if one.outline.intersects(point)]
    return matches or parcels_at(parcels, point)


def parcels_at(parcels: ParcelLookup | None, point: shapely.Point) -> list[Match]:
    if not parcels:
        return []
    return parcels.as_matches([p.row for p in parcels.near(point) if p.outline.intersects(point)])


def _parcel_rows(parcels: ParcelLookup, text: str) -> tuple[list[int], bool]:
    """Return the rows that match a number or an address, and whether they match all of it."""
    words = folded(text).split()
    is_address = any(word.isalpha() for word in words)
    if rows := parcels.numbered(text) or (is_address and parcels.with_words(words)):
        return rows, True
    if is_address and len(words) > 2:  # "Street" may be stored as "ST"
        return parcels.with_words(words[:-1]), False
    return parcels.starting_with(text), False

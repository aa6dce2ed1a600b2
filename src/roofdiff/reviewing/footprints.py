"""The footprints of a run's inventory, as the page shows and steps through them."""

from typing import Any

from roofdiff.buildings.geopackage import GeoPackage
from roofdiff.errors import DecisionError
from roofdiff.footprint_layers.inventory import LAYER, Inventory
from roofdiff.footprint_layers.links import EAVES_M, Footprint
from roofdiff.geo.layout import Layout
from roofdiff.reviewing.queries import as_json, rings
from roofdiff.runs.decisions import state_of_footprint


def find_footprint(layers: GeoPackage, layout: Layout, key: str) -> Footprint:
    inventory = Inventory.of(layers, layout.pixel_size)
    if not (footprint := inventory and inventory.by_key(key)):
        raise DecisionError("That footprint", "is not in this run", "Choose another.")
    return footprint


def describe(layers: GeoPackage, layout: Layout, footprint: Footprint) -> dict[str, Any]:
    """Return a footprint with its finding and the changes that name it."""
    near = layers.buildings(*layers.near(footprint.outline.buffer(EAVES_M / layout.pixel_size)))
    return footprint._asdict() | {
        "outline": rings([footprint.outline])[0],
        "area_m2": layout.area_m2(footprint.outline),
        "seen": state_of_footprint(layers, footprint),
        "changes": as_json(change for change in near if footprint.key in change.named),
    }


def footprint_match(footprint: Footprint) -> dict[str, Any]:
    """Return a footprint for a list of matches."""
    detail = (footprint.finding or "").replace("assessed", "analysed")
    return {"kind": "footprint", "key": footprint.key, "label": footprint.label, "detail": detail}


def count_hidden(layers: GeoPackage) -> int:
    query = f"SELECT count(*) FROM {LAYER} WHERE finding = 'hidden'"
    return int(layers.database.execute(query).fetchone()[0])


def next_hidden(layers: GeoPackage, after: str) -> str | None:
    """Return the key of the hidden footprint that follows another. The first follows the last."""
    query = f"""SELECT key FROM {LAYER} WHERE finding = 'hidden'
        ORDER BY rowid <= coalesce((SELECT rowid FROM {LAYER} WHERE key = ?), 0), rowid LIMIT 1"""
    return next((key for (key,) in layers.database.execute(query, [after])), None)

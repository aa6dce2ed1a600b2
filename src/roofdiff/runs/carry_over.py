"""Bringing review decisions over from the run that a new one replaces."""

import sqlite3
import time
from pathlib import Path

import pyogrio
import shapely
from affine import Affine
from pyproj import CRS

from roofdiff.geo.grid import Grid
from roofdiff.runs.geopackage import DECIDED, Feature, GeoPackage, opened, unreadable

MATCH_IOU = 0.5
AS_STORED = Grid(0, 0, Affine.identity())


def carry_decisions(old: Path, new: GeoPackage) -> list[str]:
    """Copy the decisions of the old file into the new layer. Returns notes for the user."""
    if not old.exists():
        return []
    try:
        with opened(old, AS_STORED) as earlier:
            decided, checked = list(earlier.buildings(DECIDED)), earlier.checked().values()
            if not (decided or checked):
                return []
            # Whatever else was added in a GIS stays in this copy.
            earlier.copy_to(copy := old.with_stem(f"reviewed-{time.strftime('%Y%m%d-%H%M%S')}"))
    except sqlite3.Error as error:
        raise unreadable(old, error) from error
    crs = pyogrio.read_info(copy, layer="buildings")["crs"]
    crs = crs if crs and (CRS(crs).is_projected or CRS(crs).is_geographic) else None
    if bool(crs) != bool(new.grid.crs):
        return [f"Only one of the two runs has a CRS, so the decisions stay in {copy.name}."]

    def moved(shape: shapely.Polygon) -> shapely.Polygon:
        return shapely.transform(shape, lambda points: new.grid.to_pixels(points, crs))

    for area in checked:
        new.insert("checked", moved(area), {})
    taken: set[int] = set()
    matched = sum(_carry(f._replace(outline=moved(f.outline)), new, taken) for f in decided)
    return [
        f"{matched} review decision(s) were carried over by overlap, and {len(decided) - matched} "
        f"drawn or unmatched building(s) were kept as they were. {copy.name} is the earlier layer."
    ]


def _carry(old: Feature, new: GeoPackage, taken: set[int]) -> bool:
    """Give one decision to the detection that matches it, or else keep its building as it was."""
    outline = shapely.make_valid(old.outline)
    overlaps = {
        found: (outline & found.outline).area / (outline | found.outline).area
        for found in new.buildings(*new.near(outline))
        # A verdict on a new building says nothing of a demolished one in its place.
        if found.id not in taken
        and (found.change == old.change or {found.change, old.detected} != {"new", "demolished"})
    }
    match = max(
        (f for f in overlaps if overlaps[f] >= MATCH_IOU), key=overlaps.__getitem__, default=None
    )
    if match and old.source != "drawn":
        judged_kind = old.status == "accepted" or old.change != old.detected
        new.update(
            match.id, {"status": old.status, "change": (old if judged_kind else match).change}
        )
        taken.add(match.id)
        return True
    if match and old.status != "rejected":  # the drawn outline stands for both
        new.delete("buildings", match.id)
    fields = old._asdict() | {"source": "drawn" if old.source == "drawn" else "earlier run"}
    del fields["id"], fields["outline"]
    taken.add(new.insert("buildings", old.outline, fields))
    return False

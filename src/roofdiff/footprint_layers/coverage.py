"""Detecting a footprint layer that is of another area, or covers only part of the imagery."""

import numpy as np
import pyogrio
import shapely

from roofdiff.buildings.geopackage import UNLISTED
from roofdiff.errors import RoofdiffError, public
from roofdiff.footprint_layers.alignment import MIN_CORRELATION, MIN_FOOTPRINTS
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.footprint_layers.layer import FootprintLayer
from roofdiff.geo.layout import Layout
from roofdiff.geo.polygons import Shapes
from roofdiff.imagery.registration import MAX_OFFSET_M, Offset

HULL_MARGIN_M = 20
MAX_OUTSIDE_SHARE = 0.2  # of all roofs, and of the area over which they spread


def check_coverage(
    inventory: Inventory, layer: FootprintLayer, layout: Layout, offset: Offset
) -> list[str]:
    """Return notes on the layer's coverage. Raise RoofdiffError if its findings would mislead."""
    counts, name = inventory.counts(), public(layer.path)
    standing, gone = counts["standing"] + counts["extended"], counts["gone"]
    fits_nowhere = offset.outcome == "unreliable" and (offset.confidence or 0) < MIN_CORRELATION
    if fits_nowhere and gone >= max(standing + 1, MIN_FOOTPRINTS):
        cause = (
            f"does not match the imagery's roofs at any offset up to {MAX_OFFSET_M} m, "
            f"and {gone:,} of its "
            f"{gone + standing:,} visible footprints show no building"
        )
        fix = (
            "Check its CRS, and that it is the right layer. If most buildings were destroyed, "
            "pass `register=False`."
        )
        raise RoofdiffError(name, cause, fix)

    hull, unlisted = _hull(layer, layout), _centres(inventory, UNLISTED)
    if not len(outside := unlisted[~shapely.intersects(hull, unlisted)]):
        return []
    roofs = standing + len(unlisted)
    fact = f"{len(outside):,} of the {roofs:,} roofs lie outside the area that the footprints cover"
    # A new estate at the edge of a town may have a fifth of its roofs, but on little of its area.
    spread = (hull | shapely.multipoints(outside).convex_hull).convex_hull
    is_wide = _share_outside(hull, spread & layout.overlap) > MAX_OUTSIDE_SHARE
    is_many = len(outside) > max(MAX_OUTSIDE_SHARE * roofs, MIN_FOOTPRINTS)
    if layout.aoi is None and is_many and is_wide:
        fix = (
            "Pass the area that it should cover as `aoi`. If those roofs are new buildings, "
            "include them in that area."
        )
        raise RoofdiffError(name, f"seems to cover only part of the imagery: {fact}", fix)
    return [f"{fact}."]


def coverage_notes(inventory: Inventory, layer: FootprintLayer, layout: Layout) -> list[str]:
    """Return a note if a layer that goes with two images covers only part of them."""
    hull, changes = _hull(layer, layout), _centres(inventory, "1")
    outside = np.count_nonzero(~shapely.intersects(hull, changes))
    if (share := _share_outside(hull, layout.overlap)) <= MAX_OUTSIDE_SHARE and not outside:
        return []
    part = f"{share:.0%} of the imagery, with {outside:,} of the {len(changes):,} changes,"
    return [f"{part} lies outside the area that the footprints cover."]


def _centres(inventory: Inventory, where: str) -> Shapes:
    return np.array([one.outline.centroid for one in inventory.layers.buildings(where)], object)


def _share_outside(hull: shapely.Geometry, area: shapely.Geometry) -> float:
    return float((area - hull).area / area.area)


def _hull(layer: FootprintLayer, layout: Layout) -> shapely.Geometry:
    """Return the convex hull of the whole layer, with a margin, in the pixels of the grid."""
    source, grid = layer.layer, layout.output
    _, bounds = pyogrio.read_bounds(source.location, layer=source.name)
    corners = bounds[[0, 1, 0, 3, 2, 1, 2, 3]].T.reshape(-1, 2)
    points = source.seen_from(grid).to_pixels(corners, source.info["crs"])
    hull = shapely.linestrings(points[np.isfinite(points).all(axis=1)]).convex_hull
    return hull.buffer(HULL_MARGIN_M / layout.pixel_size)

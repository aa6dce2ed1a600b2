"""Detecting a footprint layer that is of another area, or covers only part of the imagery."""

import numpy as np
import pyogrio
import shapely

from roofdiff.buildings.geopackage import UNLISTED
from roofdiff.errors import RoofdiffError
from roofdiff.footprint_layers.alignment import MIN_CORRELATION, MIN_FOOTPRINTS
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.footprint_layers.layer import FootprintLayer
from roofdiff.geo.layout import Layout
from roofdiff.geo.locations import public
from roofdiff.imagery.registration import MAX_OFFSET_M, Offset

HULL_MARGIN_M = 20
MAX_OUTSIDE_SHARE = 0.2  # of all roofs


def check_coverage(
    inventory: Inventory, layer: FootprintLayer, layout: Layout, offset: Offset
) -> list[str]:
    """Return notes on the layer's coverage. Raise RoofdiffError if its findings would mislead."""
    counts, name = inventory.counts(), public(layer.path)
    standing, gone = counts["standing"] + counts["extended"], counts["gone"]
    fits_nowhere = offset.outcome == "unreliable" and (offset.confidence or 0) < MIN_CORRELATION
    if fits_nowhere and gone >= max(standing + 1, MIN_FOOTPRINTS):
        cause = (
            f"fits the imagery's roofs nowhere within {MAX_OFFSET_M} m, and {gone:,} of its "
            f"{gone + standing:,} visible footprints show no building"
        )
        fix = "Check its CRS and its layer. If most were destroyed, give `register=False`."
        raise RoofdiffError(name, cause, fix)

    unlisted = [building.outline.centroid for building in inventory.layers.buildings(UNLISTED)]
    if not (outside := np.count_nonzero(~shapely.intersects(_hull(layer, layout), unlisted))):
        return []
    roofs = standing + len(unlisted)
    fact = f"{outside:,} of the {roofs:,} roofs lie outside the area that the footprints cover"
    if layout.aoi is None and outside > max(MAX_OUTSIDE_SHARE * roofs, MIN_FOOTPRINTS):
        fix = "Give the area that the layer is meant to cover as `aoi`."
        raise RoofdiffError(name, f"seems to cover only part of the imagery: {fact}", fix)
    return [f"{fact}."]


def _hull(layer: FootprintLayer, layout: Layout) -> shapely.Geometry:
    """Return the convex hull of the whole layer, with a margin, in the pixels of the grid."""
    source, grid = layer.layer, layout.output
    _, bounds = pyogrio.read_bounds(source.location, layer=source.name)
    corners = bounds[[0, 1, 0, 3, 2, 1, 2, 3]].T.reshape(-1, 2)
    points = source.seen_from(grid).to_pixels(corners, source.info["crs"])
    hull = shapely.linestrings(points[np.isfinite(points).all(axis=1)]).convex_hull
    return hull.buffer(HULL_MARGIN_M / layout.pixel_size)

"""The report's map of zones, as SVG paths."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from roofdiff.geo.grid import Grid
from roofdiff.kinds import CODES
from roofdiff.parcels.zones import Zone

SIDE = 1000  # of the map, in SVG units
MAX_MARGIN = 3  # the map reaches at most this many times the imagery's size beyond it
MIN_LABELLED_AREA, CHARACTER_WIDTH = 70**2, 10  # in those units
SPARED = "#ffffff"
SHADES = "#fde3b8", "#fbb86b", "#f08035", "#c9480f"


def count_changes(fields: dict[str, Any]) -> int:
    return sum(fields[kind] for kind in CODES)


def zone_map(zones: Sequence[Zone], grid: Grid, is_filtered: bool) -> dict[str, Any]:
    """Return the map's size, its legend and its zones, shaded by their number of changes.

    `is_filtered` says that real changes were left out, so a zone with none may not be spared.
    """
    zones = sorted((zone for zone in zones if zone.outline), key=lambda zone: -zone.outline.area)
    reach = shapely.box(*grid.window.grown(MAX_MARGIN * max(grid.window)))
    frame = shapely.box(*shapely.total_bounds([zone.outline for zone in zones])) & reach
    low, high = np.reshape(frame.bounds, (2, 2))
    scale, most = SIDE / (high - low).max(), max(count_changes(zone.fields) for zone in zones)
    tops = sorted({-(-most * (n + 1) // len(SHADES)) for n in range(len(SHADES))} - {0})
    legend = {"None included here" if is_filtered else "No change": SPARED}
    for below, top, shade in zip([0, *tops], tops, SHADES[-len(tops) :], strict=False):
        legend[f"{top:,}" if top == below + 1 else f"{below + 1:,} to {top:,}"] = shade

    def placed(shape: shapely.Geometry) -> shapely.Geometry:
        return shapely.transform(shape, lambda points: (points - low) * scale).simplify(0.5)

    def drawn(zone: Zone) -> dict[str, object]:
        outline, count = placed(zone.outline & frame), count_changes(zone.fields)
        has_room = outline.area >= MIN_LABELLED_AREA
        width = max(int(outline.area**0.5 / CHARACTER_WIDTH), 1)
        return {
            "lines": textwrap.wrap(zone.fields["zone"], width, break_long_words=False),
            "name": zone.fields["zone"],
            "outline": _path(outline),
            "analysed": _path(placed(zone.analysed)),
            "shade": list(legend.values())[np.searchsorted([0, *tops], count)],
            "label": np.round(outline.point_on_surface().coords[0]).tolist() if has_room else None,
        }

    size = np.ceil((high - low) * scale).tolist()
    return {"size": size, "legend": legend, "zones": list(map(drawn, zones))}


def _path(shape: shapely.Geometry) -> str:
    rings = shapely.get_rings(shapely.get_parts(shapely.get_parts(shape)))
    return "".join(f"M{' '.join(f'{x:.1f},{y:.1f}' for x, y in ring.coords)}Z" for ring in rings)

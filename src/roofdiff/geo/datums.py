"""Telling the user when PROJ lacks the grid that would move a CRS exactly."""

import warnings

import numpy as np
from pyproj.transformer import AreaOfInterest, TransformerGroup

from roofdiff.geo.grid import LONGITUDE_LATITUDE, Grid, parsed

MODERN = "WGS 84", "GRS 1980"  # datums on these ellipsoids agree to a metre or two with no grid


def datum_notes(crs: str | None, place: Grid) -> list[str]:
    """A warning, if positions in this CRS are only roughly known in others at that place."""
    ellipsoid = parsed(crs).ellipsoid if crs and place.crs else None
    if crs is None or ellipsoid is None or ellipsoid.name in MODERN:
        return []
    x, y = place.to_map(np.divide(place.window[2:], 2), LONGITUDE_LATITUDE).tolist()
    with warnings.catch_warnings(action="ignore"):  # pyproj's own words for the same
        ways = TransformerGroup(
            crs, LONGITUDE_LATITUDE, area_of_interest=AreaOfInterest(x, y, x + 0.01, y + 0.01)
        )
    if ways.best_available or not ways.unavailable_operations:
        return []
    missing = [g.short_name for g in ways.unavailable_operations[0].grids if not g.available]
    return [
        f"PROJ lacks its grid for {parsed(crs).name} ({', '.join(missing)}), so positions in "
        "GeoJSON, and against data in other systems, may be several metres off. "
        "`pyproj sync` fetches grids."
    ]

"""Warning the user when PROJ lacks the datum shift grid for an accurate transformation."""

import warnings

import numpy as np
from pyproj.transformer import AreaOfInterest, TransformerGroup

from roofdiff.geo.grid import LONGITUDE_LATITUDE, Grid, parsed

MODERN_ELLIPSOIDS = "WGS 84", "GRS 1980"  # their datums agree within 1-2 m without a grid


def datum_notes(crs: str | None, place: Grid) -> list[str]:
    """Return a warning if PROJ lacks the best datum shift grid for `crs` at `place`, else []."""
    ellipsoid = parsed(crs).ellipsoid if crs and place.crs else None
    if crs is None or ellipsoid is None or ellipsoid.name in MODERN_ELLIPSOIDS:
        return []
    x, y = place.to_map(np.divide(place.window[2:], 2), LONGITUDE_LATITUDE).tolist()
    with warnings.catch_warnings(action="ignore"):  # pyproj warns about the same thing
        ways = TransformerGroup(
            crs, LONGITUDE_LATITUDE, area_of_interest=AreaOfInterest(x, y, x + 0.01, y + 0.01)
        )
    if ways.best_available or not ways.unavailable_operations:
        return []
    missing = [g.short_name for g in ways.unavailable_operations[0].grids if not g.available]
    return [
        f"PROJ lacks the datum grid for {parsed(crs).name} ({', '.join(missing)}), so positions in "
        "GeoJSON, and relative to data in another CRS, may be several metres off. "
        "`pyproj sync` downloads the grids."
    ]

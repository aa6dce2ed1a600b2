"""item.json: the run as a STAC Item. It is written only if the run has a CRS and both dates."""

import json
from pathlib import Path

import numpy as np
import shapely

from roofdiff._support.dates import first_day, last_day
from roofdiff.geo.grid import LONGITUDE_LATITUDE, Grid
from roofdiff.runs import names
from roofdiff.runs.record import Record

COG = "image/tiff; application=geotiff; profile=cloud-optimized"
ASSETS = {
    names.CHANGE: (COG, "data"),
    names.PROBABILITY: (COG, "data"),
    names.ROOFS: (COG, "data"),
    names.LAYERS: ("application/geopackage+sqlite3", "data"),
    names.GEOJSON: ("application/geo+json", "data"),
    names.PARCELS: ("text/csv", "data"),
    names.OVERVIEW: ("image/jpeg", "overview"),
    names.REPORT: ("text/html", "metadata"),
}


def write_item(record: Record, grid: Grid, path: Path) -> None:
    earlier, later = (one.date for one in record.inputs.given)
    if not (earlier and later and grid.crs):
        return
    footprint, box = _footprint(grid)
    item = {
        "type": "Feature",
        "stac_version": "1.1.0",
        "id": f"roofdiff-{earlier}-{later}-{record.id[:8]}",
        "geometry": shapely.geometry.mapping(footprint),
        "bbox": box,
        "properties": {
            "title": f"Building changes from {earlier} to {later}",
            "datetime": None,
            "start_datetime": f"{first_day(earlier)}T00:00:00Z",
            "end_datetime": f"{last_day(later)}T23:59:59Z",
            "created": record.created,
            "gsd": record.grid.pixel_size_m,
        },
        "links": [],
        "assets": {
            name: {"href": f"./{name}", "type": kind, "roles": [role]}
            for name, (kind, role) in ASSETS.items()
            if path.with_name(name).exists()
        },
    }
    path.write_text(json.dumps(item, indent=2) + "\n", "utf-8")


def _footprint(grid: Grid) -> tuple[shapely.Geometry, list[float]]:
    """Return the grid's outline and bounds in degrees, cut at 180° as RFC 7946 requires."""
    edge = shapely.box(*grid.window).segmentize(max(grid.window) / 4)
    points = grid.to_map(shapely.get_coordinates(edge), LONGITUDE_LATITUDE).round(7)
    points[:, 0] = np.unwrap(points[:, 0], period=360)
    points[:, 0] += 360 * (points[:, 0].min() < -180)
    shape = shapely.Polygon(points)
    west, south, east, north = shape.bounds
    if east > 180:
        beyond = shapely.transform(shape & shapely.box(180, -90, 540, 90), lambda p: p - [360, 0])
        shape, east = (shape & shapely.box(-180, -90, 180, 90)) | beyond, east - 360
    return shapely.orient_polygons(shape), [west, south, east, north]

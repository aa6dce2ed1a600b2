"""The shapes that the review map shows. Coordinates are in pixels of the run's grid."""

from typing import Any

import numpy as np
import shapely
from pydantic import BaseModel, FiniteFloat

from roofdiff.buildings.geopackage import BOXES_MEET, GeoPackage
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.geo.box import PixelBox
from roofdiff.geo.layout import Layout
from roofdiff.reviewing.parcels import ParcelLookup
from roofdiff.reviewing.queries import as_json, rings

MAX_OUTLINES = 1500
DOTS_ACROSS = 60
MAX_LINES_VIEW_M = 1500  # parcels and footprints are shown in a view that is narrower than this


class Box(BaseModel):
    left: FiniteFloat
    top: FiniteFloat
    right: FiniteFloat
    bottom: FiniteFloat


def lines(
    layers: GeoPackage, box: Box, layout: Layout, parcels: ParcelLookup | None
) -> dict[str, Any]:
    """Return the parcel and footprint outlines in view. Hidden footprints are `obscured`."""
    found = dict[str, Any]()
    window = PixelBox.around(box.left, box.top, box.right, box.bottom).clipped(layout.output.window)
    if window.area and max(window.shape) * layout.pixel_size <= MAX_LINES_VIEW_M:
        view, most = shapely.box(*window), 2 * MAX_OUTLINES
        if parcels:
            found["parcels"] = [parcel.outline for parcel in parcels.near(view, max_features=most)]
        if inventory := Inventory.of(layers, layout.pixel_size):
            for footprint in inventory.near(view, most):
                name = "obscured" if footprint.finding == "hidden" else "footprints"
                found.setdefault(name, []).append(footprint.outline)
    return {name: rings(shapes) for name, shapes in found.items()}


def in_view(layers: GeoPackage, box: Box) -> dict[str, Any]:
    """Return the checked areas and buildings in view. Too many buildings are clustered as dots."""
    view = shapely.box(box.left, box.top, box.right, box.bottom)
    near, bounds = layers.near(view)
    checked = [
        {"id": number, "outline": shapely.get_coordinates(area).tolist()}
        for number, area in layers.checked().items()
        if area.intersects(view)
    ]
    query = f"SELECT count(*) FROM rtree_buildings_geom WHERE {BOXES_MEET}"
    if layers.database.execute(query, bounds).fetchone()[0] <= MAX_OUTLINES:
        buildings = as_json(layers.buildings(near, bounds))
        return {"buildings": buildings, "dots": [], "checked": checked}
    cell = (bounds[2] - bounds[0]) / DOTS_ACROSS
    rows = layers.database.execute(
        f"""SELECT change, avg(minx + maxx) / 2, avg(miny + maxy) / 2
        FROM rtree_buildings_geom AS box JOIN buildings ON fid = box.id
        WHERE {BOXES_MEET} AND status IS NOT 'rejected'
        GROUP BY 1, round(minx / ?), round(miny / ?)""",
        (*bounds, cell, cell),
    ).fetchall()
    places = layers.grid.to_pixels(np.reshape([row[1:] for row in rows], (-1, 2))).round().tolist()
    dots = [{"change": row[0], "place": place} for row, place in zip(rows, places, strict=True)]
    return {"buildings": [], "dots": dots, "checked": checked}

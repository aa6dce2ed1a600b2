"""What the page asks of the layer. Places are in the pixels of the run's grid."""

from typing import Any, Literal

import numpy as np
import shapely
from pydantic import BaseModel, FiniteFloat

from roofdiff.kinds import Kind, Status
from roofdiff.runs.geopackage import BOXES_MEET, Feature, GeoPackage

PAGE = 40
MOST_OUTLINES = 1500
DOTS_ACROSS = 60
ORDERS = {
    "most-confident": "-coalesce(confidence, 1)",
    "least-confident": "coalesce(confidence, 1)",
    "largest": "-coalesce(area_m2, 0)",
    "smallest": "coalesce(area_m2, 0)",
}


class Queue(BaseModel):
    order: Literal["most-confident", "least-confident", "largest", "smallest"] = "most-confident"
    change: Kind | None = None
    status: Status | None = None
    rank: FiniteFloat = -1e300  # with `id`, the last building that the page has
    id: int = 0


class Box(BaseModel):
    left: FiniteFloat
    top: FiniteFloat
    right: FiniteFloat
    bottom: FiniteFloat


def prepare(layers: GeoPackage) -> None:
    """Create an index that holds all that the queue and the totals read."""
    columns = "status, change, source, confidence, area_m2"
    layers.database.execute(f"CREATE INDEX IF NOT EXISTS review_queue ON buildings ({columns})")


def as_json(feature: Feature) -> dict[str, Any]:
    shape = feature.outline
    simple = shape.geom_type == "Polygon" and not shapely.get_num_interior_rings(shape)
    rings = [shape] if simple else shapely.get_rings(shapely.get_parts(shape))
    outline = [shapely.get_coordinates(ring)[:-1].round(2).tolist() for ring in rings]
    return feature._asdict() | {"outline": outline}


def queue(layers: GeoPackage, wanted: Queue) -> dict[str, Any]:
    rank = ORDERS[wanted.order]
    filters = "".join(f" AND {f} = :{f}" for f in ("status", "change") if getattr(wanted, f))
    ranks = dict(
        layers.database.execute(
            f"""SELECT fid, {rank} FROM buildings WHERE ({rank}, fid) > (:rank, :id){filters}
            ORDER BY {rank}, fid LIMIT {PAGE}""",
            wanted.model_dump(),
        )
    )
    found = {f.id: f for f in layers.buildings(f"fid IN ({', '.join(map(str, ranks))})")}
    items = [as_json(found[fid]) | {"rank": ranks[fid]} for fid in ranks if fid in found]
    return {"buildings": items, "more": len(ranks) == PAGE}


def totals(layers: GeoPackage) -> list[dict[str, Any]]:
    query = "SELECT status, change, source, count(*) FROM buildings GROUP BY 1, 2, 3"
    names = "status", "change", "source", "count"
    return [dict(zip(names, row, strict=True)) for row in layers.database.execute(query)]


def in_view(layers: GeoPackage, box: Box) -> dict[str, Any]:
    """Outlines; or, where those would be too many, a dot for each kind in each small cell."""
    view = shapely.box(box.left, box.top, box.right, box.bottom)
    near, bounds = layers.near(view)
    checked = [
        {"id": number, "outline": shapely.get_coordinates(area).tolist()}
        for number, area in layers.checked().items()
        if area.intersects(view)
    ]
    query = f"SELECT count(*) FROM rtree_buildings_geom WHERE {BOXES_MEET}"
    if layers.database.execute(query, bounds).fetchone()[0] <= MOST_OUTLINES:
        buildings = [as_json(feature) for feature in layers.buildings(near, bounds)]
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

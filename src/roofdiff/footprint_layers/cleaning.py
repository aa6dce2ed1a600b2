"""Reducing a published layer to one footprint for each building that is meant to exist."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from roofdiff.buildings.outlines import covered
from roofdiff.errors import NoRoofsError, RoofdiffError
from roofdiff.footprint_layers.layer import LAYER, FootprintLayer
from roofdiff.footprint_layers.placed import PlacedFootprints
from roofdiff.geo.box import PixelBox
from roofdiff.geo.gpkg import Table, connected, quoted
from roofdiff.geo.grid import apply
from roofdiff.geo.identifiers import is_usual_name
from roofdiff.geo.layout import Layout
from roofdiff.geo.polygons import Shapes
from roofdiff.imagery.single import Imagery
from roofdiff.inference.blocks import Plan, predict_block
from roofdiff.inference.maps import NOT_ASSESSED, ROOF

STATUS_FIELDS = (r"(building|bldg|pand)?(status|state)|lifecycle.*|condition.*|building",)
RAZED = "demolished", "razed", "removed", "pand gesloopt", "niet gerealiseerd pand", "abgebrochen"
OSM_AREAS = "amenity", "landuse", "leisure", "natural", "boundary", "place"  # OpenStreetMap's keys
MIN_INSIDE = 0.7  # share of a footprint that lies in a larger one, which then holds it
MIN_FILLED = 0.6  # share of an outline that its copies or parts fill
MIN_SHARED_WALL = 0.2  # share of a smaller part's perimeter that lies on the outline
WALL_M = 0.3  # lines that are closer than this coincide
CELL_PX, SAMPLE_PX = 4096, 256  # the sides of the area that is searched at once, and of a sample


def cleaned(
    footprints: PlacedFootprints, layer: FootprintLayer, plan: Plan
) -> tuple[PlacedFootprints, list[str]]:
    """Return the footprints without razed buildings, sites, copies and parts, and notes on those.

    A footprint lists its copies and parts in `duplicates`. One that lies alone inside another,
    such as a cellar, stays a building of its own. `layer` must be a run's own copy.
    """
    razed, other = (np.isin(footprints.rows, rows) for rows in _marked_rows(layer))
    if razed.size and (razed | other).all():
        cause = "marks every polygon as demolished, or as no building"
        raise RoofdiffError(layer.path, cause, "Check that it is the layer of buildings.")
    footprints, layout = footprints.only(~razed & ~other), plan.imagery.layout
    sites, merged = np.zeros((2, len(footprints)), bool)
    duplicates, wall = footprints.duplicates.copy(), WALL_M / layout.pixel_size
    for holder, held in _nested(footprints, layout):
        if merged[holder]:
            continue
        (outline,), inner = footprints.outlines(np.array([holder])), footprints.outlines(held)
        filled = shapely.union_all(inner).area >= MIN_FILLED * outline.area
        on_wall = _shared_walls(inner, outline, wall) >= MIN_SHARED_WALL
        detached = shapely.union_all(shapely.buffer(inner[~on_wall], wall))
        several = shapely.get_num_geometries(detached) > 1
        if several and not filled and not _is_roof(outline - detached, plan):
            sites[holder] = True
            continue
        own = held[(on_wall | filled | several) & ~merged[held]]
        merged[own], duplicates[holder] = True, " ".join(map(footprints.key, own))
    notes = left_out(razed.sum(), "whose status says that they were demolished")
    notes += left_out((other & ~razed).sum(), "whose tags say that they are not buildings")
    notes += left_out(sites.sum(), "that are sites around other footprints")
    if count := merged.sum():
        notes.append(
            f"{count:,} polygon(s) are duplicates or parts of another footprint, "
            "and were not counted separately."
        )
    return replace(footprints, duplicates=duplicates).only(~sites & ~merged), notes


def left_out(count: int, reason: str) -> list[str]:
    return [f"Left out of the footprints: {count:,} polygon(s) {reason}."] if count else []


def _marked_rows(layer: FootprintLayer) -> list[list[int]]:
    """Return the rows whose attributes say demolished, and those tagged as another kind of area."""
    with connected(Path(layer.layer.location)) as database:
        names = Table(database, LAYER).columns()
        statuses = [quoted(name) for name in names if is_usual_name(name, STATUS_FIELDS)]
        razed = " OR ".join(f"lower(trim({name})) IN {RAZED}" for name in statuses) or "0"
        tagged = " OR ".join(f"{quoted(name)} <> ''" for name in names if name in OSM_AREAS)
        # Other layers may have such columns too, but only OpenStreetMap has building=yes.
        other = f"""coalesce(building, '') IN ('', 'no') AND ({tagged or 0})
            AND EXISTS (SELECT 1 FROM {LAYER} WHERE building = 'yes')"""
        return [
            [row for (row,) in database.execute(f"SELECT rowid FROM {LAYER} WHERE {where}")]
            for where in (razed, other if "building" in names else "0")
        ]


def _nested(footprints: PlacedFootprints, layout: Layout) -> list[tuple[int, Shapes]]:
    """Return each footprint that holds smaller ones with their indices, the largest first."""
    held, order = defaultdict[int, set[int]](set), dict[int, tuple[float, int]]()
    for cell in filter(layout.covers, layout.output.window.blocks(CELL_PX)):
        outlines = footprints.outlines(indices := footprints.near(cell))
        outer, inner = shapely.STRtree(shapely.point_on_surface(outlines)).query(
            outlines, "contains"
        )
        areas = shapely.area(outlines).round(2)
        smaller = (areas[inner] < areas[outer]) | (areas[inner] == areas[outer]) & (inner > outer)
        outer, inner = outer[smaller], inner[smaller]
        inside = shapely.area(outlines[outer] & outlines[inner]) >= MIN_INSIDE * areas[inner]
        for one, other in zip(outer[inside], inner[inside], strict=True):
            held[indices[one]].add(indices[other])
            order[indices[one]] = -areas[one], indices[one]
    return [
        (holder, np.array(sorted(held[holder]))) for holder in sorted(held, key=order.__getitem__)
    ]


def _shared_walls(parts: Shapes, outline: shapely.Polygon, tolerance: float) -> Shapes:
    """Return the share of each part's perimeter that lies on an outline."""
    shared = shapely.intersection(shapely.boundary(parts), outline.boundary.buffer(tolerance))
    return np.asarray(shapely.length(shared) / shapely.length(parts))


def _is_roof(area: shapely.Geometry, plan: Plan) -> bool:
    """Return whether the later image mostly shows roof in a sample of an area."""
    layout, imagery = plan.imagery.layout, Imagery(plan.imagery.later, plan.imagery.layout)
    if not (area := area & layout.overlap).area:
        return False
    point = shapely.get_coordinates(area.point_on_surface())[0]
    x, y = apply(~imagery.to_output, point).astype(int).tolist()
    block = PixelBox(x, y, x, y).grown(SAMPLE_PX // 2).clipped(layout.working.window)
    with suppress(NoRoofsError):
        if percent := predict_block(plan.for_task("roofs", imagery), block):
            roofs = percent.change[0][
                covered(shapely.get_parts(area), imagery.output_window(block))
            ]
            return bool(2 * ((roofs >= ROOF) & (roofs != NOT_ASSESSED)).sum() > roofs.size)
    return False

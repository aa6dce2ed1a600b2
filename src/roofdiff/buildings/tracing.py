"""Outlining buildings block by block, and joining those that cross blocks."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import shapely

from roofdiff._support.parallel import on_threads
from roofdiff.buildings.building import Building
from roofdiff.buildings.outlines import outlines
from roofdiff.buildings.squaring import squared
from roofdiff.errors import require_range
from roofdiff.geo.grid import PixelBox
from roofdiff.imagery.layout import Layout
from roofdiff.inference.blocks import Percent
from roofdiff.inference.store import NOT_ASSESSED

DEFAULT_MIN_AREA = 10.0
BLOCK = 1024


@dataclass(frozen=True)
class Rules:
    """What counts as a building."""

    threshold: float
    min_area: float
    square: bool = False

    def __post_init__(self) -> None:
        require_range("--threshold", self.threshold, 0.01, 1)
        require_range("--min-area", self.min_area, 0, 1e9)


class Strip(NamedTuple):
    """The buildings that one more row of blocks completes, and the ground assessed in it."""

    buildings: list[Building]
    assessed: list[shapely.Polygon]
    assessed_m2: float


def trace(
    read: Callable[[PixelBox], Percent], layout: Layout, rules: Rules, threads: int = 1
) -> Iterator[Strip]:
    """Holds one row of blocks' outlines at a time, so memory does not grow with the area."""
    whole = layout.output.window

    def trace_block(window: PixelBox) -> Strip:
        return _pieces(read(window), window, rules.threshold, layout.pixel_area(window))

    traced = on_threads(trace_block, whole.blocks(BLOCK), threads)
    unfinished: list[Building] = []
    assessed: list[shapely.Polygon] = []
    for row in whole.rows(BLOCK):
        parts = [next(traced) for _ in row]
        done: list[Building] = []
        for window, part in zip(row, parts, strict=True):
            for piece in part.buildings:
                at_edge = np.equal(piece.outline.bounds, window).any()
                (unfinished if at_edge else done).append(piece)
        joined, unfinished = _joined(unfinished), []
        for building in joined:
            continues = building.outline.bounds[3] == row[0].bottom < whole.bottom
            (unfinished if continues else done).append(building)
        above, assessed = assessed, [polygon for part in parts for polygon in part.assessed]
        if rules.square:
            done = _squared(done, shapely.union_all(above + assessed), rules.min_area)
        yield Strip(
            [building for building in done if building.area_m2 >= rules.min_area - 1e-6],
            assessed,
            sum(part.assessed_m2 for part in parts),
        )


def _pieces(percent: Percent, window: PixelBox, threshold: float, pixel_area: float) -> Strip:
    strongest = np.maximum.reduce(percent)
    valid = strongest != NOT_ASSESSED
    if not valid.any():
        return Strip([], [], 0)
    changed = valid & (strongest >= math.ceil(threshold * 100 - 1e-6))
    labels, shapes = outlines(changed, window)
    places = np.flatnonzero(changed)
    owner = labels.ravel()[places]
    values = percent.reshape(len(percent), -1)[:, places]
    new, demolished = values[0], values[-1]  # the same band, if the model has no direction
    sums = [
        np.bincount(owner, weights, len(shapes) + 1).astype(int).tolist()
        for weights in (None, new > demolished, demolished > new, np.maximum(new, demolished))
    ]
    pieces = [
        Building(outline, sums[0][label] * pixel_area, *(column[label] for column in sums))
        for label, outline in enumerate(shapes, start=1)
    ]
    assessed = [shapely.box(*window)] if valid.all() else outlines(valid, window)[1]
    return Strip(pieces, assessed, np.count_nonzero(valid) * pixel_area)


def _squared(
    buildings: list[Building], ground: shapely.Geometry, min_area: float
) -> list[Building]:
    kept = [building for building in buildings if building.area_m2 >= min_area - 1e-6]
    shapes = squared(np.array([building.outline for building in kept], object), ground)
    return [
        replace(building, outline=shape, area_m2=building.area_m2 * area / building.pixels)
        for building, shape, area in zip(kept, shapes, shapely.area(shapes).tolist(), strict=True)
    ]


def _joined(pieces: list[Building]) -> list[Building]:
    shapes = [piece.outline for piece in pieces]
    inside = shapely.STRtree(shapely.point_on_surface(shapes))
    return [
        Building.joined(outline.simplify(0), [pieces[i] for i in inside.query(outline, "contains")])
        for outline in shapely.get_parts(shapely.union_all(shapes))
    ]

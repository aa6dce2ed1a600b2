"""Polygonising buildings block by block, and joining those that cross block edges."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import shapely

from roofdiff._support.parallel import on_threads
from roofdiff.buildings.building import Building
from roofdiff.buildings.components import MARGIN, patches
from roofdiff.buildings.confidence import Calibration, confidence
from roofdiff.buildings.outlines import outlines
from roofdiff.buildings.regularisation import squared
from roofdiff.errors import require_range
from roofdiff.geo.box import PixelBox
from roofdiff.geo.layout import Layout
from roofdiff.imagery.pixels import islands
from roofdiff.inference.description import PART_SHARE, Description
from roofdiff.inference.maps import NOT_ASSESSED, Percent
from roofdiff.kinds import DEFAULT_MIN_AREA

BLOCK = 1024

Reader = Callable[[PixelBox], Percent]
Pacer = Callable[[Iterable[PixelBox]], Iterable[PixelBox]]  # yields each block once it can be read


@dataclass(frozen=True)
class Rules:
    """The thresholds and settings that turn probability maps into buildings."""

    threshold: float
    min_area: float
    square: bool = False
    calibration: Calibration | None = None
    min_confidence: float = 0
    gone_calibration: Calibration | None = None
    part_share: float = PART_SHARE  # scales `min_confidence` for additions

    @classmethod
    def of(
        cls,
        model: Description,
        threshold: float | None = None,
        min_area: float = DEFAULT_MIN_AREA,
        square: bool = True,
    ) -> "Rules":
        """Return a model's rules, with the user's settings applied.

        A threshold below the model's own lowers the minimum confidence in proportion.
        """
        threshold = model.threshold if threshold is None else threshold
        least = model.min_confidence * min(threshold / model.threshold, 1)
        return cls(
            threshold,
            min_area,
            square,
            model.calibration,
            least,
            model.gone_calibration,
            model.part_share,
        )

    def is_confident(self, building: Building) -> bool:
        share = self.part_share if building.scope == "part" else 1
        return building.confidence >= share * self.min_confidence

    def is_large(self, building: Building) -> bool:
        return building.area_m2 >= self.min_area - 1e-6

    def __post_init__(self) -> None:
        require_range("threshold", self.threshold, 0.01, 1)
        require_range("min_area", self.min_area, 0, 1e9)


class Strip(NamedTuple):
    """The buildings that end in one row of blocks, and the area analysed in that row."""

    buildings: list[Building]
    assessed: list[shapely.Polygon]
    assessed_m2: float


def covered_blocks(layout: Layout) -> list[PixelBox]:
    """Return the blocks of the output grid that may have imagery, row by row."""
    return list(filter(layout.covers, layout.output.window.blocks(BLOCK)))


def trace(
    read: Reader, layout: Layout, rules: Rules, threads: int = 1, when_ready: Pacer = iter
) -> Iterator[Strip]:
    """Yield a raster's buildings one row of blocks at a time, to keep memory near constant."""
    whole = layout.output.window

    def trace_block(window: PixelBox) -> Strip:
        return _in_block(read, window, layout, rules)

    covered = dict.fromkeys(covered_blocks(layout))
    traced = on_threads(trace_block, when_ready(covered), threads)
    unfinished: list[Building] = []
    assessed: list[shapely.Polygon] = []
    for row in whole.rows(BLOCK):
        parts = [next(traced) if block in covered else Strip([], [], 0) for block in row]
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
        done = _decided(done, rules)
        if rules.square:
            done = _squared(done, shapely.union_all(above + assessed))
        yield Strip(
            list(filter(rules.is_large, done)),
            assessed,
            sum(part.assessed_m2 for part in parts),
        )


def _in_block(read: Reader, block: PixelBox, layout: Layout, rules: Rules) -> Strip:
    context = block.grown(MARGIN).clipped(layout.output.window)
    percent, pixel_area = read(context), layout.pixel_area(block)
    valid = percent.change[0][block.within(context)] != NOT_ASSESSED
    if not valid.any():
        return Strip([], [], 0)
    assessed = []
    for island in (box.moved(*block[:2]) for box in islands(valid, 0)):
        own = np.ascontiguousarray(valid[island.within(block)])
        assessed += [shapely.box(*island)] if own.all() else outlines(own, island)
    pieces = patches(percent, context, block, rules.threshold, pixel_area, rules.min_area)
    return Strip(pieces, assessed, np.count_nonzero(valid) * pixel_area)


def _decided(whole_patches: list[Building], rules: Rules) -> list[Building]:
    """Return the connected components that count as buildings, each with its confidence."""
    rated = (
        replace(patch, confidence=confidence(patch, rules.calibration))
        for patch in whole_patches
        if rules.is_large(patch) and patch.evidence.sure_pixels
    )
    return list(filter(rules.is_confident, rated))


def _squared(buildings: list[Building], ground: shapely.Geometry) -> list[Building]:
    shapes = squared(np.array([building.outline for building in buildings], object), ground)
    return [
        replace(b, outline=shape, area_m2=b.area_m2 * area / b.evidence.pixels)
        for b, shape, area in zip(buildings, shapes, shapely.area(shapes).tolist(), strict=True)
    ]


def _joined(pieces: list[Building]) -> list[Building]:
    shapes = [piece.outline for piece in pieces]
    inside = shapely.STRtree(shapely.point_on_surface(shapes))
    return [
        Building.joined(outline.simplify(0), [pieces[i] for i in inside.query(outline, "contains")])
        for outline in shapely.get_parts(shapely.union_all(shapes))
    ]

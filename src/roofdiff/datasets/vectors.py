"""Two rasters of any size, labelled by polygons over part of their area."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from roofdiff._support.types import StrPath
from roofdiff.buildings.outlines import painted
from roofdiff.datasets.examples import CHANGED, PIECE_SIZE, UNKNOWN, Example, Label, Origin
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.geo.layer_sources import read_area, read_polygons
from roofdiff.geo.layout import PixelSizes
from roofdiff.geo.polygons import Shapes
from roofdiff.imagery.pair import open_pair
from roofdiff.imagery.single import Imagery, ImageryOptions

HULL_MARGIN_M = 20  # buffer around the labels' convex hull, the default labelled area
CONTEXT_PIXELS = 96  # read around the labelled part of a block


@dataclass(frozen=True)
class Block:
    whole: Imagery
    window: PixelBox  # the pixels to read; blocks may overlap here, but never in `labelled`
    labelled: PixelBox
    shapes: Shapes  # in the pixels of `whole`; painted in order
    classes: NDArray[np.uint8]
    footprints: bool = False  # the shapes are all the buildings in a single image
    origin: Origin = "labels"

    @property
    def name(self) -> str:
        return f"block_{self.labelled.left}_{self.labelled.top}"

    @property
    def scene(self) -> str:
        return self.name

    def open(self, sizes: PixelSizes, pixel_size: float | None, register: bool) -> Example:
        classes = np.full(self.window.shape, UNKNOWN, np.uint8)
        classes[self.labelled.within(self.window)] = painted(
            list(self.shapes), self.classes.tolist(), self.labelled, background=UNKNOWN
        )
        label = Label(classes, "polygons")
        return Example(
            self.whole.cropped(self.window), label.as_footprints() if self.footprints else label
        )


def blocks(pair: Imagery, shapes: Shapes, classes: NDArray[np.uint8]) -> list[Block]:
    """Cut labelled shapes into blocks. Later shapes cover earlier ones; the rest is unknown."""
    whole, index, found = pair.layout.output.window, shapely.STRtree(shapes), []
    touched = PixelBox.around(*np.divide(shapely.total_bounds(shapes), PIECE_SIZE))
    for window in (
        PixelBox(*(PIECE_SIZE * edge for edge in touched)).clipped(whole).blocks(PIECE_SIZE)
    ):
        here = np.sort(index.query(box := shapely.box(*window)))
        parts = shapely.intersection(
            shapely.make_valid(shapes[here[classes[here] != UNKNOWN]]), box
        )
        if shapely.area(parts).sum() >= 1:
            labelled = PixelBox.around(*shapely.total_bounds(parts)).clipped(window)
            context = labelled.grown(CONTEXT_PIXELS).clipped(whole)
            found.append(Block(pair, context, labelled, shapes[here], classes[here]))
    return found


def labelled_by_layer(
    before: StrPath,
    after: StrPath,
    labels: StrPath,
    labelled_area: StrPath | None,
    sizes: PixelSizes,
    imagery: ImageryOptions,
) -> list[Block]:
    """Return blocks where the polygons are change, and the rest of the labelled area is not."""
    pair = open_pair(before, after, sizes, imagery)
    grid = pair.layout.output
    changes = read_polygons(labels, grid)
    area = hull(changes, pair) if labelled_area is None else read_area(labelled_area, grid)
    if not (found := marked_blocks(pair, changes, area)):
        cause = "has no polygon where the images overlap within the labelled area"
        raise RoofdiffError(labels, cause, "Check its CRS, and that of `labelled_area`.")
    return found


def hull(shapes: Shapes, imagery: Imagery) -> shapely.Geometry:
    """Return the default labelled area: the shapes' convex hull, with a margin."""
    margin = HULL_MARGIN_M / imagery.layout.pixel_size
    return shapely.GeometryCollection(list(shapes)).convex_hull.buffer(margin)


def marked_blocks(imagery: Imagery, shapes: Shapes, area: shapely.Geometry) -> list[Block]:
    """Return blocks that mark the shapes within a labelled area, or [] if it holds none."""
    shapes = shapely.intersection(shapes, area & imagery.layout.overlap)
    if not len(shapes := shapes[shapely.area(shapes) > 0]):
        return []
    classes = np.array([0] + [CHANGED] * len(shapes), np.uint8)
    return blocks(imagery, np.array([area, *shapes], object), classes)

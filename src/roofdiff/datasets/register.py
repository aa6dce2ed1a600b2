"""An image and its building register, as labels of roofs."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely

from roofdiff._support.parallel import usable_cores
from roofdiff._support.types import StrPath
from roofdiff.buildings.register import PlacedRegister
from roofdiff.buildings.register_offset import aligned
from roofdiff.datasets.examples import CHANGED, PIECE
from roofdiff.datasets.vectors import REACH_M, Block, blocks
from roofdiff.errors import RoofdiffError
from roofdiff.geo.keyed import Register
from roofdiff.geo.layout import PixelSizes
from roofdiff.geo.polygons import read_area
from roofdiff.imagery.pair import ImageryOptions, Pair, open_one_date
from roofdiff.inference.blocks import Plan
from roofdiff.inference.model import Model

MOST_BLOCKS = 120  # 30 km² at half a metre; hours of training would not exhaust them


def labelled_by_register(
    image: StrPath,
    footprints: StrPath,
    labelled_area: StrPath | None,
    sizes: PixelSizes,
    imagery: ImageryOptions,
    roofs: Model | None,
) -> list[Block]:
    """Blocks from all over the image. The one-date model `roofs` removes the register's offset."""
    pair, register = open_one_date(image, sizes, imagery), Register.open(footprints, None)
    grid = pair.layout.output
    register.checked_on(grid)
    area = None if labelled_area is None else read_area(labelled_area, grid)
    with TemporaryDirectory() as folder:
        placed = PlacedRegister(register.copied(Path(folder, "register.gpkg")), grid)
        if roofs:
            placed, _ = aligned(placed, Plan.of(pair, roofs), register.path, usable_cores())
        found = list(islice(_blocks(pair, placed, area), MOST_BLOCKS))
    if not found:
        cause = "has no polygon where the image is labelled"
        raise RoofdiffError(footprints, cause, "Check its CRS, and that of `labelled_area`.")
    return found


def _blocks(pair: Pair, placed: PlacedRegister, area: shapely.Geometry | None) -> Iterator[Block]:
    """Without an area, a block is labelled around the hull of its footprints."""
    layout = pair.layout
    windows = list(filter(layout.covers, layout.output.window.blocks(PIECE)))
    for index in np.random.default_rng(0).permutation(len(windows)):
        shapes = placed.within(windows[index]).shapes
        hull = shapely.GeometryCollection(list(shapes)).convex_hull.buffer(
            REACH_M / layout.pixel_size
        )
        known = (hull if area is None else area) & shapely.box(*windows[index]) & layout.overlap
        shapes = shapely.intersection(shapes, known)
        if len(shapes := shapes[shapely.area(shapes) > 0]):
            classes = np.array([0] + [CHANGED] * len(shapes), np.uint8)
            for block in blocks(pair, np.array([known, *shapes], object), classes):
                yield replace(block, footprints=True)

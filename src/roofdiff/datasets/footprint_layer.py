"""An image and its footprint layer, as labels of roofs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import shapely

from roofdiff._support.parallel import usable_cores
from roofdiff._support.types import StrPath
from roofdiff.datasets.examples import PIECE_SIZE
from roofdiff.datasets.vectors import Block, hull, marked_blocks
from roofdiff.errors import NoRoofsError, RoofdiffError
from roofdiff.footprint_layers.alignment import measure_offset
from roofdiff.footprint_layers.layer import FootprintLayer
from roofdiff.footprint_layers.placed import PlacedFootprints
from roofdiff.geo.layer_sources import read_area
from roofdiff.geo.layout import PixelSizes
from roofdiff.imagery.single import Imagery, ImageryOptions, open_image
from roofdiff.inference.blocks import Plan
from roofdiff.inference.model import Model

MAX_BLOCKS = 120  # 30 km² at 0.5 m/pixel, which is enough for hours of training


def labelled_by_footprints(
    image: StrPath,
    footprints: StrPath,
    labelled_area: StrPath | None,
    sizes: PixelSizes,
    options: ImageryOptions,
    model: StrPath | None,
) -> list[Block]:
    """Return randomly chosen labelled blocks. `model`, if it finds roofs, aligns the layer."""
    imagery, layer = open_image(image, sizes, options), FootprintLayer.open(footprints, None)
    grid = imagery.layout.output
    layer.checked_on(grid)
    area = None if labelled_area is None else read_area(labelled_area, grid)
    placed = PlacedFootprints.read(layer, imagery.layout)
    if model:
        with suppress(NoRoofsError):
            plan = Plan.of(imagery, Model.load(model, task="roofs"))
            placed = placed.aligned(measure_offset(placed, plan, layer.path, usable_cores())[1])
    found = list(islice(_blocks(imagery, placed, area), MAX_BLOCKS))
    if not found:
        cause = "has no polygon in the labelled area of the image"
        raise RoofdiffError(footprints, cause, "Check its CRS, and that of `labelled_area`.")
    return found


def _blocks(
    imagery: Imagery, placed: PlacedFootprints, area: shapely.Geometry | None
) -> Iterator[Block]:
    """Yield blocks in random order. With no `area`, the footprints' buffered hull is labelled."""
    layout = imagery.layout
    windows = list(filter(layout.covers, layout.output.window.blocks(PIECE_SIZE)))
    for index in np.random.default_rng(0).permutation(len(windows)):
        shapes = placed.within(windows[index])
        known = hull(shapes, imagery) if area is None else area
        known &= shapely.box(*windows[index]) & layout.overlap
        for block in marked_blocks(imagery, shapes, known):
            yield replace(block, footprints=True)

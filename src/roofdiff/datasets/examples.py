"""A labelled pair, opened on its label's own pixels."""

import math
from dataclasses import dataclass

from affine import Affine

from roofdiff.datasets.folders import LabelledPair
from roofdiff.datasets.masks import read_mask
from roofdiff.errors import RoofdiffError
from roofdiff.imagery.grid import Grid
from roofdiff.imagery.layout import Layout, PixelSizes, lay_out
from roofdiff.imagery.pixels import Mask
from roofdiff.imagery.scene import Scene


@dataclass(frozen=True)
class Example:
    layout: Layout
    changed: Mask

    @classmethod
    def open(cls, pair: LabelledPair, sizes: PixelSizes, pixel_size: float | None) -> "Example":
        changed = read_mask(pair.label)
        grid = Grid(changed.shape[1], changed.shape[0], Affine.identity())
        before, after = Scene.open(pair.before), Scene.open(pair.after)
        for scene in (before, after):
            if scene.grid.window != grid.window:
                ours, theirs = (f"{g.width} × {g.height}" for g in (scene.grid, grid))
                cause = f"is {ours} pixels, and its label is {theirs}"
                raise RoofdiffError(scene.name, cause, "Make the three files one size.")
        if after.grid.crs:
            pixel_size = math.sqrt(math.prod(after.grid.ground_size()))
        before, after = (scene.with_grids(lambda _: grid) for scene in (before, after))
        return cls(lay_out(before, after, sizes, pixel_size, None), changed)

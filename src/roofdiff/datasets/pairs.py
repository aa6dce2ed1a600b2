"""A labelled pair as three files, or a window of them."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import shapely
from affine import Affine

from roofdiff.datasets.examples import UNKNOWN, Example, Label, Origin
from roofdiff.datasets.masks import read_mask
from roofdiff.datasets.roof_classes import DAMAGE_GRADES, ROOF_CLASSES, read_classes
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import LONGITUDE_LATITUDE, Grid
from roofdiff.geo.layout import PixelSizes
from roofdiff.imagery.access import read_file
from roofdiff.imagery.bands import extent
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.scene import Scene

# What a label file holds. With "nothing" and "unchanged", there is no such file.
Marks = Literal["change", "damage", "roofs", "footprints", "nothing", "unchanged"]


@dataclass(frozen=True)
class LabelledPair:
    name: str
    before: Path
    after: Path
    label: Path
    window: PixelBox | None = None
    ignore: int | None = None
    marks: Marks = "change"
    origin: Origin = "labels"

    @property
    def scene(self) -> str:
        """The image that it was cut from, such as `test_12` for the crop `test_12_0_256`."""
        crop = None if self.window else re.fullmatch(r"(\D*\d+)(\D+\d+)+", self.name)
        return crop[1] if crop else self.name

    @property
    def whole(self) -> PixelBox:
        """The full pixel extent of the pair's files, ignoring `window`."""
        return read_file(self.before if self.label.suffix == ".json" else self.label, extent)

    @property
    def extent(self) -> PixelBox:
        return self.window or self.whole

    def piece(self, window: PixelBox) -> "LabelledPair":
        return replace(self, name=f"{self.name}_{window.left}_{window.top}", window=window)

    def read_label(self) -> Label:
        if self.marks == "nothing":
            return Label(np.full(self.extent.shape, UNKNOWN, np.uint8), "none")
        if self.marks == "unchanged":
            return Label(np.zeros(self.extent.shape, np.uint8), "declared unchanged")
        if legend := {"damage": DAMAGE_GRADES, "roofs": ROOF_CLASSES}.get(self.marks):
            return read_classes(self.label, self.extent, legend)
        label = read_mask(self.label, self.window, self.ignore)
        return label.as_footprints() if self.marks == "footprints" else label

    def open(self, sizes: PixelSizes, pixel_size: float | None, register: bool) -> Example:
        """Read the three files as one grid of pixels, whatever their georeferences say."""
        before, after = Scene.open(self.before), Scene.open(self.after)
        grid = Grid(*self.whole[2:], Affine.identity())
        for scene in (before, after):
            if scene.grid.window != grid.window:
                ours, theirs = (f"{g.width} × {g.height}" for g in (scene.grid, grid))
                cause = f"is {ours} pixels, but {self.label} is {theirs}"
                raise RoofdiffError(scene.name, cause, "Make all files of a pair the same size.")
        window, placed, footprint = self.window or grid.window, after.grid, None
        if placed.crs:
            pixel_size = math.sqrt(math.prod(placed.ground_size()))
            footprint = shapely.transform(
                shapely.box(*window), lambda points: placed.to_map(points, LONGITUDE_LATITUDE)
            )
        before, after = (scene.with_grids(lambda _: grid) for scene in (before, after))
        pair = Pair.of(before, after, sizes, pixel_size).cropped(window)
        if register and self.before != self.after:
            pair = pair.registered(threads=1)
        return Example(pair, self.read_label(), footprint)

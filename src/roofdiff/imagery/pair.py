"""Two dates on one grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask

from roofdiff.geo.grid import Grid, PixelBox, Points, apply
from roofdiff.imagery.collars import without_collars
from roofdiff.imagery.layout import Layout
from roofdiff.imagery.pixels import Image, Mask, mirror_into_gaps
from roofdiff.imagery.registration import Correction, Offset, register
from roofdiff.imagery.scene import View


@dataclass(frozen=True)
class Pair:
    layout: Layout
    offset: Offset
    correction: Correction | None = None  # moves the earlier date, in working pixels

    @classmethod
    def aligned(cls, layout: Layout, registered: bool, threads: int) -> "Pair":
        pair = cls(layout, Offset("off"))
        if not registered:
            return pair
        size = layout.pixel_size * layout.output.width / layout.working.width
        offset, correction = register(pair.before, pair.after, size, threads)
        if correction and layout.working == layout.output and layout.before.is_placed:
            layout, corner = layout.with_earlier_moved(correction)
            correction = correction.from_corner(*corner[:2])
        return cls(layout, offset, correction)

    @cached_property
    def before(self) -> View:
        return self.layout.before.on(self.layout.working, self.correction)

    @cached_property
    def after(self) -> View:
        return self.layout.after.on(self.layout.working)

    def on(self, grid: Grid) -> tuple[View, View]:
        """Both dates, aligned, on another grid of the same CRS."""
        correction, to_working = self.correction, ~self.layout.working.transform @ grid.transform

        def displace(points: Points) -> Points:
            assert correction is not None
            return apply(~to_working, correction(apply(to_working, points)))

        return self.layout.before.on(grid, correction and displace), self.layout.after.on(grid)

    def at_most_native(self) -> tuple[View, View]:
        """On the working grid, unless that would only enlarge them."""
        return self.on(min(self.layout.working, self.layout.output, key=lambda grid: grid.width))

    def cropped(self, window: PixelBox) -> "Pair":
        """A window of the output grid, on its own."""
        corner = apply(~self.to_output, np.array(window[:2], float))
        correction = self.correction and self.correction.from_corner(*corner)
        return Pair(self.layout.cropped(window), self.offset, correction)

    @property
    def to_output(self) -> Affine:
        """From working pixels to output pixels."""
        output, working = self.layout.output, self.layout.working
        return Affine.scale(output.width / working.width, output.height / working.height)

    def output_window(self, window: PixelBox) -> PixelBox:
        corners = apply(self.to_output, np.reshape(window, (2, 2)))
        return PixelBox(*corners.round().astype(int).ravel().tolist())

    def read(self, window: PixelBox) -> tuple[Image, Image, Mask]:
        """Both dates on the working grid, and where both have pixels."""
        after = without_collars(self.after.read, window)
        before = without_collars(self.before.read, window) if after.valid.any() else after
        valid = before.valid & after.valid
        mirror_into_gaps(valid, before.rgb, after.rgb)
        return before.rgb, after.rgb, valid

    def wanted(self, window: PixelBox) -> Mask:
        """The output pixels that lie in the area of interest."""
        if self.layout.aoi is None:
            return np.ones(window.shape, bool)
        area = self.layout.aoi & shapely.box(*window.grown(1))
        if not area.area:
            return np.zeros(window.shape, bool)
        corner = Affine.translation(*window[:2])
        return np.asarray(geometry_mask([area], window.shape, corner, invert=True))

"""Two dates on one grid."""

from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask

from roofdiff.imagery.collars import without_collars
from roofdiff.imagery.grid import Window, apply
from roofdiff.imagery.layout import Layout
from roofdiff.imagery.pixels import Image, Mask, mirror_into_gaps
from roofdiff.imagery.registration import Offset, register
from roofdiff.imagery.scene import View


@dataclass(frozen=True)
class Pair:
    layout: Layout
    before: View
    after: View
    offset: Offset

    @classmethod
    def aligned(cls, layout: Layout, registered: bool, threads: int) -> "Pair":
        earlier, later = layout.before.on(layout.working), layout.after.on(layout.working)
        if not registered:
            return cls(layout, earlier, later, Offset("off"))
        size = layout.pixel_size * layout.output.width / layout.working.width
        offset, correction = register(earlier, later, size, threads)
        if correction and layout.working == layout.output and layout.before.is_placed:
            layout, corner = layout.with_earlier_moved(correction)
            correction = correction.from_corner(corner)
        grid = layout.working
        return cls(layout, layout.before.on(grid, correction), layout.after.on(grid), offset)

    @property
    def to_output(self) -> Affine:
        """From working pixels to output pixels."""
        output, working = self.layout.output, self.layout.working
        return Affine.scale(output.width / working.width, output.height / working.height)

    def output_window(self, window: Window) -> Window:
        corners = apply(self.to_output, np.reshape(window, (2, 2)))
        return Window(*corners.round().astype(int).ravel().tolist())

    def read(self, window: Window) -> tuple[Image, Image, Mask]:
        """Both dates on the working grid, and where both have pixels."""
        after = without_collars(self.after.read, window)
        before = without_collars(self.before.read, window) if after.valid.any() else after
        valid = before.valid & after.valid
        mirror_into_gaps(valid, before.rgb, after.rgb)
        return before.rgb, after.rgb, valid

    def wanted(self, window: Window) -> Mask:
        """The output pixels that lie in the area of interest."""
        if self.layout.aoi is None:
            return np.ones(window.shape, bool)
        area = self.layout.aoi & shapely.box(*window.grown(1))
        if not area.area:
            return np.zeros(window.shape, bool)
        corner = Affine.translation(*window[:2])
        return np.asarray(geometry_mask([area], window.shape, corner, invert=True))

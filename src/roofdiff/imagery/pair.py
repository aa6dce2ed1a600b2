"""Two dates on one grid."""

from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask

from roofdiff.imagery.collars import without_collars
from roofdiff.imagery.grid import Window, apply
from roofdiff.imagery.layout import Layout
from roofdiff.imagery.pixels import Image, Mask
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
        return cls(layout, layout.before.on(layout.working, correction), later, offset)

    @property
    def to_output(self) -> Affine:
        """From working pixels to output pixels."""
        output, working = self.layout.output, self.layout.working
        return Affine.scale(output.width / working.width, output.height / working.height)

    def output_window(self, window: Window) -> Window:
        corners = apply(self.to_output, np.reshape(window, (2, 2)))
        return Window(*corners.round().astype(int).ravel().tolist())

    def read(self, window: Window) -> tuple[Image, Image, Mask]:
        """Both dates on the working grid, and where both have pixels.

        Where one date lacks pixels it is given the other's, so a gap looks like no change.
        """
        before, after = (without_collars(view.read, window) for view in (self.before, self.after))
        for this, other in ((before, after), (after, before)):
            if not this.valid.all():
                fill = np.where(other.valid[..., None], other.rgb, np.uint8(100))
                np.copyto(this.rgb, fill, where=~this.valid[..., None])
        return before.rgb, after.rgb, before.valid & after.valid

    def wanted(self, window: Window) -> Mask:
        """The output pixels that lie in the area of interest."""
        if self.layout.aoi is None:
            return np.ones(window.shape, bool)
        area = self.layout.aoi & shapely.box(*window.grown(1))
        if not area.area:
            return np.zeros(window.shape, bool)
        corner = Affine.translation(*window[:2])
        return np.asarray(geometry_mask([area], window.shape, corner, invert=True))

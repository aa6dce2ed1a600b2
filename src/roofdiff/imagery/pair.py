"""Two dates on one grid."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask

from roofdiff.errors import require_range
from roofdiff.imagery.collars import without_collars
from roofdiff.imagery.grid import Window, apply
from roofdiff.imagery.layout import Layout, PixelSizes, lay_out
from roofdiff.imagery.pixels import Image, Mask
from roofdiff.imagery.registration import Offset, register
from roofdiff.imagery.scene import Scene, Source, View


@dataclass(frozen=True)
class Reading:
    """The user's say in how two sources are read."""

    pixel_size: float | None = None
    before_bands: Sequence[int] | None = None
    after_bands: Sequence[int] | None = None
    aoi: Source | None = None
    register: bool = True

    def __post_init__(self) -> None:
        require_range("--pixel-size", self.pixel_size, 0.001, 1000)


@dataclass(frozen=True)
class Pair:
    layout: Layout
    before: View
    after: View
    offset: Offset

    @classmethod
    def open(
        cls, before: Source, after: Source, sizes: PixelSizes, reading: Reading, threads: int
    ) -> "Pair":
        scenes = Scene.open(before, reading.before_bands), Scene.open(after, reading.after_bands)
        layout = lay_out(*scenes, sizes, reading.pixel_size, reading.aoi)
        return cls.aligned(layout, reading.register, threads)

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

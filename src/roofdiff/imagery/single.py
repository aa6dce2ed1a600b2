"""One image on a run's working and output grids. `Pair` adds a before image to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask

from roofdiff._support.parallel import usable_cores
from roofdiff._support.types import StrPath
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid, apply
from roofdiff.geo.layout import Layout, PixelSizes
from roofdiff.imagery.collars import without_collars
from roofdiff.imagery.common_grid import MAX_PIXEL_SIZE_RATIO, lay_out
from roofdiff.imagery.pixels import Image, Mask, mirror_into_gaps
from roofdiff.imagery.registration import NOT_MEASURED, Correction, Offset
from roofdiff.imagery.scene import Scene, Source, View


@dataclass(frozen=True)
class ImageryOptions:
    """How to read the images. The fields are the keywords of `roofdiff.detect`."""

    pixel_size: float | None = None
    bands: Sequence[int] | None = None
    before_bands: Sequence[int] | None = None
    after_bands: Sequence[int] | None = None
    aoi: StrPath | None = None
    register: bool = True


def open_image(
    image: Source, sizes: PixelSizes, options: ImageryOptions, threads: int | None = None
) -> "Imagery":
    """Open one image, and choose its grid for a model of these pixel sizes."""
    bands, coarsest = options.after_bands or options.bands, MAX_PIXEL_SIZE_RATIO * sizes.preferred
    scene = Scene.open(image, bands, coarsest, threads or usable_cores())
    notes = list(scene.notes)
    layout = lay_out([scene], sizes, options.pixel_size, options.aoi, notes)
    return Imagery(scene, layout, notes=tuple(notes))


@dataclass(frozen=True)
class Imagery:
    later: Scene
    layout: Layout
    offset: Offset = NOT_MEASURED  # of an earlier image
    correction: Correction | None = None  # moves an earlier image, in working pixels
    notes: tuple[str, ...] = ()  # what was assumed about the imagery

    @property
    def scenes(self) -> tuple[Scene, ...]:
        """The images, oldest first."""
        return (self.later,)

    @cached_property
    def after(self) -> View:
        """The later image on the working grid."""
        return self.later.on(self.layout.working)

    def on(self, grid: Grid) -> tuple[View, ...]:
        """Return the images, aligned and oldest first, on another grid of the same CRS."""
        return (self.later.on(grid),)

    def at_most_native(self) -> tuple[View, ...]:
        """Return the images on the working grid, or on the output grid if that has fewer pixels."""
        return self.on(min(self.layout.working, self.layout.output, key=lambda grid: grid.width))

    def read(self, window: PixelBox) -> tuple[Image, Image, Mask]:
        """Return the oldest and the newest image on the working grid, and where both are valid."""
        rgb, valid = without_collars(self.after, window)
        mirror_into_gaps(valid, rgb)
        return rgb, rgb, valid

    def registered(self, threads: int) -> "Imagery":
        """Return the imagery with any earlier image aligned to the later one."""
        return self

    def cropped(self, window: PixelBox) -> Self:
        """Return the imagery within a window of the output grid."""
        corner = apply(~self.to_output, np.array(window[:2], float))
        correction = self.correction and self.correction.from_corner(*corner)
        return replace(self, layout=self.layout.cropped(window), correction=correction)

    @property
    def to_output(self) -> Affine:
        """The transform from working pixels to output pixels."""
        output, working = self.layout.output, self.layout.working
        return Affine.scale(output.width / working.width, output.height / working.height)

    def output_window(self, window: PixelBox) -> PixelBox:
        """Return the output pixels under a window of the working grid."""
        corners = apply(self.to_output, np.reshape(window, (2, 2)))
        return PixelBox(*corners.round().astype(int).ravel().tolist())

    def in_aoi(self, window: PixelBox) -> Mask:
        """Return which of a window's output pixels lie in the area of interest."""
        if self.layout.aoi is None:
            return np.ones(window.shape, bool)
        area = self.layout.aoi & shapely.box(*window.grown(1))
        if not area.area:
            return np.zeros(window.shape, bool)
        corner = Affine.translation(*window[:2])
        return np.asarray(geometry_mask([area], window.shape, corner, invert=True))

"""Two dates on one grid, and the one way to open them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask

from roofdiff._support.parallel import usable_cores
from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid, Points, apply
from roofdiff.geo.layout import Layout, PixelSizes
from roofdiff.imagery.coarse_search import REACH_M
from roofdiff.imagery.collars import without_collars
from roofdiff.imagery.common_grid import COARSEST, different_sizes, lay_out, on_common_ground
from roofdiff.imagery.pixels import Image, Mask, mirror_into_gaps
from roofdiff.imagery.registration import NOT_MEASURED, Correction, Offset, register
from roofdiff.imagery.scene import Scene, Source, View


@dataclass(frozen=True)
class ImageryOptions:
    """How to read two dates. The fields are the keywords of `roofdiff.detect`."""

    pixel_size: float | None = None
    bands: Sequence[int] | None = None
    before_bands: Sequence[int] | None = None
    after_bands: Sequence[int] | None = None
    aoi: StrPath | None = None
    register: bool = True


def open_pair(
    before: Source,
    after: Source,
    sizes: PixelSizes,
    options: ImageryOptions,
    threads: int | None = None,
) -> "Pair":
    """Open two dates, choose their grid for a model of these pixel sizes, and align them."""
    coarsest, threads = COARSEST * sizes.preferred, threads or usable_cores()
    earlier = Scene.open(before, options.before_bands or options.bands, coarsest, threads)
    later = Scene.open(after, options.after_bands or options.bands, coarsest, threads)
    pair = Pair.of(earlier, later, sizes, options.pixel_size, options.aoi)
    if options.register:
        pair = pair.registered(threads)
    if _sizes_differ(pair.earlier, pair.later) and pair.offset.outcome not in (
        "aligned",
        "corrected",
    ):
        raise different_sizes(earlier, later)
    if pair.offset.outcome == "unrelated":
        raise unrelated(pair)
    return pair


def unrelated(pair: "Pair") -> RoofdiffError:
    cause = f"has nothing in common with {pair.earlier.name}, even {REACH_M} m away"
    fix = "Check that both show one place. If they do, and line up, give `register=False`."
    return RoofdiffError(pair.later.name, cause, fix)


def open_one_date(
    image: Source, sizes: PixelSizes, options: ImageryOptions, threads: int | None = None
) -> "Pair":
    """A single image, as a pair with itself."""
    bands, coarsest = options.after_bands or options.bands, COARSEST * sizes.preferred
    scene = Scene.open(image, bands, coarsest, threads or usable_cores())
    return Pair.of(scene, scene, sizes, options.pixel_size, options.aoi)


def _sizes_differ(earlier: Scene, later: Scene) -> bool:
    """Whether they are plain images of two sizes, which only registration can fit together."""
    return not later.is_placed and earlier.grid.window != later.grid.window


@dataclass(frozen=True)
class Pair:
    earlier: Scene
    later: Scene
    layout: Layout
    offset: Offset = NOT_MEASURED
    correction: Correction | None = None  # moves the earlier date, in working pixels
    notes: tuple[str, ...] = ()  # what was assumed about the imagery

    @classmethod
    def of(
        cls,
        earlier: Scene,
        later: Scene,
        sizes: PixelSizes,
        pixel_size: float | None = None,
        aoi: StrPath | None = None,
    ) -> "Pair":
        """Two scenes on a grid that suits them, as their georeferences place them."""
        notes = list(dict.fromkeys(earlier.notes + later.notes))
        scenes = on_common_ground(earlier, later, notes)
        layout = lay_out(scenes[_sizes_differ(*scenes) :], sizes, pixel_size, aoi, notes)
        return cls(*scenes, layout, notes=tuple(notes))

    @property
    def is_one_date(self) -> bool:
        return self.earlier is self.later

    def registered(self, threads: int) -> "Pair":
        """With the offset between the dates measured, and corrected if it matters."""
        layout = self.layout
        size = layout.pixel_size * layout.output.width / layout.working.width
        overlap = shapely.transform(layout.overlap, lambda points: apply(~self.to_output, points))
        offset, correction = register(self.before, self.after, overlap, size, threads)
        pair = replace(self, offset=offset, correction=correction)
        if not (correction and layout.working == layout.output and self.earlier.is_placed):
            return pair
        # Moving the earlier date moves the overlap, and the grid follows.
        edge = self.earlier.footprint(layout.output).segmentize(256)
        moved = shapely.transform(edge, lambda points: 2 * points - correction(points)).buffer(0)
        overlap = moved & self.later.footprint(layout.output)
        if layout.aoi is not None:
            overlap &= layout.aoi
        if overlap.area < 1:
            return pair
        pair = replace(pair, layout=replace(layout, overlap=overlap))
        return pair.cropped(PixelBox.around(*overlap.bounds))

    @cached_property
    def before(self) -> View:
        """The earlier date on the working grid, aligned."""
        return self.earlier.on(self.layout.working, self.correction)

    @cached_property
    def after(self) -> View:
        """The later date on the working grid."""
        return self.later.on(self.layout.working)

    def on(self, grid: Grid) -> tuple[View, View]:
        """Both dates, aligned, on another grid of the same CRS."""
        correction, to_working = self.correction, ~self.layout.working.transform @ grid.transform

        def displace(points: Points) -> Points:
            assert correction is not None
            return apply(~to_working, correction(apply(to_working, points)))

        return self.earlier.on(grid, correction and displace), self.later.on(grid)

    def at_most_native(self) -> tuple[View, View]:
        """Both dates on the working grid, or on the output grid if that has fewer pixels."""
        return self.on(min(self.layout.working, self.layout.output, key=lambda grid: grid.width))

    def cropped(self, window: PixelBox) -> "Pair":
        """The pair within a window of the output grid."""
        corner = apply(~self.to_output, np.array(window[:2], float))
        correction = self.correction and self.correction.from_corner(*corner)
        return replace(self, layout=self.layout.cropped(window), correction=correction)

    @property
    def to_output(self) -> Affine:
        """From working pixels to output pixels."""
        output, working = self.layout.output, self.layout.working
        return Affine.scale(output.width / working.width, output.height / working.height)

    def output_window(self, window: PixelBox) -> PixelBox:
        """The output pixels under a window of the working grid."""
        corners = apply(self.to_output, np.reshape(window, (2, 2)))
        return PixelBox(*corners.round().astype(int).ravel().tolist())

    def read(self, window: PixelBox) -> tuple[Image, Image, Mask]:
        """Both dates on the working grid, and where both have pixels."""
        after = without_collars(self.after, window)
        needed = after.valid.any() and not self.is_one_date
        before = without_collars(self.before, window) if needed else after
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

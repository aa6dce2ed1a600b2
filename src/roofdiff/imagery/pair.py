"""A before and an after image on a common grid. Open them with `open_pair`."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import shapely

from roofdiff._support.parallel import usable_cores
from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid, Points, apply
from roofdiff.geo.layout import PixelSizes
from roofdiff.imagery.coarse_search import MAX_SEARCH_M
from roofdiff.imagery.collars import without_collars
from roofdiff.imagery.common_grid import (
    MAX_PIXEL_SIZE_RATIO,
    different_sizes,
    lay_out,
    on_common_ground,
)
from roofdiff.imagery.pixels import Image, Mask, mirror_into_gaps
from roofdiff.imagery.registration import register
from roofdiff.imagery.scene import Scene, Source, View
from roofdiff.imagery.single import Imagery, ImageryOptions


def open_pair(
    before: Source,
    after: Source,
    sizes: PixelSizes,
    options: ImageryOptions,
    threads: int | None = None,
) -> "Pair":
    """Open both images on a grid that suits a model's pixel sizes, and co-register them."""
    coarsest, threads = MAX_PIXEL_SIZE_RATIO * sizes.preferred, threads or usable_cores()
    earlier = Scene.open(before, options.before_bands or options.bands, coarsest, threads)
    later = Scene.open(after, options.after_bands or options.bands, coarsest, threads)
    pair = Pair.of(earlier, later, sizes, options.pixel_size, options.aoi)
    if options.register:
        pair = pair.registered(threads)
    lined_up = pair.offset.outcome in ("aligned", "corrected")
    if _sizes_differ(pair.earlier, pair.later) and not lined_up:
        raise different_sizes(earlier, later)
    if pair.offset.outcome == "unrelated":
        cause = f"has nothing in common with {earlier.name} at any offset up to {MAX_SEARCH_M} m"
        fix = (
            "Check that both show the same place. If they do, and are already aligned, "
            "pass `register=False`."
        )
        raise RoofdiffError(later.name, cause, fix)
    return pair


def _sizes_differ(earlier: Scene, later: Scene) -> bool:
    """Return whether they are non-georeferenced and differ in size, so need co-registration."""
    return not later.is_placed and earlier.grid.window != later.grid.window


@dataclass(frozen=True)
class Pair(Imagery):
    earlier: Scene = field(kw_only=True)

    @classmethod
    def of(
        cls,
        earlier: Scene,
        later: Scene,
        sizes: PixelSizes,
        pixel_size: float | None = None,
        aoi: StrPath | None = None,
    ) -> "Pair":
        """Return the pair on a common grid, positioned by georeference and not co-registered."""
        notes = list[str]()
        earlier, later = on_common_ground(earlier, later, notes)
        notes[:0] = dict.fromkeys(earlier.notes + later.notes)
        placed = [later] if _sizes_differ(earlier, later) else [earlier, later]
        layout = lay_out(placed, sizes, pixel_size, aoi, notes)
        return cls(later, layout, notes=tuple(notes), earlier=earlier)

    @property
    def scenes(self) -> tuple[Scene, ...]:
        return self.earlier, self.later

    def registered(self, threads: int) -> "Pair":
        """Return the pair with its offset measured, and corrected if it is large enough."""
        layout = self.layout
        size = layout.pixel_size * layout.output.width / layout.working.width
        overlap = shapely.transform(layout.overlap, lambda points: apply(~self.to_output, points))
        offset, correction = register(self.before, self.after, overlap, size, threads)
        pair = replace(self, offset=offset, correction=correction)
        if not (correction and layout.working == layout.output and self.earlier.is_placed):
            return pair
        # Shifting the before image changes the overlap, so crop the grid to the new overlap.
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
        """The before image on the working grid, aligned to the after image."""
        return self.earlier.on(self.layout.working, self.correction)

    def on(self, grid: Grid) -> tuple[View, ...]:
        correction, to_working = self.correction, ~self.layout.working.transform @ grid.transform

        def displace(points: Points) -> Points:
            assert correction is not None
            return apply(~to_working, correction(apply(to_working, points)))

        return self.earlier.on(grid, correction and displace), self.later.on(grid)

    def read(self, window: PixelBox) -> tuple[Image, Image, Mask]:
        after = without_collars(self.after, window)
        before = without_collars(self.before, window) if after.valid.any() else after
        valid = before.valid & after.valid
        mirror_into_gaps(valid, before.rgb, after.rgb)
        return before.rgb, after.rgb, valid

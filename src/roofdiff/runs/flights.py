"""Further images of a run's place, from other dates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import shapely

from roofdiff.errors import RoofdiffError
from roofdiff.geo.grid import apply
from roofdiff.geo.layout import PixelSizes
from roofdiff.imagery.common_grid import on_common_ground
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.registration import WINDOW_PX, register
from roofdiff.imagery.scene import Source
from roofdiff.imagery.single import Imagery, ImageryOptions, open_image
from roofdiff.runs.provenance import describe_scene
from roofdiff.runs.record import FlightFacts, StoredCorrection


@dataclass(frozen=True)
class Flight:
    date: str
    pair: Pair  # this image as `earlier`, whatever its date, and the run's after image

    @classmethod
    def open(
        cls, date: str, source: Source, run: Imagery, sizes: PixelSizes, options: ImageryOptions
    ) -> "Flight":
        """Open an image on the grid of a run, or raise RoofdiffError if it lies elsewhere."""
        scene = open_image(source, sizes, replace(options, after_bands=None)).later
        notes = list(scene.notes)
        scene, _ = on_common_ground(scene, run.later, notes)
        if not (scene.footprint(run.layout.output) & run.layout.overlap).area:
            cause = f"does not overlap {run.later.name}"
            raise RoofdiffError(
                scene.name, cause, "Pass an image of that place, and check its CRS."
            )
        return cls(date, Pair(run.later, run.layout, notes=tuple(notes), earlier=scene))

    @property
    def facts(self) -> FlightFacts:
        """Its entry for the run's record."""
        image, correction = describe_scene(self.pair.earlier, self.date), self.pair.correction
        stored = StoredCorrection.of(correction)
        return FlightFacts(**dict(image), offset=self.pair.offset, correction=stored)

    def aligned_around(self, places: Sequence[shapely.Point], threads: int) -> "Flight":
        """Return the flight co-registered to the after image, by matching only near some pixels."""
        pair, layout = self.pair, self.pair.layout
        near = shapely.union_all(shapely.buffer(places, WINDOW_PX / 2, cap_style="square"))
        near &= pair.earlier.footprint(layout.output) & shapely.box(*layout.output.window)
        if not near.area:
            return self
        near = shapely.transform(near, lambda points: apply(~pair.to_output, points))
        size = layout.pixel_size * pair.to_output.a
        offset, correction = register(pair.before, pair.after, near, size, threads)
        return replace(self, pair=replace(pair, offset=offset, correction=correction))

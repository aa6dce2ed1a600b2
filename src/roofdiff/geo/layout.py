"""The output and working grids of a run, independent of the imagery."""

import math
from dataclasses import dataclass, replace

import shapely

from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid


@dataclass(frozen=True)
class PixelSizes:
    """The resolutions (GSD, m/pixel) that a model accepts, and the one that it prefers."""

    finest: float
    preferred: float
    coarsest: float

    def __contains__(self, size: float) -> bool:
        return self.finest * 0.999 <= size <= self.coarsest * 1.001


ANY_SIZE = PixelSizes(0, math.inf, math.inf)  # reads non-georeferenced images unresampled


@dataclass(frozen=True)
class Layout:
    output: Grid
    working: Grid  # the model's input; differs only for resampled non-georeferenced images
    pixel_size: float  # of the output grid, in metres
    overlap: shapely.Geometry  # the area that all images cover, in output pixels
    aoi: shapely.Geometry | None = None  # the area of interest, in output pixels

    def pixel_area(self, window: PixelBox) -> float:
        """Return an output pixel's area in m² at a window. It varies across Web Mercator."""
        return math.prod(self.output.ground_size(window)) if self.output.crs else self.pixel_size**2

    def area_m2(self, shape: shapely.Geometry) -> float:
        """Return the area in m² of a shape that is in output pixel coordinates."""
        area = shapely.make_valid(shape).area * self.pixel_area(PixelBox.around(*shape.bounds))
        return round(float(area), 4)

    def covers(self, window: PixelBox) -> bool:
        """Return whether a window of the output grid intersects the images' overlap."""
        shapely.prepare(self.overlap)
        return bool(self.overlap.intersects(shapely.box(*window)))

    def cropped(self, window: PixelBox) -> "Layout":
        """Return the layout of a window of the output grid."""
        output = self.output.cropped(window)
        working = output.resized(self.working.width / self.output.width)
        shapes = [self.overlap & shapely.box(*window), self.aoi]
        overlap, aoi = shapely.transform(shapes, lambda points: points - window[:2])
        return replace(self, output=output, working=working, overlap=overlap, aoi=aoi)

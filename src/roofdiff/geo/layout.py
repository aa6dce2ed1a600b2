"""The grids that a run works on, apart from the imagery that is read onto them."""

import math
from dataclasses import dataclass, replace

import shapely

from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid


@dataclass(frozen=True)
class PixelSizes:
    """Ground metres a pixel: the range that a model knows, and the size that it prefers."""

    finest: float
    preferred: float
    coarsest: float

    def __contains__(self, size: float) -> bool:
        return self.finest * 0.999 <= size <= self.coarsest * 1.001


ANY_SIZE = PixelSizes(0, math.inf, math.inf)  # for reading plain images with no model in mind


@dataclass(frozen=True)
class Layout:
    output: Grid
    working: Grid  # what the model sees; differs only for plain images at another pixel size
    pixel_size: float  # of the output grid, in metres
    overlap: shapely.Geometry  # the ground that every date covers, in output pixels
    aoi: shapely.Geometry | None = None  # the area of interest, in output pixels

    def pixel_area(self, window: PixelBox) -> float:
        """Square metres an output pixel, which varies across a Web Mercator grid."""
        return math.prod(self.output.ground_size(window)) if self.output.crs else self.pixel_size**2

    def area_m2(self, shape: shapely.Geometry) -> float:
        """The ground area of a shape in output pixels."""
        area = shapely.make_valid(shape).area * self.pixel_area(PixelBox.around(*shape.bounds))
        return round(float(area), 4)

    def covers(self, window: PixelBox) -> bool:
        """Whether any of a window of the output grid may have imagery on every date."""
        shapely.prepare(self.overlap)
        return bool(self.overlap.intersects(shapely.box(*window)))

    def cropped(self, window: PixelBox) -> "Layout":
        """The layout of a window of the output grid."""
        output = self.output.cropped(window)
        working = output.resized(self.working.width / self.output.width)
        shapes = [self.overlap & shapely.box(*window), self.aoi]
        overlap, aoi = shapely.transform(shapes, lambda points: points - window[:2])
        return replace(self, output=output, working=working, overlap=overlap, aoi=aoi)

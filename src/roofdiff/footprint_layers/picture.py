"""A run's footprints drawn as a map, to be shown in place of an earlier image."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from roofdiff.buildings.geopackage import opened
from roofdiff.buildings.outlines import covered, draw_lines
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid, apply
from roofdiff.geo.layout import Layout
from roofdiff.imagery.pixels import Pixels

BACKGROUND, FILL, LINE = (236, 233, 226), (176, 168, 158), (84, 78, 72)
OVERLAY = 182, 123, 240


@dataclass(frozen=True)
class FootprintMap:
    layers: Path  # the GeoPackage that holds the inventory
    layout: Layout  # of its run
    grid: Grid  # of the map
    over: Callable[[PixelBox], Pixels] | None = None  # reads an image to draw on, in place of a map

    def read(self, window: PixelBox) -> Pixels:
        to_run = ~self.layout.output.transform @ self.grid.transform
        box = shapely.transform(shapely.box(*window), lambda points: apply(to_run, points))
        with opened(self.layers, self.layout.output) as layers:
            outlines = [f.outline for f in Inventory(layers, self.layout.pixel_size).near(box)]
        shapes = shapely.transform(outlines, lambda points: apply(~to_run, points))
        if self.over:
            image, inside = self.over(window), covered(shapes, window)
            image.rgb[inside] = 0.75 * image.rgb[inside] + np.multiply(0.25, OVERLAY)
            draw_lines(image.rgb, shapes, window, OVERLAY, 1)
            return image
        picture = np.full((*window.shape, 3), BACKGROUND, np.uint8)
        picture[covered(shapes, window)] = FILL
        draw_lines(picture, shapes, window, LINE, 1)
        return Pixels(picture, np.ones(window.shape, bool))

"""A register as it lies on the imagery, once its offset is removed."""

from dataclasses import dataclass

import numpy as np
import shapely

from roofdiff.buildings.outlines import covered, draw_lines
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid, apply
from roofdiff.geo.keyed import Keyed, Register
from roofdiff.geo.polygons import Shapes
from roofdiff.imagery.pixels import Pixels
from roofdiff.imagery.registration import Correction

PAPER, FILL, LINE = (236, 233, 226), (176, 168, 158), (84, 78, 72)


@dataclass(frozen=True)
class PlacedRegister:
    register: Register
    grid: Grid
    correction: Correction | None = None  # from a pixel of the imagery to its place in the register

    def within(self, window: PixelBox, **query: int) -> Keyed:
        """The footprints near a window, moved onto the imagery, with each part on its own."""
        reach = np.abs(self.correction.nodes).max() if self.correction else 0
        found = self.register.within(shapely.box(*window.grown(int(reach))), self.grid, **query)
        parts, owners = shapely.get_parts(found.shapes, return_index=True)
        return Keyed(
            self.onto_imagery(parts), [found.names[i] for i in owners], found.numbers[owners]
        )

    def onto_imagery(self, shapes: Shapes) -> Shapes:
        return self._shifted(shapes, -1)

    def onto_register(self, shapes: Shapes) -> Shapes:
        return self._shifted(shapes, 1)

    def _shifted(self, shapes: Shapes, sign: int) -> Shapes:
        """Each shape is moved whole, and keeps its form."""
        if self.correction is None or not len(shapes):
            return shapes
        middles = shapely.bounds(shapes).reshape(-1, 2, 2).mean(axis=1)
        shifts = self.correction(middles) - middles
        if sign < 0:  # the shift that applies where the shape will land
            shifts = middles - shifts - self.correction(middles - shifts)
        points, owners = shapely.get_coordinates(shapes, return_index=True)
        return np.asarray(shapely.set_coordinates(shapes.copy(), points + shifts[owners]))


@dataclass(frozen=True)
class RegisterMap:
    """The register drawn as a map on some grid, to be shown in place of an earlier image."""

    placed: PlacedRegister
    grid: Grid

    def read(self, window: PixelBox) -> Pixels:
        to_run = ~self.placed.grid.transform @ self.grid.transform
        corners = apply(to_run, np.reshape(window, (2, 2)).astype(float))
        shapes = self.placed.within(PixelBox.around(*corners.ravel())).shapes
        shapes = shapely.transform(shapes, lambda points: apply(~to_run, points))
        picture = np.full((*window.shape, 3), PAPER, np.uint8)
        picture[covered(shapes, window)] = FILL
        draw_lines(picture, shapes, window, LINE, 1)
        return Pixels(picture, np.ones(window.shape, bool))

"""Two dates and their label, on one grid."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import shapely
from numpy.typing import NDArray

from roofdiff.buildings.building import CODES
from roofdiff.geo.grid import PixelBox
from roofdiff.imagery.layout import PixelSizes
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.pixels import Mask

CHANGED, UNKNOWN = CODES["changed"], 255
PIECE = 1024  # larger ground is read in windows of this size


@dataclass(frozen=True)
class Label:
    classes: NDArray[np.uint8]  # as in change.tif; CHANGED where the direction is not given
    encoding: str

    @property
    def known(self) -> Mask:
        return np.asarray(self.classes != UNKNOWN)

    @property
    def changed(self) -> Mask:
        return (self.classes > 0) & self.known

    def only(self, windows: tuple[PixelBox, ...]) -> "Label":
        classes = np.full_like(self.classes, UNKNOWN)
        for left, top, right, bottom in windows:
            classes[top:bottom, left:right] = self.classes[top:bottom, left:right]
        return replace(self, classes=classes)


@dataclass(frozen=True)
class Example:
    pair: Pair
    label: Label  # on the pair's output grid
    footprint: shapely.Polygon | None = None  # in degrees, if it is georeferenced


class Labelled(Protocol):
    """An example that is not read yet."""

    @property
    def name(self) -> str: ...

    @property
    def scene(self) -> str:
        """Shared by the crops of one image, which must stay in one split."""
        ...

    def open(self, sizes: PixelSizes, pixel_size: float | None, register: bool) -> Example: ...

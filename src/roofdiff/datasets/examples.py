"""Two dates and their label, on one grid."""

from dataclasses import dataclass, replace
from typing import Literal, Protocol

import numpy as np
import shapely
from numpy.typing import NDArray

from roofdiff.geo.box import PixelBox
from roofdiff.geo.layout import PixelSizes
from roofdiff.imagery.pixels import Mask
from roofdiff.imagery.single import Imagery
from roofdiff.kinds import CODES

CHANGED, UNKNOWN = CODES["changed"], 255
# Labels drawn apart from any model; or a review, with a checked area or with verdicts alone.
Origin = Literal["labels", "checked", "verdicts"]
PIECE_SIZE = 1024  # larger ground is read in windows of this size


@dataclass(frozen=True)
class Label:
    classes: NDArray[np.uint8]  # as in change.tif; CHANGED where the direction is not given
    encoding: str
    roofs: NDArray[np.uint8] | None = None  # before, after: 1, 0 or UNKNOWN
    roofs_only: bool = False  # it labels the buildings of one image, and no change

    @property
    def known(self) -> Mask:
        return np.asarray(self.classes != UNKNOWN)

    @property
    def changed(self) -> Mask:
        return (self.classes > 0) & self.known

    @property
    def marked(self) -> Mask:
        """The buildings that it shows, changed or standing."""
        return self.changed if self.roofs is None else (self.roofs[0] == 1) & self.known

    @property
    def scored(self) -> Mask:
        """What a model should find: the change or, on one date, the roofs."""
        return self.marked if self.roofs_only else self.changed

    def as_footprints(self) -> "Label":
        """For a mask of all buildings on one date: nothing changed, and it marks the roofs."""
        roofs = np.where(self.known, self.changed, np.uint8(UNKNOWN))
        return Label(~self.known * np.uint8(UNKNOWN), self.encoding, np.stack([roofs, roofs]), True)

    def only(self, windows: tuple[PixelBox, ...]) -> "Label":
        """The same label, unknown outside these windows."""
        outside = np.full_like(self.classes, UNKNOWN)
        for left, top, right, bottom in windows:
            outside[top:bottom, left:right] = 0
        roofs = None if self.roofs is None else np.maximum(self.roofs, outside)
        return replace(self, classes=np.maximum(self.classes, outside), roofs=roofs)


@dataclass(frozen=True)
class Example:
    pair: Imagery
    label: Label  # on the pair's output grid
    footprint: shapely.Polygon | None = None  # in degrees, if it is georeferenced


class Labelled(Protocol):
    """An example that is not read yet."""

    @property
    def name(self) -> str: ...

    @property
    def scene(self) -> str:
        """The name of the image that it was cut from. Crops of one image stay in one split."""
        ...

    @property
    def origin(self) -> Origin: ...

    def open(self, sizes: PixelSizes, pixel_size: float | None, register: bool) -> Example: ...

"""A before image, an after image and their label, on one grid."""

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
# A label's source: independent labels, or a review with ("checked") or without a checked area.
Origin = Literal["labels", "checked", "verdicts"]
PIECE_SIZE = 1024  # pixels; larger areas are read in windows of this size


@dataclass(frozen=True)
class Label:
    classes: NDArray[np.uint8]  # as in change.tif; CHANGED if the change type is not labelled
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
        """The labelled buildings: the before image's roofs if labelled, else the change."""
        return self.changed if self.roofs is None else (self.roofs[0] == 1) & self.known

    @property
    def scored(self) -> Mask:
        """The pixels that a model should find: the change or, for a single image, the roofs."""
        return self.marked if self.roofs_only else self.changed

    def as_footprints(self) -> "Label":
        """Return this mask as the roofs of a single image, with no change."""
        roofs = np.where(self.known, self.changed, np.uint8(UNKNOWN))
        return Label(~self.known * np.uint8(UNKNOWN), self.encoding, np.stack([roofs, roofs]), True)

    def only(self, windows: tuple[PixelBox, ...]) -> "Label":
        """Return a copy that is UNKNOWN outside these windows."""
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

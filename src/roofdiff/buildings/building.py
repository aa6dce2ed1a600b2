"""A building that changed."""

from collections.abc import Iterable
from dataclasses import dataclass

import shapely

CODES = {"new": 1, "demolished": 2, "changed": 3}  # as stored in change.tif
MIXED_SHARE = 0.25  # a building is "changed" when each direction has this much of it


@dataclass(frozen=True)
class Building:
    outline: shapely.Polygon  # in pixels of the output grid
    area_m2: float
    pixels: int
    new_pixels: int
    demolished_pixels: int
    percent_sum: int

    @classmethod
    def joined(cls, outline: shapely.Polygon, pieces: Iterable["Building"]) -> "Building":
        sums = (
            (p.area_m2, p.pixels, p.new_pixels, p.demolished_pixels, p.percent_sum) for p in pieces
        )
        return cls(outline, *map(sum, zip(*sums, strict=True)))

    @property
    def change(self) -> str:
        decisive = (1 - MIXED_SHARE) * self.pixels
        if self.new_pixels > decisive:
            return "new"
        return "demolished" if self.demolished_pixels > decisive else "changed"

    @property
    def confidence(self) -> float:
        """The mean probability of its pixels."""
        return self.percent_sum / self.pixels / 100

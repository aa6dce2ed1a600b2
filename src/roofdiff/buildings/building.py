"""A building that changed."""

from dataclasses import dataclass
from typing import NamedTuple

import shapely

from roofdiff.kinds import Kind, Scope

MIXED_SHARE = 0.25  # a building is "changed" when each direction has this much of it
ATTACHED_SHARE = 0.15  # a change is a part when this much of its edge meets a standing roof


class Evidence(NamedTuple):
    """Sums over a patch's pixels, so the pieces of a patch that crosses blocks add up."""

    pixels: int
    sure_pixels: int  # at or over the threshold; the others were added with the roof
    new_pixels: int
    demolished_pixels: int
    percent: int  # the probability of change
    percent_squared: int
    roof_percent: int = 0  # the probability of a roof, on the date that should have one
    other_roof_percent: int = 0  # the same on the other date
    edge_pixels: int = 0  # zero for a model that sees no roofs
    attached_pixels: int = 0  # of the edge, beside a roof that stands on both dates


@dataclass(frozen=True)
class Building:
    outline: shapely.Polygon  # in pixels of the output grid
    area_m2: float
    evidence: Evidence
    confidence: float = 0  # set once the building is whole
    footprint: str | None = None  # the key of the footprint that it is

    @classmethod
    def joined(cls, outline: shapely.Polygon, pieces: list["Building"]) -> "Building":
        sums = map(sum, zip(*(piece.evidence for piece in pieces), strict=True))
        return cls(outline, sum(piece.area_m2 for piece in pieces), Evidence(*sums))

    @property
    def change(self) -> Kind:
        decisive = (1 - MIXED_SHARE) * self.evidence.pixels
        if self.evidence.new_pixels > decisive:
            return "new"
        return "demolished" if self.evidence.demolished_pixels > decisive else "changed"

    @property
    def scope(self) -> Scope | None:
        """Whether it is a whole building or a part of one; None if the model sees no roofs."""
        if not (edge := self.evidence.edge_pixels):
            return None
        return "part" if self.evidence.attached_pixels >= ATTACHED_SHARE * edge else "whole"

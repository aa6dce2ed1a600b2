"""A building that changed."""

from dataclasses import dataclass
from typing import NamedTuple

import shapely

from roofdiff.kinds import Kind, Scope

MIXED_SHARE = 0.25  # a building is "changed" if this share is not of its main change type
ATTACHED_SHARE = 0.15  # a change is a part when this much of its edge meets a standing roof


class Evidence(NamedTuple):
    """Sums over a component's pixels, so that its pieces in different blocks can be added."""

    pixels: int
    sure_pixels: int  # at or over the threshold; the others were added from the roof map
    new_pixels: int
    demolished_pixels: int
    percent: int  # the probability of change
    percent_squared: int
    roof_percent: int = 0  # the probability of a roof, in the image that should have one
    other_roof_percent: int = 0  # the same in the other image
    edge_pixels: int = 0  # zero for a model without building segmentation
    attached_pixels: int = 0  # edge pixels beside a roof that both images have


@dataclass(frozen=True)
class Building:
    outline: shapely.Polygon  # in pixels of the output grid
    area_m2: float
    evidence: Evidence
    confidence: float = 0  # set once its pieces are joined
    footprint: str | None = None  # the key of the footprint whose outline it has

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
        """Whether it is a whole building or a part; None without building segmentation."""
        if not (edge := self.evidence.edge_pixels):
            return None
        return "part" if self.evidence.attached_pixels >= ATTACHED_SHARE * edge else "whole"

"""Units of area, and how closely a detected outline gives a roof's area."""

import math
from typing import NamedTuple

from roofdiff.geo.grid import parsed

M2_PER_FT2 = 0.3048**2
# An outline errs along its edge, so the error of its area grows with the square root of that area.
# `benchmarks/areas.py` measures this factor, which holds for COVERAGE of the detected buildings.
TOLERANCE_M, COVERAGE = 3.0, 0.9


class Unit(NamedTuple):
    """The unit in which a user reads areas and lengths."""

    metres: float = 1

    @property
    def name(self) -> str:
        return "m²" if self.metres == 1 else "sq ft"

    @property
    def length_name(self) -> str:
        return "m" if self.metres == 1 else "ft"

    def area(self, area_m2: float) -> int:
        return round(area_m2 / self.metres**2)


def unit_m(crs: str | None) -> float | None:
    """Return the length of a foot for a CRS in feet, 1 for other local ones, and otherwise None."""
    if not crs or not parsed(crs).is_projected or "Pseudo-Mercator" in parsed(crs).name:
        return None
    axis = parsed(crs).axis_info[0]
    return axis.unit_conversion_factor if "foot" in axis.unit_name else 1


def tolerance_m2(area_m2: float) -> float:
    """Return how far a detected area may be from the roof's true area."""
    return TOLERANCE_M * math.sqrt(area_m2)

"""Units of area, and how closely a detected outline gives a roof's area."""

import json
import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

from roofdiff.geo.grid import parsed

M2_PER_FT2 = 0.3048**2
# An outline errs along its edge, so the error of its area grows with the square root of that area.
# This file has that factor in metres, by the model file's SHA-256. `benchmarks/areas.py` writes it.
TOLERANCES = Path(__file__).with_name("tolerances.json")
COVERAGE = 0.9  # the share of detected areas that lie within the tolerance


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


@cache
def measured_tolerances() -> dict[str, float]:
    return dict(json.loads(TOLERANCES.read_bytes()))


def tolerance_m2(area_m2: float, model_sha256: str) -> float:
    """Return how far a detected area may be from the roof's. Unmeasured models get the widest."""
    factors = measured_tolerances()
    return factors.get(model_sha256, max(factors.values())) * math.sqrt(area_m2)

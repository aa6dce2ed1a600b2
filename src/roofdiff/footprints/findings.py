"""What an image shows on each footprint."""

import numpy as np
import shapely
from numpy.typing import NDArray

from roofdiff.buildings.building import Building, Evidence
from roofdiff.inference.maps import NOT_ASSESSED, Maps, Percent

MIN_GONE_PERCENT = 20  # a footprint is a candidate for demolition from this mean probability


def without_demolitions(percent: Percent) -> Percent:
    """Return the maps with new roofs alone. Demolition is decided by footprint, and not by pixel."""
    new = percent.change[0]
    return Maps(np.stack([new, np.where(new == NOT_ASSESSED, new, 0)]), percent.roofs)


def as_demolition(outline: shapely.Polygon, gone: NDArray[np.uint8], pixel_m2: float) -> Building:
    """Return a footprint as a demolished building, given the percentages of its pixels."""
    count, mean = len(gone), float(gone.mean())
    sure, total = count * (mean >= MIN_GONE_PERCENT), round(count * mean)
    evidence = Evidence(count, sure, 0, count, total, round(total * mean), edge_pixels=1)
    return Building(outline, outline.area * pixel_m2, evidence)

"""The run's precision, estimated from the buildings that come first in the random order."""

import math
from collections.abc import Sequence
from itertools import accumulate

from roofdiff.buildings.geopackage import GeoPackage
from roofdiff.reviewing.queries import among, random_rank

MIN_SAMPLE, MAX_SAMPLE = 10, 2000  # buildings in the sample
MAX_UNDECIDED_SHARE = 0.1
Z = 1.96


def sample(layers: GeoPackage, run: str) -> list[int]:
    """Return the ids of the first MAX_SAMPLE detections in the random order."""
    query = f"""SELECT fid FROM buildings WHERE source != 'drawn'
        ORDER BY {random_rank(run)}, fid LIMIT {MAX_SAMPLE}"""
    return [number for (number,) in layers.database.execute(query)]


def estimate(layers: GeoPackage, numbers: Sequence[int]) -> dict[str, float] | None:
    query = f"SELECT fid, status FROM buildings WHERE {among(numbers)}"
    statuses = dict(layers.database.execute(query))
    return of_sample([statuses[number] for number in numbers if number in statuses])


def of_sample(statuses: Sequence[str]) -> dict[str, float] | None:
    """Return the precision and its 95% interval, or None if too few buildings are decided.

    Uses the longest prefix that is nearly all decided. Undecided buildings in it count as rejected
    for the lower bound, and as accepted for the upper bound.
    """
    decided = [status in ("accepted", "rejected") for status in statuses]
    counts = enumerate(zip(decided, accumulate(decided), strict=True), start=1)
    size = max(
        (n for n, (last, count) in counts if last and count >= (1 - MAX_UNDECIDED_SHARE) * n),
        default=0,
    )
    if size < MIN_SAMPLE:
        return None
    accepted, rejected = (statuses[:size].count(status) for status in ("accepted", "rejected"))
    return {
        "precision": accepted / (accepted + rejected),
        "low": _wilson(accepted, size, -Z),
        "high": _wilson(size - rejected, size, Z),
        "sample": size,
    }


def _wilson(hits: int, size: int, z: float) -> float:
    """Return one bound of the Wilson score interval: the lower one if `z` is negative."""
    spread = z * math.sqrt(hits * (size - hits) / size + z**2 / 4)
    return (hits + z**2 / 2 + spread) / (size + z**2)

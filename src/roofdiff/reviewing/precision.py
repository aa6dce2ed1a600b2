"""The run's precision, estimated from the buildings that come first in the random order."""

import math
from collections.abc import Sequence
from itertools import accumulate

from roofdiff.buildings.geopackage import GeoPackage
from roofdiff.reviewing.queries import among, random_rank

LEAST, MOST = 10, 2000  # buildings in the sample
SKIPPED = 0.1  # the share of it that may be undecided
Z = 1.96


def sample(layers: GeoPackage, run: str) -> list[int]:
    """The ids of the detections that come first."""
    query = f"""SELECT fid FROM buildings WHERE source != 'drawn'
        ORDER BY {random_rank(run)}, fid LIMIT {MOST}"""
    return [number for (number,) in layers.database.execute(query)]


def estimate(layers: GeoPackage, numbers: Sequence[int]) -> dict[str, float] | None:
    query = f"SELECT fid, status FROM buildings WHERE {among(numbers)}"
    statuses = dict(layers.database.execute(query))
    return of_sample([statuses[number] for number in numbers if number in statuses])


def of_sample(statuses: Sequence[str]) -> dict[str, float] | None:
    """From the longest start that is nearly all decided. What was skipped may go either way."""
    decided = [status in ("accepted", "rejected") for status in statuses]
    counts = enumerate(zip(decided, accumulate(decided), strict=True), start=1)
    size = max((n for n, (last, count) in counts if last and count >= (1 - SKIPPED) * n), default=0)
    if size < LEAST:
        return None
    accepted, rejected = (statuses[:size].count(status) for status in ("accepted", "rejected"))
    return {
        "precision": accepted / (accepted + rejected),
        "low": _wilson(accepted, size, -Z),
        "high": _wilson(size - rejected, size, Z),
        "sample": size,
    }


def _wilson(hits: int, size: int, z: float) -> float:
    """One end of Wilson's score interval."""
    spread = z * math.sqrt(hits * (size - hits) / size + z**2 / 4)
    return (hits + z**2 / 2 + spread) / (size + z**2)

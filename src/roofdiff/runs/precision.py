"""The run's precision, estimated from the buildings that come first in the random order."""

import math
from collections.abc import Sequence
from itertools import accumulate

from roofdiff.buildings.geopackage import GeoPackage
from roofdiff.runs import history

MIN_SAMPLE, MAX_SAMPLE = 10, 2000  # buildings in the sample
MAX_UNDECIDED_SHARE = 0.1
Z = 1.96
PRIME = 2**31 - 1


def random_rank(layers: GeoPackage, run: str) -> str:
    """Return an SQL expression that shuffles the IDs. A rerun keeps the first review's order."""
    seed = history.first_run(layers.database) or run
    mixed = f"((fid * 1103515245 + {int(seed[:7], 16)}) % {PRIME})"
    return f"({mixed} * {mixed} % {PRIME})"


def estimate(layers: GeoPackage, run: str) -> dict[str, float] | None:
    """Return the `precision`, its 95% interval from `low` to `high`, and the size of the `sample`.

    Returns None if too few buildings at the start of the random order are decided.
    """
    detections = "FROM buildings WHERE source != 'drawn'"
    query = f"SELECT status {detections} ORDER BY {random_rank(layers, run)} LIMIT {MAX_SAMPLE}"
    if not (found := of_sample([status for (status,) in layers.database.execute(query)])):
        return None
    counts = dict(layers.database.execute(f"SELECT status, count(*) {detections} GROUP BY 1"))
    # Verdicts outside the sample limit what the precision can still be.
    total = sum(counts.values())
    least, most = counts.get("accepted", 0) / total, 1 - counts.get("rejected", 0) / total
    return found | {key: min(max(found[key], least), most) for key in ("precision", "low", "high")}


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

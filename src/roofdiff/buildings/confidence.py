"""The probability that a detection is a real change, by logistic regression on its evidence."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from roofdiff.buildings.building import Building

Calibration = Mapping[str, float]  # a weight for each feature

# The initial weights, and the L2 penalty that keeps a fit on few buildings close to them.
PRIOR = {"bias": -1.5, "change": 1.5, "size": 0.5, "roofs": 0.0}
PRIOR_STRENGTH = 2


def features(building: Building) -> dict[str, float]:
    evidence = building.evidence
    # A self-weighted mean, which barely changes when a lower threshold adds faint edge pixels.
    change = min(max(evidence.percent_squared / evidence.percent / 100, 0.01), 0.99)
    return {
        "bias": 1,
        "change": math.log(change / (1 - change)),
        "size": math.log(min(building.area_m2, 200) / 100),
        "roofs": (evidence.roof_percent - evidence.other_roof_percent) / evidence.pixels / 100,
        "part": building.scope == "part",
    }


def confidence(building: Building, calibration: Calibration | None) -> float:
    """Return the calibrated probability, or the mean pixel probability if `calibration` is None."""
    if calibration is None:
        return building.evidence.percent / building.evidence.pixels / 100
    values = features(building)
    logit = sum(weight * values[name] for name, weight in calibration.items())
    return 1 / (1 + math.exp(-logit))


def calibrate(
    buildings: Sequence[Building], real: Sequence[bool], start: Calibration = PRIOR
) -> dict[str, float]:
    """Return logistic regression weights that predict `real`, fitted by Newton's method."""
    prior = weights = np.array(list(start.values()))
    rows = np.reshape(
        [[own[name] for name in start] for own in map(features, buildings)], (-1, len(start))
    )
    for _ in range(50):
        chance = 1 / (1 + np.exp(-rows @ weights))
        gradient = rows.T @ (chance - real) + PRIOR_STRENGTH * (weights - prior)
        curvature = (rows.T * chance * (1 - chance)) @ rows + PRIOR_STRENGTH * np.eye(len(prior))
        # Half steps cannot overshoot.
        weights = weights - 0.5 * np.linalg.solve(curvature, gradient)
    return dict(zip(start, weights.round(3).tolist(), strict=True))

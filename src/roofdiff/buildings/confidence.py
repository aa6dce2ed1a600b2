"""The chance that a patch is a real change: a logistic regression on what the model saw in it."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from roofdiff.buildings.building import Building

Calibration = Mapping[str, float]  # a weight for each feature

# Where a fit starts, and what a few labelled buildings cannot move far.
PRIOR = {"bias": -1.5, "change": 1.5, "size": 0.5, "roofs": 0.0}
PRIOR_STRENGTH = 2


def features(building: Building) -> dict[str, float]:
    evidence = building.evidence
    # Weighted by itself, the probability hardly moves when a lower threshold adds a faint rim.
    change = min(max(evidence.percent_squared / evidence.percent / 100, 0.01), 0.99)
    return {
        "bias": 1,
        "change": math.log(change / (1 - change)),
        "size": math.log(min(building.area_m2, 200) / 100),
        "roofs": (evidence.roof_percent - evidence.other_roof_percent) / evidence.pixels / 100,
        "part": building.scope == "part",
    }


def confidence(building: Building, calibration: Calibration | None) -> float:
    """For a model with no calibration, the mean probability of the building's pixels."""
    if calibration is None:
        return building.evidence.percent / building.evidence.pixels / 100
    values = features(building)
    logit = sum(weight * values[name] for name, weight in calibration.items())
    return 1 / (1 + math.exp(-logit))


def calibrate(
    buildings: Sequence[Building], real: Sequence[bool], start: Calibration = PRIOR
) -> dict[str, float]:
    """The weights that best tell the real buildings from the others, by Newton's method."""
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

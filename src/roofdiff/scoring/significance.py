"""Significance tests for the difference between two sets of predictions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from roofdiff.scoring.counts import Counts

RESAMPLES = 10_000


@dataclass(frozen=True)
class McNemar:
    """McNemar's test (DFANet's Table 4). It assumes independent pixels, so p is usually tiny."""

    first_only: int  # pixels that only the first got right
    second_only: int

    @property
    def chi2(self) -> float:
        disputed = self.first_only + self.second_only
        return (self.first_only - self.second_only) ** 2 / disputed if disputed else 0.0

    @property
    def p(self) -> float:
        return math.erfc(math.sqrt(self.chi2 / 2))  # chi-squared tail, one degree of freedom


@dataclass(frozen=True)
class Bootstrap:
    """The difference in pooled F1 (first minus second), over scenes drawn with replacement."""

    # With fewer, even a win on every scene is likelier than 5% by chance.
    FEWEST_SCENES: ClassVar[int] = 5

    difference: float
    low: float  # of the 95% interval
    high: float
    p: float  # two-sided
    scenes: int
    resamples: int

    @property
    def significant(self) -> bool:
        return self.scenes >= self.FEWEST_SCENES and not self.low <= 0 <= self.high


def paired_bootstrap(first: Sequence[Counts], second: Sequence[Counts]) -> Bootstrap:
    scenes = len(first)
    # Axes: scene; first or second; F1's numerator or denominator.
    terms = np.array(
        [
            [(2 * c.tp, 2 * c.tp + c.fp + c.fn) for c in both]
            for both in zip(first, second, strict=True)
        ]
    )
    rng, differences = np.random.default_rng(0), np.empty(RESAMPLES)
    for index in range(RESAMPLES):
        hits, totals = terms[rng.integers(scenes, size=scenes)].sum(axis=0).T
        differences[index] = np.subtract(*(hits / np.maximum(totals, 1)))
    low, high = np.quantile(differences, [0.025, 0.975]).tolist()
    tail = min((differences <= 0).sum(), (differences >= 0).sum())
    pooled = [sum(side[1:], side[0]).f1 for side in (first, second)]
    p = min(2 * (int(tail) + 1) / (RESAMPLES + 1), 1)
    return Bootstrap(pooled[0] - pooled[1], low, high, p, scenes, RESAMPLES)

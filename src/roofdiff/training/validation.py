"""Scores on the validation pairs, which alone choose the checkpoint and the threshold."""

from collections.abc import Sequence

import numpy as np

from roofdiff.buildings.tracing import DEFAULT_MIN_AREA, Rules
from roofdiff.datasets.examples import Example
from roofdiff.inference.model import Predictor
from roofdiff.parallel import on_threads
from roofdiff.scoring.counts import PixelCounts, count_pixels
from roofdiff.scoring.scenes import building_mask, predict
from roofdiff.training.corpus import Item, Part

THRESHOLDS = (0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8)  # a tie goes to the earlier


def validate(
    model: Predictor, parts: list[Part], thresholds: Sequence[float], threads: int = 1
) -> tuple[float, list[float]]:
    """The threshold with the best mean pixel F1, and each validating folder's F1 at it."""

    def count(item: Item) -> list[PixelCounts]:
        example = Example.open(item.pair, model.description.pixel_sizes, item.pixel_size)
        percent = predict(example.layout, model)
        rules = (Rules(threshold, DEFAULT_MIN_AREA) for threshold in thresholds)
        return [
            count_pixels(building_mask(percent, example.layout, r), example.changed) for r in rules
        ]

    def scores(part: Part) -> list[float]:
        by_threshold = zip(*on_threads(count, part.val, threads), strict=True)
        return [sum(counts, PixelCounts()).f1 for counts in by_threshold]

    f1 = np.array([scores(part) for part in parts if part.val])
    best = int(f1.mean(axis=0).argmax())
    return thresholds[best], f1[:, best].tolist()

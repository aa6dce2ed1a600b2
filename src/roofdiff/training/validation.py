"""Scores on the validation pairs, which alone choose the checkpoint and the threshold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from roofdiff._support.parallel import on_threads
from roofdiff.buildings.tracing import DEFAULT_MIN_AREA, Rules
from roofdiff.datasets.survey import Item
from roofdiff.inference.model import Predictor
from roofdiff.scoring.counts import PixelCounts, count_pixels
from roofdiff.scoring.scenes import building_mask, predict
from roofdiff.training.data.corpus import Part


def validate(
    model: Predictor, parts: list[Part], thresholds: Sequence[float], threads: int = 1
) -> tuple[float, list[float]]:
    """The threshold with the best mean pixel F1, and each validating folder's F1 at it."""
    f1 = np.array([[one.f1 for one in part] for part in count(model, parts, thresholds, threads)])
    best = int(f1.mean(axis=0).argmax())
    return thresholds[best], f1[:, best].tolist()


def count(
    model: Predictor, parts: list[Part], thresholds: Sequence[float], threads: int
) -> list[list[PixelCounts]]:
    """By validating folder, and threshold."""

    def of_item(item: Item) -> list[PixelCounts]:
        example = replace(item, sizes=model.description.pixel_sizes).open(register=True)
        label = example.label
        percent = predict(example.pair, model)
        rules = (Rules(threshold, DEFAULT_MIN_AREA) for threshold in thresholds)
        masks = (building_mask(percent, example.pair.layout, rule) for rule in rules)
        return [count_pixels(mask, label.changed, label.known) for mask in masks]

    def of_part(part: Part) -> list[PixelCounts]:
        by_threshold = zip(*on_threads(of_item, part.val, threads), strict=True)
        return [sum(counts, PixelCounts()) for counts in by_threshold]

    return [of_part(part) for part in parts if part.val]

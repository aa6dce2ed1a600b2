"""Holding out validation data from a data set that has no validation split."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from roofdiff.datasets.leaks import leaks
from roofdiff.datasets.survey import SurveyedPair
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox

T = TypeVar("T")

HOLD_OUT_EVERY = 6
MIN_VAL_SCENES = 5  # needed to test an improvement; up to a third are held out for it
MIN_PAIRS = 4  # with fewer pairs, blocks within the pairs are held out
BLOCK_M = 128


def hold_out(
    items: list[SurveyedPair], subject: object
) -> tuple[list[SurveyedPair], list[SurveyedPair]]:
    """Return (train, val), split by scene, or by blocks within the pairs if pairs are few."""
    if len(items) >= MIN_PAIRS:
        for keys in ([item.source.scene for item in items], range(len(items))):
            groups = _grouped(items, keys)
            held = _spread(
                groups,
                [sum(items[i].scored_pixels * items[i].pixel_size ** 2 for i in g) for g in groups],
            )
            if chosen := {index for group in held for index in group}:
                train = [item for index, item in enumerate(items) if index not in chosen]
                return train, [items[index] for index in sorted(chosen)]

    blocks, changed = [], []
    for index, item in enumerate(items):
        label = item.open().label
        for window in _blocks(item):
            if label.known[where := window.within(item.extent)].any():
                blocks.append((index, window))
                changed.append(float(label.scored[where].sum()))
    if not (held_blocks := set(_spread(blocks, changed))):
        cause = "has changes in only one place, so none can be held out for validation"
        raise RoofdiffError(subject, cause, "Label changes in at least two places.")

    def part(wanted: set[tuple[int, PixelBox]]) -> list[SurveyedPair]:
        windows = [sorted(w for i, w in wanted if i == index) for index in range(len(items))]
        return [item.restricted(own) for item, own in zip(items, windows, strict=True) if own]

    return part(set(blocks) - held_blocks), part(held_blocks)


def _grouped(items: list[SurveyedPair], keys: Sequence[object]) -> list[list[int]]:
    """Group the pairs' indices by key. Two groups that hold copies of one tile become one."""
    merged = np.unique(list(map(str, keys)), return_inverse=True)[1]
    for first, second in leaks(items, items):
        if merged[first] != merged[second]:
            merged[merged == merged[second]] = merged[first]
    return [np.flatnonzero(merged == key).tolist() for key in np.unique(merged)]


def _spread(parts: list[T], changed: list[float]) -> list[T]:
    """Return every nth part in order of changed area, or [] if fewer than two have change."""
    order, with_change = np.argsort(changed, kind="stable")[::-1], np.count_nonzero(changed)
    step = (
        min(len(parts) // MIN_VAL_SCENES, HOLD_OUT_EVERY)
        if len(parts) >= 3 * MIN_VAL_SCENES
        else HOLD_OUT_EVERY
    )
    first = min(step // 2, int(with_change) // 2)
    return [parts[index] for index in order[first::step]] if with_change > 1 else []


def _blocks(item: SurveyedPair) -> list[PixelBox]:
    third = math.ceil(max(item.extent.shape) / 3)
    return item.extent.blocks(min(third, round(BLOCK_M / item.pixel_size)))

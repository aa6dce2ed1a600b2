import numpy as np
import pytest
from support import built

from roofdiff.inference.maps import Maps
from roofdiff.scoring.counts import (
    Counts,
    PixelCounts,
    count_objects,
    count_pixels,
    curve,
    histogram,
)


def mask(*boxes):
    return built(np.zeros((40, 40), bool), boxes, True)


def test_pixel_scores_follow_their_definitions():
    counts = count_pixels(mask((0, 0, 10, 10)), mask((0, 4, 10, 12)))
    assert counts.as_dict() == pytest.approx(
        {"tp": 60, "fp": 40, "fn": 60, "tn": 1440}
        | {"precision": 0.6, "recall": 0.5, "f1": 6 / 11, "iou": 0.375, "oa": 0.9375}
    )


def test_scenes_are_pooled_and_not_averaged():
    assert (PixelCounts(90, 0, 0, 10) + PixelCounts(0, 10, 10, 80)).f1 == 0.9


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([(0, 0, 10, 5)], Counts(1, 0, 1)),  # an IoU of exactly 0.5
        ([(0, 0, 10, 4)], Counts(0, 1, 2)),
        ([(0, 0, 10, 21)], Counts(0, 1, 2)),  # two houses found as one
        ([(0, 0, 10, 10), (0, 11, 10, 10), (30, 30, 3, 3)], Counts(2, 1, 0)),
        ([], Counts(0, 0, 2)),
    ],
)
def test_buildings_match_one_to_one(found, expected):
    assert count_objects(mask(*found), mask((0, 0, 10, 10), (0, 11, 10, 10))) == expected


def test_the_curve_has_the_counts_at_each_threshold():
    percent, truth = (
        np.array([[[90, 60, 60, 10, 255]]], np.uint8),
        np.array([[1, 1, 0, 0, 1]], bool),
    )
    counts = curve(histogram(Maps(percent), truth, np.ones_like(truth)))
    at = [counts[level - 1] for level in (10, 60, 61, 100)]
    assert at == [Counts(2, 2, 1), Counts(2, 1, 1), Counts(1, 0, 2), Counts(0, 0, 3)]

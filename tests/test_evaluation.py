import numpy as np
import pytest
from support import NEW, built, save_dataset, save_plain

import roofdiff
from roofdiff.scoring.counts import Counts, PixelCounts

HOUSE = 24 * 32


def test_counts_are_pooled_over_the_split(toy, tmp_path):
    save_dataset(tmp_path)
    label = built(np.zeros((256, 320), np.uint8), [*NEW[:2], (0, 0, 10, 10)], 255)
    save_plain(tmp_path / "test" / "label" / "1.png", label)
    scores = roofdiff.evaluate(tmp_path, model=toy)
    assert scores.pixels == PixelCounts(6 * HOUSE, 2 * HOUSE, 100, 2 * 256 * 320 - 8 * HOUSE - 100)
    assert scores.objects == Counts(6, 2, 1)
    assert roofdiff.evaluate(tmp_path, model=toy, split="val").pixels.f1 == 1


@pytest.mark.parametrize("options", [{"pixel_size": 0.3}, {"min_area": 200}])
def test_it_scores_what_detect_writes(toy, detect, tmp_path, options):
    data = save_dataset(tmp_path / "data", ["."], pairs=1)
    found = detect(data / "A" / "0.png", data / "B" / "0.png", **options).raster() > 0
    pixels = roofdiff.evaluate(data, model=toy, **options).pixels
    assert pixels.tp + pixels.fp == found.sum()


def test_a_missing_split_lists_those_there_are(toy, tmp_path):
    with pytest.raises(roofdiff.RoofdiffError, match="--split train or val"):
        roofdiff.evaluate(save_dataset(tmp_path, ["train", "val"]), model=toy)

from importlib import import_module

import cv2
import numpy as np
import pytest
from support import NEW, built, save_dataset, save_pair, save_plain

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


@pytest.mark.parametrize("crop", [None, 768])
def test_one_large_pair_scores_the_same_on_many_cores(toy, tmp_path, monkeypatch, crop):
    monkeypatch.setattr(import_module("roofdiff.api.evaluate"), "usable_cores", lambda: 8)
    save_pair(tmp_path, "large", boxes=[*NEW, (1010, 1010, 24, 32)], shape=(1100, 1100))
    scores = roofdiff.evaluate(tmp_path, model=toy, crop=crop)
    assert scores.pixels == PixelCounts(4 * HOUSE, 0, 0, 1100**2 - 4 * HOUSE)
    assert scores.objects == Counts(4, 0, 0)


def test_a_missing_split_lists_those_there_are(toy, tmp_path):
    with pytest.raises(roofdiff.RoofdiffError, match="`split` to train or val"):
        roofdiff.evaluate(save_dataset(tmp_path, ["train", "val"]), model=toy)


def test_masks_are_scored_as_they_are_with_scenes_a_plot_and_error_maps(tmp_path):
    data = save_dataset(tmp_path / "data", ["test"], pairs=0)
    save_pair(data / "test", "=1+1")
    mask = built(np.zeros((256, 320), np.uint8), [*NEW[:2], (0, 0, 2, 2)], 1)
    save_plain(tmp_path / "masks" / "=1+1.tif", mask)
    scores = roofdiff.evaluate(data, predictions=tmp_path / "masks", output=tmp_path / "out")
    assert scores.objects == Counts(2, 1, 1)
    errors = cv2.imread(tmp_path / "out" / "error-maps" / "=1+1.png")[..., ::-1]
    colours = [errors[place].tolist() for place in [(50, 60), (9, 9), (0, 0), (210, 250)]]
    assert colours == [[255, 255, 255], [0, 0, 0], [255, 0, 0], [0, 255, 0]]
    assert f'"\'=1+1",{2 * HOUSE},4,{HOUSE},' in (tmp_path / "out" / "scenes.csv").read_text(
        "utf-8"
    )
    assert cv2.imread(tmp_path / "out" / "precision-recall.png").std() > 0

    save_plain(tmp_path / "masks" / "=1+1.tif", mask[:100])
    with pytest.raises(roofdiff.RoofdiffError, match="is 320 × 100 pixels"):
        roofdiff.evaluate(data, predictions=tmp_path / "masks")
    with pytest.raises(roofdiff.RoofdiffError, match="has no mask for =1"):
        roofdiff.evaluate(data, predictions=tmp_path)


def test_crops_are_named_in_the_protocol_and_ignored_pixels_do_not_count(toy, tmp_path):
    save_dataset(tmp_path, ["test"], pairs=1)
    label = built(built(np.zeros((256, 320), np.uint8), NEW, 1), [(180, 0, 76, 200)], 255)
    save_plain(tmp_path / "test" / "label" / "0.png", label)
    scores = roofdiff.evaluate(tmp_path, model=toy, crop=96, ignore=255)
    assert scores.protocol["method"] == "96 px crops"
    assert scores.pixels == PixelCounts(3 * HOUSE, 0, 0, 256 * 320 - 76 * 200 - 3 * HOUSE)

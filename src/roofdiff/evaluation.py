"""Scoring a model on a labelled data set."""

import os
from dataclasses import dataclass
from typing import Any

from roofdiff.buildings.tracing import DEFAULT_MIN_AREA, Rules
from roofdiff.datasets.examples import Example
from roofdiff.datasets.folders import UNSPLIT, LabelledPair, find_pairs, find_splits
from roofdiff.errors import RoofdiffError
from roofdiff.inference.model import Device, Model
from roofdiff.inference.store import NOT_ASSESSED
from roofdiff.parallel import on_threads, usable_cores
from roofdiff.progress import track
from roofdiff.scoring.counts import MATCH_IOU, Counts, PixelCounts, count_objects, count_pixels
from roofdiff.scoring.scenes import building_mask, predict


@dataclass(frozen=True)
class Scores:
    pixels: PixelCounts
    objects: Counts
    protocol: dict[str, Any]

    def as_dict(self) -> dict[str, Any]:
        counts = {"pixels": self.pixels.as_dict(), "objects": self.objects.as_dict()}
        return counts | {"protocol": self.protocol}


def evaluate(
    dataset: str | os.PathLike[str],
    *,
    model: str | os.PathLike[str] = "default",
    split: str = "test",
    pixel_size: float | None = None,
    threshold: float | None = None,
    min_area: float = DEFAULT_MIN_AREA,
    register: bool = True,
    device: Device = "auto",
    progress: bool = False,
) -> Scores:
    """Score the buildings that `detect` would write, pooled over the pairs of one split.

    A folder with no splits is scored whole. Pixels that are not assessed count as unchanged.
    """
    splits = find_splits(dataset)
    split = UNSPLIT if UNSPLIT in splits else split
    if split not in splits:
        raise RoofdiffError(
            dataset, f"has no split {split}", f"Give --split {' or '.join(splits)}."
        )
    pairs = find_pairs(splits[split])
    loaded = Model.load(model, device)
    rules = Rules(loaded.description.threshold if threshold is None else threshold, min_area)

    def score(pair: LabelledPair) -> tuple[PixelCounts, Counts, int, float]:
        example = Example.open(pair, loaded.description.pixel_sizes, pixel_size)
        percent = predict(example.layout, loaded, register)
        found = building_mask(percent, example.layout, rules)
        return (
            count_pixels(found, example.changed),
            count_objects(found, example.changed),
            int((percent[0] == NOT_ASSESSED).sum()),
            round(example.layout.pixel_size, 3),
        )

    scored = track(on_threads(score, pairs, usable_cores()), "Scoring", len(pairs), progress)
    pixels, objects, not_assessed, sizes = zip(*scored, strict=True)
    protocol = {
        "dataset": os.fspath(dataset),
        "split": split,
        "pairs": len(pairs),
        "method": "whole images; change class; one pooled confusion matrix",
        "model": loaded.name,
        "model_sha256": loaded.sha256,
        "threshold": rules.threshold,
        "min_area_m2": rules.min_area,
        "pixel_sizes_m": sorted(set(sizes)),
        "registration": register,
        "object_iou": MATCH_IOU,
        "pixels_not_assessed": sum(not_assessed),
    }
    return Scores(sum(pixels, PixelCounts()), sum(objects, Counts()), protocol)

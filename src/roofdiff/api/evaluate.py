"""Scoring a model, or another tool's masks, on a labelled data set."""

import json
import os
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from roofdiff._support.parallel import on_threads, usable_cores
from roofdiff._support.progress import track
from roofdiff._support.spreadsheet import write_csv
from roofdiff._support.types import StrPath
from roofdiff._support.workspace import claim
from roofdiff.buildings.tracing import DEFAULT_MIN_AREA, Rules
from roofdiff.datasets.dataset import Dataset, SplitBy
from roofdiff.datasets.pairs import LabelledPair
from roofdiff.inference.model import Device, Model
from roofdiff.inference.store import NOT_ASSESSED
from roofdiff.scoring import figures
from roofdiff.scoring.contenders import Masks, ModelRun
from roofdiff.scoring.counts import (
    MATCH_IOU,
    Counts,
    PixelCounts,
    count_objects,
    count_pixels,
    curve,
    histogram,
)

MASKS, ERRORS, SCENES, PLOT, RECORD = FILES = (
    "predicted-masks",
    "error-maps",
    "scenes.csv",
    "precision-recall.png",
    "scores.json",
)


@dataclass(frozen=True)
class Scores:
    pixels: PixelCounts
    objects: Counts
    protocol: dict[str, Any]
    scenes: dict[str, tuple[PixelCounts, Counts]]  # by pair

    def as_dict(self) -> dict[str, Any]:
        scenes = [
            {"name": name, "pixels": pixels.as_dict(), "objects": objects.as_dict()}
            for name, (pixels, objects) in self.scenes.items()
        ]
        counts = {"pixels": self.pixels.as_dict(), "objects": self.objects.as_dict()}
        return counts | {"protocol": self.protocol, "scenes": scenes}


class _Scored(NamedTuple):
    pixels: PixelCounts
    objects: Counts
    histogram: NDArray[np.int64]
    pixel_size: float | None


def evaluate(
    dataset: StrPath,
    *,
    model: StrPath = "default",
    predictions: StrPath | None = None,
    split: str = "test",
    split_by: SplitBy = "area",
    ignore: int | None = None,
    crop: int | None = None,
    pixel_size: float | None = None,
    threshold: float | None = None,
    min_area: float = DEFAULT_MIN_AREA,
    square: bool = True,
    register: bool = True,
    first_look: bool = True,
    device: Device = "auto",
    output: StrPath | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Scores:
    """Score the buildings that `detect` would write, or `predictions`, pooled over one split.

    A folder with no splits is scored whole. Pixels that are not assessed count as unchanged.
    `output` gets the scores of each pair, a precision-recall plot, the masks and error maps.
    """
    data = Dataset.open(dataset, split_by, ignore)
    split, pairs = data.to_score(split)
    if predictions is None:
        loaded = Model.load(model, device, first_look)
        threshold = loaded.description.threshold if threshold is None else threshold
        rules = Rules(threshold, min_area, square)
        contender: ModelRun | Masks = ModelRun(loaded, rules, pixel_size, register, crop)
    else:
        contender = Masks.open(predictions, pairs)

    with nullcontext() if output is None else claim(output, FILES, overwrite) as space:
        folder = space.staging if space else None
        results = on_threads(lambda pair: _score(contender, pair, folder), pairs, usable_cores())
        scored = list(track(results, "Scoring", len(pairs), progress))
        levels = np.sum([one.histogram for one in scored], axis=0)
        protocol = {
            "dataset": os.fspath(dataset),
            "layout": data.layout,
            "split": split,
            "pairs": len(pairs),
            "pooling": "the change class, from one confusion matrix",
            **contender.protocol,
            "pixel_sizes_m": sorted({one.pixel_size for one in scored if one.pixel_size}),
            "object_iou": MATCH_IOU,
            "pixels_not_assessed": int(levels[:, NOT_ASSESSED].sum()),
        }
        scores = Scores(
            sum((one.pixels for one in scored), PixelCounts()),
            sum((one.objects for one in scored), Counts()),
            protocol,
            {p.name: (one.pixels, one.objects) for p, one in zip(pairs, scored, strict=True)},
        )
        if space:
            _write(scores, curve(levels), f"{data.name}, {split}", space.staging)
            space.publish()
    return scores


def _score(contender: ModelRun | Masks, pair: LabelledPair, folder: Path | None) -> _Scored:
    label, answer = pair.read_label(), contender.answer(pair)
    if folder:
        figures.save_png(folder / MASKS / f"{pair.name}.png", answer.found * np.uint8(255))
        figures.save_png(
            folder / ERRORS / f"{pair.name}.png", figures.error_map(answer.found, label)
        )
    return _Scored(
        count_pixels(answer.found, label.changed, label.known),
        count_objects(answer.found & label.known, label.changed),
        histogram(answer.percent, label.changed, label.known),
        answer.pixel_size,
    )


def _write(scores: Scores, thresholds: list[Counts], title: str, folder: Path) -> None:
    header = [*scores.pixels.as_dict(), *(f"objects_{key}" for key in scores.objects.as_dict())]
    rows = (
        [name, *pixels.as_dict().values(), *objects.as_dict().values()]
        for name, (pixels, objects) in scores.scenes.items()
    )
    write_csv(folder / SCENES, ["name", *header], rows)
    title = f"{title}: {scores.protocol['method']}"
    figures.plot_precision_recall(thresholds, scores.pixels, title, folder / PLOT)
    (folder / RECORD).write_text(json.dumps(scores.as_dict(), indent=2) + "\n", "utf-8")

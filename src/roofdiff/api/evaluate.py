"""Scoring a model, or another tool's masks, on a labelled dataset."""

import json
import os
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from roofdiff._support.parallel import sharing, usable_cores
from roofdiff._support.reporting import Progress, Reporter
from roofdiff._support.spreadsheet import write_csv
from roofdiff._support.types import Device, SplitBy, StrPath
from roofdiff._support.workspace import Results, claim
from roofdiff.datasets.dataset import Dataset
from roofdiff.datasets.pairs import LabelledPair
from roofdiff.inference.maps import NOT_ASSESSED
from roofdiff.kinds import DEFAULT_MIN_AREA
from roofdiff.scoring import figures
from roofdiff.scoring.counts import (
    MATCH_IOU,
    Counts,
    PixelCounts,
    count_objects,
    count_pixels,
    curve,
    histogram,
)
from roofdiff.scoring.predictors import Masks, ModelRun

MASKS = "predicted-masks"
ERRORS = "error-maps"
SCENES = "scenes.csv"
PLOT = "precision-recall.png"
RECORD = "scores.json"
RESULTS = Results((MASKS, ERRORS, SCENES, PLOT), RECORD, mark='"object_iou"')


@dataclass(frozen=True)
class Scores:
    """The result of `evaluate`. All scores are from 0 to 1.

    Attributes:
        pixels: The counts `tp`, `fp`, `fn` and `tn`, with `precision`, `recall`, `f1`, `iou` and
            `oa` (overall accuracy).
        objects: The counts of whole buildings, with `precision`, `recall` and `f1`.
        protocol: The dataset, split and settings that the scores were measured with.
        scenes: The pixel and building counts of each pair, by the pair's name.
    """

    pixels: PixelCounts
    objects: Counts
    protocol: dict[str, Any]
    scenes: dict[str, tuple[PixelCounts, Counts]]

    def as_dict(self) -> dict[str, Any]:
        """Return the scores as `roofdiff evaluate --json` prints them."""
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
    progress: Progress = False,
) -> Scores:
    """Score a model, or predicted masks, on one split of a labelled dataset.

    A model is scored on the same outlines that `detect` would write. Pixels that are not analysed
    count as unchanged.

    Args:
        dataset: A folder of labelled pairs.
        model: A bundled model's name, a `model.onnx` file, its folder, or its address.
        predictions: A folder of another tool's masks, to score in place of a model.
        split: "train", "val" or "test". A folder with no splits is used whole.
        split_by: How to split a dataset of two large rasters: by "area", or into random "tiles".
        ignore: The label value that marks pixels to ignore.
        crop: Run the model on separate square crops with this side in pixels, not on whole images.
        pixel_size: The resolution (GSD) in m/pixel, for non-georeferenced images.
        threshold: The lowest probability that counts as change. By default, the model's.
        min_area: The smallest building to keep, in square metres.
        square: Whether to regularise outlines, with right angles where they fit.
        register: Whether to co-register the images: measure their offset and correct it.
        first_look: Whether to skip areas where low-resolution prescreening finds nothing.
        device: "cpu", "cuda", or "auto" for a GPU if one works.
        output: A folder for the scores of each pair, a precision-recall plot, masks and error maps.
        overwrite: Whether to replace finished results in `output`.
        progress: True for bars on standard error, a callback that takes an `Event`, or a
            `Reporter`.

    Returns:
        `Scores` for pixels and for whole buildings, pooled over the split and for each pair.

    Raises:
        RoofdiffError: If the dataset, model or masks cannot be read, or `output` already holds
            results or cannot be written.
        CancelledError: If `Reporter.cancel` is called.

    Examples:
        >>> scores = roofdiff.evaluate("LEVIR-CD/", model="my-model/", crop=256)
        >>> print(scores.pixels.f1, scores.objects.f1)
    """
    data = Dataset.open(dataset, split_by, ignore)
    split, pairs = data.to_score(split)
    if predictions is None:
        predictor: ModelRun | Masks = ModelRun.load(
            model,
            device,
            pixel_size,
            crop,
            threshold=threshold,
            min_area=min_area,
            square=square,
            register=register,
            first_look=first_look,
        )
    else:
        predictor = Masks.open(predictions, pairs)

    with nullcontext() if output is None else claim(output, RESULTS, overwrite) as space:
        folder = space.staging if space else None
        results = sharing(partial(_score, predictor, folder), pairs, usable_cores())
        scored = list(Reporter.of(progress).track(results, "Scoring", len(pairs)))
        levels = np.sum([one.histogram for one in scored], axis=0)
        protocol = {
            "dataset": os.fspath(dataset),
            "layout": data.layout,
            "split": split,
            "pairs": len(pairs),
            "pooling": "the change class, pooled in one confusion matrix",
            **predictor.protocol,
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


def _score(
    predictor: ModelRun | Masks, folder: Path | None, pair: LabelledPair, threads: int
) -> _Scored:
    label, answer = pair.read_label(), predictor.answer(pair, threads)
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

"""Hard-example mining: where the model that a run starts from is wrong."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from roofdiff._support.parallel import on_threads, usable_cores
from roofdiff._support.reporting import Reporter
from roofdiff._support.types import StrPath
from roofdiff.datasets.survey import SurveyedPair, spots_of
from roofdiff.inference.maps import NOT_ASSESSED
from roofdiff.inference.model import Model
from roofdiff.scoring.scenes import predict
from roofdiff.training.data.corpus import Subset

WRONG = 40  # percent between a probability and its label
SLIVER_M = 2  # errors no wider than this lie along outlines, where the labels are unsure too

# For each training item: the wrong area in m2, then some places in it as shares of the sides.
HardExamples = list[tuple[float, NDArray[np.float64]]]


def find_hard_examples(
    model: StrPath, subsets: list[Subset], kept: Path, reporter: Reporter
) -> HardExamples:
    """Run the model on all training pairs. The file `kept` saves a resumed run from doing so."""
    items = [item for subset in subsets for item in subset.train]
    if not kept.exists():
        loaded = Model.load(model, first_look=False)
        found = on_threads(lambda item: _in_item(loaded, item), items, usable_cores())
        areas, spots = zip(*reporter.track(found, "Finding hard examples", len(items)), strict=True)
        np.savez(partial := kept.with_name("partial.npz"), *spots, areas=areas)
        partial.replace(kept)
    with np.load(kept) as saved:
        return [(area, saved[f"arr_{index}"]) for index, area in enumerate(saved["areas"])]


def _in_item(model: Model, item: SurveyedPair) -> tuple[float, NDArray[np.float64]]:
    """Return the area and some places of the mistakes in change or, for one image, in roofs."""
    example = item.open()
    label, maps = example.label, predict(example.pair, model)
    if (bands := maps.roofs if label.roofs_only else maps.change) is None:
        return 0, np.empty((0, 2))
    percent = bands.max(axis=0)
    judged = label.known & (percent != NOT_ASSESSED)
    wrong = judged & (np.abs(percent - 100.0 * label.scored) > WRONG)
    square = np.ones((int(SLIVER_M / item.pixel_size) + 1,) * 2, np.uint8)
    wide = cv2.morphologyEx(wrong.view(np.uint8), cv2.MORPH_OPEN, square) > 0
    return float(wide.sum()) * item.pixel_size**2, spots_of(wide)

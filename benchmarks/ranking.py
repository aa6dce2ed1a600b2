"""How much the review queue learns from 50 decisions, with labels standing in for the analyst.

The candidates are the detections at a threshold of 0.1, so that false alarms are many. Fifty are
decided at random, and the rest are ranked. The shortfall is 1 minus their average precision.
"""

import argparse
from pathlib import Path

import numpy as np
from common import conclude

from roofdiff.buildings.polygonisation import Rules
from roofdiff.datasets.dataset import Dataset
from roofdiff.inference.model import Model
from roofdiff.reviewing.descriptors import describer, descriptor
from roofdiff.reviewing.ranking import corrections, facts
from roofdiff.scoring.scenes import buildings_in, is_real, predict

PLACES = {"xbd": 0.47, "clcd": 0.8}
DECISIONS, DRAWS = 50, 50


def shortfall(real: np.ndarray, scores: np.ndarray) -> float:
    ranked = real[np.argsort(-scores, kind="stable")]
    precisions = ranked.cumsum() / np.arange(1, len(ranked) + 1)
    return 1 - precisions[ranked > 0].mean() if ranked.any() else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the folders xbd and clcd")
    data, model, targets = parser.parse_args().data, Model.load("default"), {}
    rules, eyes = Rules.of(model.description, threshold=0.1), describer("default")
    for place, pixel_size in PLACES.items():
        rows, looks = [], []
        for labelled in Dataset.open(data / place).pairs("val"):
            example = labelled.open(model.description.pixel_sizes, pixel_size, register=True)
            for found in buildings_in(predict(example.pair, model), example.pair.layout, rules):
                if (real := is_real(found, example.label)) is not None:
                    rows.append((real, found.confidence, found.area_m2, found.change == "new"))
                    looks.append(descriptor(eyes, example.pair, found.outline))
        real, confidence, *others = np.array(rows, np.float32).T
        known, rng, shortfalls = facts(confidence, *others), np.random.default_rng(0), []
        for _ in range(DRAWS):
            decided, rest = np.split(rng.permutation(len(real)), [DECISIONS])
            errors = (real - confidence)[decided]
            learned = confidence + corrections(np.stack(looks), known, decided, errors)
            shortfalls.append([shortfall(real[rest], s[rest]) for s in (confidence, learned)])
        before, after = np.mean(shortfalls, axis=0)
        print(
            f"{place}: {real.sum():.0f} of {len(real)} candidates are real;",
            f"average precision {100 * (1 - before):.1f} to {100 * (1 - after):.1f}",
        )
        removed = 1 - after / before
        targets[f"{place}: {removed:.0%} of the shortfall removed, of 40%"] = removed >= 0.4
    conclude(targets)


if __name__ == "__main__":
    main()

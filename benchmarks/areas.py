"""The error of detected areas, which gives the tolerance on the parcel sheets.

A detection is compared with the labelled building that it overlaps at an IoU of 0.5 or more.
Any bias is estimated on val, and the errors are those of test. Each model runs on both images, and
on the after image with a footprint layer: the roofs that it finds in the before image. The wider of
those two tolerances is stored.
"""

import json
import math
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import shapely
from common import SCENE, arguments, conclude

import roofdiff
from roofdiff.buildings.geopackage import Feature
from roofdiff.buildings.outlines import outlines
from roofdiff.datasets.dataset import Dataset
from roofdiff.datasets.pairs import LabelledPair
from roofdiff.geo.box import PixelBox
from roofdiff.inference.model import Model, bundled_names
from roofdiff.parcels.areas import COVERAGE, TOLERANCES, measured_tolerances
from roofdiff.runs.folder import SavedRun
from roofdiff.runs.names import FOOTPRINTS

PIXEL_SIZE = 0.5


def detections(pair: LabelledPair, model: str, baseline: str) -> list[Feature]:
    options = {"model": model, "pixel_size": PIXEL_SIZE}
    with tempfile.TemporaryDirectory() as folder:
        before, where = pair.before, "1"
        if baseline == "layer":
            roofs = roofdiff.footprints(before, Path(folder, "roofs"), **options)
            if not any(roofs.counts.values()):
                return []  # a layer cannot be empty
            before, where = roofs.folder / FOOTPRINTS, "change = 'new'"
            options |= {"aoi": shapely.box(0, -SCENE, SCENE, 0), "register": False}
        roofdiff.detect(before, pair.after, Path(folder, "run"), **options)
        with SavedRun.open(Path(folder, "run")).layers() as layers:
            return list(layers.buildings(where))


def matched_areas(pairs: list[LabelledPair], model: str, baseline: str) -> np.ndarray:
    """Return the detected and the true areas in m² of the matches, as two rows."""
    matches = []
    for pair in pairs:
        mask = pair.read_label().changed
        truth = shapely.STRtree(outlines(mask, PixelBox(0, 0, *mask.shape[::-1])))
        for building in detections(pair, model, baseline):
            for true in truth.geometries[truth.query(building.outline)]:
                if (true & building.outline).area >= 0.5 * (true | building.outline).area:
                    matches.append((building.area_m2, true.area * PIXEL_SIZE**2))
    return np.transpose(matches)


def factor_m(found: np.ndarray, true: np.ndarray) -> float:
    """Return the multiple of √area within which COVERAGE of the errors lie, rounded up."""
    errors = np.abs(found - true) / np.sqrt(found)
    return math.ceil(10 * np.quantile(errors, COVERAGE, method="higher")) / 10


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--write", action="store_true", help="store the tolerances that it finds")
    given, factors = parser.parse_args(), {}
    dataset, digests = Dataset.open(given.data), {m: Model.load(m).sha256 for m in bundled_names()}
    print("| Model | Compared with | Bias on val | Matches on test | Bias | Median error |", end="")
    print(f" {COVERAGE:.0%} are within, m × √area | The same without val's bias |")
    for model, baseline in product(digests, ("image", "layer")):
        bias = np.median(np.divide(*matched_areas(dataset.pairs("val"), model, baseline)))
        found, true = matched_areas(dataset.pairs("test"), model, baseline)
        errors, factor = found / true - 1, factor_m(found, true)
        print(
            f"| `{model}` | {baseline.title()} | {bias - 1:+.1%} | {len(found)} |",
            f"{np.median(errors):+.1%} | {np.median(np.abs(errors)):.1%} |",
            f"{factor} | {factor_m(found / bias, true)} |",
        )
        # The sheets state the outline's own area, so the tolerance that is kept includes its bias.
        factors[digests[model]] = max(factor, factors.get(digests[model], 0))
    if given.write:
        TOLERANCES.write_text(json.dumps(factors, indent=2) + "\n", "utf-8")
    else:
        conclude({"the stored tolerances are those measured": factors == measured_tolerances()})


if __name__ == "__main__":
    main()

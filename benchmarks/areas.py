"""The error of detected areas, which gives the tolerance on the parcel sheets.

A detection is compared with the labelled building that it overlaps at an IoU of 0.5 or more.
Any bias is estimated on val, and the errors are those of test.
"""

import json
import math
import tempfile
from pathlib import Path

import numpy as np
import shapely
from common import arguments, conclude

import roofdiff
from roofdiff.buildings.outlines import outlines
from roofdiff.datasets.dataset import Dataset
from roofdiff.geo.box import PixelBox
from roofdiff.inference.model import Model, bundled_names
from roofdiff.parcels.areas import COVERAGE, TOLERANCES, measured_tolerances, tolerance_m2
from roofdiff.runs.folder import SavedRun

PIXEL_SIZE = 0.5


def matched_areas(data: Path, split: str, model: str) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the detected and the true areas in m² of the matches, and the count of detections."""
    matches, count = [], 0
    for pair in Dataset.open(data).pairs(split):
        mask = pair.read_label().changed
        truth = shapely.STRtree(outlines(mask, PixelBox(0, 0, *mask.shape[::-1])))
        with tempfile.TemporaryDirectory() as folder:
            roofdiff.detect(pair.before, pair.after, folder, model=model, pixel_size=PIXEL_SIZE)
            with SavedRun.open(folder).layers() as layers:
                found = list(layers.buildings())
        count += len(found)
        for building in found:
            for true in truth.geometries[truth.query(building.outline)]:
                if (true & building.outline).area >= 0.5 * (true | building.outline).area:
                    matches.append((building.area_m2, true.area * PIXEL_SIZE**2))
    return *np.transpose(matches), count


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--write", action="store_true", help="store the tolerances that it finds")
    given, tests, factors = parser.parse_args(), {}, {}
    for model in bundled_names():
        found, true, _ = matched_areas(given.data, "val", model)
        sha256 = Model.load(model).sha256
        bias = np.median(found / true)
        print(f"{model}: on val, the median of {len(found)} areas is off by {bias - 1:+.1%}")
        found, true, count = tests[model, sha256] = matched_areas(given.data, "test", model)
        print(f"  on test, {len(found)} of {count} detections match a building")
        # The sheets state the outline's own area, so its tolerance is the one that is kept.
        for name, areas in {"without val's bias": found / bias, "as stated": found}.items():
            relative = areas / true - 1
            factor = np.quantile(np.abs(areas - true) / np.sqrt(areas), COVERAGE, method="higher")
            factors[sha256] = math.ceil(10 * factor) / 10
            print(
                f"  {name:18} bias {np.median(relative):+.1%};",
                f"median error {np.median(np.abs(relative)):.1%};",
                f"{COVERAGE:.0%} within {factors[sha256]} m × √area",
            )
    if given.write:
        TOLERANCES.write_text(json.dumps(factors, indent=2) + "\n", "utf-8")
    targets = {}
    for (model, sha256), (found, true, _) in tests.items():
        share = np.mean(np.abs(found - true) <= [tolerance_m2(area, sha256) for area in found])
        targets[f"{model}: its tolerance is stored"] = sha256 in measured_tolerances()
        targets[f"{model}: the stored tolerance holds for {share:.1%}"] = share >= COVERAGE
    conclude(targets)


if __name__ == "__main__":
    main()

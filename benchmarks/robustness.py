"""How far the bundled model's results move when only the delivery of the imagery does.

Runs `detect` on the validation scenes, and scores change.tif on each label's own pixels.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from common import CRS, ORIGIN, SCENE, arguments, conclude, read
from forms import FORMS, Form, save
from rasterio.vrt import WarpedVRT

import roofdiff
from roofdiff.datasets.dataset import Dataset
from roofdiff.scoring.counts import count_pixels


def moved(metres: float, gain: float = 1) -> Form:
    place = Affine.translation(0.8 * metres, -0.6 * metres) @ ORIGIN
    return lambda stem, bands: save(stem, (bands * gain).astype(np.uint8), place)


def classes(
    dates: list[np.ndarray], earlier: Form = save, later: Form = save, **options: Any
) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        before, after = earlier(Path(folder, "a"), dates[0]), later(Path(folder, "b"), dates[1])
        run = roofdiff.detect(before, after, Path(folder, "out"), **options)
        grid = {"crs": CRS, "transform": ORIGIN, "width": SCENE, "height": SCENE}
        with (
            rasterio.open(run.folder / "change.tif") as change,
            WarpedVRT(change, tolerance=1e-6, **grid) as view,
        ):
            return view.read(1)


def changed(found: np.ndarray) -> np.ndarray:
    return (found > 0) & (found < 255)


def main() -> None:
    pairs = Dataset.open(arguments(__doc__).parse_args().data).pairs("val")
    scenes = [[read(pair.before), read(pair.after)] for pair in pairs]
    truth = np.stack([pair.read_label().changed for pair in pairs])

    def run(*forms: Form, order: Callable[[list], list] = list, **options: Any) -> np.ndarray:
        return np.stack([classes(order(dates), *forms, **options) for dates in scenes])

    def f1(found: np.ndarray) -> float:
        """Ground that was not assessed counts as unchanged."""
        return 100 * count_pixels(changed(found), truth).f1

    def later_twice(dates: list) -> list:
        return [dates[1]] * 2

    clean, targets = run(), {}
    print(f"clean: F1 {f1(clean):.2f}", flush=True)
    for name, form in FORMS.items():
        score = f1(run(form, form))
        targets[f"{name}: F1 {score:.2f}, within 2"] = score >= f1(clean) - 2

    score, without = f1(run(moved(12))), f1(run(moved(12), register=False))
    targets[f"12 m off: F1 {score:.2f} ({without:.2f} uncorrected), within 1"] = (
        score >= f1(clean) - 1
    )
    score = f1(run(register=False))
    targets[f"registration off: F1 {score:.2f}, gains under 0.2"] = score - f1(clean) < 0.2
    for metres in (4, 12):
        share = changed(run(moved(metres, gain=0.7), order=later_twice)).mean(axis=(1, 2)).max()
        targets[f"itself, dimmed, {metres} m off: at worst {share:.4%} changed"] = share < 2e-4

    count = changed(run(order=later_twice)).sum()
    targets[f"the same image twice: {count} pixels changed"] = count == 0
    swapped = run(order=lambda dates: dates[::-1])
    count = (np.choose(np.minimum(swapped, 4), [0, 2, 1, 3, 255]) != clean).sum()
    targets[f"dates swapped: {count} pixels differ"] = count == 0
    for size in (256, 512):
        share = (run(block_size=size) == clean).mean()
        targets[f"blocks of {size} and 1024 px: {share:.3%} agree"] = share >= 0.999
    conclude(targets)


if __name__ == "__main__":
    main()

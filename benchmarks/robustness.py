"""How far the bundled model's results move with the delivery, and when ground is hidden.

Runs `detect` on the validation scenes, and scores change.tif on each label's own pixels.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
from affine import Affine
from common import CRS, ORIGIN, SCENE, arguments, conclude, read
from forms import FORMS, Form, save
from rasterio.vrt import WarpedVRT

import roofdiff
from roofdiff.datasets.dataset import Dataset
from roofdiff.imagery.pixels import label_components
from roofdiff.scoring.counts import count_pixels


def moved(metres: float, gain: float = 1) -> Form:
    place = Affine.translation(0.8 * metres, -0.6 * metres) @ ORIGIN
    return lambda stem, bands: save(stem, (bands * gain).astype(np.uint8), place)


def classes(
    dates: list[np.ndarray], earlier: Form = save, later: Form = save, **options: Any
) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        before, after = earlier(Path(folder, "a"), dates[0]), later(Path(folder, "b"), dates[1])
        return on_scene_grid(roofdiff.detect(before, after, Path(folder, "out"), **options).folder)


def on_scene_grid(run: Path) -> np.ndarray:
    grid = {"crs": CRS, "transform": ORIGIN, "width": SCENE, "height": SCENE}
    with (
        rasterio.open(run / "change.tif") as change,
        WarpedVRT(change, tolerance=1e-6, **grid) as view,
    ):
        return view.read(1)


def changed(found: np.ndarray) -> np.ndarray:
    return (found > 0) & (found < 255)


def screenshots(dates: list[np.ndarray], zoom: float, turn: float) -> np.ndarray:
    before, after = (np.ascontiguousarray(bands.transpose(1, 2, 0)[..., ::-1]) for bands in dates)
    view = cv2.getRotationMatrix2D((SCENE / 2, SCENE / 2), turn, zoom)
    before = cv2.warpAffine(before, view, (SCENE, SCENE), flags=cv2.INTER_CUBIC)
    with tempfile.TemporaryDirectory() as folder:
        for name, image in (("a.png", before), ("b.png", after)):
            cv2.imwrite(Path(folder, name), image)
        run = roofdiff.detect(Path(folder, "a.png"), Path(folder, "b.png"), Path(folder, "out"))
        return read(run.folder / "change.tif")[0]


def cloud(bands: np.ndarray, _: np.ndarray) -> np.ndarray:
    """An oval with a soft, ragged edge. The model's own training clouds are drawn otherwise."""
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(SCENE, SCENE)), (0, 0), 14)
    rows, columns = np.indices((SCENE, SCENE)) / SCENE - 0.5
    opacity = ((1 - np.hypot(rows / 0.25, columns / 0.35)) * 8 + noise / noise.std() / 2).clip(0, 1)
    white = (238 + 6 * noise / noise.std()).clip(0, 255)
    return (bands + (white - bands) * opacity).astype(np.uint8)


HIDING: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "a cloud": cloud,
    "a blank": lambda bands, _: np.full_like(bands, 140),
    "a 90 m hole": lambda bands, _: (
        bands * np.pad(np.zeros((180, 180), np.uint8), 422, constant_values=1)
    ),
    "another place": lambda _, other: other,
}


def false_changes(
    scenes: list, index: int, date: int, hide: Callable, clean: np.ndarray
) -> int | str:
    """Buildings that touch none of those found in the clean pair."""
    dates = list(scenes[index])
    dates[date] = hide(dates[date], scenes[index - 1][date])
    try:
        patches, count = label_components(changed(classes(dates)))
    except roofdiff.RoofdiffError:
        return "refused"
    return count - 1 - int(np.count_nonzero(np.unique(patches[changed(clean)])))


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
    for metres in (35, 60, 200):
        score = f1(run(moved(metres)))
        targets[f"{metres} m off: F1 {score:.2f}, within 2"] = score >= f1(clean) - 2
    for zoom, turn in ((1.1, 0), (1, 3)):
        found = np.stack([screenshots(dates, zoom, turn) for dates in scenes])
        seen = found != 255  # a screenshot that is zoomed in shows less ground
        score, least = (100 * count_pixels(changed(c), truth, seen).f1 for c in (found, clean))
        name = f"screenshots at zoom {zoom} and {turn}°: F1 {score:.2f}, within 2 of {least:.2f}"
        targets[name] = score >= least - 2
    score = f1(run(register=False))
    targets[f"registration off: F1 {score:.2f}, gains under 0.2"] = score - f1(clean) < 0.2
    for metres in (4, 12):
        share = changed(run(moved(metres, gain=0.7), order=later_twice)).mean(axis=(1, 2)).max()
        targets[f"itself, dimmed, {metres} m off: at worst {share:.4%} changed"] = share < 2e-4

    for name, hide in HIDING.items():
        for date in (0, 1):
            each = [
                false_changes(scenes, index, date, hide, clean[index])
                for index in range(len(scenes))
            ]
            met = all(count == "refused" or count <= 2 for count in each)
            targets[f"{name} on date {date + 1}: false changes {each}, at most 2"] = met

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

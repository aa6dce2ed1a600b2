"""A model's accuracy by place, and on additions, poor images and its own confidence.

DATA holds the folders of the model card. Nothing here was trained on.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from common import conclude

from roofdiff._support.parallel import on_threads, usable_cores
from roofdiff.buildings.building import Building
from roofdiff.buildings.outlines import painted
from roofdiff.buildings.polygonisation import Rules
from roofdiff.datasets.dataset import Dataset
from roofdiff.datasets.examples import Label
from roofdiff.datasets.pairs import LabelledPair
from roofdiff.imagery.pixels import label_components
from roofdiff.inference.maps import NOT_ASSESSED, Percent
from roofdiff.inference.model import Model
from roofdiff.scoring.counts import Counts, PixelCounts, count_objects, count_pixels
from roofdiff.scoring.scenes import buildings_in, is_real, predict

PLACES = {
    "levir val": 0.5,
    "levir test": 0.5,
    "levir-1m val": 1.0,
    "whu test": 0.25,
    "france val": 0.5,
    "xbd val": 0.47,
    "xbd-1m val": 1.0,
    "clcd val": 0.8,
}
# The least pixel F1 and building F1.
TARGETS = {
    "levir val": (87.1, 0),
    "levir test": (92.8, 0),
    "whu test": (90, 84),
    "france val": (88, 65),
    "xbd val": (78, 65),
}
ADDITION, HOUSE = 160, 480  # pixels: 40 m², on a house of at least 120 m²
POOR: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "haze": lambda image: image / 2 + 105,
    "a quarter of the contrast": lambda image: (image + 3 * image.mean(axis=(0, 1))) / 4,
}


@dataclass
class Scene:
    label: Label
    percent: Percent
    buildings: list[Building]
    found: np.ndarray


def run(model: Model, pairs: list[LabelledPair], pixel_size: float) -> list[Scene]:
    """With the default settings of `detect`."""

    def one(labelled: LabelledPair) -> Scene:
        example = labelled.open(model.description.pixel_sizes, pixel_size, register=True)
        percent, layout = predict(example.pair, model), example.pair.layout
        buildings = buildings_in(percent, layout, Rules.of(model.description))
        numbers = [1 + (b.scope == "part" and b.change == "new") for b in buildings]
        found = painted([b.outline for b in buildings], numbers, layout.output.window)
        return Scene(example.label, percent, buildings, found)

    return list(on_threads(one, pairs, usable_cores()))


def counted(scenes: list[Scene]) -> tuple[PixelCounts, Counts]:
    """Over all pixels, as if there were no unknown ground: xBD's unsure grades are no change."""
    pixels = (count_pixels(s.found > 0, s.label.changed) for s in scenes)
    buildings = (count_objects(s.found > 0, s.label.changed) for s in scenes)
    return sum(pixels, PixelCounts()), sum(buildings, Counts())


def with_additions(
    pair: LabelledPair, shape: str, folder: Path
) -> tuple[LabelledPair, list[np.ndarray]]:
    """Paste each new house into the earlier date, but for a corner or a strip. Returns those."""
    before, after = (cv2.imread(path) for path in (pair.before, pair.after))
    (houses, count), ends = label_components(pair.read_label().changed), []
    for number in range(1, count):
        places = np.argwhere(houses == number)
        if len(places) >= HOUSE and places.min() > 0 and places.max() < len(houses) - 1:
            corners = cv2.boxPoints(cv2.minAreaRect(places.astype(np.float32)))
            sides = sorted(corners[[1, 3]] - corners[0], key=np.linalg.norm)
            across, along = ((places - corners[0]) @ s / np.linalg.norm(s) for s in sides)
            distance = along if shape == "strip" else np.maximum(along, across)
            end, rest = np.split(places[np.argsort(distance, kind="stable")], [ADDITION])
            before[*rest.T] = after[*rest.T]
            ends.append(end)
    cv2.imwrite(path := folder / f"{pair.name}-{shape}.png", before)
    return replace(pair, before=path), ends


def found_as_parts(scene: Scene, ends: list[np.ndarray]) -> Iterator[bool]:
    """By a detection that is new and a part, at an IoU of 0.5."""
    parts, _ = label_components(scene.found == 2)
    areas = np.bincount(parts.ravel())
    for end in ends:
        shared = np.bincount(parts[*end.T], minlength=len(areas))
        yield bool((shared >= 0.5 * (areas + len(end) - shared))[1:].any())


def spoiled(pair: LabelledPair, date: str, how: str, folder: Path) -> LabelledPair:
    path = folder / f"{pair.name}-{date}-{how}.png"
    cv2.imwrite(path, POOR[how](cv2.imread(getattr(pair, date))).round().astype(np.uint8))
    return replace(pair, **{date: path})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="default")
    options = parser.parse_args()
    model, targets, f1, rated = Model.load(options.model), {}, {}, {}
    pairs = {}
    for place, pixel_size in PLACES.items():
        folder, split = place.split()
        pairs[place] = Dataset.open(options.data / folder).pairs(split)
        scenes = run(model, pairs[place], pixel_size)
        unscreened = (
            run(replace(model, prescreen=None), pairs[place], pixel_size)
            if model.prescreen
            else scenes
        )
        (pixels, buildings), (_, without_look) = counted(scenes), counted(unscreened)
        f1[place], cost = 100 * pixels.f1, 100 * (without_look.recall - buildings.recall)
        withheld = mean((s.percent.change[0] == NOT_ASSESSED).mean() for s in scenes)
        print(
            f"{place:13} pixel F1 {f1[place]:.2f} (P {100 * pixels.precision:.1f},",
            f"R {100 * pixels.recall:.1f}); building F1 {100 * buildings.f1:.2f}",
            f"(tp {buildings.tp}, fp {buildings.fp}, fn {buildings.fn});",
            f"look costs {cost:.2f}; withheld {withheld:.2%}",
            flush=True,
        )
        rated[place] = [(b.confidence, is_real(b, s.label)) for s in scenes for b in s.buildings]
        targets[f"{place}: the look costs at most 0.5 of building recall"] = cost <= 0.5
        if place in TARGETS:
            least = TARGETS[place]
            targets[f"{place}: pixel F1 of {least[0]}"] = round(f1[place], 1) >= least[0]
            if least[1]:
                targets[f"{place}: building F1 of {least[1]}"] = 100 * buildings.f1 >= least[1]
        if place == "xbd-1m val":
            targets[f"{place}: {buildings.fp} false changes, at most 15"] = buildings.fp <= 15
        if place == "xbd val" and "roofs" in model.description.outputs:
            maps = ((s.percent.roofs[0], s.label.roofs[0] == 1) for s in unscreened)
            each = (count_pixels((roof >= 50) & (roof <= 100), truth) for roof, truth in maps)
            roofs = 100 * sum(each, PixelCounts()).f1
            targets[f"{place}: earlier roofs at F1 {roofs:.2f}, of 82"] = roofs >= 82

    three = mean(f1[place] for place in ("levir val", "whu test", "france val"))
    print(f"mean pixel F1 of levir val, whu and france: {three:.2f}")
    unfitted = np.array(
        [r for place in ("levir test", "levir-1m val") for r in rated[place]], float
    )
    for low, high in ((0.5, 0.7), (0.7, 0.85), (0.85, 0.95), (0.95, 1.01)):
        real = unfitted[(unfitted[:, 0] >= low) & (unfitted[:, 0] < high), 1]
        print(f"confidence {low} to {high:.2}: {real.sum():.0f} of {len(real)} are real")

    with TemporaryDirectory() as folder:
        for shape in ("corner", "strip"):  # about 6 m square; about 3 m deep, across one end
            made = [with_additions(pair, shape, Path(folder)) for pair in pairs["levir test"]]
            edited, ends = zip(*made, strict=True)
            hits = [h for own in map(found_as_parts, run(model, edited, 0.5), ends) for h in own]
            name = f"additions, a {shape}: {mean(hits):.1%} of {len(hits)} found as parts, of 70%"
            targets[name] = mean(hits) >= 0.7
        for how in POOR:
            for date in ("before", "after"):
                poor = [spoiled(pair, date, how, Path(folder)) for pair in pairs["levir val"]]
                loss = f1["levir val"] - 100 * counted(run(model, poor, 0.5))[0].f1
                targets[f"{how} {date}: {loss:.2f} lower, at most 2"] = loss <= 2
    conclude(targets)


if __name__ == "__main__":
    main()

"""The pairs that a run trains and validates on, all checked before it starts."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roofdiff.datasets.examples import Example
from roofdiff.datasets.folders import UNSPLIT, LabelledPair, find_pairs, find_splits
from roofdiff.errors import RoofdiffError
from roofdiff.parallel import on_threads, usable_cores
from roofdiff.progress import track
from roofdiff.training.recipe import Folder, Recipe

HELD_OUT = 0.15
SPOTS = 512


@dataclass(frozen=True)
class Item:
    """A pair, and what sampling needs to know of it without reading it."""

    pair: LabelledPair
    pixel_size: float
    area_m2: float
    changed_m2: float
    spots: NDArray[np.float64]  # some changed places, as shares of the width and height


@dataclass(frozen=True)
class Part:
    """One folder."""

    name: str
    folder: Folder
    train: list[Item]
    val: list[Item]
    held_out: list[str]  # pairs that validate because no folder had a validation split


def gather(
    datasets: Sequence[str | os.PathLike[str]], recipe: Recipe, progress: bool
) -> list[Part]:
    if not datasets or (recipe.folders and len(datasets) > 1):
        cause = "a recipe that lists folders takes one data root" if datasets else "none was given"
        raise RoofdiffError("DATASET", cause, "Give the folder that holds the data.")
    places = [(Path(datasets[0], folder.path), folder) for folder in recipe.folders]
    places = places or [(Path(dataset), Folder(path=".")) for dataset in datasets]
    splits = [find_splits(path) for path, _ in places]
    parts = []
    for (path, folder), split in zip(places, splits, strict=True):
        source = split.get("train") or split.get(UNSPLIT)
        if source is None:
            raise RoofdiffError(path, "has no train split", "Give a data set that has one.")
        train, held_out = find_pairs(source), list[LabelledPair]()
        if not any("val" in other for other in splits):
            train, held_out = _hold_out(train, path, recipe.seed)
        val = find_pairs(split["val"]) if "val" in split else held_out
        items = _checked([*train, *val], path, folder, recipe, progress)
        validating = _thinned(items[len(train) :], recipe)
        names = [pair.name for pair in held_out]
        parts.append(Part(path.resolve().name, folder, items[: len(train)], validating, names))
    for use in ("train", "val"):
        if not any(item.changed_m2 for part in parts for item in getattr(part, use)):
            cause = f"the {use} labels have no changed pixel"
            raise RoofdiffError(datasets[0], cause, "Mark change as 1 or 255, in train and in val.")
    return parts


def _hold_out(
    pairs: list[LabelledPair], path: Path, seed: int
) -> tuple[list[LabelledPair], list[LabelledPair]]:
    if len(pairs) < 2:
        raise RoofdiffError(path, "has one pair, and none to validate on", "Add another pair.")
    order = np.random.default_rng(seed).permutation(len(pairs))
    count = math.ceil(HELD_OUT * len(pairs))
    return [pairs[i] for i in sorted(order[count:])], [pairs[i] for i in sorted(order[:count])]


def _thinned(items: list[Item], recipe: Recipe) -> list[Item]:
    """Evenly spaced pairs, so that validation does not outlast training."""
    megapixels = sum(item.area_m2 for item in items) / recipe.pixel_sizes.preferred**2 / 1e6
    return items[:: math.ceil(megapixels / recipe.validation_megapixels) or 1]


def _checked(
    pairs: list[LabelledPair], path: Path, folder: Folder, recipe: Recipe, progress: bool
) -> list[Item]:
    def check(pair: LabelledPair) -> Item | RoofdiffError:
        try:
            example = Example.open(pair, recipe.pixel_sizes, folder.pixel_size or recipe.pixel_size)
        except RoofdiffError as error:
            return error
        size, changed = example.layout.pixel_size, np.argwhere(example.changed)
        spots = changed[:: math.ceil(len(changed) / SPOTS) or 1] / example.changed.shape
        return Item(
            pair, size, example.changed.size * size**2, len(changed) * size**2, spots[:, ::-1]
        )

    results = on_threads(check, pairs, usable_cores())
    checked = list(track(results, f"Checking {path.resolve().name}", len(pairs), progress))
    if faults := [f"\n  {fault}" for fault in checked if isinstance(fault, RoofdiffError)]:
        raise RoofdiffError(
            path, f"has {len(faults)} bad pair(s)", f"Mend or remove:{''.join(faults)}"
        )
    return [item for item in checked if isinstance(item, Item)]

"""The pairs that a run trains and validates on, all checked before it starts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from roofdiff._support.progress import say
from roofdiff._support.types import StrPath
from roofdiff.datasets.dataset import UNSPLIT, Dataset
from roofdiff.datasets.examples import Labelled
from roofdiff.datasets.folders import footprints_in
from roofdiff.datasets.holdout import hold_out
from roofdiff.datasets.leaks import leaks
from roofdiff.datasets.survey import Item, refuse_faults, survey
from roofdiff.errors import RoofdiffError
from roofdiff.training.recipe import Folder, Recipe


@dataclass(frozen=True)
class Listing:
    """One source of examples, before they are read."""

    name: str
    folder: Folder
    train: Sequence[Labelled]
    val: Sequence[Labelled] = ()
    footprints: bool = False  # its images have one date, and its labels mark every building


@dataclass(frozen=True)
class Part:
    """The same, read."""

    name: str
    folder: Folder
    train: list[Item]
    val: list[Item]
    held_out: list[dict[str, Any]]  # what validates, if no source had a validation split
    footprints: bool = False


def list_folders(datasets: Sequence[StrPath], recipe: Recipe) -> list[Listing]:
    if recipe.folders and len(datasets) > 1:
        cause = "a recipe that lists folders takes one data root"
        raise RoofdiffError("DATASET", cause, "Give the folder that holds them all.")
    places = [(Path(root, folder.path), folder) for root in datasets for folder in recipe.folders]
    listings = []
    for path, folder in places or [(Path(dataset), Folder(path=".")) for dataset in datasets]:
        if tiles := footprints_in(path.expanduser(), recipe.ignore):
            listings.append(Listing(path.resolve().name, folder, tiles, footprints=True))
            continue
        dataset = Dataset.open(path, recipe.split_by, recipe.ignore)
        if not (split := next((s for s in ("train", UNSPLIT) if s in dataset.splits), None)):
            raise RoofdiffError(path, "has no train split", "Give a data set that has one.")
        val = dataset.pairs("val") if "val" in dataset.splits else []
        listings.append(Listing(dataset.name, folder, dataset.pairs(split), val))
    return listings


def gather(listings: Sequence[Listing], recipe: Recipe, progress: bool) -> list[Part]:
    parts, faults, subject = [], [], ", ".join(listing.name for listing in listings)
    for listing in listings:
        size = listing.folder.pixel_size or recipe.pixel_size
        sources = [*listing.train, *listing.val]
        items, bad = survey(sources, recipe.pixel_sizes, size, listing.name, progress)
        faults += bad
        train, val = items[: len(listing.train)], items[len(listing.train) :]
        parts.append(Part(listing.name, listing.folder, train, val, [], listing.footprints))
    refuse_faults(subject, faults)
    if not (pairs := [part for part in parts if not part.footprints]):
        cause = "holds footprints alone, and made-up pairs cannot validate a model"
        raise RoofdiffError(subject, cause, "Add a data set of labelled pairs.")
    train, val = ([item for p in pairs for item in getattr(p, use)] for use in ("train", "val"))
    for use, items in {"train": train, "val": val}.items():
        if items and not any(item.changed_pixels for item in items):
            cause = f"the {use} labels have no changed pixel"
            raise RoofdiffError(subject, cause, "Mark change as 1 or 255, in train and in val.")
    if leaked := {index for _, index in leaks(train, val)}:
        warning = f"{len(leaked)} validation pair(s) are also in train, which flatters the score."
        say(f"{warning} `roofdiff inspect DATASET` lists them.", progress)
    return [_thinned(part if val else _with_held_out(part), recipe) for part in parts]


def _with_held_out(part: Part) -> Part:
    if part.footprints or not any(item.changed_pixels for item in part.train):
        return part  # neither made-up pairs nor a folder of negatives can validate
    train, val = hold_out(part.train, part.name)
    held = [{"name": item.source.name, "windows": item.only} for item in val]
    return replace(part, train=train, val=val, held_out=held)


def _thinned(part: Part, recipe: Recipe) -> Part:
    """Evenly spaced pairs, so that validation does not outlast training."""
    megapixels = sum(item.area_m2 for item in part.val) / recipe.pixel_sizes.preferred**2 / 1e6
    kept = part.val[:: math.ceil(megapixels / recipe.validation_megapixels) or 1]
    return replace(part, val=kept if any(item.changed_pixels for item in kept) else part.val)

"""The pairs that a run trains and validates on, all checked before it starts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from roofdiff._support.reporting import Reporter
from roofdiff._support.types import StrPath
from roofdiff.datasets.dataset import FOOTPRINTS, UNSPLIT, Dataset
from roofdiff.datasets.examples import Labelled
from roofdiff.datasets.folders import require_pairs
from roofdiff.datasets.holdout import hold_out
from roofdiff.datasets.leaks import leaks
from roofdiff.datasets.pairs import LabelledPair
from roofdiff.datasets.survey import SurveyedPair, refuse_faults, survey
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
class Subset:
    """One source of examples, after all of them were read and checked."""

    name: str
    folder: Folder
    train: list[SurveyedPair]
    val: list[SurveyedPair]
    held_out: list[dict[str, Any]]  # what validates, if no source had a validation split
    footprints: bool = False


def list_folders(datasets: Sequence[StrPath], recipe: Recipe) -> list[Listing]:
    if recipe.folders and len(datasets) > 1:
        cause = "a recipe that lists folders takes exactly one dataset argument"
        raise RoofdiffError("`datasets`", cause, "Pass the parent folder of those folders.")
    places = [(Path(root, folder.path), folder) for root in datasets for folder in recipe.folders]
    listings = []
    for path, folder in places or [(Path(dataset), Folder(path=".")) for dataset in datasets]:
        if folder.unchanged:
            listings.append(unchanged_listing(path, folder))
        else:
            dataset = Dataset.for_training(path, recipe.split_by, recipe.ignore)
            listings.append(_listed(dataset, folder))
    return listings


def unchanged_listing(path: Path, folder: Folder) -> Listing:
    """List a folder of pairs that have no labels, and that are declared to show no change."""
    pairs = [replace(pair, marks="unchanged") for pair in require_pairs(path.expanduser(), "train")]
    splits = ([], pairs) if folder.use == "validation" else (pairs, [])
    return Listing(_name(path, folder), folder, *splits)


def _name(path: Path, folder: Folder) -> str:
    return path.resolve().name if folder.path == "." else folder.path


def _listed(dataset: Dataset, folder: Folder) -> Listing:
    def pairs(split: str) -> list[LabelledPair]:
        if not (found := {split, UNSPLIT} & dataset.splits.keys()):
            raise RoofdiffError(
                dataset.root, f"has no {split} split", "Pass a dataset that has one."
            )
        return dataset.pairs(found.pop())

    name, footprints = _name(dataset.root, folder), dataset.layout == FOOTPRINTS
    if folder.use == "validation":
        return Listing(name, folder, [], pairs("val"), footprints)
    validates = folder.use == "both" and "val" in dataset.splits
    return Listing(name, folder, pairs("train"), pairs("val") if validates else [], footprints)


def gather(listings: Sequence[Listing], recipe: Recipe, reporter: Reporter) -> list[Subset]:
    subsets, faults, subject = [], [], ", ".join(listing.name for listing in listings)
    for listing in listings:
        size = listing.folder.pixel_size or recipe.pixel_size
        sources = [*listing.train, *listing.val]
        items, bad = survey(sources, recipe.pixel_sizes, size, listing.name, reporter)
        faults += bad
        train, val = items[: len(listing.train)], items[len(listing.train) :]
        subsets.append(Subset(listing.name, listing.folder, train, val, [], listing.footprints))
    refuse_faults(subject, faults)
    # Synthetic pairs cannot validate a model. Without real changes, it is scored on its roofs.
    has_change = any(item.changed_pixels for s in subsets for item in (*s.train, *s.val))
    scored = [subset for subset in subsets if subset.footprints != has_change] or subsets
    train, val = ([item for s in scored for item in getattr(s, use)] for use in ("train", "val"))
    if not any(subset.train for subset in subsets):
        raise RoofdiffError(
            subject, "uses every folder only for validation", "Add a folder to train on."
        )
    for use, items in {"train": train, "val": val}.items():
        invented = use == "train" and any(item.has_roofs for s in subsets for item in s.train)
        if items and not invented and not any(item.scored_pixels for item in items):
            cause = f"the {use} labels have no changed pixel"
            raise RoofdiffError(subject, cause, "Mark change as 1 or 255, in train and in val.")
    if leaked := {index for _, index in leaks(train, val)}:
        warning = (
            f"{len(leaked)} validation pair(s) are also in train, which biases the score upwards."
        )
        reporter.note(f"{warning} `roofdiff inspect DATASET` lists them.")
    unsplit = set() if val else {id(subset) for subset in scored}
    return [_thinned(_with_held_out(s) if id(s) in unsplit else s, recipe) for s in subsets]


def _with_held_out(subset: Subset) -> Subset:
    if subset.folder.use != "both" or not any(item.scored_pixels for item in subset.train):
        return subset  # a folder of negatives cannot validate alone
    train, val = hold_out(subset.train, subset.name)
    held = [{"name": item.source.name, "windows": item.only} for item in val]
    return replace(subset, train=train, val=val, held_out=held)


def _thinned(subset: Subset, recipe: Recipe) -> Subset:
    """Keep evenly spaced validation pairs, so that validation does not outlast training."""
    megapixels = sum(item.area_m2 for item in subset.val) / recipe.pixel_sizes.preferred**2 / 1e6
    kept = subset.val[:: math.ceil(megapixels / recipe.validation_megapixels) or 1]
    lost_all_change = any(item.changed_pixels for item in subset.val) and not any(
        item.changed_pixels for item in kept
    )
    return subset if lost_all_change else replace(subset, val=kept)

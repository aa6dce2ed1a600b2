"""Finding the pairs of each split in a data set's folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from roofdiff.errors import RoofdiffError
from roofdiff.imagery.files import images_in

SPLITS = {"train": ("train", "training"), "val": ("val", "valid", "validation"), "test": ("test",)}
BEFORE = ("a", "time1", "t1", "image1", "before")
AFTER = ("b", "time2", "t2", "image2", "after")
LABEL = ("label", "labels", "out", "mask", "masks", "gt")
UNSPLIT = "all"


@dataclass(frozen=True)
class LabelledPair:
    name: str
    before: Path
    after: Path
    label: Path


def find_splits(dataset: str | os.PathLike[str]) -> dict[str, Path]:
    """Where each split is: a folder, or a list of names. `all` if the data set has none."""
    root = Path(dataset).expanduser()
    if not root.is_dir():
        raise RoofdiffError(root, "no such folder", "Give the folder that holds the data set.")
    folders = {split: _child(root, names) for split, names in SPLITS.items()}
    lists = {
        s: _child(root / "list", tuple(f"{n}.txt" for n in names)) for s, names in SPLITS.items()
    }
    for places in (folders, lists):
        if found := {split: place for split, place in places.items() if place}:
            return found
    return {UNSPLIT: root}


def find_pairs(split: Path) -> list[LabelledPair]:
    if split.is_dir():
        return _pairs_in(split, None)
    names = split.read_text("utf-8-sig", errors="replace").splitlines()
    return _pairs_in(split.parent.parent, [name.strip() for name in names if name.strip()])


def _pairs_in(folder: Path, listed: list[str] | None) -> list[LabelledPair]:
    parts = [part for names in (BEFORE, AFTER, LABEL) if (part := _child(folder, names))]
    if len(parts) < 3:
        fix = "Put the earlier images in A, the later in B and the masks in label, named alike."
        raise RoofdiffError(folder, "is not a folder of labelled pairs", fix)
    files = [{path.stem: path for path in images_in(part)} for part in parts]
    names = sorted(set().union(*files))
    if listed is not None:
        names = [name if name in files[0] else Path(name).stem for name in listed]
    if not names:
        raise RoofdiffError(folder, "holds no pairs", "Check that its folders hold images.")
    missing = [
        f"{part.name}/{name}"
        for name in names
        for part, found in zip(parts, files, strict=True)
        if name not in found
    ]
    if missing:
        fix = "Add the files, or remove the rest of those pairs."
        raise RoofdiffError(folder, f"lacks {', '.join(missing)}", fix)
    return [LabelledPair(name, *(found[name] for found in files)) for name in names]


def _child(folder: Path, names: tuple[str, ...]) -> Path | None:
    return next((path for path in sorted(folder.glob("*")) if path.name.lower() in names), None)

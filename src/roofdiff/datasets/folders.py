"""Data sets that are folders of pairs."""

from dataclasses import replace
from pathlib import Path

from roofdiff.datasets.pairs import LabelledPair
from roofdiff.errors import RoofdiffError
from roofdiff.imagery.discovery import images_in

SPLITS = {"train": ("train", "training"), "val": ("val", "valid", "validation"), "test": ("test",)}
BEFORE = ("a", "time1", "t1", "image1", "before")
AFTER = ("b", "time2", "t2", "image2", "after")
IMAGE = ("image", "images")
LABEL = ("label", "labels", "out", "mask", "masks", "gt", "change_label", "change label")
DAMAGE = ("damage",)  # xBD's grades, which say more than a mask of change does


def child(folder: Path, names: tuple[str, ...]) -> Path | None:
    return next((path for path in sorted(folder.glob("*")) if path.name.lower() in names), None)


def parts_of(folder: Path) -> list[Path]:
    """The folders of earlier images, later images and labels; none unless all are there."""
    parts = [part for names in (BEFORE, AFTER, DAMAGE, LABEL) if (part := child(folder, names))]
    dated = child(folder, BEFORE) and child(folder, AFTER)
    return parts[:3] if dated and len(parts) >= 3 else []


def split_folders(root: Path) -> dict[str, Path]:
    return {split: place for split, names in SPLITS.items() if (place := child(root, names))}


def split_lists(root: Path) -> dict[str, Path]:
    folder = child(root, ("list", "lists")) or root
    lists = {s: child(folder, tuple(f"{n}.txt" for n in names)) for s, names in SPLITS.items()}
    return {split: path for split, path in lists.items() if path and parts_of(root)}


def pairs_in(folder: Path, listing: Path | None = None) -> list[LabelledPair]:
    """A pair that lacks a file is listed too, so that all faults can be named together."""
    if not (parts := parts_of(folder)):
        fix = "Put the earlier images in A, the later in B and the masks in label, named alike."
        raise RoofdiffError(folder, "is not a folder of labelled pairs", fix)
    pairs = _matched(folder, parts, listing)
    return [replace(pair, marks="damage") for pair in pairs] if child(folder, DAMAGE) else pairs


def footprints_in(folder: Path, ignore: int | None) -> list[LabelledPair]:
    """Tiles of one date with masks of their buildings, each as a pair with itself; or none."""
    images, labels = child(folder, IMAGE), child(folder, LABEL)
    if parts_of(folder) or not (images and labels):
        return []
    tiles = _matched(folder, [images, images, labels])
    return [replace(tile, ignore=ignore, marks="footprints") for tile in tiles]


def _matched(folder: Path, parts: list[Path], listing: Path | None = None) -> list[LabelledPair]:
    files = [by_stem(part) for part in parts]
    names = sorted(set().union(*files))
    if listing:
        lines = map(str.strip, listing.read_text("utf-8-sig", errors="replace").splitlines())
        names = [line if line in files[0] else Path(line).stem for line in lines if line]
    if not names:
        raise RoofdiffError(listing or folder, "holds no pairs", "Check that it holds images.")
    pairs = []
    for name in names:
        before, after, label = (f.get(name, p / name) for f, p in zip(files, parts, strict=True))
        pairs.append(LabelledPair(name, before, after, label))
    return pairs


def by_stem(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in images_in(folder):
        if found.setdefault(path.stem, path) != path:
            cause = f"has the same name as {found[path.stem].name}"
            raise RoofdiffError(path, cause, "Keep one of the two.")
    return found

"""Data sets that are folders of pairs."""

from dataclasses import replace
from pathlib import Path

from roofdiff.datasets.image_files import images_in
from roofdiff.datasets.pairs import LabelledPair, Marks
from roofdiff.datasets.xbd import xbd_splits
from roofdiff.errors import RoofdiffError

SPLITS = {"train": ("train", "training"), "val": ("val", "valid", "validation"), "test": ("test",)}
BEFORE = ("a", "time1", "t1", "image1", "im1", "before")
AFTER = ("b", "time2", "t2", "image2", "im2", "after")
IMAGE = ("image", "images")
LABEL = ("label", "labels", "out", "mask", "masks", "gt", "change_label", "change label")
CLASS_MASKS: tuple[Marks, ...] = ("damage", "roofs")  # preferred: they label standing roofs too


def child(folder: Path, names: tuple[str, ...]) -> Path | None:
    """Return the folder's entry that has one of these names, in any letter case."""
    return next((path for path in sorted(folder.glob("*")) if path.name.lower() in names), None)


def parts_of(folder: Path) -> list[Path]:
    """Return the folders of before images, after images and labels, or [] if one is missing."""
    before, after = child(folder, BEFORE), child(folder, AFTER)
    labels = child(folder, CLASS_MASKS) or child(folder, LABEL)
    return [before, after, labels] if before and after and labels else []


def split_folders(root: Path) -> dict[str, Path]:
    places = {split: child(root, names) for split, names in SPLITS.items()}
    return {split: unwrapped(place) for split, place in places.items() if place}


def unwrapped(folder: Path) -> Path:
    """Return the folder that holds the data, skipping wrapper folders left by an archive."""
    inner = [p for p in folder.glob("*") if p.is_dir() and not p.name.startswith((".", "__"))]
    split_names = {name for names in SPLITS.values() for name in names} - {folder.name.lower()}
    if len(inner) != 1 or images_in(folder) or inner[0].name.lower() in split_names:
        return folder
    return unwrapped(inner[0]) if any(path.is_dir() for path in inner[0].iterdir()) else folder


def split_lists(root: Path) -> dict[str, Path]:
    folder = child(root, ("list", "lists")) or root
    lists = {s: child(folder, tuple(f"{n}.txt" for n in names)) for s, names in SPLITS.items()}
    return {split: path for split, path in lists.items() if path and parts_of(root)}


def pairs_in(folder: Path, listing: Path | None = None) -> list[LabelledPair]:
    """Return a folder's pairs, including incomplete ones so that they can be reported later."""
    if child(folder, ("label1",)) and not parts_of(folder):
        cause = "is laid out as SECOND, whose labels are land cover classes for each image"
        fix = (
            "Make masks of the pixels that are a building in either image, "
            "and put them in a folder named label."
        )
        raise RoofdiffError(folder, cause, fix)
    if not (parts := parts_of(folder)):
        fix = (
            "Put the before images in A, the after images in B and the masks in label, "
            "with matching file names."
        )
        raise RoofdiffError(folder, "is not a folder of labelled pairs", fix)
    marks: Marks = next((name for name in CLASS_MASKS if name == parts[2].name.lower()), "change")
    return [replace(pair, marks=marks) for pair in _matched(folder, parts, listing)]


def unlabelled_in(root: Path, split: str) -> list[LabelledPair]:
    """Return the pairs of a folder or its `split` subfolder, ignoring labels; [] if none."""
    root = unwrapped(root)
    folder = split_folders(root).get(split, root)
    before, after = child(folder, BEFORE), child(folder, AFTER)
    if not (before and after) or split_lists(root):
        return []
    return [replace(pair, marks="nothing") for pair in _matched(folder, [before, after, after])]


def require_pairs(root: Path, split: str) -> list[LabelledPair]:
    """Return the pairs that `unlabelled_in` finds, or stop if there are none."""
    if not (pairs := unlabelled_in(root, split)):
        fix = "Put the before images in A and the after images in B, with matching file names."
        raise RoofdiffError(root, "is not a folder of image pairs", fix)
    return pairs


def footprints_in(folder: Path) -> list[LabelledPair]:
    """Return single images with building masks, each paired with itself; [] for other layouts."""
    folder = unwrapped(folder)
    images, labels = child(folder, IMAGE), child(folder, LABEL)
    if parts_of(folder) or not (images and labels) or xbd_splits(folder, ""):
        return []
    tiles = _matched(folder, [images, images, labels])
    return [replace(tile, marks="footprints") for tile in tiles]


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

"""The xBD download: before and after images in `images`, graded outlines in `labels`."""

from pathlib import Path

from roofdiff.datasets.image_files import images_in
from roofdiff.datasets.pairs import LabelledPair

# By folder name. All other folders, such as tier1 and tier3, are for training.
SPLITS = dict.fromkeys(("hold", "val", "valid", "validation"), "val") | {"test": "test"}
BEFORE, AFTER = "_pre_disaster", "_post_disaster"


def xbd_splits(root: Path, unsplit: str) -> dict[str, list[LabelledPair]]:
    """Return xBD's pairs by split, or {} if it is not xBD. Pairs at the root go in `unsplit`."""
    found: dict[str, list[LabelledPair]] = {}
    for depth in ("", "*/", "*/*/"):
        for before in images_in(root, f"{depth}images/*{BEFORE}.*"):
            name, folder = before.stem.removesuffix(BEFORE), before.parent.parent
            label = folder / "labels" / f"{name}{AFTER}.json"
            pair = LabelledPair(name, before, before.with_stem(name + AFTER), label, marks="damage")
            split = _split_of(folder.relative_to(root)) if depth else unsplit
            found.setdefault(split, []).append(pair)
    return found


def _split_of(folder: Path) -> str:
    return next((SPLITS[name] for name in map(str.lower, folder.parts) if name in SPLITS), "train")

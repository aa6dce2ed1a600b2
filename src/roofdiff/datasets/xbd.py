"""The xBD download: before and after images in `images`, graded outlines in `labels`."""

from pathlib import Path

from roofdiff.datasets.pairs import LabelledPair
from roofdiff.imagery.discovery import images_in

SPLITS = {"train": "train", "tier1": "train", "tier3": "train", "hold": "val", "test": "test"}
BEFORE, AFTER = "_pre_disaster", "_post_disaster"


def xbd_splits(root: Path, unsplit: str) -> dict[str, list[LabelledPair]]:
    """Return xBD's pairs by split, or {} if it is not xBD. Pairs at the root go in `unsplit`."""
    found: dict[str, list[LabelledPair]] = {}
    for depth in ("", "*/", "*/*/"):
        for before in images_in(root, f"{depth}images/*{BEFORE}.*"):
            name, folder = before.stem.removesuffix(BEFORE), before.parent.parent
            label = folder / "labels" / f"{name}{AFTER}.json"
            pair = LabelledPair(name, before, before.with_stem(name + AFTER), label, marks="damage")
            found.setdefault(SPLITS.get(folder.name, "train") if depth else unsplit, []).append(
                pair
            )
    return found

"""xBD as it is downloaded: both dates in `images`, and outlines with grades in `labels`."""

from pathlib import Path

from roofdiff.datasets.pairs import LabelledPair
from roofdiff.imagery.discovery import images_in

SPLITS = {"train": "train", "tier1": "train", "tier3": "train", "hold": "val", "test": "test"}
BEFORE, AFTER = "_pre_disaster", "_post_disaster"


def xbd_splits(root: Path, unsplit: str) -> dict[str, list[LabelledPair]]:
    """Nothing, if the folder is not xBD. A folder of no known split is called `unsplit`."""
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

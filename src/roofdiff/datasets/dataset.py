"""Recognising a data set's layout, and listing the pairs of its splits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from roofdiff._support.types import SplitBy, StrPath
from roofdiff.datasets import folders, large_rasters
from roofdiff.datasets.examples import PIECE_SIZE
from roofdiff.datasets.pairs import LabelledPair
from roofdiff.datasets.xbd import xbd_splits
from roofdiff.errors import RoofdiffError

Splits = dict[str, Callable[[], list[LabelledPair]]]

UNSPLIT = "all"
FOOTPRINTS = "footprint tiles"  # the layout of single images, whose labels mark every building
# Where the downloads of CDD, WHU-CD and FOTBCD keep their data.
DATA_SUBFOLDERS = (
    "Real/subset",
    "subset",
    "*/Real/subset",
    "*two-period*",
    "*/*two-period*",
    "*Binary/images",
)
MAX_WHOLE_SIDE = 4 * PIECE_SIZE  # pixels; a pair with a longer side is read in pieces


@dataclass(frozen=True)
class Dataset:
    root: Path
    layout: str
    splits: Splits
    ignore: int | None

    @classmethod
    def open(
        cls, folder: StrPath, split_by: SplitBy = "area", ignore: int | None = None
    ) -> "Dataset":
        root = Path(folder).expanduser()
        if not root.is_dir():
            raise RoofdiffError(root, "is not a folder", "Pass the folder that holds the dataset.")
        outer = folders.unwrapped(root)
        inner = next((path for pattern in DATA_SUBFOLDERS for path in outer.glob(pattern)), outer)
        return cls(root, *_recognise(inner, split_by), ignore)

    @classmethod
    def for_training(cls, folder: StrPath, split_by: SplitBy, ignore: int | None) -> "Dataset":
        """Like `open`, but also accept footprint tiles, in one folder or in one for each split."""
        root = Path(folder).expanduser()
        for places in ({UNSPLIT: root}, folders.split_folders(folders.unwrapped(root))):
            tiles = {split: folders.footprints_in(place) for split, place in places.items()}
            if any(tiles.values()):
                return cls(root, FOOTPRINTS, _listed(tiles), ignore)
        return cls.open(root, split_by, ignore)

    @property
    def name(self) -> str:
        return self.root.resolve().name

    def pairs(self, split: str) -> list[LabelledPair]:
        if split not in self.splits:
            fix = f"Set `split` to {' or '.join(self.splits)}."
            raise RoofdiffError(self.root, f"has no split {split}", fix)
        whole = (replace(pair, ignore=self.ignore) for pair in self.splits[split]())
        return [piece for pair in whole for piece in _readable_pieces(pair)]

    def to_score(self, split: str) -> tuple[str, list[LabelledPair]]:
        """Return a split's name and pairs. A folder with no splits is scored whole."""
        split = UNSPLIT if UNSPLIT in self.splits else split
        return split, require_files(self.root, self.pairs(split))


def require_files(root: Path, pairs: list[LabelledPair]) -> list[LabelledPair]:
    files = dict.fromkeys(path for pair in pairs for path in (pair.before, pair.after, pair.label))
    if missing := [f"{path.parent.name}/{path.name}" for path in files if not path.exists()]:
        fix = "Add the missing files, or remove those pairs."
        raise RoofdiffError(root, f"lacks {', '.join(missing)}", fix)
    return pairs


def _recognise(root: Path, split_by: SplitBy) -> tuple[str, Splits]:
    if xbd := xbd_splits(root, UNSPLIT):
        return "xBD", _listed(xbd)
    if (images := folders.child(root, folders.IMAGE)) and folders.split_folders(images):
        root = images
    official, whole = large_rasters.find_official_split(root), large_rasters.find_rasters(root)
    large = [whole] if whole else list(official.values())
    if large and split_by == "tiles":
        return "two rasters, split into random tiles", _listed(large_rasters.split_by_tiles(large))
    if whole:
        return "two rasters, split by area", _listed(large_rasters.split_by_area(whole))
    if official:
        pieces = {split: large_rasters.pieces(pair) for split, pair in official.items()}
        return "two rasters per split", _listed(pieces)
    if places := folders.split_folders(root):
        return "one folder per split", {s: partial(folders.pairs_in, p) for s, p in places.items()}
    if lists := folders.split_lists(root):
        return "one list file per split", {
            s: partial(folders.pairs_in, root, p) for s, p in lists.items()
        }
    return "one folder, with no splits", {UNSPLIT: partial(folders.pairs_in, root)}


def _listed(splits: dict[str, list[LabelledPair]]) -> Splits:
    return {split: pairs.copy for split, pairs in splits.items() if pairs}


def _readable_pieces(pair: LabelledPair) -> list[LabelledPair]:
    try:
        return large_rasters.pieces(pair) if max(pair.extent.shape) > MAX_WHOLE_SIDE else [pair]
    except RoofdiffError:
        return [pair]  # `survey` reports its error later, with those of other pairs

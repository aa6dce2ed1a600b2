"""Data sets that are two large rasters and a raster label, as WHU-CD is."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from roofdiff.datasets.examples import PIECE_SIZE
from roofdiff.datasets.folders import AFTER, BEFORE, LABEL, SPLITS, child
from roofdiff.datasets.image_files import images_in
from roofdiff.datasets.pairs import LabelledPair
from roofdiff.geo.box import PixelBox

AREA_CUTS = (0, 0.7, 0.85, 1)  # split boundaries, as fractions of the longer side
TILE, TILE_SHARE = 256, 0.1  # DFANet's tile side in pixels; fraction for val, and for test


def find_rasters(root: Path) -> LabelledPair | None:
    """Return the rasters named as before, after and label, in `root` or its subfolders."""
    files = [path for names in (BEFORE, AFTER, LABEL) if (path := _named(root, names))]
    if len({path.stem for path in files}) < 3:  # three equal names mean an ordinary folder of pairs
        return None
    before, after, label = files
    return LabelledPair(label.stem, before, after, label)


def find_official_split(root: Path) -> dict[str, LabelledPair]:
    """Return the train and test pairs of WHU-CD's later release, which has a folder per year."""
    found = {}
    for split in ("train", "test"):
        images = images_in(root, f"*/whole_image/{split}/image/*")
        labels = images_in(root, f"change_label/{split}/*")
        if (len(images), len(labels)) == (2, 1):
            found[split] = LabelledPair(split, images[0], images[1], labels[0])
    return found


def pieces(pair: LabelledPair, area: PixelBox | None = None) -> list[LabelledPair]:
    return [pair.piece(window) for window in (area or pair.extent).blocks(PIECE_SIZE)]


def split_by_area(pair: LabelledPair) -> dict[str, list[LabelledPair]]:
    height, width = pair.extent.shape
    cuts = pairwise(round(share * max(height, width)) for share in AREA_CUTS)
    strips = [
        PixelBox(a, 0, b, height) if width > height else PixelBox(0, a, width, b) for a, b in cuts
    ]
    return {split: pieces(pair, strip) for split, strip in zip(SPLITS, strips, strict=True)}


def split_by_tiles(pairs: Sequence[LabelledPair]) -> dict[str, list[LabelledPair]]:
    """Split tiles at random with a fixed seed, so that `train` and `evaluate` agree."""
    tiles = [pair.piece(window) for pair in pairs for window in pair.extent.blocks(TILE)]
    count = max(round(TILE_SHARE * len(tiles)), 1)
    order = np.random.RandomState(0).permutation(len(tiles))  # stable across NumPy versions
    shares = np.split(order, [-2 * count, -count])
    return {
        split: [tiles[index] for index in sorted(share)]
        for split, share in zip(SPLITS, shares, strict=True)
    }


def _named(root: Path, names: tuple[str, ...]) -> Path | None:
    images = images_in(child(root, names) or root)
    return next((path for path in images if path.stem.lower() in names), None)

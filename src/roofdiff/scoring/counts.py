"""Confusion counts of the change class, which add up across scenes."""

from dataclasses import asdict, astuple, dataclass
from typing import Self

import numpy as np

from roofdiff.imagery.pixels import Mask, label_patches

MATCH_IOU = 0.5


@dataclass(frozen=True)
class Counts:
    tp: int = 0
    fp: int = 0
    fn: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def precision(self) -> float:
        return _share(self.tp, self.tp + self.fp)

    @property
    def recall(self) -> float:
        return _share(self.tp, self.tp + self.fn)

    @property
    def f1(self) -> float:
        return _share(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    def as_dict(self) -> dict[str, float]:
        return asdict(self) | {"precision": self.precision, "recall": self.recall, "f1": self.f1}


@dataclass(frozen=True)
class PixelCounts(Counts):
    tn: int = 0

    @property
    def iou(self) -> float:
        return _share(self.tp, self.tp + self.fp + self.fn)

    @property
    def oa(self) -> float:
        return _share(self.tp + self.tn, sum(astuple(self)))

    def as_dict(self) -> dict[str, float]:
        return super().as_dict() | {"iou": self.iou, "oa": self.oa}


def count_pixels(found: Mask, truth: Mask) -> PixelCounts:
    tp, fp, fn = (int(np.count_nonzero(m)) for m in (found & truth, found & ~truth, ~found & truth))
    return PixelCounts(tp, fp, fn, truth.size - tp - fp - fn)


def count_objects(found: Mask, truth: Mask) -> Counts:
    """Connected patches, matched one to one at `MATCH_IOU`."""
    (ours, _), (theirs, _) = label_patches(found), label_patches(truth)
    both = found & truth
    (our, their), shared = np.unique([ours[both], theirs[both]], axis=1, return_counts=True)
    union = np.bincount(ours[found])[our] + np.bincount(theirs[truth])[their] - shared
    # Separate patches never touch, so at this overlap none can match twice.
    tp = int((shared >= MATCH_IOU * union).sum())
    return Counts(tp, int(ours.max()) - tp, int(theirs.max()) - tp)


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 0.0

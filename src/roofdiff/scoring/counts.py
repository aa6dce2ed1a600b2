"""Confusion counts of the change class, which add up across scenes."""

from dataclasses import asdict, astuple, dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from roofdiff.imagery.pixels import Mask, label_components
from roofdiff.inference.maps import Percent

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


def count_pixels(found: Mask, truth: Mask, known: Mask | None = None) -> PixelCounts:
    if known is not None and not known.all():
        found, truth = found[known], truth[known]
    tp, fp, fn = (int(np.count_nonzero(m)) for m in (found & truth, found & ~truth, ~found & truth))
    return PixelCounts(tp, fp, fn, truth.size - tp - fp - fn)


def count_objects(found: Mask, truth: Mask) -> Counts:
    """Return the counts of connected components, matched one to one at `MATCH_IOU`."""
    (ours, our_labels), (theirs, their_labels) = label_components(found), label_components(truth)
    both, shape = found & truth, (our_labels, their_labels)
    # One number for each pair of labels: NumPy sorts numbers many times quicker than pairs.
    pairs, shared = np.unique(
        np.ravel_multi_index((ours[both], theirs[both]), shape), return_counts=True
    )
    our, their = np.unravel_index(pairs, shape)
    union = np.bincount(ours[found])[our] + np.bincount(theirs[truth])[their] - shared
    # Separate components never touch, so at this IoU none can match twice.
    tp = int((shared >= MATCH_IOU * union).sum())
    return Counts(tp, our_labels - 1 - tp, their_labels - 1 - tp)


def histogram(percent: Percent | None, truth: Mask, known: Mask) -> NDArray[np.int64]:
    """Return counts of each change percentage: row 0 for unchanged pixels, row 1 for changed."""
    if percent is None:
        return np.zeros((2, 256), np.int64)
    levels = percent.change.max(axis=0) + truth * np.uint16(256)
    return np.bincount(levels[known], minlength=512).reshape(2, 256)


def curve(levels: NDArray[np.int64]) -> list[Counts]:
    """Return the counts at each threshold from 0.01 to 1, given the result of `histogram`."""
    fp, tp = (row[100:0:-1].cumsum()[::-1].tolist() for row in levels)
    return [Counts(a, b, int(levels[1].sum()) - a) for a, b in zip(tp, fp, strict=True)]


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 0.0

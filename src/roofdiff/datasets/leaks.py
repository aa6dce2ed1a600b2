"""The same ground in two splits, found by its look or by its footprint."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from roofdiff.datasets.survey import SurveyedPair

LIKENESS = 0.97  # correlation of the thumbnails' detail, which survives saving again
LEAST_DETAIL = 1.0  # grey levels; flatter tiles all look alike
LEAST_OVERLAP = 0.02  # of the smaller footprint
CHUNK = 1024


def same_content(
    first: Sequence[SurveyedPair], second: Sequence[SurveyedPair]
) -> Iterator[tuple[int, int]]:
    """Indices of pairs that look alike, even turned, mirrored or with their dates swapped."""
    if not (first and second):
        return
    ours, theirs = (np.array([item.thumbnail for item in items]) for items in (first, second))
    turns = [np.rot90(theirs, turn, (2, 3)) for turn in range(4)]
    views = [_detail(v) for t in turns for m in (t, t[..., ::-1]) for v in (m, m[:, ::-1])]
    for start in range(0, len(ours), CHUNK):
        chunk = _detail(ours[start : start + CHUNK])
        alike = np.logical_or.reduce([chunk @ view.T > LIKENESS for view in views])
        yield from ((start + row, column) for row, column in np.argwhere(alike).tolist())


def same_ground(
    first: Sequence[SurveyedPair], second: Sequence[SurveyedPair]
) -> Iterator[tuple[int, int]]:
    ours, theirs = (np.array([i.footprint for i in items], object) for items in (first, second))
    for row, column in shapely.STRtree(theirs).query(ours, "intersects").T.tolist():
        a, b = ours[row], theirs[column]
        if (a & b).area > LEAST_OVERLAP * min(a.area, b.area):
            yield row, column


def leaks(
    first: Sequence[SurveyedPair], second: Sequence[SurveyedPair]
) -> dict[tuple[int, int], list[str]]:
    """The indices of pairs that are in both lists, and whether content or footprint showed it."""
    found: dict[tuple[int, int], list[str]] = {}
    for by, matches in (("content", same_content), ("footprint", same_ground)):
        for indices in matches(first, second):
            found.setdefault(indices, []).append(by)
    return found


def _detail(thumbnails: NDArray[np.uint8]) -> NDArray[np.float32]:
    grey = thumbnails.astype(np.float32)
    detail = np.diff(np.diff(grey, axis=2), axis=3).reshape(len(grey), -1)
    length = np.linalg.norm(detail, axis=1, keepdims=True)
    least = LEAST_DETAIL * detail.shape[1] ** 0.5
    return np.asarray(detail / np.where(length < least, np.inf, length), np.float32)

"""Finding data leakage between splits, by image similarity or by geographic overlap."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from roofdiff.datasets.survey import SurveyedPair

MIN_CORRELATION = 0.97  # between the thumbnails' fine detail, which survives recompression
MIN_DETAIL = 1.0  # RMS, in grey levels; more uniform tiles all look alike
MIN_OVERLAP = 0.02  # as a fraction of the smaller pair's area
CHUNK = 1024


def same_content(
    first: Sequence[SurveyedPair], second: Sequence[SurveyedPair]
) -> Iterator[tuple[int, int]]:
    """Yield indices of pairs that look alike, even if rotated, mirrored or in reverse order."""
    if not (first and second):
        return
    ours, theirs = (np.array([item.thumbnail for item in items]) for items in (first, second))
    turns = [np.rot90(theirs, turn, (2, 3)) for turn in range(4)]
    views = [_detail(v) for t in turns for m in (t, t[..., ::-1]) for v in (m, m[:, ::-1])]
    for start in range(0, len(ours), CHUNK):
        chunk = _detail(ours[start : start + CHUNK])
        alike = np.logical_or.reduce([chunk @ view.T > MIN_CORRELATION for view in views])
        yield from ((start + row, column) for row, column in np.argwhere(alike).tolist())


def same_ground(
    first: Sequence[SurveyedPair], second: Sequence[SurveyedPair]
) -> Iterator[tuple[int, int]]:
    ours, theirs = (np.array([i.footprint for i in items], object) for items in (first, second))
    for row, column in shapely.STRtree(theirs).query(ours, "intersects").T.tolist():
        a, b = ours[row], theirs[column]
        if (a & b).area > MIN_OVERLAP * min(a.area, b.area):
            yield row, column


def leaks(
    first: Sequence[SurveyedPair], second: Sequence[SurveyedPair]
) -> dict[tuple[int, int], list[str]]:
    """Return the indices of pairs found in both lists, each with the tests that matched."""
    found: dict[tuple[int, int], list[str]] = {}
    for by, matches in (("content", same_content), ("footprint", same_ground)):
        for indices in matches(first, second):
            found.setdefault(indices, []).append(by)
    return found


def _detail(thumbnails: NDArray[np.uint8]) -> NDArray[np.float32]:
    grey = thumbnails.astype(np.float32)
    detail = np.diff(np.diff(grey, axis=2), axis=3).reshape(len(grey), -1)
    length = np.linalg.norm(detail, axis=1, keepdims=True)
    least = MIN_DETAIL * detail.shape[1] ** 0.5
    return np.asarray(detail / np.where(length < least, np.inf, length), np.float32)

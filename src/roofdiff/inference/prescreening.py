"""Prescreening: running the full network only where a low-resolution model finds candidates.

Most of an image is unchanged. The examined area grows along any building that reaches its edge,
so the prescreening model only needs to find part of each building.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pixels import Image, Mask, dilated, shrunk
from roofdiff.inference.maps import Percent, Probabilities, in_percent
from roofdiff.inference.model import Predictor

CELL = 16  # pixels; candidates are kept in squares of this side
CONTEXT = 2  # margin that the network sees; with 1, results would depend on the blocks
DOUBTFUL_PERCENT = np.array(20), np.array(85)  # the range of percentages that gets a second pass
MIN_DOUBTFUL_WIDTH = 5  # pixels
FOLLOW_THRESHOLD = 0.1  # from this probability, neighbouring cells are examined too


def screened(
    model: Predictor, prescreen: Predictor, before: Image, after: Image, wanted: PixelBox
) -> Percent:
    """Return the model's percentages around the candidates in `wanted`, and zero elsewhere."""
    fine, coarse = (one.description.pixel_sizes.preferred for one in (model, prescreen))
    found = _candidates(prescreen, fine / coarse, before, after)
    return examined(model, found, before, after, PixelBox.around(*np.divide(wanted, CELL)))


def _candidates(prescreen: Predictor, scale: float, before: Image, after: Image) -> Mask:
    """Return the cells that the prescreening model flags, on images resized by `scale`."""
    shape = before.shape[1::-1]
    # Round to the stride, with a bias upwards: too low a resolution would miss more.
    stride = prescreen.description.stride
    small = [max(round(side * scale / stride + 0.25), 1) * stride for side in shape]
    seen = prescreen(shrunk(before, small), shrunk(after, small))
    found = _cells(_candidate_score(seen) >= prescreen.description.candidate, shape)
    # The network needs more context to judge a large roof, so wide candidates grow by a cell.
    return found | dilated(~dilated(~found, 1), 2)


def examined(
    model: Predictor, wanted: Mask, before: Image, after: Image, limit: PixelBox
) -> Percent:
    """Return percentages for the wanted cells in `limit`, and cells their detections reach."""
    whole = PixelBox(0, 0, *wanted.shape[::-1])
    percent = model.description.blank(before.shape[:2])
    done = np.ones_like(wanted)
    done[limit.within(whole)] = False
    while (left := wanted & ~done).any():
        wanted = np.zeros_like(wanted)
        for cells in cover(left, whole):
            kept, seen = _with_context(model, cells, whole)
            context = PixelBox.around(*np.divide(seen, CELL))
            result = model(before[seen.within(whole)], after[seen.within(whole)])
            result = result.part(kept.within(seen))
            percent.part(kept.within(whole)).fill_from(in_percent(result))
            done[cells.within(whole)] = True
            roofs = np.zeros(seen.shape, bool)
            roofs[kept.within(seen)] = _candidate_score(result) >= FOLLOW_THRESHOLD
            wanted[context.within(whole)] |= _cells(dilated(roofs, 1), seen.shape[::-1])
    return percent


def add_second_pass(
    model: Predictor, percent: Percent, before: Image, after: Image, wanted: PixelBox
) -> None:
    """Where change is doubtful, average `percent` in place with a run on images rotated by 180°.

    That flips both axes, and the network then makes partly different mistakes.
    """
    doubtful = cv2.inRange(percent.change.max(axis=0), *DOUBTFUL_PERCENT)
    if not doubtful.any():
        return
    # Confident buildings have doubtful edges too. The opening removes those narrow bands.
    wide = cv2.morphologyEx(doubtful, cv2.MORPH_OPEN, np.ones((MIN_DOUBTFUL_WIDTH,) * 2, np.uint8))
    cells = _cells(dilated(wide > 0, CELL // 2), before.shape[1::-1])
    whole, limit = PixelBox(0, 0, *cells.shape[::-1]), PixelBox.around(*np.divide(wanted, CELL))
    for box in cover(cells, limit) if cells[limit.within(whole)].any() else []:
        kept, seen = _with_context(model, box, whole)
        flipped = (
            np.asarray(cv2.flip(one[seen.within(whole)], -1), np.uint8) for one in (before, after)
        )
        second = in_percent(model(*flipped)).map(lambda bands: bands[:, ::-1, ::-1])
        chosen = cells[box.within(whole)].repeat(CELL, axis=0).repeat(CELL, axis=1)
        for name, first in percent.part(kept.within(whole)).named().items():
            other = getattr(second.part(kept.within(seen)), name)
            np.copyto(first, (first + other) // 2, where=chosen)


def _with_context(model: Predictor, cells: PixelBox, whole: PixelBox) -> tuple[PixelBox, PixelBox]:
    """Return a box of cells in pixels, and the larger box that the network must see for it."""
    context = cells.grown(CONTEXT).snapped(model.description.stride // CELL).clipped(whole)
    return cells.scaled(CELL), context.scaled(CELL)


def cover(wanted: Mask, window: PixelBox) -> list[PixelBox]:
    """Return rectangles that cover the window's wanted cells, with little area to compute."""
    rows, columns = np.nonzero(wanted[window.top : window.bottom, window.left : window.right])
    x, y = columns + window.left, rows + window.top
    box = PixelBox(int(x.min()), int(y.min()), int(x.max()) + 1, int(y.max()) + 1)
    if box.area - len(x) <= 2 * CONTEXT * (min(box.shape) + 2 * CONTEXT):
        return [box]  # splitting would add more context than it saves
    by_column = np.argsort(x, kind="stable")
    (upright, at_x), (level, at_y) = _best_cut(x[by_column], y[by_column]), _best_cut(y, x)
    if upright < level:
        halves = box._replace(right=at_x), box._replace(left=at_x)
    else:
        halves = box._replace(bottom=at_y), box._replace(top=at_y)
    parts = [part for half in halves for part in cover(wanted, half)]
    return min([box], parts, key=lambda boxes: sum(b.grown(CONTEXT).area for b in boxes))


def _best_cut(along: NDArray[np.intp], across: NDArray[np.intp]) -> tuple[float, int]:
    """Return the cost and position of the cheapest split of cells sorted by `along`."""

    def costs(along: NDArray[np.intp], across: NDArray[np.intp]) -> NDArray[np.intp]:
        breadth = np.maximum.accumulate(across) - np.minimum.accumulate(across)
        return np.asarray(
            (np.abs(along - along[0]) + 1 + 2 * CONTEXT) * (breadth + 1 + 2 * CONTEXT)
        )

    both = costs(along, across)[:-1] + costs(along[::-1], across[::-1])[::-1][1:]
    both = np.where(np.diff(along) > 0, both, np.inf)
    return float(both.min()), int(along[both.argmin() + 1])


def _candidate_score(maps: Probabilities) -> NDArray[np.float32]:
    """Return max(change, cloud / 4) per pixel, so that only confident cloud counts."""
    change = maps.change.max(axis=0)
    return np.asarray(change if maps.hidden is None else np.maximum(change, maps.hidden[0] / 4))


def _cells(mask: Mask, size: tuple[int, ...]) -> Mask:
    """Return the cells that a mask touches, once it is resized to `size` pixels."""
    grid = [side // CELL for side in size]
    return np.asarray(cv2.resize(mask.astype(np.float32), grid, interpolation=cv2.INTER_AREA) > 0)

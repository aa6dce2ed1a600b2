"""Prescreening: running the full network only where a low-resolution model finds candidates.

Most of an image is unchanged. The examined area grows along any building that reaches its edge,
so the prescreening model only needs to find part of each building.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pixels import Mask, dilated
from roofdiff.inference.deferred import Source, reduced
from roofdiff.inference.maps import Percent, Probabilities, in_percent
from roofdiff.inference.model import Predictor
from roofdiff.inference.rectangles import CELL, CONTEXT, cover

DOUBTFUL_PERCENT = np.array(20), np.array(85)  # the range of percentages that gets a second pass
MIN_DOUBTFUL_WIDTH = 5  # pixels
FOLLOW_THRESHOLD = 0.1  # from this probability, neighbouring cells are examined too


def screened(
    model: Predictor, prescreen: Predictor, before: Source, after: Source, wanted: Mask
) -> Percent:
    """Return the model's percentages around the candidates in `wanted`, and zero elsewhere."""
    fine, coarse = (one.description.pixel_sizes.preferred for one in (model, prescreen))
    found = _candidates(prescreen, fine / coarse, before, after)
    return examined(model, found, before, after, _cells(wanted))


def _candidates(prescreen: Predictor, scale: float, before: Source, after: Source) -> Mask:
    """Return the cells that the prescreening model flags, on images resized by `scale`."""
    shape = before.shape[1::-1]
    # Round to the stride, with a bias upwards: too low a resolution would miss more.
    stride = prescreen.description.stride
    small = [max(round(side * scale / stride + 0.25), 1) * stride for side in shape]
    seen = prescreen(reduced(before, small), reduced(after, small))
    flagged = (_candidate_score(seen) >= prescreen.description.candidate).astype(np.float32)
    found = cv2.resize(flagged, [side // CELL for side in shape], interpolation=cv2.INTER_AREA) > 0
    # The network needs more context to judge a large roof, so wide candidates grow by a cell.
    return np.asarray(found | dilated(~dilated(~found, 1), 2))


def examined(model: Predictor, wanted: Mask, before: Source, after: Source, limit: Mask) -> Percent:
    """Return percentages for the wanted cells in `limit`, and cells their detections reach."""
    whole, done = _extent(wanted), ~limit
    percent = model.description.blank(before.shape[:2])
    while (left := wanted & ~done).any():
        wanted = np.zeros_like(wanted)
        for cells, result in _in_rectangles(model, left, before, after):
            percent.part(cells.scaled(CELL).within(whole)).fill_from(in_percent(result))
            done[cells.within(whole)] = True
            roofs = np.pad(_candidate_score(result) >= FOLLOW_THRESHOLD, CELL)
            near = cells.grown(1).clipped(whole)
            wanted[near.within(whole)] |= _cells(dilated(roofs, 1))[near.within(cells.grown(1))]
    return percent


def add_second_pass(
    model: Predictor, percent: Percent, before: Source, after: Source, wanted: Mask
) -> None:
    """Where change is doubtful, average `percent` in place with a run on images rotated by 180°.

    That flips both axes, and the network then makes partly different mistakes.
    """
    doubtful = cv2.inRange(percent.change.max(axis=0), *DOUBTFUL_PERCENT)
    if not doubtful.any():
        return
    # Confident buildings have doubtful edges too. The opening removes those narrow bands.
    wide = cv2.morphologyEx(doubtful, cv2.MORPH_OPEN, np.ones((MIN_DOUBTFUL_WIDTH,) * 2, np.uint8))
    chosen = _cells(dilated(wide > 0, CELL // 2)) & _cells(wanted)
    whole = _extent(chosen)
    for cells, result in _in_rectangles(model, chosen, before, after, step=-1):
        where = chosen[cells.within(whole)].repeat(CELL, axis=0).repeat(CELL, axis=1)
        second = in_percent(result).named()
        for name, first in percent.part(cells.scaled(CELL).within(whole)).named().items():
            np.copyto(first, (first + second[name]) // 2, where=where)


def _in_rectangles(
    model: Predictor, wanted: Mask, before: Source, after: Source, step: int = 1
) -> Iterator[tuple[PixelBox, Probabilities]]:
    """Yield boxes that cover the wanted cells, each with the model's maps of it.

    With a `step` of -1, the model sees the images rotated by 180°.
    """
    whole, order = _extent(wanted), (slice(None, None, step),) * 2
    for cells in cover(wanted, whole):
        context = cells.grown(CONTEXT).snapped(model.description.stride // CELL).clipped(whole)
        seen = context.scaled(CELL)
        result = model(before[seen.within(whole)][order], after[seen.within(whole)][order])
        yield cells, result.part(order).part(cells.scaled(CELL).within(seen))


def _candidate_score(maps: Probabilities) -> NDArray[np.float32]:
    """Return max(change, cloud / 4) per pixel, so that only confident cloud counts."""
    change = maps.change.max(axis=0)
    return np.asarray(change if maps.hidden is None else np.maximum(change, maps.hidden[0] / 4))


def _cells(mask: Mask) -> Mask:
    """Return the cells that a mask of pixels touches."""
    rows = np.asarray(mask.reshape(-1, CELL, mask.shape[1]).any(axis=1))
    return np.asarray(rows.reshape(len(rows), -1, CELL).any(axis=2))


def _extent(cells: Mask) -> PixelBox:
    return PixelBox(0, 0, *cells.shape[::-1])

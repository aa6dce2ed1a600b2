"""A block of probabilities is a pure function of a plan and a window."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from affine import Affine

from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.imagery.contrast import Contrast
from roofdiff.imagery.extremes import Extremes
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.pixels import Image, warped
from roofdiff.inference.clouds import under_cloud
from roofdiff.inference.description import STRIDE
from roofdiff.inference.maps import NOT_ASSESSED, Maps, Percent, in_percent
from roofdiff.inference.model import Predictor
from roofdiff.inference.preview import preview
from roofdiff.inference.screening import screened
from roofdiff.inference.store import encode, stacked


@dataclass(frozen=True)
class Plan:
    """All that a worker needs to compute any block of a run."""

    pair: Pair
    model: Predictor
    block_size: int
    adjustments: tuple[Callable[[Image], Image], ...] = ()  # of each date, for the model alone

    @classmethod
    def of(cls, pair: Pair, model: Predictor, block_size: int | None = None) -> "Plan":
        description = model.description
        unit = STRIDE if description.local else description.tile
        size = description.block if block_size is None else block_size
        if size % unit or not 0 < size <= max(4096, unit):
            cause = f"{size} cannot be used with this model"
            raise RoofdiffError("`block_size`", cause, f"Give a multiple of {unit} up to 4096.")
        views = pair.at_most_native()
        if description.min_max:
            return cls(pair, model, size, tuple(Extremes.of(view).stretched for view in views))
        if "roofs" in description.outputs or description.task == "roofs":
            return cls(pair, model, size, tuple(map(Contrast.of, views)))
        return cls(pair, model, size)  # as published networks are scored

    def blocks(self) -> list[PixelBox]:
        """The windows of the working grid that both dates may cover."""
        pair = self.pair
        blocks = pair.layout.working.window.blocks(self.block_size)
        return [block for block in blocks if pair.layout.covers(pair.output_window(block))]


def predict_block(plan: Plan, block: PixelBox) -> Percent | None:
    """The block's part of the output grid, or None if none of it can be assessed."""
    return _predicted(plan, block)[0]


def encoded_block(plan: Plan, block: PixelBox) -> bytes:
    """The task that a thread or a cluster's worker runs."""
    percent, later = _predicted(plan, block)
    if percent is None:
        return encode(None)
    small = preview(later, plan.pair.output_window(block), plan.pair.layout.output)
    return encode(stacked(percent), small)


def _predicted(plan: Plan, block: PixelBox) -> tuple[Percent | None, Image]:
    """The block's percentages, and the later date's pixels for the overview."""
    pair, description = plan.pair, plan.model.description
    context = block.grown(description.margin).clipped(pair.layout.working.window)
    window = pair.output_window(block)
    before, after, valid = pair.read(context)
    later, seen = after[block.within(context)], valid[block.within(context)]
    if not window.area or not seen.any():
        return None, later

    if plan.adjustments:
        before, after = plan.adjustments[0](before), plan.adjustments[1](after)
    resampled = pair.layout.working != pair.layout.output
    wanted = block.grown(4 * resampled).clipped(context)  # interpolation reads past the block
    if description.local:
        maps = _run(plan.model, before, after, wanted.relative_to(context))
    else:
        maps = _run_in_tiles(plan.model, before, after, block, context)
    valid = valid & ~under_cloud(maps, before, after)
    maps = Maps(maps.change, maps.roofs)
    if not resampled:
        maps, valid = maps.part(block.within(context)), valid[block.within(context)]
    else:
        to_context = ~(pair.to_output @ Affine.translation(*context[:2]))
        to_context @= Affine.translation(*window[:2])
        maps = maps.map(
            lambda bands: np.stack([warped(b, to_context, window.shape) for b in bands])
        )
        valid = warped(valid.astype(np.float32), to_context, window.shape) > 0.5
    valid = valid & pair.wanted(window)
    if not valid.all():
        for bands in maps.named().values():
            np.copyto(bands, NOT_ASSESSED, where=~valid)
    return maps if valid.any() else None, later if seen.all() else later * seen[..., None]


def _run(model: Predictor, before: Image, after: Image, wanted: PixelBox) -> Percent:
    """Percentages over the images. With a first look, only the wanted part is examined."""
    height, width = before.shape[:2]
    unit = model.description.input_size or STRIDE
    dates = _padded(before, unit), _padded(after, unit)
    maps = screened(model, model.look, *dates, wanted) if model.look else in_percent(model(*dates))
    return maps.part((slice(height), slice(width)))


def _run_in_tiles(
    model: Predictor, before: Image, after: Image, block: PixelBox, context: PixelBox
) -> Percent:
    """Percentages over the context, for a model whose results depend on its own tiles."""
    description = model.description
    maps = description.blank(block.shape)
    for tile in block.blocks(description.tile):
        seen = tile.grown(description.margin).clipped(context)
        where = seen.within(context)
        result = _run(model, before[where], after[where], tile.relative_to(seen))
        maps.part(tile.within(block)).fill_from(result.part(tile.within(seen)))
    left, top, right, bottom = np.abs(np.subtract(block, context))
    return maps.map(lambda bands: np.pad(bands, [(0, 0), (top, bottom), (left, right)], "edge"))


def _padded(image: Image, unit: int) -> Image:
    below, beside = (-side % unit for side in image.shape[:2])
    if not (below or beside):
        return image
    return np.asarray(cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REFLECT), np.uint8)

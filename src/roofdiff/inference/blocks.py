"""A block of probabilities is a pure function of a plan and a window."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray

from roofdiff.errors import RoofdiffError
from roofdiff.imagery.grid import Window
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.pixels import Image
from roofdiff.inference.model import Predictor
from roofdiff.inference.store import NOT_ASSESSED, encode

Percent = NDArray[np.uint8]  # direction, height, width; whole percent, rounded down

STRIDE = 32  # networks take multiples of this


@dataclass(frozen=True)
class Plan:
    pair: Pair
    model: Predictor
    block_size: int

    def __post_init__(self) -> None:
        if self.block_size % STRIDE or not 0 < self.block_size <= 4096:
            cause = f"{self.block_size} cannot be used"
            raise RoofdiffError("--block-size", cause, f"Give a multiple of {STRIDE} up to 4096.")

    def blocks(self) -> list[Window]:
        """The windows of the working grid that both dates may cover."""
        overlap = self.pair.layout.overlap
        shapely.prepare(overlap)
        return [
            block
            for block in self.pair.layout.working.window.blocks(self.block_size)
            if overlap.intersects(shapely.box(*self.pair.output_window(block)))
        ]


def predict_block(plan: Plan, block: Window) -> Percent | None:
    """The block's part of the output grid, or None if none of it can be assessed."""
    pair = plan.pair
    context = block.grown(plan.model.description.margin).clipped(pair.layout.working.window)
    window = pair.output_window(block)
    before, after, valid = pair.read(context)
    if not window.area or not valid[block.within(context)].any():
        return None

    height, width = context.shape
    probabilities = plan.model(_padded(before), _padded(after))[:, :height, :width]
    if pair.layout.working == pair.layout.output:
        rows, columns = block.within(context)
        probabilities, valid = probabilities[:, rows, columns], valid[rows, columns]
    else:
        to_context = ~(pair.to_output @ Affine.translation(*context[:2]))
        to_context @= Affine.translation(*window[:2])
        probabilities = np.stack([_resampled(band, to_context, window) for band in probabilities])
        valid = _resampled(valid.astype(np.float32), to_context, window) > 0.5
    percent: Percent = (probabilities * 100).astype(np.uint8)
    valid = valid & pair.wanted(window)
    np.copyto(percent, NOT_ASSESSED, where=~valid)
    return percent if valid.any() else None


def encoded_block(plan: Plan, block: Window) -> bytes:
    """The task that a thread or a cluster's worker runs."""
    return encode(predict_block(plan, block))


def _padded(image: Image) -> Image:
    below, beside = (-side % STRIDE for side in image.shape[:2])
    return np.asarray(cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REFLECT), np.uint8)


def _resampled(band: NDArray[np.float32], to_band: Affine, window: Window) -> NDArray[np.float32]:
    # OpenCV counts from the middle of the first pixel, not its corner.
    centred = Affine.translation(-0.5, -0.5) @ to_band @ Affine.translation(0.5, 0.5)
    resampled = cv2.warpAffine(
        band,
        np.reshape(centred[:6], (2, 3)),
        window.shape[::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.asarray(resampled, np.float32)

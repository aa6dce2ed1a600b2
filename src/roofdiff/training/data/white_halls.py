"""Plain white warehouse roofs, so that a network does not mistake them for cloud."""

import cv2
import numpy as np
from numpy.random import Generator

from roofdiff.imagery.pixels import Image
from roofdiff.training.data.crops import Buildings, Crop, Shares, blended, grown, moved

MIN_HALL_PIXELS = 2000


def add_hall(rng: Generator, crop: Crop) -> None:
    """Paint the crop's real halls white. If it has none, add a synthetic hall, often a vast one."""
    buildings = Buildings(crop.roofs[0])
    if (real := buildings.where(buildings.areas >= MIN_HALL_PIXELS)).any():
        crop.images[0] = blended(crop.images[0], _white_roof(rng, crop.size), real, feather=0.4)
        return
    shape = _outline(rng, crop.size)
    dates = [[0], [1], [0, 1]][rng.integers(3)]
    site, built = grown(shape, 3), np.maximum(crop.changed, crop.roofs.max(axis=0))
    if (built * site).sum() > 0.15 * site.sum():
        return
    crop.weight *= 1 - built * site  # whether a covered building changed is a matter of opinion
    for date in dates:
        reach = rng.normal(0, 5, 2)
        shadow = np.max([moved(shape, reach * share) for share in (0.35, 0.7, 1)], axis=0)
        dark = np.full_like(crop.images[date], (10, 14, 24))
        ground = blended(crop.images[date], dark, shadow * rng.uniform(0.4, 0.95))
        crop.images[date] = blended(ground, _white_roof(rng, crop.size), shape, feather=0.4)
        crop.roofs[date] = np.maximum(crop.roofs[date], shape)
        crop.roofs_weight[date] = np.maximum(crop.roofs_weight[date], 0.5 * shape)
    direction = (1 in dates) - (0 in dates)
    crop.changed += (abs(direction) - crop.changed) * shape
    crop.direction += (direction - crop.direction) * shape


def _outline(rng: Generator, size: int) -> Shares:
    """Return one rectangle, or two that form an L. It may cover the whole crop."""
    shape, angle = np.zeros((size, size), np.uint8), rng.uniform(0, 180)
    for _ in range(rng.integers(1, 3)):
        box = rng.uniform(0, size, 2).tolist(), (60 * 7.5 ** rng.random(2)).tolist()
        cv2.fillPoly(shape, [cv2.boxPoints((*box, angle)).round().astype(np.int32)], (1,))
    return shape.astype(np.float32)


def _white_roof(rng: Generator, size: int) -> Image:
    """Return an even white surface, perhaps ribbed or overexposed. Cloud is never that even."""
    across = np.tensordot(rng.normal(0, 0.7, 2), np.indices((size, size)), axes=1)
    ribs = rng.choice([0, 0, 5]) * np.sign(np.sin(across))
    grain = rng.uniform(0, 3) * rng.standard_normal((size, size), np.float32)
    white = rng.uniform(220, 275) * np.exp(rng.normal(0, 0.012, 3))
    return np.asarray(((ribs + grain)[..., None] + white).clip(0, 255), np.uint8)

"""Drawn warehouses, barns and greenhouses: plain roofs far larger than the data's houses."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from roofdiff.imagery.pixels import Image
from roofdiff.training.data.crops import Crop, Shares, blended, grown, moved, smooth_noise
from roofdiff.training.data.retouching import MATERIALS


def add_hall(rng: Generator, crop: Crop) -> None:
    """Put a hall on the open ground of one date, or of both. It may run out of the crop."""
    roof, shape = _hall(rng, crop.size)
    site = grown(shape, 3)
    built = np.maximum(crop.changed, crop.roofs.max(axis=0))
    if (built * site).sum() > 0.05 * site.sum():
        return
    dates = [[0], [1], [0, 1]][rng.integers(3)]
    for date in dates:
        crop.images[date] = _placed(rng, crop.images[date], roof, shape)
        crop.roofs[date] = np.maximum(crop.roofs[date], shape)
        crop.roofs_weight[date] = np.maximum(crop.roofs_weight[date], 0.5 * shape)
    direction = (1 in dates) - (0 in dates)
    crop.changed += (abs(direction) - crop.changed) * shape
    crop.direction += (direction - crop.direction) * shape


def _hall(rng: Generator, size: int) -> tuple[Image, Shares]:
    """The picture of a roof with bays, ribs and skylights, and the pixels that it covers."""
    width, length = np.exp(rng.uniform(*np.log([(24, 50), (150, 240)])))
    angle, centre = rng.uniform(0, math.tau), rng.uniform(0, size, 2)
    rows, columns = np.indices((size, size), np.float32) - centre[:, None, None].astype(np.float32)
    along = columns * math.cos(angle) + rows * math.sin(angle) + length / 2
    across = rows * math.cos(angle) - columns * math.sin(angle) + width / 2
    inside = np.minimum(np.minimum(along, length - along), np.minimum(across, width - across))

    def stripes(position: NDArray[np.float32], period: float, share: float) -> NDArray[np.float32]:
        offset = np.abs(position % period - period / 2)
        return np.asarray((share * period / 2 - offset + 0.5).clip(0, 1), np.float32)

    bay = width / rng.choice([1, 1, 2, 3, round(width / rng.uniform(7, 20))])
    shade = 1 + rng.uniform(-0.3, 0.3) * rng.random() * (stripes(across + bay / 4, bay, 0.5) - 0.5)
    shade -= rng.uniform(0, 0.3) * rng.random() * stripes(across + bay / 2, bay, 1 / bay)
    shade += rng.normal(0, 0.03) * stripes(along, rng.uniform(3, 14), 0.3)
    if rng.random() < 0.4:
        lights = stripes(along, rng.uniform(10, 30), 0.15) * stripes(
            across, rng.uniform(12, 40), 0.2
        )
        shade += rng.uniform(-0.4, 0.3) * lights
    shade += rng.uniform(0, 0.2) * rng.random() * (smooth_noise(rng, size, 12) - 0.5)
    shade += rng.uniform(0, 0.02) * rng.standard_normal(shade.shape, np.float32)
    shade *= 1 + rng.normal(0, 0.15) * (inside < 1.5)  # a parapet or a gutter
    pale = rng.uniform(140, 255) * np.exp(rng.normal(0, 0.025, 3))
    colour = pale if rng.random() < 0.65 else MATERIALS[rng.integers(len(MATERIALS))]
    roof = (shade[..., None] * colour.astype(np.float32)).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.GaussianBlur(roof, (3, 3), 0.6), np.uint8), (inside + 0.5).clip(
        0, 1
    ).astype(np.float32)


def _placed(rng: Generator, ground: Image, roof: Image, shape: Shares) -> Image:
    """The hall with its shadow, and often a paved yard, which is no building."""
    if rng.random() < 0.5:
        yard = moved(grown(shape, int(rng.integers(4, 12))), rng.uniform(-14, 14, 2))
        paving = (rng.uniform(80, 190) * np.exp(rng.normal(0, 0.03, 3))).clip(0, 255)
        paved = np.full(ground.shape, paving, np.uint8)
        ground = blended(ground, paved, yard * rng.uniform(0.6, 0.9), feather=1.2)
    reach = rng.normal(0, 4, 2)
    shadow = np.max([moved(shape, reach * share) for share in (0.35, 0.7, 1)], axis=0)
    ground = blended(ground, np.full_like(ground, (10, 14, 24)), shadow * rng.uniform(0.4, 0.85))
    return blended(ground, roof, shape, feather=0.4)

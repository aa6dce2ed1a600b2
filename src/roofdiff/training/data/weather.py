"""Poor conditions on one date: haze, a bad exposure, an old camera, snow and cloud."""

import cv2
import numpy as np
from numpy.random import Generator

from roofdiff.imagery.pixels import Image
from roofdiff.training.data.crops import Crop, blended, smooth_noise


def degraded(rng: Generator, image: Image) -> Image:
    """The image under one of the conditions, through all of which buildings still show."""
    conditions = _haze, _low_contrast, _overexposed, _grey, _coarser, _snow
    chosen = rng.choice(len(conditions), p=[0.25, 0.2, 0.13, 0.13, 0.23, 0.06])
    return np.asarray(conditions[chosen](rng, image), np.uint8)


def add_cloud(rng: Generator, crop: Crop) -> None:
    """Hide a part of one date. Nothing counts as changed there, and its roofs are unknown."""
    size, date = crop.size, rng.integers(2)
    billows = smooth_noise(rng, size, 8) + 0.5 * smooth_noise(rng, size, 20) - 0.75
    thickness = smooth_noise(rng, size, int(rng.integers(2, 4))) + rng.uniform(0, 0.25) * billows
    edge = np.quantile(thickness[::8, ::8], rng.uniform(0, 0.85))
    opacity = ((thickness - edge) * np.exp(rng.uniform(1.2, 4.5)) + 0.5).clip(0, 1)
    opacity = np.float32(rng.uniform(0.93, 1.05)) * opacity.astype(np.float32)
    shading = rng.uniform(6, 30) * (billows + smooth_noise(rng, size, 4) - 0.5)
    white = (rng.uniform(185, 250) + shading).clip(0, 255).astype(np.uint8)
    cloud = cv2.transform(white[..., None].repeat(3, 2), np.diag(np.exp(rng.normal(0, 0.015, 3))))
    crop.images[date] = blended(crop.images[date], np.asarray(cloud, np.uint8), opacity.clip(0, 1))
    crop.hidden = ((opacity - 0.65) * 5).clip(0, 1)
    crop.changed *= 1 - crop.hidden
    crop.roofs_weight[date] *= 1 - crop.hidden


def _haze(rng: Generator, image: Image) -> cv2.typing.MatLike:
    air = rng.uniform(150, 245) * np.exp(rng.normal([-0.03, 0, 0.03], 0.04))
    veil = np.full(image.shape, air.clip(0, 255), np.uint8)
    patchy = rng.uniform(0, 0.3) * (smooth_noise(rng, len(image), 3) - 0.5)
    return blended(image, veil, (rng.uniform(0.2, 0.65) + patchy).clip(0, 0.75))


def _low_contrast(rng: Generator, image: Image) -> cv2.typing.MatLike:
    contrast, mean = rng.uniform(0.18, 0.55), np.array(cv2.mean(image)[:3])
    level = (mean if rng.random() < 0.5 else rng.uniform(50, 160)) * np.exp(rng.normal(0, 0.06, 3))
    return cv2.transform(image, np.column_stack([contrast * np.eye(3), level - contrast * mean]))


def _overexposed(rng: Generator, image: Image) -> cv2.typing.MatLike:
    return cv2.convertScaleAbs(image, alpha=rng.uniform(1.3, 1.9), beta=rng.uniform(0, 20))


def _grey(rng: Generator, image: Image) -> cv2.typing.MatLike:
    return cv2.transform(image, np.tile(rng.dirichlet([4, 5, 2]), (3, 1)))


def _coarser(rng: Generator, image: Image) -> cv2.typing.MatLike:
    scale = rng.uniform(0.35, 0.7)
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, image.shape[1::-1], interpolation=cv2.INTER_LINEAR)


def _snow(rng: Generator, image: Image) -> cv2.typing.MatLike:
    """All but the darkest third, which is trees and shadow, turns white and keeps some shading."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    dark, light = np.quantile(grey[::4, ::4], [rng.uniform(0.15, 0.4), 0.95])
    levels = np.interp(np.arange(256), [0, dark, dark + 15, light + 16], [0, dark, 190, 250])
    snow = cv2.cvtColor(cv2.LUT(grey, levels.astype(np.uint8)), cv2.COLOR_GRAY2RGB)
    cover = (smooth_noise(rng, len(image), 4) + rng.uniform(0.2, 0.8)).clip(0, 0.95)
    return blended(image, np.asarray(snow, np.uint8), cover)

"""Random views of a labelled pair: where to look, and under what light."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from roofdiff.imagery.pixels import Image


def random_view(
    rng: Generator, centre: NDArray[np.float64], step: float, size: int, turns: str
) -> NDArray[np.float64]:
    """An affine map from a turned and mirrored crop to the scene, `step` scene pixels a pixel."""
    if turns == "any":
        angle = rng.uniform(0, math.tau) if rng.random() < 0.5 else rng.integers(4) * math.tau / 4
        cos, sin = step * math.cos(angle), step * math.sin(angle)
        linear = np.array([[cos, -sin], [sin, cos]]) * [rng.choice([-1, 1]), 1]
    else:
        linear = step * np.diag(rng.choice([-1, 1], 2) if turns == "flips" else [1, 1])
    return np.column_stack([linear, centre - linear @ np.full(2, (size - 1) / 2)])


def shifted(rng: Generator, view: NDArray[np.float64], limit: float) -> NDArray[np.float64]:
    """The same view up to `limit` crop pixels off, as two flights never align exactly."""
    offset = view[:, :2] @ rng.triangular(-1, 0, 1, 2) * limit
    return np.column_stack([view[:, :2], view[:, 2] + offset])


def through(
    image: Image, view: NDArray[np.float64], size: int, interpolation: str = "linear"
) -> Image:
    """Return the image as the view sees it. Cubic interpolation blurs less than linear."""
    flags = {"linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC}[interpolation]
    flags |= cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(image, view, (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(crop, np.uint8)


def relight(rng: Generator, image: Image, strength: float, blur: float) -> Image:
    """Another day and another camera: exposure, colour, contrast, sharpness and noise."""

    def factor(spread: float, count: int = 1) -> NDArray[np.float64]:
        return np.exp(rng.uniform(-1, 1, count) * spread * strength)

    gamma = (255 * np.linspace(0, 1, 256) ** factor(0.3)).round().astype(np.uint8)
    pixels = cv2.LUT(image, gamma)
    saturation, contrast, gain = factor(0.5), factor(0.3), factor(0.25) * factor(0.08, 3)
    mixing = contrast * (saturation * np.eye(3) + (1 - saturation) / 3)
    lift = np.full(3, (1 - contrast) * np.mean(cv2.mean(pixels)[:3]))
    pixels = cv2.transform(pixels, np.column_stack([mixing, lift]) * gain[:, None])
    if rng.random() < 0.3 * strength:  # a positive share blurs, a negative one sharpens
        blurred, share = (
            cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.6, 1.3)),
            rng.uniform(-1.2, 1),
        )
        pixels = cv2.addWeighted(blurred, share, pixels, 1 - share, 0)
    if blur and rng.random() < blur:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.1, 1))
    if rng.random() < 0.15 * strength:
        noise, level = rng.integers(256, size=pixels.shape, dtype=np.uint8), rng.uniform(0, 0.09)
        pixels = cv2.addWeighted(pixels, 1, np.asarray(noise), level, -127.5 * level)
    return np.asarray(pixels, np.uint8)


def sharpened(rng: Generator, image: Image) -> Image:
    """Return the image as crisp as one that was reduced from a far finer resolution."""
    blurred, amount = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 1.1)), rng.uniform(0.8, 4)
    return np.asarray(cv2.addWeighted(image, 1 + amount, blurred, -amount, 0), np.uint8)

"""Streets of drawn houses on real ground, for data that lacks pitched roofs of dark shingle."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from roofdiff.imagery.pixels import Image
from roofdiff.training.data.crops import Crop, Shares, blended, grown, moved, smooth_noise
from roofdiff.training.data.retouching import MATERIALS, bare, with_trees

SHINGLES = np.array(
    [
        *[(58, 60, 66), (85, 84, 86), (110, 110, 112), (80, 84, 74)],
        *[(98, 86, 76), (128, 112, 92), (150, 122, 84)],
    ]
)

Layer = NDArray[np.float32]  # height, width, RGBA


def build_over(rng: Generator, crop: Crop) -> None:
    """Replace the buildings of a footprint tile's one date with drawn ones."""
    size, side = crop.size, math.ceil(1.45 * crop.size)  # large enough to be turned
    image = bare(rng, crop.images[0], grown(crop.roofs[0] > 0.5, 4) > 0)
    if rng.random() < 0.2:
        image = with_trees(rng, image)
    heights, colours, paving = _plan(rng, side, np.array(cv2.mean(image)[:3]))
    roofs = heights > 0
    sun = rng.uniform(0, math.tau)
    towards = np.array([math.cos(sun), math.sin(sun)])
    down, across = np.gradient(heights)
    slopes = (across * towards[0] + down * towards[1]).clip(-1, 1)
    grain = 0.1 * (smooth_noise(rng, side, side // 2) - 0.5) + 0.1 * (
        smooth_noise(rng, side, 20) - 0.5
    )
    shaded = colours * (1 - rng.uniform(0.05, 0.7) * slopes + grain)[..., None]
    steps = np.linspace(0.3, 1, 3)[:, None] * -towards * rng.uniform(1, 10)
    shadow = np.max([moved(roofs.view(np.uint8), step) for step in steps], axis=0) * ~roofs

    view = cv2.getRotationMatrix2D((side / 2, side / 2), rng.uniform(0, 360), rng.uniform(1, 1.2))
    view = view - np.array([0, 0, (side - size) / 2])

    def turned(layer: NDArray[Any]) -> Shares:
        return np.asarray(cv2.warpAffine(layer.astype(np.float32), view, (size, size)), np.float32)

    paved, shape = turned(paving * (1 + grain[..., None] * [1, 1, 1, 0])), turned(roofs)
    image = blended(image, paved[..., :3].clip(0, 255).astype(np.uint8), paved[..., 3], 0.4)
    dark = turned(shadow) * rng.uniform(0.5, 0.95)
    image = blended(image, np.full_like(image, (8, 12, 22)), dark, 0.4)
    painted = (turned(shaded) / shape.clip(0.01)[..., None]).clip(0, 255).astype(np.uint8)
    crop.images[:] = _photographed(rng, blended(image, painted, shape, 0.3))
    crop.roofs[:] = shape


def _photographed(rng: Generator, image: Image) -> Image:
    """One camera for all of it, so that no texture tells the drawn parts from the real ones."""
    soft = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 0.8)).astype(np.float32)
    soft += rng.standard_normal((*image.shape[:2], 1), np.float32) * np.float32(rng.uniform(0, 4))
    sharp = soft + np.float32(rng.uniform(0, 1.5)) * (soft - cv2.GaussianBlur(soft, (0, 0), 1.2))
    exposed = (sharp * rng.uniform(0.65, 1.1)).clip(0, 255).astype(np.uint8)
    stored = cv2.imencode(".jpg", exposed, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(65, 96))])[1]
    return np.asarray(cv2.imdecode(stored, cv2.IMREAD_COLOR), np.uint8)


def _plan(rng: Generator, side: int, ground: NDArray[np.float64]) -> tuple[Shares, Layer, Layer]:
    """The roofs' heights and colours, and the streets, drives and lawns between them."""
    heights = np.zeros((side, side), np.float32)
    colours, paving = np.zeros((side, side, 3), np.float32), np.zeros((side, side, 4), np.float32)
    # Houses, villas or halls.
    scale = rng.uniform(*[(0.7, 1.25), (1.25, 2), (2, 3.5)][rng.choice(3, p=[0.55, 0.4, 0.05])])
    width, depth = (int(scale * rng.uniform(*span)) for span in ((20, 40), (24, 48)))
    gap, front, back, street = (
        int(rng.uniform(*s)) for s in ((2, rng.choice([7, 20])), (8, 18), (8, 40), (12, 22))
    )
    tarmac, concrete = (_colour(rng, np.full(3, rng.uniform(*s))) for s in ((65, 170), (150, 215)))
    lawn = (*_colour(rng, np.array([(75, 90, 55), (120, 105, 85)])[rng.integers(2)]), rng.random())
    fence = 45, 35, 30, rng.uniform(0, 0.8)
    palette, taken = SHINGLES if rng.random() < 0.75 else MATERIALS, rng.uniform(0.4, 1.2)
    if rng.random() < 0.3:  # roofs in the colour of the ground
        palette = ground[None] * 0.9
    if rng.random() < 0.4:  # a field or a yard, which is as flat as a roof
        field = (_rows(*rng.integers((0, 20), (side, 120))) for _ in range(2))
        paving[*field] = *_colour(rng, ground), rng.uniform(0.6, 1)
    in_town = rng.random() < 0.6  # in the country, houses stand alone on the crop's own ground
    taken *= 1 if in_town else 0.5
    period = street + 2 * (front + depth) + back
    for top in range(-int(rng.integers(period)), side, period):
        if in_town:
            paving[_rows(top, street + 2 * front)] = lawn
            paving[_rows(top + front - 2, street + 4)] = *concrete, 1
        paving[_rows(top + front, street)] = *tarmac, in_town or rng.random() < 0.5
        for house_top, drive_top in (
            (top - depth, top - 4),
            (top + street + 2 * front, top + street + front),
        ):
            for left in range(-int(rng.integers(width)), side, width + gap):
                if rng.random() < taken:
                    drive = (
                        _rows(drive_top, front + 4),
                        _rows(left + int(rng.integers(width - 8)), 9),
                    )
                    paving[drive] = *concrete, 1
                    paving[
                        _rows(house_top - back // 2, depth + back), _rows(left - gap // 2, 1)
                    ] = fence
                    lot, roof = (
                        (_rows(house_top, depth), _rows(left, width)),
                        _roof(rng, depth, width),
                    )
                    heights[lot] = roof[_rows(-house_top, side), _rows(-left, side)]
                    colours[lot] = _colour(rng, palette[rng.integers(len(palette))])
    return heights, colours * (heights > 0)[..., None], paving


def _roof(rng: Generator, depth: int, width: int) -> Shares:
    """The height of a few hipped or gabled wings that cross."""
    rows, columns = np.ogrid[:depth, :width]
    roof = np.zeros((depth, width), np.float32)
    rambling = rng.random() < 0.5  # many small wings, and no large one
    for wing in range(rng.integers(7, 16) if rambling else rng.integers(1, 8)):
        shares = rng.uniform(0.3, 0.7, 2) if wing else rng.uniform([0.5, 0.7], 1)
        shares *= 0.75 if rambling else 1
        size = shares * (depth, width)
        top, left = (
            np.subtract((depth, width), size) * rng.choice([0, *rng.random(2), 1], 2)
        ).tolist()
        down = np.minimum(rows - top, top + size[0] - 1 - rows) + 1
        across = np.minimum(columns - left, left + size[1] - 1 - columns) + 1
        hipped = np.minimum(down, across)
        gabled = (down if size[0] < size[1] else across) * (hipped > 0)
        roof = np.maximum(roof, hipped if rng.random() < 0.7 else gabled, dtype=np.float32)
    return roof


def _colour(rng: Generator, around: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray(around * np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.025, 3)))


def _rows(start: int, count: int) -> slice:
    """A span that may begin before the canvas does."""
    return slice(max(start, 0), max(start + count, 0))

"""Changes that never happened, made of real roofs and real ground."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from roofdiff.imagery.pixels import Image, label_patches

Shares = NDArray[np.float32]  # one a pixel, from 0 to 1

YARD = 7  # a disc of this width around a roof takes in its walls and some shadow


class Crop(NamedTuple):
    before: Image
    after: Image
    label: Shares
    known: Shares
    direction: Shares  # 1 new, -1 demolished, 0 not stated


def from_footprints(rng: Generator, tile: Crop, other: Crop) -> Crop:
    """A pair from two tiles of one date each, whose labels mark every building.

    Before, a random part of the ground showed the other tile. There, this tile's buildings are
    new and the other's are demolished. Elsewhere nothing has changed, whatever the roofs' colour.
    """
    size = len(tile.label)
    noise = cv2.resize(rng.random((3, 3), np.float32), (size, size), interpolation=cv2.INTER_CUBIC)
    part = noise > rng.uniform(-0.1, 0.7)
    buildings, count = label_patches(tile.label > 0.5)
    taken = np.bincount(buildings.flat, part.flat, count) > np.bincount(buildings.flat) / 2
    taken[0] = False
    kept = (buildings > 0) & ~taken[buildings]
    replaced = np.maximum(part, _grown(taken[buildings], YARD)) * (1 - _grown(kept, YARD))

    new, demolished = tile.label * replaced, other.label * replaced
    # A roof on both dates may be the same one, and drawn footprints are a pixel or two off.
    outline = _grown(new + demolished, 3) + _grown(1 - new - demolished, 3) - 1
    doubtful = np.maximum(_grown(np.minimum(new, demolished), YARD), outline).clip(0, 1)
    before = recoloured(rng, tile.before, kept) if rng.random() < 0.3 else tile.before
    return Crop(
        _blended(before, other.after, replaced),
        tile.after,
        np.maximum(new, demolished),
        np.float32(1 - doubtful) * tile.known * other.known,
        new - demolished,
    )


def pasted(rng: Generator, crop: Crop, donor: Crop) -> Crop:
    """The donor's changed buildings, as they were on both dates, on the crop's ground."""
    yards = _grown(donor.label, YARD + 2 * int(rng.integers(4)))
    # Patches of like shape come from its other ground too, or a seam would give a change away.
    yards = np.maximum(yards, yards.T) * donor.known
    label, known, direction = (
        own + (given - own) * yards for own, given in zip(crop[2:], donor[2:], strict=True)
    )
    dates = map(_blended, crop[:2], donor[:2], [yards] * 2)
    return Crop(next(dates), next(dates), label, known, direction)


def recoloured(rng: Generator, image: Image, roofs: NDArray[np.generic]) -> Image:
    """The same roofs in another material; half of the time, one near the colour of the ground."""
    if not (inside := roofs.astype(np.float32) > 0.5).any():
        return image
    own = image[inside].mean(axis=0) + 1
    colour = image.mean(axis=(0, 1)) if rng.random() < 0.5 else own * np.exp(rng.normal(0, 0.3))
    warmth, green = rng.normal(0.05, 0.15), rng.normal(0, 0.04)
    tint = (colour / own * np.exp([warmth, green, -warmth])).astype(np.float32)
    return _blended(image, (image * tint).clip(0, 255), inside)


def gaps(label: Shares) -> Shares:
    """The narrow ground between neighbouring buildings."""
    return np.asarray(cv2.morphologyEx(label, cv2.MORPH_BLACKHAT, _disc(YARD)), np.float32)


def _blended(under: Image, over: NDArray[np.generic], share: NDArray[np.generic]) -> Image:
    feathered = cv2.GaussianBlur(share.astype(np.float32), (0, 0), 0.8)[..., None]
    return np.asarray((under + (over.astype(np.float32) - under) * feathered).round(), np.uint8)


def _grown(mask: NDArray[np.generic], width: int) -> Shares:
    return np.asarray(cv2.dilate(mask.astype(np.float32), _disc(width)), np.float32)


def _disc(width: int) -> NDArray[np.uint8]:
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width)), np.uint8)

"""A training example: a square of both dates, with all that is known about it."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from roofdiff.imagery.pixels import Image, Mask, disc, label_components

T = TypeVar("T", bound=np.generic)
Shares = NDArray[np.float32]  # from 0 to 1, for each pixel

HOUSE = 200  # pixels; a smaller building gets no addition and no solar panels


@dataclass
class Crop:
    """Synthetic changes edit it in place. Arrays with a first axis of two hold before, after."""

    images: Image
    changed: Shares
    weight: Shares  # of each pixel in the change loss; 0 where it has no label
    direction: Shares  # 1 new, -1 demolished, 0 not stated
    roofs: Shares
    roofs_weight: Shares
    hidden: Shares  # by cloud, on either date

    @property
    def size(self) -> int:
        return len(self.changed)

    def swapped(self) -> "Crop":
        return replace(
            self,
            images=self.images[::-1],
            direction=-self.direction,
            roofs=self.roofs[::-1],
            roofs_weight=self.roofs_weight[::-1],
        )


class Buildings:
    """The connected components of a mask of roofs, to choose among."""

    def __init__(self, roofs: NDArray[Any]) -> None:
        self.numbers, count = label_components(roofs > 0.5)
        self.areas = np.bincount(self.numbers.ravel(), minlength=count)
        self.areas[0] = 0  # the ground

    def where(self, chosen: NDArray[np.bool_]) -> Mask:
        return np.asarray((chosen & (self.areas > 0)).take(self.numbers))

    def at_random(self, rng: Generator, chance: float) -> NDArray[np.bool_]:
        return rng.random(len(self.areas)) < chance

    def touching(self, mask: Mask) -> NDArray[np.bool_]:
        return np.bincount(self.numbers[mask], minlength=len(self.areas)) > 0

    def some_houses(self, rng: Generator, among: NDArray[np.bool_], most: int) -> list[Mask]:
        houses = rng.permutation(np.flatnonzero(among & (self.areas >= HOUSE)))
        return [self.numbers == number for number in houses[:most]]


def grown(mask: NDArray[Any], radius: int) -> Shares:
    return np.asarray(cv2.dilate(mask.astype(np.float32, copy=False), disc(radius)), np.float32)


def blended(under: Image, over: Image, share: NDArray[Any], feather: float = 0.7) -> Image:
    soft = cv2.GaussianBlur(share.astype(np.float32, copy=False), (5, 5), feather)
    return np.asarray(cv2.blendLinear(over, under, soft, 1 - soft), np.uint8)


def moved(array: NDArray[T], offset: NDArray[Any]) -> NDArray[T]:
    """Shifted by whole pixels (x, y), with its edge mirrored into the gap."""
    x, y = np.round(offset).astype(int).tolist()
    height, width = array.shape[:2]
    borders = max(y, 0), max(-y, 0), max(x, 0), max(-x, 0)
    padded = cv2.copyMakeBorder(cast(Any, array), *borders, cv2.BORDER_REFLECT)
    return np.ascontiguousarray(padded[borders[1] :, borders[3] :][:height, :width], array.dtype)


def smooth_noise(rng: Generator, size: int, cells: int) -> Shares:
    """Blotches from about 0 to 1, `cells` of them a side."""
    coarse = rng.random((cells, cells), np.float32)
    return np.asarray(cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC), np.float32)

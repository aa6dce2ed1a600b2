"""Images with a valid-pixel mask, and operations on masks."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import cv2
import numpy as np
from affine import Affine
from numpy.typing import NDArray

from roofdiff.geo.box import PixelBox

T = TypeVar("T", bound=np.generic)
Image = NDArray[np.uint8]  # height, width, RGB
Mask = NDArray[np.bool_]
Colour = tuple[int, int, int]

NEAR = 6  # lossy compression moves blank pixels up to this many levels from black or white


class Pixels(NamedTuple):
    rgb: Image
    valid: Mask

    @classmethod
    def missing(cls, window: PixelBox) -> "Pixels":
        return cls(np.zeros((*window.shape, 3), np.uint8), np.zeros(window.shape, bool))

    def part(self, where: tuple[slice, slice]) -> "Pixels":
        return Pixels(self.rgb[where], self.valid[where])

    def near(self, colour: Colour | int, tolerance: int = NEAR) -> Mask:
        """Return the mask of valid pixels close to a colour, or to one value in every band."""
        low, high = np.full(3, colour) - tolerance, np.full(3, colour) + tolerance
        return np.asarray(np.logical_and(cv2.inRange(self.rgb, low, high), self.valid))

    def cover(self, other: "Pixels") -> None:
        """Fill invalid, black and white pixels in place from an overlapping tile's valid ones."""
        if not self.valid.any():
            self.rgb[:], self.valid[:] = other
            return
        taken = other.valid & (~self.valid | self.near(0) | self.near(255))
        cv2.copyTo(other.rgb, taken.view(np.uint8), self.rgb)
        self.valid[:] |= taken


def mosaic(
    window: PixelBox, parts: Sequence[tuple[PixelBox, Callable[[PixelBox], Pixels]]]
) -> Pixels:
    """Return a window assembled from (part, read function) pairs. Earlier parts lie on top."""
    if [part for part, _ in parts] == [window]:
        return parts[0][1](window)  # avoids a copy
    pixels = Pixels.missing(window)
    for part, read in parts:
        if part.area:
            pixels.part(part.within(window)).cover(read(part))
    return pixels


def jpeg(picture: Image) -> bytes:
    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def warped(
    image: NDArray[T],
    to_image: Affine,
    shape: tuple[int, ...],
    method: int = cv2.INTER_LINEAR,
    border: int = cv2.BORDER_REPLICATE,
) -> NDArray[T]:
    """Return `image` warped to `shape`. `to_image` maps output pixels to input pixels."""
    # OpenCV's origin is the centre of the first pixel, not its corner.
    centred = Affine.translation(-0.5, -0.5) @ to_image @ Affine.translation(0.5, 0.5)
    matrix, flags = np.reshape(centred[:6], (2, 3)), method | cv2.WARP_INVERSE_MAP
    result = cv2.warpAffine(cast(Any, image), matrix, shape[::-1], flags=flags, borderMode=border)
    return np.asarray(result, image.dtype)


def shrunk(image: Image, size: Sequence[int]) -> Image:
    """Return the image reduced to (width, height). Halving first is a fast way to average."""
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        half = image.shape[1] // 2, image.shape[0] // 2
        image = np.asarray(cv2.resize(image, half, interpolation=cv2.INTER_AREA), np.uint8)
    return np.asarray(cv2.resize(image, size), np.uint8)


def dilated(mask: Mask, radius: int) -> Mask:
    if not mask.any():
        return mask.copy()
    kernel = np.ones((2 * radius + 1,) * 2, np.uint8)
    return cv2.dilate(np.ascontiguousarray(mask).view(np.uint8), kernel).view(bool)


def disc(radius: int) -> NDArray[np.uint8]:
    """Return a circular kernel for OpenCV's morphology."""
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2), np.uint8)


def label_components(mask: Mask) -> tuple[NDArray[np.int32], int]:
    """Return connected-component labels from 1, and the label count including background (0).

    Uses 4-connectivity: pixels that touch only at a corner would not form a valid polygon.
    """
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    return np.asarray(labels, np.int32), count


def islands(mask: Mask, margin: int) -> Iterator[PixelBox]:
    """Yield non-overlapping boxes that cover all of a mask's pixels, plus a margin."""

    def spans(flags: Mask) -> list[list[int]]:
        edges = np.diff(dilated(flags[None], margin)[0], prepend=False, append=False)
        return list(np.flatnonzero(edges).reshape(-1, 2).tolist())

    for top, bottom in spans(np.asarray(mask.any(axis=1))):
        for left, right in spans(np.asarray(mask[top:bottom].any(axis=0))):
            yield PixelBox(left, top, right, bottom)


class Components(NamedTuple):
    """A mask's connected components as pixel lists: faster than OpenCV's statistics if sparse."""

    labels: NDArray[np.int32]  # as from `label_components`
    total: int
    places: NDArray[np.intp]  # flat indices of the mask's pixels
    owners: NDArray[np.int32]  # the label of each of those pixels

    @classmethod
    def of(cls, mask: Mask) -> "Components":
        (labels, count), places = label_components(mask), np.flatnonzero(mask)
        return cls(labels, count, places, labels.ravel()[places])

    def boxes(self) -> list[PixelBox]:
        """Return each label's bounding box. The first, for the background, is meaningless."""
        low, high = np.full((2, self.total), self.labels.size), np.zeros((2, self.total), np.intp)
        for axis, along in enumerate(np.divmod(self.places, self.labels.shape[1])[::-1]):
            np.minimum.at(low[axis], self.owners, along)
            np.maximum.at(high[axis], self.owners, along + 1)
        return list(map(PixelBox, *low.tolist(), *high.tolist()))


def mirror_into_gaps(valid: Mask, *images: Image) -> None:
    """Fill the invalid pixels of `images` in place, by mirroring across the nearest valid pixel.

    With a uniform fill, the model would miss buildings that the edge of the imagery cuts.
    """
    if valid.all() or not valid.any():
        return
    _, nearest = cv2.distanceTransformWithLabels(
        (~valid).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    (height, width), gaps = valid.shape, np.flatnonzero(~valid).astype(np.int32)
    border = (
        np.flatnonzero(valid).astype(np.int32).take(np.asarray(nearest, np.int32).take(gaps) - 1)
    )
    rows = 2 * (border // width) - gaps // width
    columns = 2 * border - gaps - rows * width
    mirrored = rows.clip(0, height - 1) * width + columns.clip(0, width - 1)
    sources = np.where(valid.take(mirrored), mirrored, border)
    for image in images:
        pixels = image.view("V3")  # as one item each, pixels are copied several times faster
        pixels.put(gaps, pixels.take(sources))

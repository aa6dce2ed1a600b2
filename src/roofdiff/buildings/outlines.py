"""Lossless conversion between pixel masks and polygons that follow pixel edges."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio import features

from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pixels import Colour, Components, Image, Mask, dilated, label_components


def outlines(mask: Mask, window: PixelBox) -> list[shapely.Polygon]:
    """Return the outline of each 4-connected component of a mask."""
    labels, count = label_components(mask)
    # The pixels on the rim give the same boxes, and a nearly full mask has far fewer of them.
    rim = np.flatnonzero(mask & dilated(np.pad(~mask, 1, constant_values=True), 1)[1:-1, 1:-1])
    return outlines_of(Components(labels, count, rim, labels.take(rim)), range(1, count), window)


def outlines_of(
    patches: Components, labels: Sequence[int], window: PixelBox
) -> list[shapely.Polygon]:
    boxes, shapes = patches.boxes(), np.empty(len(labels), object)
    for index, label in enumerate(labels):
        left, top, right, bottom = boxes[label]
        patch = patches.labels[top:bottom, left:right] == label
        shapes[index] = _outline(patch, left + window.left, top + window.top)
    # A ring that touches itself at a corner becomes a shell and a hole.
    pinched = ~shapely.is_valid(shapes)
    shapes[pinched] = shapely.make_valid(shapes[pinched], method="structure")
    return list(shapes)


def _outline(patch: Mask, left: int, top: int) -> shapely.Polygon:
    # `rasterio.features.shapes` gives the same rings, but no component labels, and is slower.
    # OpenCV follows pixel centres. At twice the size, those round to the original pixel corners.
    doubled = cv2.resize(patch.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    offset = 2 * left + 1, 2 * top + 1
    found, tree = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE, offset=offset)
    shell, *holes = (
        shapely.remove_repeated_points(shapely.linearrings(found[index][:, 0] // 2))
        for index in tree[0, :, 3].argsort()  # sorted by parent, which puts the shell first
    )
    return shapely.polygons(shell, holes or None)


def painted(
    shapes: Sequence[shapely.Polygon], values: Sequence[int], window: PixelBox, background: int = 0
) -> NDArray[np.uint8]:
    """Return a raster of the window in which each pixel has the value of the last shape on it."""
    canvas = np.full(window.shape, background, np.uint8)
    if len(shapes):
        corner = Affine.translation(*window[:2])
        features.rasterize(zip(shapes, values, strict=True), out=canvas, transform=corner)
    return canvas


def covered(shapes: Iterable[shapely.Polygon], window: PixelBox) -> Mask:
    """Return a mask of the window's pixels whose centres lie in any of the shapes."""
    shapes = list(shapes)
    return painted(shapes, [1] * len(shapes), window).view(bool)


def draw_lines(
    picture: Image, shapes: Iterable[shapely.Geometry], window: PixelBox, colour: Colour, width: int
) -> None:
    """Draw the shapes' boundaries, anti-aliased, on a picture of the window, in place."""
    near = shapely.clip_by_rect(shapely.boundary(list(shapes)), *window.grown(8))
    lines = (shapely.get_coordinates(line) - window[:2] - 0.5 for line in shapely.get_parts(near))
    sixteenths = [(16 * line).round().astype(np.int32) for line in lines]
    cv2.polylines(picture, sixteenths, False, colour, width, cv2.LINE_AA, shift=4)

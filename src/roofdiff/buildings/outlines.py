"""Between pixels and polygons that follow their edges, with no loss either way."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio import features

from roofdiff.imagery.grid import Window


def outlines(labels: NDArray[np.int32], window: Window) -> Iterator[tuple[int, shapely.Polygon]]:
    """Each connected patch of one non-zero label."""
    if labels.any():
        corner = Affine.translation(*window[:2])
        for shape, label in features.shapes(labels, labels > 0, transform=corner):
            shell, *holes = map(np.array, shape["coordinates"])
            yield int(label), shapely.Polygon(shell, holes)


def painted(
    shapes: Sequence[shapely.Polygon], values: Sequence[int], window: Window, background: int = 0
) -> NDArray[np.uint8]:
    canvas = np.full(window.shape, background, np.uint8)
    if len(shapes):
        corner = Affine.translation(*window[:2])
        features.rasterize(zip(shapes, values, strict=True), out=canvas, transform=corner)
    return canvas

"""A layer's footprints, aligned to the later image, in pixels of the output grid."""

import hashlib
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import shapely
from numpy.typing import NDArray

from roofdiff.footprint_layers.layer import FootprintLayer
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Points
from roofdiff.geo.layout import Layout
from roofdiff.geo.polygons import Shapes, largest_polygons, moved, valid
from roofdiff.geo.wkb import from_wkb
from roofdiff.imagery.registration import MAX_OFFSET_M, Correction

BATCH = 20_000  # features that are held as shapely objects at once


@dataclass(frozen=True)
class PlacedFootprints:
    """One footprint per polygon of each feature, stored as WKB so that millions fit in memory."""

    wkb: NDArray[Any]
    bounds: NDArray[np.float64]  # on the image
    shifts: Points  # from each footprint's position in the layer to its position on the image
    rows: NDArray[np.int64]  # of the features in the run's copy of the layer
    parts: NDArray[np.int64]  # the index of each polygon within its feature
    labels: NDArray[Any]  # the features' identifiers, which may repeat or be missing
    duplicates: NDArray[Any]  # the keys of each one's copies and parts, with spaces between

    @classmethod
    def read(cls, layer: FootprintLayer, layout: Layout) -> Self:
        """Read the footprints that lie on the grid, or that alignment could move onto it."""
        grid = layout.output
        box = shapely.box(*grid.window.grown(round(2 * MAX_OFFSET_M / layout.pixel_size)))
        wkb, labels, rows = layer.read_near(box, grid)
        batches = []
        for start in range(0, len(wkb) or 1, BATCH):
            features = from_wkb(wkb[start : start + BATCH])
            polygons, owners = shapely.get_parts(features, return_index=True)
            parts = np.arange(len(owners)) - np.searchsorted(owners, owners)
            polygons = largest_polygons(layer.layer.in_pixels(valid(polygons), grid))
            kept = shapely.area(polygons) > 0
            polygons, owners = polygons[kept], start + owners[kept]
            bounds = shapely.bounds(polygons).reshape(-1, 4)
            batches.append((shapely.to_wkb(polygons), bounds, owners, parts[kept]))
        wkb, bounds, owners, parts = map(np.concatenate, zip(*batches, strict=True))
        labelled = np.array(labels, object)[owners]
        return cls(
            wkb,
            bounds,
            np.zeros((len(wkb), 2)),
            rows[owners],
            parts,
            labelled,
            np.full(len(wkb), "", object),
        )

    def __len__(self) -> int:
        return len(self.wkb)

    @property
    def centres(self) -> Points:
        return np.asarray((self.bounds[:, :2] + self.bounds[:, 2:]) / 2)

    def aligned(self, correction: Correction | None) -> Self:
        """Return the footprints shifted onto the image. Each is translated, never deformed."""
        shifts = onto_image(self.centres, correction)
        return replace(self, bounds=self.bounds + np.tile(shifts, 2), shifts=shifts)

    def only(self, kept: NDArray[np.bool_]) -> Self:
        return type(self)(*(getattr(self, column.name)[kept] for column in fields(self)))

    def near(self, window: PixelBox) -> NDArray[np.intp]:
        """Return the indices of the footprints whose bounding boxes overlap a window."""
        left, top, right, bottom = self.bounds.T
        across = np.flatnonzero((right > window.left) & (left < window.right))
        return np.asarray(across[(bottom[across] > window.top) & (top[across] < window.bottom)])

    def outlines(self, indices: NDArray[np.intp]) -> Shapes:
        return moved(shapely.from_wkb(self.wkb[indices]), self.shifts[indices])

    def within(self, window: PixelBox) -> Shapes:
        return self.outlines(self.near(window))

    def key(self, index: int | np.integer) -> str:
        """Return a footprint's key, "row:part", which changes store in `footprint_keys`."""
        return f"{self.rows[index]}:{self.parts[index]}"

    def digest(self) -> str:
        digest = hashlib.sha256(self.shifts.round(2).tobytes())
        for wkb in self.wkb:
            digest.update(wkb)
        return digest.hexdigest()


def onto_image(centres: Points, correction: Correction | None) -> Points:
    """Return the pixel shifts that move shapes at these layer positions onto the image."""
    if correction is None:
        return np.zeros_like(centres)
    # The correction takes image positions, so estimate those first.
    return -onto_layer(centres - onto_layer(centres, correction), correction)


def onto_layer(centres: Points, correction: Correction | None) -> Points:
    """Return the pixel shifts that move shapes at these image positions back to the layer."""
    return np.zeros_like(centres) if correction is None else correction(centres) - centres

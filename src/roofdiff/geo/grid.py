"""Pixel grids and their georeference."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from pyproj import CRS, Geod, Transformer

from roofdiff.geo.box import PixelBox

Points = NDArray[np.float64]  # x and y on the last axis

LONGITUDE_LATITUDE = "EPSG:4326"


@dataclass(frozen=True)
class Grid:
    """The size of a raster, and the transform from its pixels to map coordinates."""

    width: int
    height: int
    transform: Affine
    crs: str | None = None  # as WKT; None for a non-georeferenced image

    @property
    def window(self) -> PixelBox:
        return PixelBox(0, 0, self.width, self.height)

    def cropped(self, window: PixelBox) -> "Grid":
        height, width = window.shape
        return Grid(width, height, self.transform @ Affine.translation(*window[:2]), self.crs)

    def resized(self, factor: float) -> "Grid":
        """Return a grid of the same extent, with `factor` times as many pixels per side."""
        width, height = (max(round(side * factor), 1) for side in (self.width, self.height))
        scale = Affine.scale(self.width / width, self.height / height)
        return replace(self, width=width, height=height, transform=self.transform @ scale)

    def for_gis(self) -> "Grid":
        """Return the grid with y negated if it is non-georeferenced, as a GIS displays it."""
        a, b, _, d, e, _ = self.transform[:6]
        if self.crs or (a, b, d, e) != (1, 0, 0, 1):
            return self
        return replace(self, transform=Affine.scale(1, -1) @ self.transform)

    def to_map(self, pixels: Points, crs: str | None = None) -> Points:
        """Return the map coordinates of pixel positions, in `crs` if it is passed."""
        return reproject(apply(self.transform, pixels), self.crs, crs)

    def to_pixels(self, points: Points, crs: str | None = None) -> Points:
        """Return the pixel positions of map coordinates: the inverse of `to_map`."""
        points = reproject(points, crs, self.crs)
        if self.crs and parsed(self.crs).is_geographic:  # a grid may run past 180°
            turns = np.round((points[..., 0] - self.transform.c) / 360)
            points = np.stack([points[..., 0] - 360 * turns, points[..., 1]], axis=-1)
        return apply(~self.transform, points)

    def shape_on(self, other: "Grid", shape: shapely.Geometry) -> shapely.Geometry:
        """Return a shape converted from this grid's pixels to those of `other`."""
        if other == self:
            return shape
        return shapely.transform(
            shape, lambda points: other.to_pixels(self.to_map(points), self.crs)
        )

    def outline_on(self, other: "Grid") -> shapely.Polygon:
        """Return this grid's outline in `other`'s pixels; empty if it cannot be projected."""
        edge = shapely.box(*self.window).segmentize(max(self.width, self.height) / 8)
        with np.errstate(invalid="ignore"):
            points = other.to_pixels(self.to_map(shapely.get_coordinates(edge)), self.crs)
        return shapely.Polygon(points).buffer(0) if np.isfinite(points).all() else shapely.Polygon()

    def ground_size(self, window: PixelBox | None = None) -> tuple[float, float]:
        """Return the width and height in metres of a window's central pixel. Needs a CRS."""
        assert self.crs is not None
        middle = np.reshape(window or self.window, (2, 2)).mean(axis=0)
        corners = middle + np.array([[0, 0], [1, 0], [0, 1]])
        lon, lat = self.to_map(corners, LONGITUDE_LATITUDE).T
        true = Geod(ellps="WGS84").inv(lon[[0, 0]], lat[[0, 0]], lon[1:], lat[1:])[2]
        # Use the nominal size if it is within 0.3% of the geodesic one, as in survey projections.
        drawn = np.multiply(self.resolution, parsed(self.crs).axis_info[0].unit_conversion_factor)
        x, y = drawn if np.allclose(drawn, true, rtol=0.003, atol=0) else true
        return float(x), float(y)

    @property
    def resolution(self) -> tuple[float, float]:
        """Width and height of a pixel in map units."""
        across, down, _ = self.transform.column_vectors
        return math.hypot(*across), math.hypot(*down)


def apply(transform: Affine, points: Points) -> Points:
    a, b, c, d, e, f = transform[:6]
    x, y = points[..., 0], points[..., 1]
    return np.stack([a * x + b * y + c, d * x + e * y + f], axis=-1)


def reproject(points: Points, source: str | None, target: str | None) -> Points:
    if source is None or target is None or source == target:
        return points
    return np.stack(_transformer(source, target).transform(points[..., 0], points[..., 1]), axis=-1)


@lru_cache(maxsize=64)
def parsed(crs: str) -> CRS:
    return CRS(crs)


@lru_cache(maxsize=64)
def _transformer(source: str, target: str) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def utm_zone(longitude: float, latitude: float) -> str:
    """Return the CRS of a point's UTM zone, as WKT."""
    # pyproj's `query_utm_crs_info` finds no zone beyond 84° north, and two on a border.
    zone = int((longitude + 180) % 360 // 6) + 1
    return CRS.from_epsg((32600 if latitude >= 0 else 32700) + zone).to_wkt()

"""Choosing the grid that two scenes are compared on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import shapely
from affine import Affine
from pyproj import CRS

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError, require_range
from roofdiff.geo.grid import LONGITUDE_LATITUDE, Grid, PixelBox, Points, apply, parsed
from roofdiff.geo.polygons import read_area
from roofdiff.imagery.scene import Scene

MAX_PIXELS = 50 * 10**9
COARSEST = 3  # times the model's pixel size; coarser pixels show no house


@dataclass(frozen=True)
class PixelSizes:
    """Ground metres a pixel: the range that a model knows, and the size that it prefers."""

    finest: float
    preferred: float
    coarsest: float

    def __contains__(self, size: float) -> bool:
        return self.finest * 0.999 <= size <= self.coarsest * 1.001


ANY_SIZE = PixelSizes(0, math.inf, math.inf)  # for reading plain images with no model in mind


@dataclass(frozen=True)
class Layout:
    before: Scene
    after: Scene
    output: Grid
    working: Grid  # what the model sees; differs only for plain images at another pixel size
    pixel_size: float  # of the output grid, in metres
    overlap: shapely.Geometry  # in output pixels
    aoi: shapely.Geometry | None  # likewise
    notes: tuple[str, ...]

    def pixel_area(self, window: PixelBox) -> float:
        """Square metres an output pixel, which varies across a Web Mercator grid."""
        return math.prod(self.output.ground_size(window)) if self.output.crs else self.pixel_size**2

    def cropped(self, window: PixelBox) -> "Layout":
        """A window of the output grid, on its own."""
        output = self.output.cropped(window)
        working = output.resized(self.working.width / self.output.width)
        overlap, aoi = _within(window, self.overlap & shapely.box(*window), self.aoi)
        return replace(self, output=output, working=working, overlap=overlap, aoi=aoi)

    def with_earlier_moved(
        self, correction: Callable[[Points], Points]
    ) -> tuple["Layout", PixelBox]:
        """Moving the earlier date moves the overlap. Also returns the new grid's place in this."""
        earlier = _covered(self.before, self.output).segmentize(256)
        earlier = shapely.transform(earlier, lambda points: 2 * points - correction(points))
        overlap = earlier.buffer(0) & _covered(self.after, self.output)
        if self.aoi is not None:
            overlap &= self.aoi
        if overlap.area < 1:
            return self, self.output.window
        window = PixelBox.around(*overlap.bounds)
        grid = self.output.cropped(window)
        overlap, aoi = _within(window, overlap, self.aoi)
        return replace(self, output=grid, working=grid, overlap=overlap, aoi=aoi), window


def lay_out(
    before: Scene, after: Scene, sizes: PixelSizes, pixel_size: float | None, aoi: StrPath | None
) -> Layout:
    require_range("--pixel-size", pixel_size, 0.001, 1000)
    notes: list[str] = []
    before, after = on_common_ground(before, after, notes)
    if after.grid.crs:
        if pixel_size:
            notes.append("The stated pixel size was not used: the georeference gives it.")
        for scene in (before, after):
            _check_sharp(scene, max(_ground_size(scene)), sizes)
        lattice = _lattice(after, sizes)
        pixel_size = math.sqrt(math.prod(lattice.ground_size()))
    else:
        lattice = after.grid
        pixel_size = pixel_size or _assumed_size(after, sizes, notes)
        _check_sharp(after, pixel_size, sizes)

    overlap = _covered(before, lattice) & _covered(after, lattice)
    if overlap.area < 1:
        cause = f"does not overlap {before.name}"
        raise RoofdiffError(after.name, cause, "Give two images of one place, and check each CRS.")
    area = None if aoi is None else read_area(aoi, lattice)
    if area is not None and (overlap := overlap & area).area < 1:
        raise RoofdiffError(aoi, "lies outside the overlap of the images", "Check its CRS.")

    window = PixelBox.around(*overlap.bounds)
    output = lattice.cropped(window)
    known = output.crs is not None or pixel_size in sizes
    working = output if known else output.resized(pixel_size / sizes.preferred)
    if (pixels := max(window.area, working.window.area)) > MAX_PIXELS:
        cause = f"needs {pixels / 1e9:,.0f} gigapixels, past the limit of {MAX_PIXELS // 10**9}"
        raise RoofdiffError(after.name, cause, "Split the work with --aoi.")
    overlap, area = _within(window, overlap, area)
    return Layout(before, after, output, working, pixel_size, overlap, area, tuple(notes))


def on_common_ground(before: Scene, after: Scene, notes: list[str]) -> tuple[Scene, Scene]:
    return _borrow_place(before, after, notes), _borrow_place(after, before, notes)


def _borrow_place(scene: Scene, other: Scene, notes: list[str]) -> Scene:
    """A scene with less of a georeference than the other takes the other's."""
    if scene.is_placed:
        if scene.grid.crs or not other.grid.crs:
            return scene
        notes.append(f"{scene.name} has coordinates but no CRS; that of {other.name} was used.")
        return scene.with_grids(lambda grid: replace(grid, crs=other.grid.crs))
    if len(other.tiles) > 1 or scene.grid.window != other.grid.window:
        ours, theirs = (f"{s.grid.width} × {s.grid.height}" for s in (scene, other))
        raise RoofdiffError(
            scene.name,
            f"has no georeference, and its size ({ours}) differs from {other.name} ({theirs})",
            "Georeference both images, or crop them to the same ground and size.",
        )
    if other.is_placed:
        notes.append(f"{scene.name} has no georeference; it was put on the grid of {other.name}.")
    return scene.with_grids(lambda _: other.grid)


def _ground_size(scene: Scene) -> tuple[float, float]:
    size = scene.grid.ground_size()
    if not all(0 < side < math.inf for side in size):
        cause = "has coordinates that do not fit its CRS"
        raise RoofdiffError(scene.name, cause, "Assign the right CRS, with gdal_edit -a_srs.")
    return size


def _check_sharp(scene: Scene, size: float, sizes: PixelSizes) -> None:
    if size > (limit := COARSEST * sizes.preferred) * 1.001:
        raise RoofdiffError(
            scene.name,
            f"its {round(size, 2):,g} m pixels are too coarse for a {sizes.preferred:g} m model",
            f"Use imagery of {limit:g} m or finer, or train a model on this kind.",
        )


def _assumed_size(scene: Scene, sizes: PixelSizes, notes: list[str]) -> float:
    grid = scene.grid
    size, reason = grid.resolution[0], "their coordinates read as metres"
    counts_pixels = size == 1 and np.abs(grid.to_map(np.zeros(2))).max() <= max(grid.window)
    if counts_pixels:
        size, reason = sizes.preferred, "the model's size"
    elif not 0.02 <= size <= COARSEST * sizes.preferred:
        cause = f"has no CRS, and its pixels of {size:g} units are too coarse or fine to be metres"
        raise RoofdiffError(scene.name, cause, "Assign its CRS, or give --pixel-size.")
    notes.append(
        f"The images have no CRS, so pixels were taken to be {size:g} m ({reason}). "
        "Give --pixel-size if they are not."
    )
    return size


def _lattice(after: Scene, sizes: PixelSizes) -> Grid:
    """A north-up grid in the output CRS, over the later date's middle tile."""
    grid = after.grid
    assert grid.crs is not None
    if parsed(grid.crs).is_projected:
        ground, drawn = np.array(grid.ground_size()), np.array(grid.resolution)
        kept = all(side in sizes for side in ground)
        crs, step = grid.crs, drawn if kept else drawn / ground * sizes.preferred
    else:
        lon, lat = grid.to_map(np.divide(grid.window[2:], 2), LONGITUDE_LATITUDE)
        zone = int((lon + 180) % 360 // 6) + 1
        crs = CRS.from_epsg((32600 if lat >= 0 else 32700) + zone).to_wkt()
        step = np.full(2, sizes.preferred)
    corners = grid.to_map(shapely.get_coordinates(shapely.box(*grid.window)), crs)
    west, north = corners[:, 0].min(), corners[:, 1].max()
    if crs != grid.crs:  # no pixels to keep in step with, so use round coordinates
        west, north = math.floor(west), math.ceil(north)
    transform = Affine(step[0], 0, west, 0, -step[1], north)
    width, height = np.ceil(apply(~transform, corners).max(axis=0)).astype(int).tolist()
    return Grid(width, height, transform, crs)


def _covered(scene: Scene, grid: Grid) -> shapely.Geometry:
    return shapely.union_all(scene.on(grid).outlines.geometries)


def _within(window: PixelBox, *shapes: shapely.Geometry | None) -> list[shapely.Geometry]:
    return list(shapely.transform(shapes, lambda points: points - window[:2]))

"""Choosing the common grid on which images are compared."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from affine import Affine

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError, require_range
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import LONGITUDE_LATITUDE, Grid, apply, parsed, utm_zone
from roofdiff.geo.layer_sources import read_area
from roofdiff.geo.layout import Layout, PixelSizes
from roofdiff.geo.locations import short_name
from roofdiff.imagery.scene import Scene

MAX_PIXELS = 50 * 10**9
MAX_SIDE_RATIO = 1.3  # non-georeferenced images whose sides differ by more are an error
MAX_PIXEL_SIZE_RATIO = 3  # relative to the model's pixel size; houses are lost in coarser pixels


def lay_out(
    scenes: Sequence[Scene],
    sizes: PixelSizes,
    pixel_size: float | None,
    aoi: StrPath | None,
    notes: list[str],
) -> Layout:
    """Return the layout of the scenes' overlap, and append any assumptions to `notes`.

    The grid uses the last scene's CRS, or its UTM zone if that CRS is geographic.
    """
    require_range("pixel_size", pixel_size, 0.001, 1000)
    latest = scenes[-1]
    if latest.grid.crs:
        if pixel_size:
            notes.append(
                "The stated pixel size was not used, because the images are georeferenced."
            )
        for scene in scenes:
            _check_resolution(scene, max(_ground_size(scene)), sizes)
        lattice = _north_up_grid(latest, sizes)
        pixel_size = math.sqrt(math.prod(lattice.ground_size()))
    else:
        lattice = latest.grid
        pixel_size = pixel_size or _assumed_pixel_size(latest, sizes, notes)
        _check_resolution(latest, pixel_size, sizes)

    overlap = shapely.intersection_all([scene.footprint(lattice) for scene in scenes])
    if overlap.area < 1:
        cause = f"does not overlap {scenes[0].name}"
        raise RoofdiffError(
            latest.name, cause, "Pass two images of the same place, and check each CRS."
        )
    area = None if aoi is None else read_area(aoi, lattice)
    if area is not None and (overlap := overlap & area).area < 1:
        raise RoofdiffError(aoi, "lies outside the overlap of the images", "Check its CRS.")

    window = PixelBox.around(*overlap.bounds)
    layout = Layout(lattice, lattice, pixel_size, overlap, area).cropped(window)
    if not lattice.crs and pixel_size not in sizes:
        layout = replace(layout, working=layout.output.resized(pixel_size / sizes.preferred))
    if (pixels := max(window.area, layout.working.window.area)) > MAX_PIXELS:
        cause = f"needs {pixels / 1e9:,.0f} gigapixels, over the limit of {MAX_PIXELS // 10**9}"
        raise RoofdiffError(latest.name, cause, "Process smaller areas, with `aoi`.")
    return layout


def on_common_ground(before: Scene, after: Scene, notes: list[str]) -> tuple[Scene, Scene]:
    """Return both scenes, copying a missing CRS or georeference from the other. Adds to `notes`.

    If both have four unnamed bands of one data type, they get one band order.
    """
    one_layout = before.main.bands.dtype == after.main.bands.dtype
    if one_layout and before.blueness is not None and after.blueness is not None:
        blueness = (before.blueness + after.blueness) / 2
        before, after = before.in_band_order(blueness), after.in_band_order(blueness)
    return _borrow_georeference(before, after, notes), _borrow_georeference(after, before, notes)


def _borrow_georeference(scene: Scene, other: Scene, notes: list[str]) -> Scene:
    """Return `scene`, with the CRS or the whole grid of `other` if it lacks its own."""
    if scene.is_placed:
        if scene.grid.crs or not other.grid.crs:
            return scene
        ours, theirs = short_name(scene.name), short_name(other.name)
        notes.append(f"{ours} has coordinates but no CRS, so the CRS of {theirs} was used.")
        return scene.with_grids(lambda grid: replace(grid, crs=other.grid.crs))
    if not other.is_placed:  # co-registration can align two screenshots of similar size
        ratios = np.divide(scene.grid.window.shape, other.grid.window.shape)
        if np.abs(np.log(ratios)).max() > math.log(MAX_SIDE_RATIO):
            raise different_sizes(scene, other)
        return scene
    if len(other.tiles) > 1 or scene.grid.window != other.grid.window:
        raise different_sizes(scene, other)
    ours, theirs = short_name(scene.name), short_name(other.name)
    notes.append(f"{ours} has no georeference, so it was put on the grid of {theirs}.")
    return scene.with_grids(lambda _: other.grid)


def different_sizes(scene: Scene, other: Scene) -> RoofdiffError:
    ours, theirs = (f"{s.grid.width} × {s.grid.height}" for s in (scene, other))
    return RoofdiffError(
        scene.name,
        f"has no georeference, and its size ({ours}) does not match {other.name} ({theirs})",
        "Georeference both images, or crop them to the same area and size.",
    )


def _ground_size(scene: Scene) -> tuple[float, float]:
    size = scene.grid.ground_size()
    if not all(0 < side < math.inf for side in size):
        cause = "has coordinates that do not fit its CRS"
        raise RoofdiffError(scene.name, cause, "Assign the right CRS, with gdal_edit -a_srs.")
    return size


def _check_resolution(scene: Scene, size: float, sizes: PixelSizes) -> None:
    if size > (limit := MAX_PIXEL_SIZE_RATIO * sizes.preferred) * 1.001:
        raise RoofdiffError(
            scene.name,
            f"its {round(size, 2):,g} m pixels are too coarse for a model trained at "
            f"{sizes.preferred:g} m/pixel",
            f"Use imagery of {limit:g} m/pixel or finer, or train a model at this resolution.",
        )


def _assumed_pixel_size(scene: Scene, sizes: PixelSizes, notes: list[str]) -> float:
    """Return the pixel size in metres to assume for a scene with no CRS, and add a note."""
    grid = scene.grid
    size, reason = grid.resolution[0], "their coordinates read as metres"
    if scene.main.unit != 1:
        size, reason = size * scene.main.unit, "from the unit of their local coordinate system"
    counts_pixels = size == 1 and np.abs(grid.to_map(np.zeros(2))).max() <= max(grid.window)
    if counts_pixels:
        size, reason = sizes.preferred, "the model's resolution"
    elif not 0.02 <= size <= MAX_PIXEL_SIZE_RATIO * sizes.preferred:
        cause = f"has no CRS, and its pixels of {size:g} units are too coarse or fine to be metres"
        raise RoofdiffError(scene.name, cause, "Assign its CRS, or pass `pixel_size`.")
    notes.append(
        f"The images have no CRS, so {size:g} m/pixel was assumed ({reason}). "
        "If that is wrong, pass --pixel-size."
    )
    return size


def _north_up_grid(after: Scene, sizes: PixelSizes) -> Grid:
    """Return a north-up grid in the output CRS that covers the after image's main tile."""
    grid = after.grid
    assert grid.crs is not None
    if parsed(grid.crs).is_projected:
        ground, drawn = np.array(grid.ground_size()), np.array(grid.resolution)
        kept = all(side in sizes for side in ground)
        crs, step = grid.crs, drawn if kept else drawn / ground * sizes.preferred
    else:
        crs = utm_zone(*grid.to_map(np.divide(grid.window[2:], 2), LONGITUDE_LATITUDE))
        step = np.full(2, sizes.preferred)
    corners = grid.to_map(shapely.get_coordinates(shapely.box(*grid.window)), crs)
    west, north = corners[:, 0].min(), corners[:, 1].max()
    if crs != grid.crs:  # there are no source pixels to align with, so use round coordinates
        west, north = math.floor(west), math.ceil(north)
    transform = Affine(step[0], 0, west, 0, -step[1], north)
    width, height = np.ceil(apply(~transform, corners).max(axis=0)).astype(int).tolist()
    return Grid(width, height, transform, crs)

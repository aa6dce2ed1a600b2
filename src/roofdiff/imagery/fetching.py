"""Downloading a map service's imagery of an area into a run's folder, as GeoTIFF tiles.

The run then reads a folder of tiles like any other. So resuming and review need no server, and no
address or key reaches the results.
"""

import hashlib
import math
import time
from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.io import DatasetReader

from roofdiff._support.reporting import Reporter
from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import LONGITUDE_LATITUDE, Grid
from roofdiff.geo.layer_sources import read_area
from roofdiff.geo.layout import PixelSizes
from roofdiff.geo.polygons import random_pixels
from roofdiff.imagery.access import RETRY_SECONDS
from roofdiff.imagery.common_grid import MAX_PIXEL_SIZE_RATIO, MAX_PIXELS
from roofdiff.imagery.discovery import FETCHED
from roofdiff.imagery.services import ServerError, Service

FILE_SIDE_PX = 1024
MARGIN_M = 30  # around the area, for co-registration and for the model's context
PROBES = 12  # places at which a zoom level is tried
MAX_AGE_DAYS = 7  # after that, the service may have published other imagery
BLANK_SHARE = 0.8  # of a blank tile, the least share that has its background colour
COMPLETE = ".complete"  # marks a finished download, and holds its note


def fetch(
    service: Service, aoi: StrPath, sizes: PixelSizes, label: str, run: Path, reporter: Reporter
) -> tuple[Path, str]:
    """Return the folder of tiles and a note. Downloads with another `label` are kept apart."""
    place = read_area(aoi, Grid(1, 1, Affine.identity(), LONGITUDE_LATITUDE))
    key = hashlib.sha256(repr((service, place.wkb, sizes, label)).encode()).hexdigest()[:12]
    # An older download stays, because the folder's earlier results may still need it.
    days = (date.today() - timedelta(age) for age in range(MAX_AGE_DAYS + 1))
    recent = [run / FETCHED / f"{service.host.replace(':', '-')}-{day}-{key}" for day in days]
    folder = next(filter(Path.exists, recent), recent[0])
    failures = Counter[int]()  # by the number of files that had been written
    while not (folder / COMPLETE).exists():
        try:
            with service.opened() as dataset:
                note = _download(dataset, service.name, aoi, sizes, folder, reporter)
            (folder / COMPLETE).write_text(note, "utf-8")
        except ServerError:
            # GDAL's WMS driver does not retry, and its cache keeps blanks for a failed request.
            if failures[written := len(list(folder.glob("*.tif")))] == len(RETRY_SECONDS):
                raise
            time.sleep(RETRY_SECONDS[failures[written]])
            failures[written] += 1
    return folder, (folder / COMPLETE).read_text("utf-8")


def _download(
    dataset: DatasetReader,
    name: str,
    aoi: StrPath,
    sizes: PixelSizes,
    folder: Path,
    reporter: Reporter,
) -> str:
    """Write the tiles that the folder lacks, and return a note."""
    levels = _levels(dataset, name, aoi, sizes)
    if not (level := next((one for one in levels if _has_imagery(dataset, *one[:2])), None)):
        limit = MAX_PIXEL_SIZE_RATIO * sizes.preferred
        cause = f"has no imagery of {limit:g} m/pixel or finer in the area"
        raise RoofdiffError(name, cause, "Check its address, its layer and `aoi`.")
    grid, area, metres = level
    if area.area > MAX_PIXELS:
        cause = f"is over the limit of {MAX_PIXELS // 10**9} gigapixels"
        raise RoofdiffError("`aoi`", cause, "Process smaller areas.")
    shapely.prepare(area)
    around = PixelBox.around(*np.divide(area.bounds, FILE_SIDE_PX)).scaled(FILE_SIDE_PX)
    boxes = (shapely.box(*block) for block in around.blocks(FILE_SIDE_PX))
    windows = [PixelBox.around(*(area & box).bounds) for box in filter(area.intersects, boxes)]
    folder.mkdir(parents=True, exist_ok=True)
    for window in reporter.track(windows, f"Downloading from {name}", len(windows)):
        path = folder / f"{grid.width}_{window.left}_{window.top}.tif"
        if window.area and not path.exists():
            _write(*_read(dataset, grid, window), grid.cropped(window), path)
    return f"Imagery was downloaded from {name} on {date.today()}, at {metres:.2g} m/pixel."


def _levels(
    dataset: DatasetReader, name: str, aoi: StrPath, sizes: PixelSizes
) -> Iterator[tuple[Grid, shapely.Geometry, float]]:
    """Yield the usable zoom levels, best first: the grid, the area on it, and the pixel size."""
    if not dataset.crs:
        raise RoofdiffError(name, "states no CRS", "Add one to its address or its description.")
    finest = Grid(dataset.width, dataset.height, dataset.transform, dataset.crs.to_wkt())
    if not (area := read_area(aoi, finest) & shapely.box(*finest.window)).area:
        raise RoofdiffError("`aoi`", f"lies outside {name}", "Check its CRS.")
    native = max(finest.ground_size(PixelBox.around(*area.bounds)))
    factors = [
        f
        for f in (1, *dataset.overviews(1))
        if native * f <= MAX_PIXEL_SIZE_RATIO * sizes.preferred
    ]
    # The coarsest level that loses no detail comes first, then its neighbours.
    best = max((f for f in factors if native * f <= sizes.coarsest), default=1)
    for factor in sorted(factors, key=lambda f: (abs(math.log2(f / best)), f))[:4]:
        grid = finest.resized(1 / factor)
        wider = finest.shape_on(grid, area).buffer(MARGIN_M / native / factor)
        yield grid, wider & shapely.box(*grid.window), native * factor


def _has_imagery(dataset: DatasetReader, grid: Grid, area: shapely.Geometry) -> bool:
    """Return whether a zoom level has imagery at any of a few points across the area."""
    points = shapely.get_coordinates(area.point_on_surface()).astype(int).tolist()
    points += random_pixels(area, PixelBox.around(*area.bounds), PROBES)
    probes = (PixelBox(x, y, x + 1, y + 1) for x, y in points)
    return any(_read(dataset, grid, probe)[1].any() for probe in probes)


def _read(
    dataset: DatasetReader, grid: Grid, window: PixelBox
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Return a window's bands at one zoom level, and where the service has imagery."""
    height, width = dataset.block_shapes[0]
    tiles = PixelBox.around(*np.divide(window, [width, height] * 2))
    whole = PixelBox(*np.multiply(tiles, [width, height] * 2).tolist()).clipped(grid.window)
    scale = np.tile(np.divide(dataset.shape[::-1], grid.window[2:]), 2)
    left, top, right, bottom = np.multiply(whole, scale).tolist()
    span = (top, bottom), (left, right)
    bands = dataset.read(window=span, out_shape=(dataset.count, *whole.shape))
    colours = bands[:3] if len(bands) > 2 else bands[:1]
    valid = bands[-1] > 127 if len(bands) in (2, 4) else np.ones(whole.shape, bool)
    for cell in (block.within(whole) for block in whole.blocks(min(width, 256))):
        if valid[cell].all() and _is_blank(colours[:, *cell]):
            valid[cell] = False
    return colours[:, *window.within(whole)], valid[window.within(whole)]


def _is_blank(tile: NDArray[np.uint8]) -> bool:
    """Return whether a tile is one colour, apart from any "no data" notice in its middle.

    Where the imagery ends inside a tile, it crosses the tile's border.
    """
    plain = (tile == tile[:, :1, :1]).all(axis=0)
    return bool(plain[[0, -1]].all() and plain[:, [0, -1]].all() and plain.mean() > BLANK_SHARE)


def _write(bands: NDArray[np.uint8], valid: NDArray[np.bool_], grid: Grid, path: Path) -> None:
    """Write one tile atomically."""
    layout = {"tiled": True, "compress": "zstd", "zstd_level": 1, "predictor": 2}
    size = grid.width, grid.height, len(bands)
    partial = path.with_name(".partial")
    with rasterio.open(
        partial, "w", "GTiff", *size, grid.crs, grid.transform, bands.dtype, **layout
    ) as file:
        file.write(bands)
        if not valid.all():
            file.write_mask(valid)
    partial.replace(path)

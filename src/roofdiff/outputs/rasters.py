"""probability.tif and change.tif, as Cloud Optimized GeoTIFFs."""

import errno
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
import shapely

from roofdiff._support.parallel import on_threads
from roofdiff.buildings.building import CODES
from roofdiff.buildings.outlines import painted
from roofdiff.errors import RoofdiffError
from roofdiff.geo.grid import Grid, PixelBox
from roofdiff.imagery.access import gdal_settings, read_file
from roofdiff.inference.blocks import Percent
from roofdiff.inference.store import NOT_ASSESSED, BlockStore, encode
from roofdiff.outputs.style import COLOURS, NOT_ASSESSED_COLOUR
from roofdiff.runs.geopackage import opened

FINGERPRINT_TAG = "ROOFDIFF_FINGERPRINT"
BLOCK = 2048

Reader = Callable[[PixelBox], Percent]

_copying = threading.Lock()


def probability_raster(
    store: BlockStore, grid: Grid, directions: Sequence[str], fingerprint: str
) -> Path:
    """The stored blocks as one raster that says which run made it."""
    raster = store.as_raster(grid, directions)
    with gdal_settings(), rasterio.open(raster, "r+") as source:
        source.scales = [0.01] * source.count
        source.update_tags(**{FINGERPRINT_TAG: fingerprint})
    return raster


def fingerprint_of(probability: Path) -> str | None:
    """Of the run that wrote this file, if there is one."""
    try:
        return read_file(probability, lambda file: str(file.tags().get(FINGERPRINT_TAG)))
    except RoofdiffError:
        return None


def write_change(
    read: Reader, layers: Path, where: str, grid: Grid, path: Path, threads: int
) -> None:
    """Painted from the buildings layer, so that the two agree."""

    def paint(window: PixelBox) -> bytes:
        missing = read(window)[0] == NOT_ASSESSED
        if missing.all():
            return encode(None)
        with opened(layers, grid) as package:
            near, bounds = package.near(shapely.box(*window))
            found = list(package.buildings(f"{near} AND {where}", bounds))
        classes = painted([f.outline for f in found], [CODES[f.change] for f in found], window)
        np.copyto(classes, NOT_ASSESSED, where=missing)
        return encode(classes[None])

    store, windows = BlockStore(path.with_suffix(".blocks")), grid.window.blocks(BLOCK)
    for window, encoded in zip(windows, on_threads(paint, windows, threads), strict=True):
        store.put(window, encoded)
    blocks = store.as_raster(grid, ["change"])
    colours = {CODES[kind]: colour for kind, colour in COLOURS.items()}
    with gdal_settings(), rasterio.open(blocks, "r+") as source:
        source.write_colormap(1, {0: (0, 0, 0, 0), **colours, NOT_ASSESSED: NOT_ASSESSED_COLOUR})
        source.update_tags(1, **{f"CLASS_{code}": kind for kind, code in CODES.items()})
    write_cog(blocks, path)


def write_cog(source: Path, path: Path) -> None:
    """One at a time, on one thread: more would add hundreds of megabytes, and little speed."""
    with _copying, gdal_settings():
        rasterio.shutil.copy(
            source,
            path,
            driver="COG",
            compress="deflate",
            level=1,
            bigtiff="if_safer",
            resampling="nearest",
        )
        _check_whole(path)


def _check_whole(path: Path) -> None:
    """GDAL reports no error when the disk fills during the last tiles of a COG."""
    size = path.stat().st_size
    with rasterio.open(path) as cog:
        for (row, column), _ in cog.block_windows(1):
            offset, length = (
                int(cog.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", bidx=cog.count) or 0)
                for item in ("OFFSET", "SIZE")
            )
            if not 0 < offset < offset + length <= size:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

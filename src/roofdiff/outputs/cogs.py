"""A run's rasters, as Cloud Optimized GeoTIFFs."""

import errno
import os
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
import rasterio
import rasterio.shutil
import shapely
from rasterio.vrt import WarpedVRT

from roofdiff._support.parallel import on_threads
from roofdiff.buildings.geopackage import opened
from roofdiff.buildings.outlines import painted
from roofdiff.buildings.polygonisation import Reader
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid
from roofdiff.imagery.access import gdal_settings
from roofdiff.inference.maps import NOT_ASSESSED
from roofdiff.inference.store import BlockStore, encode
from roofdiff.kinds import CODES
from roofdiff.outputs.style import COLOURS, NOT_ASSESSED_COLOUR
from roofdiff.runs.names import CHANGE_COLOURS

BLOCK = 2048


def write_change(
    read: Reader, layers: Path, where: str, grid: Grid, path: Path, threads: int
) -> None:
    """Write change.tif by rasterising the buildings that the SQL `where` selects."""

    def paint(window: PixelBox) -> bytes:
        missing = read(window).change[0] == NOT_ASSESSED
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
    blocks = store.as_raster(grid, "change", ["change"])
    colours = {CODES[kind]: (*colour, 255) for kind, colour in COLOURS.items()}
    colours = {0: (0, 0, 0, 0), **colours, NOT_ASSESSED: (*NOT_ASSESSED_COLOUR, 255)}
    with gdal_settings(), rasterio.open(blocks, "r+") as source:
        source.write_colormap(1, colours)
        source.update_tags(1, **{f"CLASS_{code}": kind for kind, code in CODES.items()})
    write_cog(blocks, path)
    _write_colours(colours, path.with_name(CHANGE_COLOURS))


def _write_colours(colours: dict[int, tuple[int, int, int, int]], path: Path) -> None:
    """Write the palette as a GDAL sidecar file, because a TIFF palette cannot be transparent."""
    root = Element("PAMDataset")
    table = SubElement(SubElement(root, "PAMRasterBand", band="1"), "ColorTable")
    for code in range(NOT_ASSESSED + 1):
        colour = colours.get(code, colours[0])
        SubElement(table, "Entry", {f"c{n}": str(v) for n, v in enumerate(colour, start=1)})
    ElementTree(root).write(path)


def write_cog(source: Path | WarpedVRT, path: Path) -> None:
    with gdal_settings():
        rasterio.shutil.copy(
            source,
            path,
            driver="COG",
            compress="deflate",
            level=1,
            bigtiff="if_safer",
            resampling="nearest",
        )
        _check_complete(path)


def reproject_cog(path: Path, crs: str) -> None:
    """Reproject a class raster in place. The original is left with the suffix `.source`."""
    source = path.replace(path.with_suffix(".source"))
    with gdal_settings(), rasterio.open(source) as file, WarpedVRT(file, crs=crs) as warped:
        write_cog(warped, path)


def _check_complete(path: Path) -> None:
    """Raise OSError if a COG is truncated. GDAL misses a disk that fills in the last tiles."""
    size = path.stat().st_size
    with rasterio.open(path) as cog:
        for (row, column), _ in cog.block_windows(1):
            offset, length = (
                int(cog.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", bidx=cog.count) or 0)
                for item in ("OFFSET", "SIZE")
            )
            if not 0 < offset < offset + length <= size:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

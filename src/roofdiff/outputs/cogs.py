"""change.tif: the buildings as a Cloud Optimized GeoTIFF of class codes."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
import rasterio
import shapely
from rasterio.vrt import WarpedVRT

from roofdiff._support.parallel import on_threads
from roofdiff.buildings.geopackage import opened
from roofdiff.buildings.outlines import painted
from roofdiff.buildings.polygonisation import covered_blocks
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid
from roofdiff.geo.layout import Layout
from roofdiff.inference.maps import NOT_ASSESSED
from roofdiff.kinds import CODES
from roofdiff.outputs.style import COLOURS, NOT_ASSESSED_COLOUR
from roofdiff.rasters.cog import Header, write_cog
from roofdiff.rasters.store import Block, BlockStore
from roofdiff.rasters.tiles import TILE, Bands, cut
from roofdiff.runs.names import CHANGE_COLOURS
from roofdiff.runs.predictions import Predictions

PALETTE = {
    0: (0, 0, 0, 0),
    **{CODES[kind]: (*colour, 255) for kind, colour in COLOURS.items()},
    NOT_ASSESSED: (*NOT_ASSESSED_COLOUR, 255),
}


def write_change(
    maps: Predictions, layers: Path, where: str, layout: Layout, path: Path, threads: int
) -> None:
    """Write change.tif by rasterising the buildings that the SQL `where` selects."""

    def paint(window: PixelBox) -> Bands:
        change = maps.bands("change", window)[:1]
        if change.min() == NOT_ASSESSED:
            return change
        with opened(layers, layout.output) as package:
            near, bounds = package.near(shapely.box(*window))
            found = list(package.buildings(f"{near} AND {where}", bounds))
        classes = painted([f.outline for f in found], [CODES[f.change] for f in found], window)
        np.copyto(classes, NOT_ASSESSED, where=change[0] == NOT_ASSESSED)
        return classes[None]

    _write_classes(paint, covered_blocks(layout), layout.output, path, threads)
    _write_colours(path.with_name(CHANGE_COLOURS))


def reproject_change(path: Path, layout: Layout, crs: str) -> None:
    """Reproject change.tif in place. The original is left with the suffix `.source`."""
    source = path.replace(path.with_suffix(".source"))
    with rasterio.open(source) as file, WarpedVRT(file, crs=crs) as warped:
        grid = Grid(warped.width, warped.height, warped.transform, crs)
        area = layout.output.shape_on(grid, layout.overlap.segmentize(TILE).buffer(2))
        windows = covered_blocks(replace(layout, output=grid, overlap=area))
        _write_classes(lambda window: warped.read(window=window.ranges), windows, grid, path, 1)


def _write_classes(
    read: Callable[[PixelBox], Bands], windows: list[PixelBox], grid: Grid, path: Path, threads: int
) -> None:
    def encoded(window: PixelBox) -> Block:
        return Block({"change": list(cut(read(window), window, grid.window))})

    classes = {f"CLASS_{code}": str(kind) for kind, code in CODES.items()}
    header = Header(grid, ["change"], band_tags=classes, colours=PALETTE)
    with BlockStore(path.with_suffix(".blocks")) as store:
        for window, block in zip(windows, on_threads(encoded, windows, threads), strict=True):
            store.put(window, block)
        write_cog(store, "change", header, path)
    store.path.unlink(missing_ok=True)


def _write_colours(path: Path) -> None:
    """Write the palette as a GDAL sidecar file, because a TIFF palette cannot be transparent."""
    root = Element("PAMDataset")
    table = SubElement(SubElement(root, "PAMRasterBand", band="1"), "ColorTable")
    for code in range(NOT_ASSESSED + 1):
        colour = PALETTE.get(code, PALETTE[0])
        SubElement(table, "Entry", {f"c{n}": str(v) for n, v in enumerate(colour, start=1)})
    ElementTree(root).write(path)

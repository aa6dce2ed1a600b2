"""Writing stored tiles as a Cloud Optimized GeoTIFF (COG), without decoding them.

GDAL's COG driver would decode and compress every pixel of the bounding box again. The layout is
that of https://gdal.org/en/stable/drivers/raster/cog.html, with nodata tiles left out (SPARSE_OK).
"""

import io
import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine
from rasterio.io import DatasetReader, MemoryFile
from rasterio.windows import bounds
from tifffile import TiffFile, TiffTag, TiffWriter

from roofdiff.geo.grid import Grid
from roofdiff.imagery.access import allow_missing_georeference
from roofdiff.rasters.store import BlockStore
from roofdiff.rasters.tiles import NODATA, TILE, as_tile, overview_windows

# GDAL recognises a COG by this text, which follows the TIFF signature.
LAYOUT = (
    b"LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
    b"BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n "
)
FIRST_PRIVATE_TAG = 32768  # GeoTIFF's and GDAL's tags have codes from this one
MAX_CLASSIC_BYTES = 2**31  # before compression; a larger raster is written as BigTIFF

Colours = Mapping[int, tuple[int, int, int, int]]


@dataclass(frozen=True)
class Header:
    """All that a raster file holds besides its pixels."""

    grid: Grid
    bands: Sequence[str]  # their descriptions
    scale: float = 1
    tags: Mapping[str, str] = field(default_factory=dict)
    band_tags: Mapping[str, str] = field(default_factory=dict)  # of the first band
    colours: Colours | None = None


def write_cog(store: BlockStore, raster: str, header: Header, path: Path) -> None:
    """Write one of the store's rasters."""
    shapes = _write_directories(header, path)
    offsets, sizes = ([np.zeros(shape, np.int64) for shape in shapes] for _ in range(2))
    with path.open("ab") as file:
        for level in reversed(range(len(shapes))):
            for row in range(shapes[level][0]):
                for column, pieces in store.tiles(raster, level, row):
                    tile = as_tile(pieces, len(header.bands))
                    file.write(struct.pack("<I", len(tile)))
                    offsets[level][row, column], sizes[level][row, column] = file.tell(), len(tile)
                    file.write(tile + tile[-4:])
    with TiffFile(path, mode="r+") as tiff:
        for level, page in enumerate(tiff.pages):
            tags = page.aspage().tags
            tags["TileOffsets"].overwrite(offsets[level].ravel().tolist())
            tags["TileByteCounts"].overwrite(sizes[level].ravel().tolist())


def stored_area(file: DatasetReader) -> shapely.Geometry:
    """Return the tiles that a GeoTIFF stores, as a shape in its pixels. The rest is nodata."""
    tiles = [
        shapely.box(*bounds(tile, Affine.identity()))
        for (row, column), tile in file.block_windows(1)
        if file.get_tag_item(f"BLOCK_OFFSET_{column}_{row}", "TIFF", 1)
    ]
    return shapely.coverage_union_all(tiles)


def _write_directories(header: Header, path: Path) -> list[tuple[int, int]]:
    """Write a COG whose tiles are all absent, and return each level's rows and columns of them."""
    whole, count, shapes = header.grid.window, len(header.bands), []
    tags, palette = _as_gdal_writes(header)
    with TiffWriter(path, bigtiff=whole.area * count > MAX_CLASSIC_BYTES, byteorder="<") as tiff:
        tiff.filehandle.write(b"GDAL_STRUCTURAL_METADATA_SIZE=%06d bytes\n" % len(LAYOUT) + LAYOUT)
        for level, extent in enumerate(overview_windows(whole)):
            rows, columns = (math.ceil(side / TILE) for side in extent.shape)
            shapes.append((rows, columns))
            tiff.write(
                repeat(b"", rows * columns),
                shape=extent.shape if count == 1 else (*extent.shape, count),
                dtype=np.uint8,
                tile=(TILE, TILE),
                compression="zlib",
                photometric="palette" if header.colours else "minisblack",
                planarconfig=None if count == 1 else "contig",
                colormap=palette,
                subfiletype=int(level > 0),
                extratags=[tag for name, tag in tags.items() if not level or name == "GDAL_NODATA"],
                metadata=None,
                software=False,
            )
    return shapes


def _as_gdal_writes(header: Header) -> tuple[dict[str, Any], Any]:
    """Return the TIFF tags and any palette, from a file of one pixel that GDAL makes."""
    grid, count = header.grid, len(header.bands)
    transform = None if grid.transform.is_identity else grid.for_gis().transform
    allow_missing_georeference()
    with MemoryFile() as memory:
        with memory.open(
            "GTiff", 1, 1, count, grid.crs, transform, "uint8", NODATA, endianness="little"
        ) as file:
            file.descriptions, file.scales = header.bands, [header.scale] * count
            file.update_tags(**header.tags)
            file.update_tags(1, **header.band_tags)
            if header.colours:
                file.write_colormap(1, header.colours)
        with TiffFile(io.BytesIO(memory.read())) as tiff:
            page = tiff.pages.first
            tags = {tag.name: _copied(tag) for tag in page.tags if tag.code >= FIRST_PRIVATE_TAG}
            return tags, page.colormap


def _copied(tag: TiffTag) -> tuple[Any, ...]:
    # `tag.astuple` would pad text with null bytes, of which GDAL warns.
    value = tag.value.encode() if isinstance(tag.value, str) else tag.value
    return tag.code, tag.dtype, tag.count, value, True

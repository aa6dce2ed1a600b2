"""Finished blocks on disk, so that a run can resume and memory stays near-constant."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
from numpy.typing import NDArray
from rasterio.io import MemoryFile

from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid
from roofdiff.imagery.access import allow_missing_georeference, read_file
from roofdiff.inference.maps import NOT_ASSESSED, Percent


def stacked(percent: Percent) -> NDArray[np.uint8]:
    """Return the bands that a run stores: change first, then any roofs."""
    return np.concatenate(list(percent.named().values()))


def encode(bands: NDArray[np.uint8] | None, preview: str = "") -> bytes:
    """Return a block as TIFF bytes, or b"" if it was not analysed."""
    if bands is None:
        return b""
    count, height, width = bands.shape
    allow_missing_georeference()
    layout = {"compress": "zstd", "zstd_level": 1, "interleave": "band", "tiled": True}
    layout["sparse_ok"] = True  # a tile of zeros, as most are, is neither stored nor decoded
    with MemoryFile() as memory:
        with memory.open("GTiff", width, height, count, dtype="uint8", **layout) as block:
            block.write(bands)
            block.update_tags(PREVIEW=preview)
        return bytes(memory.read())


@dataclass(frozen=True)
class BlockStore:
    """One file per block, named after its window and written atomically."""

    folder: Path

    def __contains__(self, window: PixelBox) -> bool:
        return self._path(window).exists()

    def put(self, window: PixelBox, encoded: bytes) -> None:
        self.folder.mkdir(exist_ok=True)
        partial = self.folder / "partial"
        with partial.open("wb") as file:
            file.write(encoded)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self._path(window))

    def assessed(self) -> list[Path]:
        """Return the files of the blocks that hold any analysed pixel."""
        return [path for path in sorted(self.folder.glob("*.tif")) if path.stat().st_size]

    def previews(self) -> Iterator[tuple[PixelBox, str]]:
        for path in self.assessed():
            yield _window(path), read_file(path, lambda file: file.tags().get("PREVIEW", ""))

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def as_raster(self, grid: Grid, name: str, bands: Sequence[str], skipped: int = 0) -> Path:
        """Write a VRT of all blocks and return its path. `bands` names those after `skipped`."""
        root = Element("VRTDataset", rasterXSize=str(grid.width), rasterYSize=str(grid.height))
        if grid.crs:
            SubElement(root, "SRS").text = grid.crs
        if not grid.transform.is_identity:
            SubElement(root, "GeoTransform").text = ",".join(
                map(str, grid.for_gis().transform.to_gdal())
            )
        blocks = self.assessed()
        for index, title in enumerate(bands, start=1):
            band = SubElement(root, "VRTRasterBand", dataType="Byte", band=str(index))
            SubElement(band, "Description").text = title
            SubElement(band, "NoDataValue").text = str(NOT_ASSESSED)
            band.extend(_source(path, skipped + index) for path in blocks)
        ElementTree(root).write(raster := self.folder / f"{name}.vrt", encoding="utf-8")
        return raster

    def _path(self, window: PixelBox) -> Path:
        return self.folder / f"{'_'.join(map(str, window))}.tif"


def _window(path: Path) -> PixelBox:
    return PixelBox(*map(int, path.stem.split("_")))


def _source(path: Path, band: int) -> Element:
    window = _window(path)
    size = {"xSize": str(window.shape[1]), "ySize": str(window.shape[0])}
    source = Element("SimpleSource")
    SubElement(source, "SourceFilename", relativeToVRT="1").text = path.name
    SubElement(source, "SourceBand").text = str(band)
    SubElement(source, "SrcRect", size, xOff="0", yOff="0")
    SubElement(source, "DstRect", size, xOff=str(window.left), yOff=str(window.top))
    return source

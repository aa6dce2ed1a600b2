import errno
import os
import struct

import numpy as np
import pytest
import rasterio
import tifffile
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import CRS
from support import ORIGIN, classes, dates, save

from roofdiff import RoofdiffError, export
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid
from roofdiff.outputs import cogs
from roofdiff.rasters import cog
from roofdiff.rasters.store import Block, BlockStore
from roofdiff.rasters.tiles import NODATA, cut

LOCAL_CRS = CRS(CRS("+proj=tmerc +lon_0=15.5").to_wkt().replace("unknown", "Křovák", 1)).to_wkt()
SIDES = st.sampled_from([1, 2, 511, 512, 513, 1024, 1027, 2051])


def written(folder, bands, block_size, **header):
    """Write the bands through a store, and check that the store reads them back."""
    count, height, width = bands.shape
    grid = Grid(width, height, ORIGIN, LOCAL_CRS)
    with BlockStore(folder / "blocks") as store:
        for window in grid.window.blocks(block_size):
            pieces = cut(bands[:, *window.within(grid.window)], window, grid.window)
            store.put(window, Block({"maps": list(pieces)}))
        part = PixelBox(width // 3, height // 2, width, height)
        assert np.array_equal(store.read("maps", count, part), bands[:, *part.within(grid.window)])
        names = ["new", "demolished"][:count]
        cog.write_cog(store, "maps", cog.Header(grid, names, **header), folder / "maps.tif")
    return folder / "maps.tif"


def patchy(count, height, width):
    bands = np.zeros((count, height, width), np.uint8)
    noisy = bands[:, height // 2 :, width // 2 :]
    noisy[:] = np.random.default_rng(0).integers(100, size=noisy.shape)
    bands[:, : height // 3, : width // 3] = NODATA
    return bands


@settings(max_examples=25)
@given(st.integers(1, 2), SIDES, SIDES, st.sampled_from([96, 333, 1024]))
def test_gdal_reads_every_pixel_and_overview(tmp_path_factory, count, height, width, block_size):
    bands = patchy(count, height, width)
    path = written(tmp_path_factory.mktemp("cog"), bands, block_size)
    with rasterio.open(path) as file:
        assert np.array_equal(file.read(), bands)
        levels = len(file.overviews(1))
    assert max(height, width) // 2**levels <= 512
    for level in range(levels):
        step = 2 ** (level + 1)
        y, x = (min(step // 2 - 1, side - 1) for side in (height, width))
        with rasterio.open(path, overview_level=level) as file:
            expected = bands[:, y::step, x::step][:, : file.height, : file.width]
            assert np.array_equal(file.read(), expected)


@pytest.mark.parametrize("limit", [0, 2**31], ids=["BigTIFF", "classic"])
def test_the_file_has_the_layout_and_metadata_of_a_cog(tmp_path, monkeypatch, caplog, limit):
    monkeypatch.setattr(cog, "MAX_CLASSIC_BYTES", limit)
    path = written(tmp_path, patchy(2, 1600, 2100), 1024, scale=0.01, tags={"RUN": "7"})
    with rasterio.open(path) as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (file.transform, file.nodata, file.scales) == (ORIGIN, NODATA, (0.01, 0.01))
        assert (file.descriptions, file.tags()["RUN"]) == (("new", "demolished"), "7")
        assert CRS(file.crs.to_wkt()).name == "Křovák"
    assert not caplog.records
    with tifffile.TiffFile(path) as tiff:
        pages, data = list(tiff.pages), path.read_bytes()
        assert tiff.is_bigtiff == (limit == 0)
    assert pages[0].dataoffsets[0] == 0  # a tile of nodata is left out
    tiles = [
        t for p in pages[::-1] for t in zip(p.dataoffsets, p.databytecounts, strict=True) if t[1]
    ]
    assert tiles == sorted(tiles) and tiles[0][0] > max(page.offset for page in pages)
    for start, size in tiles:
        assert data[start - 4 : start] == struct.pack("<I", size)
        assert data[start + size : start + size + 4] == data[start + size - 4 : start + size]


def test_a_cog_that_a_full_disk_cut_short_is_not_published(detect, pair, tmp_path, monkeypatch):
    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(cog, "as_tile", fill_the_disk)
    with pytest.raises(RoofdiffError, match="No space left"):
        detect(*pair, tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == [".unfinished"]


@pytest.mark.parametrize("crs", [None, "EPSG:2277"])
def test_an_export_of_scattered_tiles_skips_the_gaps(detect, tmp_path, monkeypatch, crs):
    for date, image in enumerate(dates()):
        (tmp_path / str(date)).mkdir()
        for shift in 0, 6000:
            save(tmp_path / f"{date}/{shift}.tif", image, ORIGIN @ Affine.translation(shift, shift))
    run, windows = detect(tmp_path / "0", tmp_path / "1", register=False), []
    monkeypatch.setattr(cogs, "cut", lambda *given: windows.append(given[1]) or cut(*given))
    export(run.folder, tmp_path / "export", crs=crs)
    with rasterio.open(tmp_path / "export/change.tif") as file:
        counts = np.bincount(file.read(1).ravel())[:3]
    assert counts == pytest.approx(2 * np.bincount(classes().ravel()), rel=0.05 if crs else 0)
    assert len(windows) <= 12  # of 49 for each pass over the bounding box

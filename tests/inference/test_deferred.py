from collections import Counter

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.enums import Resampling
from support import ORIGIN, built, ground, save, with_prescreen

from roofdiff.imagery import contrast
from roofdiff.imagery.bands import Bands
from roofdiff.imagery.scene import Scene
from roofdiff.outputs import tally


@pytest.fixture
def decoded(monkeypatch):
    """The width of the file or overview, and the pixels returned, for each read."""
    reads, read = [], Bands.read

    def watched(bands, dataset, window, reduction=1):
        reads.append((dataset.width // reduction, window.area))
        return read(bands, dataset, window, reduction)

    monkeypatch.setattr(Bands, "read", watched)
    monkeypatch.setattr(contrast, "MAX_SAMPLES", 1)
    monkeypatch.setattr(tally, "N_LARGEST", 0)  # the report's close-ups are at full resolution
    return reads


def with_overviews(path, image):
    with rasterio.open(save(path, image, tiled=True), "r+") as file:
        file.build_overviews([2, 4], Resampling.nearest)
    return path


@pytest.mark.parametrize("hole", [False, True])
def test_with_overviews_only_candidates_are_read_in_full(detect, toy, tmp_path, decoded, hole):
    before = ground((1024, 1024))
    after = built(before, [(8, 8, 20, 20), (500, 310, 24, 32), (990, 980, 24, 34)])
    if hole:
        after[600:700, 601:700] = 0
    options = {"model": with_prescreen(toy, tmp_path), "register": False, "block_size": 256}
    plain = detect(save(tmp_path / "0.tif", before), save(tmp_path / "1.tif", after), **options)
    decoded.clear()
    paths = with_overviews(tmp_path / "2.tif", before), with_overviews(tmp_path / "3.tif", after)
    found = detect(*paths, **options).raster()
    assert np.array_equal(found, plain.raster())
    assert (found == 1).sum() > 1900 and (found == 255).any() == hole
    in_full = sum(area for width, area in decoded if width == 1024)
    assert hole or in_full < 0.3 * 2 * 1024**2


JPEG = {"compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 95, "tiled": True}
FINE = ORIGIN @ Affine.scale(0.25)


def test_fine_jpeg_is_decoded_at_a_fraction_of_its_size(detect, toy, tmp_path, decoded):
    before = ground((512, 512))
    images = before, built(before, [(300, 200, 24, 32)])
    paths = [
        save(tmp_path / f"{i}.tif", image.repeat(4, 0).repeat(4, 1), FINE, **JPEG)
        for i, image in enumerate(images)
    ]
    found = detect(*paths, model=with_prescreen(toy, tmp_path), register=False).raster()
    assert (found == 1).sum() == 24 * 32
    areas = Counter()
    for width, area in decoded:
        areas[width] += area
    assert areas[256] >= 2 * 256**2 and areas[512] < 0.3 * 2 * 512**2 and not areas[1024]


def test_scaled_jpeg_is_averaged_while_the_caller_has_a_dataset_open(tmp_path):
    stripes = np.full((512, 512, 3), 40, np.uint8)
    stripes[:, ::2] = 200
    with rasterio.open(path := save(tmp_path / "stripes.tif", stripes, FINE, **JPEG)):
        scene = Scene.open(path)
        grid = scene.grid.resized(1 / 4)
        picture = scene.on(grid).read(grid.window).rgb
    assert np.abs(picture - 120.0).max() < 20  # picked pixels would be 80 levels off

"""Missing pixels are not assessed, and invent no buildings."""

import numpy as np
import pyogrio.raw
import pytest
import shapely
from affine import Affine
from pyproj import Transformer
from support import ORIGIN, UTM, built, classes, dates, ground, save, save_tiles

from roofdiff import RoofdiffError

ROWS, COLUMNS = np.indices((256, 320))
GAP = COLUMNS + ROWS / 4 > 205  # over a standing house, and a new one


def blanked(image, value):
    return np.where(GAP[..., None], value, image).astype(image.dtype)


GAPS = {
    "nodata": lambda path, image: save(path, blanked(image, 7), nodata=7),
    "alpha": lambda path, image: save(path, np.dstack([image, ~GAP * np.uint8(255)])),
    "mask": lambda path, image: save(path, image, then=lambda file: file.write_mask(~GAP)),
    "nan": lambda path, image: save(path, blanked(image.astype(np.float32), np.nan)),
    "untagged fill": lambda path, image: save(path, blanked(image.astype(np.int16), -9999)),
    "black collar": lambda path, image: save(path, blanked(image, 0)),
    "white collar": lambda path, image: save(path, blanked(image, 255)),
    "16-bit collar": lambda path, image: save(path, blanked(image.astype(np.uint16) * 8, 0)),
    "collar of 3": lambda path, image: save(path, blanked(image, 3)),
    "grey collar": lambda path, image: save(path, blanked(image, 128)),
    "collar of 253": lambda path, image: save(path, blanked(image, 253)),
    "12-bit collar": lambda path, image: save(path, blanked(image.astype(np.uint16) * 8, 4095)),
    "white nodata": lambda path, image: save(path, blanked(image, 255), nodata=255),
    "colour key": lambda path, image: save(
        path,
        blanked(image, (9, 200, 9)),
        then=lambda file: file.update_tags(NODATA_VALUES="9 200 9"),
    ),
    "jpeg collar": lambda path, image: save(path, blanked(image, 0), compress="jpeg"),
}


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("date", [0, 1])
def test_a_gap_on_either_date_is_not_assessed(detect, pair, tmp_path, gap, date):
    sources = list(pair)
    sources[date] = GAPS[gap](tmp_path / "gap.tif", dates()[date])
    run = detect(*sources)
    missing = run.raster() == 255
    assert missing[GAP].mean() > 0.999
    assert not missing[COLUMNS + ROWS / 4 < 196].any()
    assert np.array_equal(run.raster("probability.tif") == 255, [missing] * 2)
    assert run.record["counts"] == {"new": 2, "demolished": 1, "changed": 0}
    assert shapely.area(run.layer("assessed")["geometry"]).sum() == (~missing).sum() / 4


def test_a_pixel_is_nodata_only_when_every_band_is(detect, pair, tmp_path):
    after = dates()[1]
    after[classes() == 1, 2] = 0
    assert np.array_equal(
        detect(pair[0], save(tmp_path / "a.tif", after, nodata=0)).raster(), classes()
    )


def test_black_shadows_and_white_roofs_stay_valid(detect, tmp_path):
    image = built(ground((512, 512)), [(100, 100, 60, 60), (0, 300, 20, 30)], 0)
    path = save(tmp_path / "a.tif", built(image, [(250, 150, 150, 300), (100, 480, 50, 32)], 255))
    assert not detect(path, path).raster().any()


@pytest.mark.parametrize("block_size", [128, 1024])
def test_a_large_black_hole_in_a_mosaic_is_missing(detect, tmp_path, block_size):
    land = ground((512, 512))
    hole = save(tmp_path / "b.tif", built(land, [(120, 120, 256, 256)], 0))
    missing = detect(save(tmp_path / "a.tif", land), hole, block_size=block_size).raster() == 255
    assert missing[120:376, 120:376].all()
    assert missing.sum() < 262**2


def test_a_missing_tile_is_not_assessed(detect, pair, tmp_path):
    after = save_tiles(tmp_path / "tiles", dates()[1], 100, skip=[(0, 200)])
    assert np.array_equal(
        detect(pair[0], after).raster(), built(classes(), [(0, 200, 100, 100)], 255)
    )


def test_the_collar_of_one_tile_does_not_hide_another(detect, pair, tmp_path):
    after = dates()[1]
    save(tmp_path / "tiles" / "1.tif", blanked(after, 0))
    save(tmp_path / "tiles" / "2.tif", built(after, [(0, 0, 256, 100)], 0))
    assert np.array_equal(detect(pair[0], tmp_path / "tiles").raster(), classes())


def test_the_grid_covers_the_overlap(detect, pair, tmp_path):
    corner = ORIGIN @ Affine.translation(30, 20)
    run = detect(save(tmp_path / "a.tif", dates()[0][20:230, 30:200], corner), pair[1])
    assert run.profile()["transform"] == corner
    assert np.array_equal(run.raster(), classes()[20:230, 30:200])


def save_aoi(path, pixels, crs):
    move = Transformer.from_crs(UTM, crs, always_xy=True).transform
    shape = shapely.Polygon([move(*ORIGIN @ point) for point in pixels])
    pyogrio.raw.write(path, np.array([shape.wkb], object), [], [], geometry_type="Polygon", crs=crs)
    return path


@pytest.mark.parametrize(
    ("name", "crs"), [("a.geojson", "EPSG:4326"), ("a.shp", "EPSG:2277"), ("a.gpkg", UTM)]
)
def test_an_area_of_interest_limits_the_work(detect, pair, tmp_path, name, crs):
    run = detect(*pair, aoi=save_aoi(tmp_path / name, [(10, 10), (310, 10), (10, 210)], crs))
    assert run.record["counts"] == {"new": 2, "demolished": 0, "changed": 0}
    assert run.record["areas_m2"]["assessed"] == pytest.approx(150 * 100 / 2, rel=0.01)
    assert run.record["blocks_computed"] < 6


def test_a_useless_area_of_interest_is_refused(detect, pair, tmp_path):
    elsewhere = save_aoi(tmp_path / "a.gpkg", [(900, 0), (990, 0), (900, 90)], UTM)
    with pytest.raises(RoofdiffError, match="outside the overlap"):
        detect(*pair, aoi=elsewhere)
    with pytest.raises(RoofdiffError, match="cannot be read as a layer"):
        detect(*pair, aoi=pair[0])


@pytest.mark.parametrize("offset", [0.5, 0.2])
def test_tiles_off_the_grid_leave_no_gap_between_them(detect, tmp_path, offset):
    before = save_tiles(tmp_path / "tiles", dates()[0], 90)
    after = save(tmp_path / "a.tif", dates()[1], ORIGIN @ Affine.translation(offset, offset))
    assert (detect(before, after).raster()[:-1, :-1] != 255).all()


@pytest.mark.parametrize("level", [0, 255])
def test_small_enclosed_patches_of_the_nodata_value_are_clipped_pixels(
    detect, pair, tmp_path, level
):
    after = save(
        tmp_path / "a.tif",
        built(dates()[1], [(44, 54, 4, 4), (150, 20, 12 + level // 5, 40)], level),
        nodata=level,
    )
    assert (detect(pair[0], after).raster() != 255).all()


@pytest.mark.parametrize("colour", [0, 128, (30, 90, 200)])
def test_a_flat_hole_of_90_metres_is_missing(detect, tmp_path, colour):
    land = built(ground((512, 512)), [(200, 200, 24, 32)])
    hole = save(tmp_path / "b.tif", built(land, [(150, 150, 180, 180)], colour))
    run = detect(save(tmp_path / "a.tif", land), hole)
    assert set(np.unique(run.raster())) == {0, 255}
    assert (run.raster()[150:330, 150:330] == 255).all()


def test_a_mask_holds_where_the_overviews_lack_it(detect, pair, tmp_path):
    large, hidden = (a.repeat(4, 0).repeat(4, 1) for a in (dates()[1], GAP))
    place, small = ORIGIN @ Affine.scale(0.25), save(tmp_path / "small.tif", dates()[1])
    path = save(tmp_path / "a.tif", large, place, then=lambda file: file.write_mask(~hidden))
    small.rename(f"{path}.ovr")
    assert (detect(pair[0], path).raster()[GAP] == 255).mean() > 0.999


@pytest.mark.parametrize(("nodata", "width"), [(None, 300), (255, 60), (255, 200)])
def test_an_overexposed_roof_that_the_edge_cuts_is_no_collar(detect, tmp_path, nodata, width):
    image = built(ground((512, 512)), [(0, 100, 120, width)], 255)
    path = save(tmp_path / "a.tif", image, nodata=nodata)
    assert not detect(path, path).raster().any()

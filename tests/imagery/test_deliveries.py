"""Deliveries that hold more than the picture, or hold it in a form of their own."""

import shutil
import struct
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio.shutil
from affine import Affine
from support import ORIGIN, classes, dates, ground, save, save_plain, save_tiles

from roofdiff import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid
from roofdiff.imagery.pixels import shrunk
from roofdiff.imagery.scene import Scene

BEFORE, AFTER = dates()
FEET = 'LOCAL_CS["site",UNIT["foot",0.3048],AXIS["X",EAST],AXIS["Y",NORTH]]'


def picture(source):
    scene = Scene.open(source)
    return scene.on(scene.grid).read(scene.grid.window).rgb.astype(int)


def drone_project(folder):
    save(folder / "odm_dem" / "dtm.tif", AFTER[..., 1] / np.float32(7))
    save_plain(folder / "images" / "DJI_0001.JPG", ground(seed=1))
    save(folder / "odm_orthophoto" / "odm_orthophoto.tif", AFTER)
    return "DJI_0001.JPG", "dtm.tif"


def satellite_order(folder):
    save(folder / "id-clouds.tif", 0 * AFTER[..., 0])
    save(folder / "id-eight.tif", AFTER[..., [0, 1] * 4])
    save(folder / "id-ms.tif", AFTER[::4, ::4].astype(np.uint16), ORIGIN @ Affine.scale(4))
    save(folder / "id-pan.tif", AFTER[..., 1].astype(np.uint16))
    save(folder / "id-visual.tif", AFTER)
    return "id-clouds.tif", "id-eight.tif", "id-ms.tif", "id-pan.tif"


def tiles_with_indexes(folder):
    save(folder / "-index.tif", AFTER[::20, ::20], ORIGIN @ Affine.scale(20))
    save(
        folder / "-1m.tif", shrunk(AFTER, (160, 128)) // 2, ORIGIN @ Affine.scale(2)
    )  # would only fill gaps
    save_tiles(folder, AFTER, 100)
    return ("-index.tif",)


@pytest.mark.parametrize("deliver", [drone_project, satellite_order, tiles_with_indexes])
def test_the_colour_imagery_is_used_and_the_rest_is_named(detect, pair, tmp_path, deliver):
    left_out = deliver(tmp_path / "delivery")
    run = detect(pair[0], tmp_path / "delivery")
    assert np.array_equal(run.raster(), classes())
    assert all(name in " ".join(run.record["notes"]) for name in left_out)


def test_a_grey_picture_is_told_from_masks_and_heights(tmp_path):
    save(tmp_path / "clouds.tif", classes())
    save(tmp_path / "heights.tif", BEFORE[..., 0] / np.float32(7))
    save(tmp_path / "pan.tif", AFTER[..., 1])
    assert np.array_equal(picture(tmp_path)[..., 0], AFTER[..., 1])


@pytest.mark.parametrize("other", [np.uint16(256), np.float32(1 / 255)])
def test_each_kind_of_tile_gets_its_own_stretch(detect, pair, tmp_path, other):
    save(tmp_path / "t" / "1.tif", AFTER[:, :160] * np.uint16(8))
    save(tmp_path / "t" / "2.tif", AFTER[:, 160:] * other, ORIGIN @ Affine.translation(160, 0))
    assert np.array_equal(detect(pair[0], tmp_path / "t").raster(), classes())


def test_neither_glint_nor_haze_moves_the_stretch(tmp_path):
    values = AFTER * np.uint16(8)
    clean = picture(save(tmp_path / "clean.tif", values))
    hazy = (values * (1, 0.95, 0.9) + np.array([100, 300, 900])) / np.float32(1e4)
    assert np.abs(picture(save(tmp_path / "hazy.tif", hazy)) - clean).max() <= 1
    glint = np.random.default_rng(0).random(values.shape[:2]) < 0.01
    values[glint] = 30_000
    assert np.abs(picture(save(tmp_path / "glint.tif", values)) - clean)[~glint].max() <= 2


@pytest.mark.parametrize(("order", "said"), [([0, 1, 2, 1], "red, gr"), ([2, 1, 0, 1], "blue, gr")])
def test_the_order_of_four_unnamed_bands_is_told_by_their_values(tmp_path, order, said):
    earthy = (ground() * np.array([8, 7, 6])).astype(np.uint16)
    path = save(tmp_path / "four.tif", earthy[..., order])
    assert np.array_equal(picture(path), picture(save(tmp_path / "three.tif", earthy)))
    assert f"taken to be {said}" in Scene.open(path).notes[0]


def test_a_photograph_is_turned_as_a_viewer_turns_it(tmp_path):
    stored = cv2.imencode(".jpg", np.rot90(AFTER)[..., ::-1])[1].tobytes()
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x112, 3, 1, 6, 0)
    segment = b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif
    (path := tmp_path / "a.jpg").write_bytes(stored[:2] + segment + stored[2:])
    assert np.abs(picture(path) - AFTER).mean() < 2


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_grey_tiff_whose_zero_is_white_is_not_a_negative(tmp_path, dtype):
    grey = AFTER[..., 1].astype(dtype)
    negative = save(tmp_path / "a.tif", ~grey, photometric="miniswhite")
    assert np.array_equal(picture(negative), picture(save(tmp_path / "b.tif", grey)))


def test_a_site_system_in_feet_gives_square_metres(detect, tmp_path):
    place = Affine(0.5 / 0.3048, 0, 5000, 0, -0.5 / 0.3048, 9000)
    paths = [save(tmp_path / f"{i}.tif", image, place, FEET) for i, image in enumerate(dates())]
    assert detect(*paths).layer()["area_m2"] == pytest.approx([192] * 4)


def zipped(path, image, clutter=False):
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(save(path.with_name("inner.tif"), image), "county/a.tif")
        if clutter:
            archive.writestr("__MACOSX/county/._a.tif", "not an image")
    return path


@pytest.mark.parametrize("clutter", [False, True])
def test_an_image_in_a_zip_is_read(detect, pair, tmp_path, clutter):
    archive = zipped(tmp_path / "a.zip", AFTER, clutter)
    for source in (archive, f"/vsizip/{archive}/county/a.tif", tmp_path / "*.zip"):
        assert np.array_equal(detect(pair[0], source).raster(), classes())


def test_the_tables_of_a_geopackage_are_listed_and_chosen(detect, pair, tmp_path):
    path = tmp_path / "years.gpkg"
    for year, image in zip((2019, 2024), pair, strict=True):
        options = {"RASTER_TABLE": f"Y{year}", "APPEND_SUBDATASET": "YES", "TILE_FORMAT": "PNG"}
        rasterio.shutil.copy(image, path, driver="GPKG", **options)
    with pytest.raises(RoofdiffError, match=r"several images: Y2019, Y2024.*\|layername=Y2019"):
        detect(path, path)
    run = detect(f"{path}|layername=Y2019", f"{path}|layername=Y2024")
    assert np.array_equal(run.raster(), classes())


@pytest.mark.parametrize("inside", [".", "changes"])
def test_results_are_never_input(detect, pair, tmp_path, inside):
    tiles = save_tiles(tmp_path / "2024" / "tiles", AFTER, 200).parent
    detect(pair[0], tiles, tiles / inside)
    again = detect(pair[0], tiles, tiles / inside, overwrite=True)
    assert (again.record["inputs"]["after"]["files"], again.record["blocks_computed"]) == (4, 0)


def test_files_that_only_look_alike_share_no_blocks(detect, pair, tmp_path):
    paths = []
    for folder, image in zip("ab", dates(), strict=True):
        paths.append(save(tmp_path / folder / "ortho.tif", image))
        shutil.copystat(pair[0], paths[-1])
    swapped = detect(*paths[::-1], detect(*paths).folder, overwrite=True)
    assert np.array_equal(swapped.raster(), np.array([0, 2, 1])[classes()])


def test_a_replaced_zip_behind_a_vrt_is_noticed(detect, pair, tmp_path):
    archive, vrt = zipped(tmp_path / "a.zip", AFTER), tmp_path / "a.vrt"
    rasterio.shutil.copy(f"/vsizip/{archive}/county/a.tif", vrt, driver="VRT")
    run = detect(pair[0], vrt)
    assert detect(pair[0], vrt, run.folder, overwrite=True).record["blocks_computed"] == 0
    zipped(archive, BEFORE)
    assert not detect(pair[0], vrt, run.folder, overwrite=True).raster().any()


def test_close_ups_of_a_mosaic_share_one_index_of_its_tiles(tmp_path, monkeypatch):
    tiles, whole = (
        Scene.open(save_tiles(tmp_path / "tiles", AFTER, 64), threads=2),
        Scene.open(save(tmp_path / "whole.tif", AFTER)),
    )
    placed, outline_on = [], Grid.outline_on
    monkeypatch.setattr(
        Grid, "outline_on", lambda *grids: placed.append(grids) or outline_on(*grids)
    )
    for box in (PixelBox(0, 0, 80, 80), PixelBox(100, 40, 260, 200), PixelBox(190, 126, 320, 256)):
        grid = whole.grid.cropped(box).resized(0.5)
        ours, theirs = (scene.on(grid).read(grid.window) for scene in (tiles, whole))
        assert ours.valid.all()
        assert np.array_equal(ours.rgb, theirs.rgb)
    assert len(placed) == len(tiles.tiles) + 1


def test_tiles_at_any_depth_win_over_a_preview(detect, pair, tmp_path):
    folder = tmp_path / "delivery"
    save_tiles(folder / "tiles" / "north", AFTER, 200)
    save_plain(folder / "preview.jpg", BEFORE)
    (folder / "tiles" / "index.csv").write_text("1,1,5\n2,1,5\n7,3,5\n")
    run = detect(pair[0], folder)
    assert np.array_equal(run.raster(), classes())
    assert "Left out (no georeference): preview.jpg." in run.record["notes"]


def test_gdal_decides_which_files_are_tiles(tmp_path):
    west = save(tmp_path / "west.data", AFTER[:, :160], driver="GTiff")
    save(tmp_path / "east.bsq", AFTER[:, 160:], ORIGIN @ Affine.translation(160, 0), driver="ENVI")
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(west, "r+") as file:
        file.build_overviews([2])
    rasterio.shutil.copy(west, tmp_path / "west.vrt", driver="VRT")
    scene = Scene.open(tmp_path)
    assert [Path(tile.location).name for tile in scene.tiles] == ["east.bsq", "west.data"]
    assert scene.notes == ()
    (tmp_path / "north.data").write_bytes(b"")
    with pytest.raises(RoofdiffError, match=r"north\.data: not an image"):
        Scene.open(tmp_path)


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (50, 1), (0, 2)])
def test_two_years_in_one_folder_are_listed(tmp_path, shift, scale):
    save_tiles(tmp_path / "2022", AFTER, 100)
    for row, column in np.ndindex(3, 3):
        place = Affine.translation(100 * column - shift, 100 * row - shift) @ Affine.scale(scale)
        save(tmp_path / f"2018_{row}{column}.tif", ground((100 // scale,) * 2, row), ORIGIN @ place)
    with pytest.raises(RoofdiffError, match="different images of the same area") as refusal:
        Scene.open(tmp_path)
    assert "2018_" in refusal.value.cause
    assert "2022" in refusal.value.cause


def test_copies_and_the_margins_of_neighbours_are_no_second_year(tmp_path):
    save(tmp_path / "a.tif", AFTER)
    save(tmp_path / "copy.tif", AFTER, compress="jpeg")
    save(tmp_path / "east.tif", ground(seed=1), ORIGIN @ Affine.translation(260, 0))
    assert len(Scene.open(tmp_path).tiles) == 3


def earthy(blue=6):
    return (ground() * np.array([8, 7, blue])).astype(np.uint16)[..., [0, 1, 2, 1]]


def test_the_sea_does_not_make_red_look_blue(tmp_path):
    coast = earthy()
    coast[:128] = np.array([200, 500, 900, 100]) + coast[:128] // 50
    assert Scene.open(save(tmp_path / "a.tif", coast)).main.bands.rgb == (1, 2, 3)


def test_two_images_of_one_layout_get_one_band_order(detect, tmp_path):
    paths = save(tmp_path / "a.tif", earthy()), save(tmp_path / "b.tif", earthy(blue=8.8))
    assert Scene.open(paths[1]).main.bands.rgb == (3, 2, 1)
    record = detect(*paths).record
    assert [image["rgb_bands"] for image in record["inputs"].values()] == [[1, 2, 3]] * 2
    assert "blue, green, red" not in str(record["notes"])


def band_tags(file):
    for band, name in enumerate(("blue", "green", "red", "nir"), start=1):
        file.update_tags(band, long_name=name)


@pytest.mark.parametrize(
    "name", [band_tags, lambda file: file.update_tags(long_name=("blue", "green", "red", "nir"))]
)
def test_stated_names_win_over_pixel_values(tmp_path, name):
    bands = Scene.open(save(tmp_path / "a.tif", earthy(), then=name)).main.bands
    assert (bands.rgb, bands.chosen_by) == ((3, 2, 1), "band names")


def test_an_option_that_is_not_understood_is_an_error(pair):
    with pytest.raises(RoofdiffError, match=r"\|year.* is not understood"):
        Scene.open(f"{pair[0]}|year=2019")

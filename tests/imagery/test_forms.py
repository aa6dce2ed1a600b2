"""However the later date was saved, the same buildings come out in the same places."""

import cv2
import numpy as np
import pytest
import rasterio.shutil
import shapely
from affine import Affine
from pyproj import CRS, Transformer
from rasterio.enums import ColorInterp, Resampling
from support import (
    DEMOLISHED,
    NEW,
    ORIGIN,
    UTM,
    classes,
    dates,
    save,
    save_plain,
    save_tiles,
    save_warped,
)

from roofdiff.imagery.scene import Scene

FEET = "EPSG:2277"


def named(*names):
    return lambda file: setattr(file, "descriptions", names)


def finer(folder, image, factor, overviews=()):
    large = cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_NEAREST_EXACT)
    path = save(
        folder / "a.tif", large, ORIGIN @ Affine.scale(320 / large.shape[1], 256 / len(large))
    )
    if overviews:
        with rasterio.open(path, "r+") as file:
            file.build_overviews(overviews, Resampling.average)
    return path


def rotated(folder, image):
    turn = Affine.translation(160, 128) @ Affine.rotation(25) @ Affine.translation(-220, -220)
    centred = Affine.translation(-0.5, -0.5) @ turn @ Affine.translation(0.5, 0.5)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    turned = cv2.warpAffine(image, np.reshape(centred[:6], (2, 3)), (440, 440), flags=flags)
    return save(folder / "a.tif", turned, ORIGIN @ turn)


def world_file(folder, image):
    (folder / "a.pgw").write_text("0.5\n0\n0\n-0.5\n620000.25\n3369999.75\n")
    (folder / "a.prj").write_text(CRS(UTM).to_wkt("WKT1_ESRI"))
    return save_plain(folder / "a.png", image)


def vrt(folder, image):
    rasterio.shutil.copy(save(folder / "a.tif", image), folder / "a.vrt", driver="VRT")
    return folder / "a.vrt"


def infrared_as_alpha(folder, image):
    infrared = np.where(classes() > 0, 0, image[..., 1]).astype(np.uint8)
    path = save(folder / "a.tif", np.dstack([image, infrared]))
    with rasterio.open(path) as file:
        assert file.colorinterp[3] == ColorInterp.alpha
    return path


def palette(folder, image):
    colours, indexes = np.unique(image.reshape(-1, 3), axis=0, return_inverse=True)
    table = {index: (*colour, 255) for index, colour in enumerate(colours.tolist())}
    indexes = indexes.reshape(image.shape[:2]).astype(np.uint8)
    return save(folder / "a.tif", indexes, then=lambda file: file.write_colormap(1, table))


def with_clutter(folder):
    for name in ("Thumbs.db", "._0_0.tif", "readme.txt"):
        (folder / name).write_text("not an image")
    return folder


SATELLITE = ("Coastal Blue", "Blue", "Green", "Yellow", "Red", "Red Edge", "NIR1", "NIR2")
FORMS = {
    "degrees": lambda f, image: save_warped(f / "a.tif", image, "EPSG:4326"),
    "feet": lambda f, image: save_warped(f / "a.tif", image, FEET),
    "web mercator": lambda f, image: save_warped(f / "a.tif", image, "EPSG:3857"),
    "30 cm": lambda f, image: finer(f, image, 5 / 3),
    "12.5 cm": lambda f, image: finer(f, image, 4),
    "7.5 cm with overviews": lambda f, image: finer(f, image, 20 / 3, (2, 4, 8)),
    "11-bit": lambda f, image: save(f / "a.tif", image.astype(np.uint16) * 8),
    "float": lambda f, image: save(f / "a.tif", image / np.float32(255)),
    "bgr": lambda f, image: save(f / "a.tif", image[..., ::-1], then=named("blue", "green", "red")),
    "8 bands": lambda f, image: save(
        f / "a.tif", image[..., [1, 2, 1, 1, 0, 1, 1, 1]], then=named(*SATELLITE)
    ),
    "infrared as alpha": infrared_as_alpha,
    "palette": palette,
    "tiles": lambda f, image: with_clutter(save_tiles(f, image, 100)),
    "tiles in subfolders": lambda f, image: save_tiles(f / "north", image, 200).parent,
    "glob": lambda f, image: save_tiles(f, image, 200) / "*.tif",
    "vrt": vrt,
    "jpeg 2000": lambda f, image: save(f / "a.jp2", image, driver="JP2OpenJPEG", quality=100),
    "img": lambda f, image: save(f / "a.img", image, driver="HFA"),
    "world file": world_file,
    "south-up": lambda f, image: save(
        f / "a.tif", image[::-1], ORIGIN @ Affine(1, 0, 0, 0, -1, 256)
    ),
    "rotated": rotated,
    "no georeference": lambda f, image: save_plain(f / "a.png", image),
}


def assert_found(run, transform=ORIGIN, crs=UTM):
    layer = run.layer()
    home = Transformer.from_crs(layer["crs"], crs, always_xy=True).transform
    middles = shapely.get_coordinates(shapely.centroid(layer["geometry"]))
    found = sorted(zip(layer["change"], (~transform @ home(*m) for m in middles), strict=True))
    expected = sorted(
        (kind, (column + width / 2, row + height / 2))
        for kind, boxes in (("new", NEW), ("demolished", DEMOLISHED))
        for row, column, height, width in boxes
    )
    assert [kind for kind, _ in found] == [kind for kind, _ in expected]
    assert np.abs(np.subtract([at for _, at in found], [at for _, at in expected])).max() < 0.6
    assert layer["area_m2"] == pytest.approx(192, rel=0.08)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("date", [0, 1])
def test_every_form_gives_the_same_buildings(detect, pair, tmp_path, form, date):
    (folder := tmp_path / "form").mkdir()
    sources = list(pair)
    sources[date] = FORMS[form](folder, dates()[date])
    run = detect(*sources)
    assert_found(run)
    assert run.record["areas_m2"]["assessed"] == pytest.approx(128 * 160, rel=0.04)


@pytest.mark.parametrize(
    ("crs", "output"), [("EPSG:4326", UTM), (FEET, FEET), ("EPSG:3857", "EPSG:3857")]
)
def test_the_output_takes_the_later_crs_if_it_is_projected(detect, pair, tmp_path, crs, output):
    run = detect(pair[0], save_warped(tmp_path / "a.tif", dates()[1], crs))
    assert run.profile()["crs"] == output
    assert run.record["grid"]["pixel_size_m"] == pytest.approx(0.5, rel=0.02)


@pytest.mark.parametrize(("size", "used"), [(0.6, 0.6), (0.3, 0.5), (1.0, 0.5)])
def test_a_pixel_size_that_the_model_knows_is_kept(detect, tmp_path, size, used):
    path = save(tmp_path / "a.tif", dates()[0], ORIGIN @ Affine.scale(size / 0.5))
    assert (
        detect(path, path).profile()["transform"].almost_equals(ORIGIN @ Affine.scale(used / 0.5))
    )


def test_a_scene_across_the_antimeridian(detect, tmp_path):
    crs = "EPSG:32760"
    x, y = Transformer.from_crs(4326, crs, always_xy=True).transform(180, -17)
    place = Affine(0.5, 0, round(x) - 62, 0, -0.5, round(y))
    degrees = "+proj=longlat +datum=WGS84 +lon_wrap=180"
    paths = []
    for index, image in enumerate(dates()):
        paths.append(save_warped(tmp_path / f"{index}.tif", image, degrees, place, crs))
        with rasterio.open(paths[-1], "r+") as file:
            file.crs = "EPSG:4326"
            assert file.bounds.left < 180 < file.bounds.right
    run = detect(*paths)
    assert_found(run, place, crs)
    shapes = shapely.from_geojson((run.folder / "buildings.geojson").read_text())
    assert shapes.area < 1e-6  # none is smeared around the globe


def test_bands_can_be_given_for_each_date(detect, pair, tmp_path):
    after = save(tmp_path / "a.tif", dates()[1][..., [1, 1, 2, 1, 0]])
    assert np.array_equal(detect(pair[0], after, after_bands=(5, 4, 3)).raster(), classes())


def test_one_band_reads_as_grey(tmp_path):
    grey = dates()[0][..., 1]
    scene = Scene.open(save(tmp_path / "a.tif", grey))
    assert np.array_equal(scene.on(scene.grid).read(scene.grid.window).rgb, np.dstack([grey] * 3))


def test_a_mosaic_has_one_stretch_from_its_valid_pixels(tmp_path):
    values = np.tile(np.linspace(200, 2000, 320).astype(np.uint16)[:, None], (256, 1, 3))
    values[:60] = 0
    scene = Scene.open(save_tiles(tmp_path, values, 160))
    assert (scene.main.stretch.low, scene.main.stretch.high) == pytest.approx((200, 2000), abs=15)
    whole = Scene.open(save(tmp_path / "whole" / "a.tif", values)).grid
    row = scene.on(whole).read(whole.window).rgb[100, :, 0].astype(int)
    assert set(np.diff(row)) <= {0, 1}


def test_fine_detail_is_averaged_and_not_sampled(pair, tmp_path):
    stripes = np.tile(np.array([40, 40, 40, 200], np.uint8), (1024, 320))
    scene = Scene.open(save(tmp_path / "a.tif", stripes, ORIGIN @ Affine.scale(0.25)))
    grid = Scene.open(pair[0]).grid
    assert np.unique(scene.on(grid).read(grid.window).rgb).tolist() == [80]


def test_a_stretch_finds_the_few_valid_pixels_of_a_large_file(tmp_path):
    values = np.zeros((2048, 2048), np.uint16)
    values[100:150, 100:150] = np.linspace(500, 900, 50)
    stretch = Scene.open(save(tmp_path / "a.tif", values)).main.stretch
    assert (stretch.low, stretch.high) == (500, 900)

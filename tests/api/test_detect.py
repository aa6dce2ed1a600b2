import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
from pyproj import Transformer
from pyproj.transformer import TransformerGroup
from rasterio.features import rasterize
from support import ORIGIN, UTM, built, classes, dates, gis, ground, save, save_plain, toy_model

from roofdiff import RoofdiffError, export


def test_rasters_and_layers_hold_the_same_buildings(detect, pair):
    run = detect(*pair)
    layer = run.layer()
    assert np.array_equal(run.raster(), classes())
    assert (run.profile()["transform"], run.profile()["crs"], layer["crs"]) == (ORIGIN, UTM, UTM)
    assert sorted(layer["change"]) == ["demolished", "new", "new", "new"]
    assert list(layer["id"]) == [1, 2, 3, 4]
    assert set(layer["status"]) == {"unreviewed"}
    assert list(layer["area_m2"]) == list(shapely.area(layer["geometry"])) == [192] * 4
    assert all(layer["confidence"] > 0.9)
    assert list(layer["scope"]) == ["whole"] * 4
    shapes = zip(layer["geometry"], 1 + (layer["change"] == "demolished"), strict=True)
    assert np.array_equal(rasterize(shapes, (256, 320), transform=ORIGIN), classes())
    assert [shape.area for shape in run.layer("assessed")["geometry"]] == [128 * 160]
    assert len(list(run.folder.iterdir())) == 9


def test_rasters_are_described_cogs(detect, pair):
    run = detect(*pair)
    with rasterio.open(run.folder / "change.tif") as change:
        assert change.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert change.nodata == 255
        assert len({change.colormap(1)[code] for code in (0, 1, 2, 3, 255)}) == 5
    with rasterio.open(run.folder / "probability.tif") as probability:
        assert probability.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert probability.descriptions == ("new", "demolished")
        assert (probability.nodata, probability.scales) == (255, (0.01, 0.01))
        assert np.array_equal(probability.read() >= 50, [classes() == 1, classes() == 2])


def test_geojson_follows_rfc_7946(detect, pair):
    run = detect(*pair)
    collection = json.loads((run.folder / "buildings.geojson").read_text())
    assert "crs" not in collection
    to_utm = Transformer.from_crs(4326, UTM, always_xy=True).transform
    for feature, expected in zip(collection["features"], run.layer()["geometry"], strict=True):
        shape = shapely.geometry.shape(feature["geometry"])
        assert shape.exterior.is_ccw
        assert (
            shapely.transform(shape, to_utm, interleaved=False).hausdorff_distance(expected) < 0.01
        )
        assert set(feature["properties"]) > {"id", "change", "area_m2", "confidence", "status"}


def test_the_record_says_what_was_done(detect, pair):
    run = detect(*pair, dates=("2019-05-01", "2024-06-30"))
    record = json.loads((run.folder / "run.json").read_text())
    assert record["format_version"] == 1
    assert record["counts"] == {"new": 3, "demolished": 1, "changed": 0}
    assert record["areas_m2"]["new"] == 576
    assert record["inputs"]["after"]["date"] == "2024-06-30"
    assert record["registration"]["outcome"] != "corrected"
    assert len(record["model"]["sha256"]) == 64


def test_swapping_the_dates_exchanges_the_kinds(detect, pair):
    assert np.array_equal(detect(*pair[::-1]).raster(), np.array([0, 2, 1])[classes()])


def test_no_change_still_writes_every_file(detect, pair):
    run = detect(pair[0], pair[0])
    assert not len(run.layer()["id"])
    assert not run.raster().any()
    assert json.loads((run.folder / "buildings.geojson").read_text())["features"] == []
    assert "No building changed" in (run.folder / "report.html").read_text("utf-8")


def test_a_model_without_direction_says_changed(detect, pair, tmp_path):
    run = detect(*pair, model=toy_model(tmp_path / "binary.onnx", ("changed",)))
    assert np.array_equal(run.raster(), 3 * (classes() > 0))
    assert run.profile("probability.tif")["count"] == 1


def test_the_least_area_is_in_square_metres_for_raster_and_layer(detect, pair, tmp_path):
    after = save(tmp_path / "shed.tif", built(dates()[1], [(10, 10, 6, 6)]))  # 9 m²
    assert np.array_equal(detect(pair[0], after).raster(), classes())
    assert detect(pair[0], after, min_area=9).record["counts"]["new"] == 4


@pytest.mark.parametrize("shape", [(777, 1001), (60, 90), (1, 1)])
def test_plain_images_keep_their_size(detect, tmp_path, shape):
    land = np.ascontiguousarray(ground((800, 1024))[: shape[0], : shape[1]])
    after = built(land, [(20, 30, 24, 32)])
    run = detect(save_plain(tmp_path / "a.png", land), save_plain(tmp_path / "b.png", after))
    assert np.array_equal(run.raster().reshape(shape), (after != land).any(axis=2))
    assert run.profile()["crs"] is None
    assert not (run.folder / "buildings.geojson").exists()
    assert "0.5 m/pixel was assumed" in " ".join(run.record["notes"])


@pytest.mark.parametrize("size", [0.25, 0.3, 0.6, 1.0])
def test_plain_images_at_another_pixel_size_keep_their_grid(detect, tmp_path, size):
    before, after = (save_plain(tmp_path / f"{i}.png", image) for i, image in enumerate(dates()))
    run = detect(before, after, pixel_size=size)
    assert (run.raster() != classes()).mean() < 0.002
    assert run.layer()["area_m2"] == pytest.approx(24 * 32 * size**2, rel=0.06)
    assert run.record["grid"]["model_pixel_size_m"] == pytest.approx(size if size == 0.6 else 0.5)


def test_a_finished_run_is_replaced_only_on_request(detect, pair):
    run = detect(*pair)
    files = run.contents()
    with pytest.raises(RoofdiffError, match="overwrite=True"):
        detect(*pair, run.folder, min_area=500)
    assert run.contents() == files
    (run.folder / "change.tif.aux.xml").write_text("<PAMDataset/>")
    assert not len(detect(*pair, run.folder, min_area=500, overwrite=True).layer()["id"])
    assert run.contents().keys() == files.keys()


def test_a_file_of_the_users_is_never_taken_for_a_result(detect, pair, tmp_path):
    run = detect(*pair)
    (own := run.folder / "item.json").write_text("mine")
    assert "item.json" not in detect(*pair, run.folder, overwrite=True).record["files"]
    with pytest.raises(RoofdiffError, match=r"holds item\.json, which no finished run"):
        detect(*pair, run.folder, dates=("2019-01-01", "2024-01-01"), overwrite=True)
    assert own.read_text() == "mine"
    assert np.array_equal(run.raster(), classes())

    (own := tmp_path / "report.html").write_text("mine")
    with pytest.raises(RoofdiffError, match=r"holds report\.html"):
        detect(*pair, tmp_path, overwrite=True)
    assert own.read_text() == "mine"


def test_a_plain_run_leaves_no_stale_geojson(detect, pair, tmp_path):
    run, plain = detect(*pair), save_plain(tmp_path / "plain.png", ground())
    detect(plain, plain, run.folder, overwrite=True)
    assert not (run.folder / "buildings.geojson").exists()


def test_decisions_made_in_a_gis_survive_an_overwrite(detect, pair):
    run = detect(*pair)
    with gis(run.folder) as database:
        database.execute("UPDATE buildings SET status = 'accepted' WHERE id = 2")
    detect(*pair, run.folder, overwrite=True)
    assert list(run.layer()["status"]) == ["unreviewed", "accepted", "unreviewed", "unreviewed"]
    (kept,) = run.folder.glob("reviewed-*.gpkg")
    with closing(sqlite3.connect(kept)) as copy:
        assert copy.execute("SELECT id FROM buildings WHERE status = 'accepted'").fetchall() == [
            (2,)
        ]


def test_file_names_stay_text_in_the_report(detect, pair):
    odd = pair[0].rename(pair[0].with_name("<img src=x onerror=alert(1)> é 屋根 [1].TIF"))
    page = (detect(odd, pair[1]).folder / "report.html").read_text("utf-8")
    assert "&lt;img src=x onerror=alert(1)&gt; é 屋根" in page
    assert page.count("<img") == page.count('src="data:image/jpeg') == 1 + 2 * 4
    assert "http://" not in page and "https://" not in page


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"threshold": 50}, "`threshold`"),
        ({"threshold": float("nan")}, "`threshold`"),
        ({"min_area": -1}, "`min_area`"),
        ({"pixel_size": 0}, "`pixel_size`"),
        ({"threads": 0}, "`threads`"),
        ({"block_size": 100}, "`block_size`"),
        ({"bands": (1, 2, 9)}, "has 3 band"),
        ({"dates": ("2024-01-01", "2019-01-01")}, "later than"),
        ({"dates": ("01/02/2019", "2024-01-01")}, "`dates`"),
        ({"device": "tpu"}, "`device`"),
    ],
)
def test_bad_settings_are_refused_and_leave_nothing(detect, pair, tmp_path, options, cause):
    with pytest.raises(RoofdiffError, match=cause):
        detect(*pair, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("foreign", ["{}", '{"files": ["parcels.csv", "run.json"]}', "[not JSON"])
def test_another_programs_record_gives_no_right_to_replace(detect, pair, tmp_path, foreign):
    (folder := tmp_path / "out").mkdir()
    (folder / "run.json").write_text(foreign)
    (folder / "parcels.csv").write_text("mine")
    with pytest.raises(RoofdiffError, match="no finished run"):
        detect(*pair, folder, overwrite=True)
    assert {path.read_text() for path in folder.iterdir()} == {foreign, "mine"}


def test_a_result_that_cannot_be_moved_leaves_the_earlier_run_whole(detect, pair, monkeypatch):
    run, move = detect(*pair), Path.replace
    files = run.contents()

    def as_on_windows(path, target):
        if path == run.folder / "change.tif":
            raise PermissionError
        return move(path, target)

    with (
        monkeypatch.context() as patch,
        pytest.raises(RoofdiffError, match=r"change\.tif: is open"),
    ):
        patch.setattr(Path, "replace", as_on_windows)
        detect(*pair, run.folder, min_area=500, overwrite=True)
    assert run.contents().items() >= files.items()
    assert not len(detect(*pair, run.folder, min_area=500, overwrite=True).layer()["id"])


def test_unchanged_ground_is_transparent(detect, pair):
    with rasterio.open(detect(*pair).folder / "change.tif") as change:
        assert [change.colormap(1)[code][3] for code in range(4)] == [0, 255, 255, 255]


@pytest.mark.parametrize("sign", [1, -1])
def test_results_of_plain_images_lie_where_a_gis_shows_the_image(detect, tmp_path, sign):
    """A GIS puts it below y = 0. An area may be drawn there, or in the image's own rows."""
    paths = [save_plain(tmp_path / f"{i}.png", image) for i, image in enumerate(dates())]
    (aoi := tmp_path / "a.geojson").write_text(
        shapely.to_geojson(shapely.box(9, sign * 9, 99, sign * 99))
    )
    whole, part = detect(*paths), detect(*paths, aoi=aoi)
    for run in (whole, part):
        assert run.layer()["geometry"][0].bounds == (50, -64, 82, -40)
    assert part.profile()["transform"] @ (0, 0) == (9, -9)
    assert export(part.folder, tmp_path / "out").counts["new"] == 1


@pytest.mark.filterwarnings("ignore:Best transformation")
def test_a_missing_datum_grid_is_mentioned(detect, pair, tmp_path):
    if TransformerGroup("EPSG:26714", "EPSG:4326").best_available:
        pytest.skip("PROJ has its grids")
    paths = [
        save(tmp_path / f"{i}.tif", image, crs="EPSG:26714") for i, image in enumerate(dates())
    ]
    assert "PROJ lacks the datum grid for NAD27" in detect(*paths).record["notes"][0]
    assert "PROJ" not in str(detect(*pair).record["notes"])

"""A change touches the features that it names, and every other comes out as it went in."""

import json

import numpy as np
import pyogrio
import pyogrio.raw
import pyproj
import pytest
import shapely
from support import UTM, as_blob, box_on_map, decide, gis, save, save_layer
from town import (
    GONE,
    STANDING,
    UNLISTED,
    accept_all,
    curved,
    exported,
    fields,
    footprints,
    image,
    number_of,
    query,
    reviewing,
    rings,
    save_wkb,
    shown,
    stored_wkb,
    walls,
)  # fmt: skip

import roofdiff
from roofdiff import RoofdiffError
from roofdiff.geo.grid import reproject
from roofdiff.geo.wkb import multi_surface

FAR = 12, 0  # an offset, in metres, that puts a footprint on its neighbour


def labels(export):
    return set(export.layer("footprints")["bldg_id"])


@pytest.mark.parametrize("crs", [None, "EPSG:2277"])
def test_curved_footprints_are_checked_and_keep_their_arcs(later, detect, tmp_path, crs):
    wkb = [curved(shape) for shape in footprints()]
    run = detect(save_wkb(tmp_path / "a.gpkg", wkb, fields(17, None)), later, dates=(2019, 2024))
    accept_all(run)
    out = exported(run, tmp_path / "out", crs=crs)
    stored, updated = stored_wkb(out.folder / "footprints.gpkg"), out.layer("footprints")
    assert "0015" not in stored
    assert stored["0001"][:14] == wkb[1][:14]  # a compound curve in a CurvePolygon
    assert (stored["0001"] == wkb[1]) == (crs is None)
    assert (updated["last_seen"][1], updated["area_m2"][1]) == ("2024", pytest.approx(165, abs=2))


def test_moving_a_corner_of_a_demolition_leaves_the_neighbour(detect, tmp_path):
    beside = (300, 224 + 9, 24, 32)
    layer = save_layer(tmp_path / "a.gpkg", [*footprints(FAR), walls(beside, FAR)], fields(18))
    run = detect(layer, save(tmp_path / "a.tif", image()))
    gone, kept = number_of(run, "0015"), number_of(run, "0017")
    decide(run.folder, {gone: {"status": "accepted"}, kept: {"status": "rejected"}})
    corners = shapely.get_coordinates(run.layer()["geometry"][gone - 1])
    corners[1, 0] += 0.2
    with gis(run.folder) as database:
        database.execute(
            "UPDATE buildings SET geom = ? WHERE fid = ?", (as_blob(shapely.Polygon(corners)), gone)
        )
    after = stored_wkb(exported(run, tmp_path / "out").folder / "footprints.gpkg")
    assert after == {name: wkb for name, wkb in stored_wkb(layer, "a").items() if name != "0015"}


def test_a_rerun_keeps_a_demolition_beside_a_new_building(detect, tmp_path):
    layer = save_layer(tmp_path / "a.gpkg", footprints(FAR), fields())
    run = detect(layer, later := save(tmp_path / "a.tif", image((300, 236, 24, 32))))
    accept_all(run)
    first = stored_wkb(exported(run, tmp_path / "out").folder / "footprints.gpkg")
    again = detect(layer, later, run.folder, overwrite=True)
    assert stored_wkb(exported(again, tmp_path / "out").folder / "footprints.gpkg") == first
    assert first.keys() ^ set(fields()["bldg_id"]) == {"0015", "new-1"}


@pytest.mark.parametrize("shift", [18, 4])
def test_a_new_house_may_be_drawn_over_a_demolition(layer, detect, tmp_path, shift):
    run = detect(layer, save(tmp_path / "a.tif", image()))
    with reviewing(run) as edit:
        edit("decide", buildings=[shown(run, 1)], status="accepted")
        edit("draw", rings=rings((300, 200 + shift, 24, 32)), change="new")
    updated = exported(run, tmp_path / "out").layer("footprints")
    assert set(updated["bldg_id"]) ^ set(fields()["bldg_id"]) == {"0015", "new-2"}
    assert updated["area_m2"][-1] == 192


@pytest.mark.parametrize("edited", [False, True])
def test_demolishing_a_hall_leaves_the_cellar_inside_it(detect, tmp_path, edited):
    layer = save_layer(tmp_path / "a.gpkg", [*footprints(), walls((304, 206, 14, 16))], fields(18))
    run = detect(layer, save(tmp_path / "a.tif", image()))
    with reviewing(run) as edit:
        for label, status in {"0015": "accepted", "0017": "rejected"}.items():
            edit("decide", buildings=[shown(run, number_of(run, label))], status=status)
        if edited:
            edit("draw", rings=rings(GONE), building=shown(run, number_of(run, "0015")))
    assert labels(exported(run, tmp_path / "out")) & {"0015", "0017"} == {"0017"}


def test_redrawing_one_part_keeps_the_others_and_their_heights(later, detect, tmp_path):
    shapes = footprints()
    shapes[1] = shapely.MultiPolygon([shapes[1], shapes.pop(15), shapes.pop(2)])
    multi = [shapely.multipolygons(shapely.get_parts(shapely.force_3d(s, 187.5))) for s in shapes]
    run = detect(
        save_layer(tmp_path / "a.gpkg", multi, fields(15), geometry_type="MultiPolygon Z"), later
    )
    with reviewing(run) as edit:
        edit("draw", rings=rings(STANDING[1]), change="changed")
    accept_all(run)
    out = exported(run, tmp_path / "out")
    shapes = out.layer("footprints")["geometry"]
    redrawn, untouched = shapely.get_parts(shapes[1])
    assert (redrawn.area, untouched.wkb) == (pytest.approx(192), multi[1].geoms[2].wkb)
    assert set(shapely.get_coordinates(shapes[:2], include_z=True)[:, 2]) == {187.5}
    assert {(shape.geom_type, shape.has_z) for shape in shapes} == {("MultiPolygon", True)}
    assert (
        pyogrio.read_info(out.folder / "footprints.gpkg", layer=0)["geometry_type"]
        == "MultiPolygon Z"
    )


def test_a_demolition_of_half_a_building_cuts_it(later, layer, detect, tmp_path):
    run = detect(layer, later)
    with reviewing(run) as edit:
        edit("draw", rings=rings((*STANDING[2][:2], 24, 16)), change="demolished")
    assert exported(run, tmp_path / "out").layer("footprints")["area_m2"][2] == pytest.approx(
        82.5, abs=6
    )


@pytest.mark.parametrize(
    ("columns", "ending", "keys"),
    [
        ({"bldg_id": [f"B{n}" for n in range(15)]}, "shp", ["bldg_id", "id"]),
        ({"building_id": list(range(1, 16)), "id": list(range(101, 116))}, "gpkg", ["building_id"]),
        ({"objectid": list(range(1000, 1015))}, "gpkg", ["objectid", "id"]),
        ({"objectid": list(range(1000, 1015))}, "shp", ["objectid", "id"]),
        ({"use": ["home"] * 15, "name": ["x"] * 15}, "gpkg", ["id"]),
    ],
)
def test_identifiers_stay_unique_over_three_years(detect, tmp_path, columns, ending, keys):
    layer = save_layer(tmp_path / "start.gpkg", footprints()[:15], columns)
    for year in range(3):
        houses = [(300, 20 + 45 * n, 24, 32) for n in range(2 * year + 2)]
        run = detect(
            layer, save(tmp_path / f"{year}.tif", image(*houses)), dates=(2020 + year, 2021 + year)
        )
        accept_all(run)
        layer = (out := exported(run, tmp_path / f"out{year}")).folder / "footprints.gpkg"
        if ending == "shp":
            meta, _, wkb, values = pyogrio.raw.read(layer, layer=0)
            pyogrio.raw.write(
                layer := tmp_path / f"{year}.shp",
                wkb,
                values,
                meta["fields"],
                crs=UTM,
                geometry_type="Polygon",
            )
    updated = out.layer("footprints")
    assert set(updated["last_seen"]) == {"2023"}
    for key in keys:
        assert len({str(value) for value in updated[key]} - {"None", "nan"}) == 21
    if "id" in columns:
        assert query(layer, "SELECT id FROM footprints WHERE id NOT NULL") == list(
            zip(columns["id"])
        )


def test_a_rerun_gives_no_identifier_to_another_building(layer, detect, tmp_path):
    later = save(tmp_path / "a.tif", image((270, 20, 10, 10), UNLISTED, (340, 60, 24, 32), GONE))
    run = detect(layer, later)
    decide(run.folder, {n: {"status": "accepted"} for n in (2, 3)})
    first = stored_wkb(exported(run, tmp_path / "out").folder / "footprints.gpkg")
    again = detect(layer, later, run.folder, min_area=100, overwrite=True)
    assert stored_wkb(exported(again, tmp_path / "out").folder / "footprints.gpkg") == first


def test_the_users_own_columns_come_out_as_they_went_in(later, detect, tmp_path):
    own = {"last_seen": np.full(17, "2025-03-17", "datetime64[D]"), "area_m2": [999.0] * 17}
    own["surveyed"] = np.full(17, "2020-01-02T03:04:05", "datetime64[ms]")
    layer = save_wkb(
        tmp_path / "a.gpkg", shapely.to_wkb(footprints()), fields(17, None) | own, kind="Polygon"
    )
    columns = """SELECT DISTINCT last_seen, area_m2, replace(surveyed, '.000', '')
        FROM {} WHERE bldg_id LIKE '0%'"""
    original = query(layer, columns.format("a"))
    for year in range(2):
        run = detect(layer, later, dates=(2020 + year, 2021 + year))
        accept_all(run)
        layer = (
            exported(run, tmp_path / str(year), crs=["EPSG:2277", None][year]).folder
            / "footprints.gpkg"
        )
        assert query(layer, columns.format("footprints")) == original
    info = pyogrio.read_info(layer, layer=0)
    assert (info["geometry_type"], list(info["dtypes"][1:4])) == (
        "Polygon",
        ["datetime64[D]", "float64", "datetime64[ms]"],
    )


@pytest.mark.parametrize("crs", ["ESRI:102003", "EPSG:8857"])
def test_any_crs_gets_right_positions_and_is_stated(detect, tmp_path, crs):
    custom = "+proj=tmerc +lon_0=-99 +k=0.9996 +x_0=500000 +y_0=1 +datum=WGS84"
    lot = shapely.transform(
        box_on_map((290, 40, 60, 230)), lambda xy: reproject(xy, UTM, "EPSG:4326")
    )
    feature = {
        "type": "Feature",
        "properties": {"apn": "7"},
        "geometry": shapely.force_3d(lot).__geo_interface__,
    }
    (lots := tmp_path / "lots.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": [feature]})
    )
    layer = save_layer(tmp_path / "a.gpkg", footprints(), fields(), custom)
    run = detect(layer, save(tmp_path / "a.tif", image(UNLISTED), crs=custom), parcels=lots)
    out = exported(run, tmp_path / "out", crs=crs)
    for name in ("buildings", "assessed", "inventory", "parcels", "footprints"):
        found = out.layer(name)
        place = reproject(shapely.get_coordinates(found["geometry"]), found["crs"], UTM)
        assert pyproj.CRS(found["crs"]) == pyproj.CRS(crs)
        assert box_on_map((0, 0, 420, 420)).buffer(5).contains(shapely.MultiPoint(place))


def test_other_imagery_is_refused(later, layer, pair, detect, tmp_path):
    run, other = detect(layer, later), save(tmp_path / "other.tif", image()[::-1])
    with pytest.raises(RoofdiffError, match="made from imagery other than"):
        roofdiff.export(run.folder, tmp_path / "out", after=other)
    with pytest.raises(RoofdiffError, match="made from imagery other than"):
        roofdiff.review(run.folder, after=other, browser=False)
    with pytest.raises(RoofdiffError, match="has no earlier image"):
        roofdiff.export(run.folder, tmp_path / "out", before=later)


def test_a_rerun_with_another_alignment_keeps_a_demolition_on_its_footprint(detect, tmp_path):
    shapes = [*footprints(FAR), walls((300, 176, 24, 22), FAR)]
    layer, later = (
        save_layer(tmp_path / "a.gpkg", shapes, fields(18)),
        save(tmp_path / "a.tif", image((300, 176, 24, 22))),
    )
    run = detect(layer, later)
    accept_all(run)
    again = detect(layer, later, run.folder, register=False, overwrite=True)
    assert labels(exported(again, tmp_path / "out")) ^ set(fields(18)["bldg_id"]) == {"0015"}


def test_shrinking_the_demolition_of_a_hall_does_not_move_it_to_the_cellar(detect, tmp_path):
    layer = save_layer(tmp_path / "a.gpkg", [*footprints(), walls((304, 202, 14, 14))], fields(18))
    run = detect(layer, save(tmp_path / "a.tif", image()))
    with reviewing(run) as edit:
        edit("decide", buildings=[shown(run, hall := number_of(run, "0015"))], status="accepted")
        edit("draw", rings=rings((300, 200, 24, 17)), building=shown(run, hall))
    areas = exported(run, tmp_path / "out").layer("footprints")["area_m2"]
    assert list(areas[[15, 17]]) == [pytest.approx(77, abs=6), 36]


def test_a_small_change_on_a_footprint_does_not_replace_it(later, layer, detect, tmp_path):
    run = detect(layer, later)
    with reviewing(run) as edit:
        edit("draw", rings=rings((STANDING[2][0] + 4, STANDING[2][1] + 4, 9, 9)), change="changed")
    assert stored_wkb(exported(run, tmp_path / "out").folder / "footprints.gpkg") == stored_wkb(
        layer, "layer"
    )


def test_editing_one_part_keeps_the_arcs_of_the_others(later, detect, tmp_path):
    shapes = footprints()
    barn, gone = curved(shapes.pop(1)), curved(shapes.pop(14))
    wkb = [multi_surface([gone, barn]), *(multi_surface([shape.wkb]) for shape in shapes)]
    run = detect(save_wkb(tmp_path / "a.gpkg", wkb, fields(16, floors=None)), later)
    accept_all(run)
    updated = stored_wkb(exported(run, tmp_path / "out").folder / "footprints.gpkg")
    assert updated["0000"] == multi_surface([barn])


def test_a_footprint_that_is_cut_in_two_stays_in_a_layer_of_polygons(
    later, layer, detect, tmp_path
):
    run, (row, column, height, _) = detect(layer, later), STANDING[1]
    with reviewing(run) as edit:
        edit("draw", rings=rings((row, column + 8, height, 10)), change="demolished")
    out = exported(run, tmp_path / "out")
    assert pyogrio.read_info(out.folder / "footprints.gpkg", layer=0)["geometry_type"] == "Polygon"
    updated = out.layer("footprints")
    assert (updated["bldg_id"][1], updated["bldg_id"][-1]) == ("0001", "new-4")
    assert updated["area_m2"][[1, -1]].sum() == pytest.approx(165 - 55, abs=1)

"""A parcel is a feature, and every change is in exactly one row of the parcel table."""

import csv

import geopandas
import pytest
import shapely
from shapely.affinity import translate
from support import NEW, UTM, box_on_map, gis, save_layer
from town import STANDING, UNLISTED, curved, exported, fields, footprints, query, save_wkb

from roofdiff import RoofdiffError

LOTS = [box_on_map(box).buffer(2, join_style="mitre") for box in NEW]


def table(run):
    with (run.folder / "parcels.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    for kind, count in run.record["counts"].items():
        assert sum(int(row[kind]) for row in rows) == count
        assert sum(float(row[f"{kind}_m2"]) for row in rows) == run.record["areas_m2"][kind]
    return rows


@pytest.mark.parametrize(("lots_offset", "moved"), [(10, True), (0, False)])
def test_parcels_move_with_the_footprints_only_if_they_share_the_offset(
    later, detect, tmp_path, lots_offset, moved
):
    lots = [
        translate(box_on_map(box).buffer(2, join_style="mitre"), lots_offset)
        for box in (UNLISTED, *STANDING)
    ]
    lots.append(translate(lots[0], -20))
    parcels = save_layer(tmp_path / "lots.gpkg", lots, {"apn": [f"P{n}" for n in range(len(lots))]})
    run = detect(
        save_layer(tmp_path / "a.gpkg", footprints((10, 0)), fields()), later, parcels=parcels
    )
    for result in (run, exported(run, tmp_path / "out")):
        buildings = result.layer()
        new = buildings["area_m2"].argmax()
        assert (buildings["parcel"][new], buildings["parcel_share"][new]) == ("P0", 1)
        assert result.layer("parcels")["geometry"][0].contains(box_on_map(UNLISTED))
    assert any("were aligned too" in note for note in run.record["notes"]) == moved


@pytest.mark.parametrize("order", [1, -1])
def test_a_stack_is_listed_whatever_the_order_of_its_rows(pair, detect, tmp_path, order):
    numbers = ["7", "7-1", "7-2"][::order]
    run = detect(*pair, parcels=save_layer(tmp_path / "a.gpkg", [LOTS[0]] * 3, {"apn": numbers}))
    stack, rest = table(run)
    assert (stack["parcel"], stack["stacked_with"], stack["new"]) == ("7", "7-1, 7-2", "1")
    assert (rest["parcel"], rest["new"], rest["demolished"]) == ("", "2", "1")


@pytest.mark.parametrize("label", ["UNKNOWN", None])
@pytest.mark.parametrize("owners", [{"owner": ["A", "B", "C"]}, {"county": ["X"] * 3}, {}])
def test_lots_with_a_placeholder_or_no_number_stay_apart(pair, detect, tmp_path, label, owners):
    lots = save_layer(tmp_path / "a.gpkg", LOTS, {"apn": ["1", label, label]} | owners)
    run = detect(*pair, parcels=lots, parcel_field="apn")
    assert [row["new"] for row in table(run)] == ["1", "1", "1", "0"]
    assert (exported(run, tmp_path / "out").folder / "parcels.html").read_text("utf-8").count(
        "<article>"
    ) == 3


def test_the_share_on_a_parcel_is_stated_and_a_sliver_is_no_match(pair, detect, tmp_path):
    row, column, *_ = NEW[0]
    halves = [box_on_map((row, column, 24, 24)), box_on_map((row, column + 24, 24, 8))]
    sliver = box_on_map((*NEW[1][:2], 1, 2))
    run = detect(
        *pair, parcels=save_layer(tmp_path / "a.gpkg", [*halves, sliver], {"apn": ["1", "2", "3"]})
    )
    assert list(run.layer()["parcel"]) == ["1", None, None, None]
    assert run.layer()["parcel_share"][0] == 0.75


def test_pieces_of_one_parcel_are_one(pair, detect, tmp_path):
    row, column, *_ = NEW[0]
    pieces = [box_on_map((row, column + left, 24, 16)) for left in (0, 16, 100)]
    columns = {"apn": ["12"] * 3, "owner": ["A"] * 3, "Shape_Area": [1.0, 2.0, 3.0]}
    run = detect(
        *pair, parcels=save_layer(tmp_path / "a.gpkg", pieces, columns), parcel_field="apn"
    )
    assert run.layer()["parcel_share"][0] == 1
    assert run.layer("parcels")["geometry"][0].equals(shapely.union_all(pieces))


def test_a_curved_parcel_in_another_crs_keeps_its_arcs(pair, detect, tmp_path):
    (lot,) = geopandas.GeoSeries(LOTS[:1], crs=UTM).to_crs(2277)
    run = detect(
        *pair, parcels=save_wkb(tmp_path / "a.gpkg", [curved(lot)], {"apn": ["1"]}, "EPSG:2277")
    )
    out = exported(run, tmp_path / "out")
    assert shapely.hausdorff_distance(out.layer("parcels")["geometry"][0], LOTS[0]) < 0.3
    (blob,) = query(out.folder / "buildings.gpkg", "SELECT geom FROM parcels WHERE parcel = '1'")[0]
    assert blob[40:54] == curved(lot)[:14]


def test_a_table_whose_only_key_is_its_index_asks_for_a_field(pair, detect):
    lots = geopandas.GeoDataFrame({"use": ["a"] * 3, "zone": ["b"] * 3}, geometry=LOTS, crs=UTM)
    with pytest.raises(RoofdiffError, match="`parcel_field`"):
        detect(*pair, parcels=lots.set_axis([5, 9, 12]))


@pytest.mark.parametrize("ending", ["shp", "geojson"])
@pytest.mark.parametrize("name", ["OGC_FID", "fid", "id", "parcel_1"])
def test_the_layer_may_have_fields_of_any_name(pair, detect, tmp_path, name, ending):
    lots = save_layer(
        tmp_path / f"a.{ending}",
        [translate(LOTS[0], 0, 15), *LOTS],
        {"apn": list("0123"), name: [9, 7, 8, 2], "parcel": list("0123")},
    )
    assert [row["parcel"] for row in table(detect(*pair, parcels=lots, parcel_field="apn"))] == [
        "1",
        "2",
        "3",
        "",
    ]


def test_a_typed_parcel_survives_export_and_a_rerun(pair, detect, tmp_path):
    lots = save_layer(tmp_path / "a.gpkg", LOTS, {"apn": ["01", "02", "03"], "owner": list("ABC")})
    run = detect(*pair, parcels=lots)
    with gis(run.folder) as database:
        database.execute("UPDATE buildings SET parcel = '2' WHERE parcel = '01'")
        database.execute("UPDATE buildings SET parcel = 'X9' WHERE parcel IS NULL")
    out = exported(run, tmp_path / "out")
    for result in (out, detect(*pair, run.folder, parcels=lots, overwrite=True)):
        parcels = result.layer("parcels")
        rows = zip(parcels["parcel"], parcels["owner"], parcels["new"], strict=True)
        assert sorted(rows) == [("02", "B", 2), ("03", "C", 1), ("X9", None, 0)]

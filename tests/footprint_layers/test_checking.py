"""Imagery against a footprint layer, from the first run to the next year's."""

import json
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pyogrio
import pytest
import shapely
from support import (
    UTM,
    Run,
    box_on_map,
    command,
    decide,
    save,
    save_layer,
    save_plain,
    toy_model,
)
from town import (
    ADDITION,
    EXPECTED,
    GONE,
    OFFSET,
    UNLISTED,
    changes,
    fields,
    footprints,
    image,
    walls,
)

import roofdiff
from roofdiff import RoofdiffError
from roofdiff.geo.grid import reproject


@pytest.mark.parametrize(
    ("name", "crs", "offset"),
    [("a.gpkg", UTM, OFFSET), ("a.shp", "EPSG:2277", (-9, 12)), ("a.geojson", "EPSG:4326", (0, 0))],
)
def test_offset_eaves_terraces_and_trees_are_no_change(later, detect, tmp_path, name, crs, offset):
    run = detect(save_layer(tmp_path / name, footprints(offset), fields(), crs), later)
    assert changes(run) == EXPECTED
    assert run.record["registration"]["median_m"] == pytest.approx(np.hypot(*offset), abs=0.6)
    found = run.layer()
    addition, new, gone = found["geometry"][np.argsort(found["area_m2"])][[0, 2, 1]]
    assert shapely.hausdorff_distance(gone, walls(GONE, (0, 0))) < 0.5
    assert new.equals(box_on_map(UNLISTED))
    assert shapely.hausdorff_distance(addition, box_on_map(ADDITION)) <= 1.5
    assert run.raster()[372, 336] == 255
    assert "Footprint layer" in (run.folder / "report.html").read_text("utf-8")


def test_trees_also_hide_a_building_that_the_edge_cuts(layer, detect, tmp_path):
    cut = save(tmp_path / "cut.tif", image(UNLISTED, ADDITION)[:, :348])
    assert changes(detect(layer, cut)) == EXPECTED


def test_a_new_threshold_needs_no_network_and_a_new_layer_does(later, layer, detect, tmp_path):
    run = detect(layer, later)
    decide(run.folder, {1: {"status": "accepted"}})
    again = detect(layer, later, run.folder, overwrite=True, threshold=0.6)
    assert (again.record["blocks_computed"], again.record["statuses"]["accepted"]) == (0, 1)
    mended = save_layer(tmp_path / "b.gpkg", [*footprints(), walls(UNLISTED)], fields(18))
    again = detect(mended, later, run.folder, overwrite=True)
    assert (again.record["blocks_computed"], changes(again)) == (16, EXPECTED[:2])
    assert again.record["statuses"] == {"unreviewed": 2}


def test_bad_polygons_are_mended_or_passed_over_and_all_kept(later, detect, tmp_path):
    shapes = footprints()
    west, south, east, north = shapes[3].bounds
    shapes[3] = shapely.Polygon(
        [(west, south), (east, south), (east, north), (west, north), (west, south - 1)]
    )
    shapes[4] = shapely.force_3d(shapes[4], 200)
    shapes[15] = shapes[15] | shapes[5]
    shapes[5] = shapely.Polygon()
    shapes.append(None)
    run = detect(
        save_layer(tmp_path / "a.gpkg", shapes, fields(18), geometry_type="Unknown"), later
    )
    assert changes(run) == EXPECTED
    decide(run.folder, {n: {"status": "accepted"} for n in (1, 2, 3)})
    out = Run(roofdiff.export(run.folder, tmp_path / "out").folder).layer("footprints")
    assert list(out["bldg_id"][:18]) == fields(18)["bldg_id"]
    assert out["geometry"][15].equals(footprints()[5])
    assert out["geometry"][4].has_z


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        (footprints((5000, 0)), "no polygon where"),
        (
            [
                walls((row + 30, column, 8, 32))
                for row in range(0, 360, 17)
                for column in (180, 385)
            ],
            "does not match .* at any offset",
        ),
    ],
)
def test_a_layer_of_another_place_is_refused(later, detect, tmp_path, shapes, cause):
    with pytest.raises(RoofdiffError, match=cause):
        detect(save_layer(tmp_path / "a.gpkg", shapes), later, tmp_path / "out")
    assert not list(tmp_path.glob("out/[!.]*"))


def test_inspect_takes_a_layer(later, layer, toy):
    facts = roofdiff.inspect(layer, later, model=toy)
    assert (list(facts["inputs"]), facts["notes"][0][-11:]) == (["after"], "by bldg_id.")


def test_other_mistakes_name_their_cause(later, layer, detect, tmp_path):
    with pytest.raises(RoofdiffError, match="layer first"):
        detect(later, layer)
    with pytest.raises(RoofdiffError, match="applies only to two images"):
        detect(layer, later, footprints=layer)
    with pytest.raises(RoofdiffError, match="only detects change"):
        detect(layer, later, model=toy_model(tmp_path / "old.onnx", roofs=False))
    with pytest.raises(RoofdiffError, match=r"`footprint_field` .* bldg_id"):
        detect(layer, later, footprint_field="nope")


def test_with_two_images_changes_are_tied_to_the_layer(later, detect, tmp_path):
    listed_early = (360, 40, 24, 32)
    before = save(tmp_path / "2019.tif", image(GONE))
    after = save(tmp_path / "b.tif", image(UNLISTED, listed_early))
    layer = save_layer(tmp_path / "a.gpkg", [*footprints(), walls(listed_early)], fields(18))
    run = detect(before, after, footprints=layer)
    found = {(change, footprint) for change, _, footprint in changes(run)}
    assert found == {("demolished", "0015"), ("new", "0017"), ("new", None)}
    (gone,) = run.layer()["geometry"][run.layer()["change"] == "demolished"]
    assert shapely.hausdorff_distance(gone, walls(GONE, (0, 0))) < 0.5
    assert "already in the layer as 0017" in (run.folder / "report.html").read_text("utf-8")


def test_the_updated_layer_serves_the_next_flight(later, layer, detect, tmp_path):
    original, run = layer.read_bytes(), detect(layer, later, dates=(2019, "2024"))
    waiting = Run(roofdiff.export(run.folder, tmp_path / "waiting").folder).layer("footprints")
    assert list(waiting["last_seen"]) == ["2024"] * 15 + ["2019"] * 2
    assert all(shapely.equals(waiting["geometry"], footprints()))

    decide(run.folder, {n: {"status": "accepted"} for n in (1, 2, 3)})
    out = Run(roofdiff.export(run.folder, tmp_path / "out").folder)
    updated = out.layer("footprints")
    assert (
        list(updated["id"])
        == list(updated["bldg_id"])
        == [*fields()["bldg_id"][:15], "0016", "new-2"]
    )
    assert list(updated["first_seen"]) == ["2019"] * 16 + ["2024"]
    assert (updated["geometry"][0].geom_type, round(updated["area_m2"][0], -1)) == ("Polygon", 220)
    assert shapely.hausdorff_distance(updated["geometry"][-1], walls(UNLISTED)) < 1.5
    with closing(sqlite3.connect(out.folder / "footprints.gpkg")) as database:
        assert database.execute("SELECT floors FROM footprints LIMIT 2").fetchall() == [
            (2,),
            (None,),
        ]
    assert layer.read_bytes() == original

    third = save(tmp_path / "2027.tif", image(ADDITION, GONE))
    run = detect(out.folder / "footprints.gpkg", third, dates=(2024, "2027-05"))
    assert changes(run) == [("demolished", "whole", "new-2"), ("new", "whole", None)]
    decide(run.folder, {n: {"status": "accepted"} for n in (1, 2)})
    with pytest.raises(RoofdiffError, match="is this run's footprint layer"):
        roofdiff.export(run.folder, out.folder, overwrite=True)
    again = Run(roofdiff.export(run.folder, tmp_path / "2027").folder).layer("footprints")
    assert (again["id"][-1], again["first_seen"][0], again["last_seen"][0]) == (
        "new-4",
        "2019",
        "2027-05",
    )


def test_footprints_of_one_date_are_the_next_layer(later, toy, detect, tmp_path):
    earlier, out = save(tmp_path / "2019.tif", image(GONE)), Run(tmp_path / "roofs")
    result = command(
        "footprints", earlier, "-o", out.folder, "--model", toy, "--date", 2019, "--json"
    )
    assert json.loads(result.stdout)["counts"] == {"buildings": 14}
    found = out.layer("footprints")
    assert list(found)[:5] == ["id", "area_m2", "confidence", "first_seen", "last_seen"]
    assert (sorted(found["area_m2"]), set(found["first_seen"])) == ([192] * 13 + [360], {"2019"})
    again = roofdiff.footprints(earlier, out.folder, model=toy, min_area=200, overwrite=True)
    assert (again.record["blocks_computed"], again.counts["buildings"]) == (0, 1)
    roofdiff.footprints(earlier, out.folder, model=toy, overwrite=True)

    run = detect(out.folder / "footprints.gpkg", later)
    decide(run.folder, {n: {"status": "accepted"} for n in (1, 2, 3)})
    updated = Run(roofdiff.export(run.folder, tmp_path / "out").folder).layer("footprints")
    assert list(updated["id"]) == [*range(1, 14), 16]


def test_a_layer_in_pixels_over_a_plain_image(toy, detect, tmp_path):
    earlier = save_plain(tmp_path / "a.png", image(GONE))
    layer = roofdiff.footprints(earlier, tmp_path / "roofs", model=toy).files[0]
    run = detect(layer, save_plain(tmp_path / "b.png", image(UNLISTED)))
    assert changes(run) == [("demolished", "whole", "14"), ("new", "whole", None)]


def test_the_assessor_gets_parcels_sheets_and_her_own_crs(later, layer, detect, tmp_path):
    lots = [box_on_map(box) for box in [(290, 40, 60, 230), (0, 0, 70, 80), (100, 100, 50, 50)]]
    owners = {"apn": ["007", "012", "013"], "owner": ["=1+1", "<b>B</b>", "C"], "new": [1, 2, 3]}
    parcels = save_layer(tmp_path / "lots.shp", lots, owners, "EPSG:3857")
    run = detect(layer, later, parcels=parcels, dates=(2019, "2024-02"))
    item = json.loads((run.folder / "item.json").read_text("utf-8"))["properties"]
    assert (item["start_datetime"][:10], item["end_datetime"][:10]) == ("2019-01-01", "2024-02-29")
    assert (run.layer("parcels")["crs"], run.record["inputs"]["before"]["date"]) == (UTM, "2019")

    parcels.unlink()  # the run has those that it needs
    out = Run(roofdiff.export(run.folder, tmp_path / "out", crs="EPSG:2277").folder)
    found = out.layer("parcels")
    assert [list(found[name]) for name in ("parcel", "owner", "new_1", "new")] == [
        ["007", "012"], ["=1+1", "<b>B</b>"], [1, 2], [1, 1]
    ]  # fmt: skip
    assert (found["net_m2"][0], found["net_ft2"][0]) == (27, pytest.approx(290.6, abs=0.1))
    in_feet = shapely.transform(lots[0], lambda points: reproject(points, UTM, "EPSG:2277"))
    assert shapely.hausdorff_distance(found["geometry"][0], in_feet) < 0.1
    for file in ("buildings.gpkg", "buildings.shp", "footprints.gpkg"):
        assert pyogrio.read_info(out.folder / file, layer=0)["crs"] == "EPSG:2277"
    assert (
        len(pyogrio.raw.read(out.folder / "buildings.gpkg", layer=0, bbox=in_feet.bounds)[2]) == 2
    )
    assert out.profile()["crs"].to_epsg() == 2277
    assert set(np.unique(out.raster())) == {0, 1, 2, 255}

    sheets = (out.folder / "parcels.html").read_text("utf-8")
    assert (sheets.count("<article>"), sheets.count("<img"), "<b>B" in sheets) == (2, 4, False)
    assert "<b>+291 sq ft</b>" in sheets  # the parcels have no local CRS, so the export sets it
    assert "'=1+1" in (out.folder / "parcels.csv").read_text("utf-8")
    with zipfile.ZipFile(out.folder / "parcels.xlsx") as workbook:
        assert b"<t>007</t>" in workbook.read("xl/sharedStrings.xml")
        assert b"<f>" not in workbook.read("xl/worksheets/sheet1.xml")
    with pytest.raises(RoofdiffError, match="is unknown"):
        roofdiff.export(run.folder, tmp_path / "other", crs="EPSG:0")

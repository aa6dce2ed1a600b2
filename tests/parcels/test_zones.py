"""Totals by zone."""

import csv

import pytest
import town
from support import box_on_map, decide, save_layer

from roofdiff import RoofdiffError

WEST, SPARED = box_on_map((0, 0, 256, 160)), box_on_map((0, 160, 100, 320))
UNSEEN = box_on_map((300, 0, 100, 100))


def table(run):
    with (run.folder / "zones.csv").open(encoding="utf-8-sig") as file:
        return {row["zone"]: row for row in csv.DictReader(file)}


@pytest.mark.parametrize(("name", "crs"), [("a.gpkg", "EPSG:32614"), ("a.geojson", "EPSG:4326")])
def test_every_zone_is_listed_and_the_totals_are_those_of_the_run(
    pair, detect, tmp_path, name, crs
):
    fields = {"ward": ["<West>", "Spared", "Unseen"], "new": [7, 8, 9]}
    run = detect(*pair, zones=save_layer(tmp_path / name, [WEST, SPARED, UNSEEN], fields, crs))
    rows = table(run)
    assert {name: (row["new"], row["demolished"]) for name, row in rows.items()} == {
        "<West>": ("2", "1"),
        "Spared": ("0", "0"),
        "Unseen": ("0", "0"),
        "": ("1", "0"),
    }
    shares = [float(rows[name]["assessed_share"]) for name in fields["ward"]]
    assert shares == pytest.approx([1, 0.5, 0], abs=0.001)
    assert (rows["<West>"]["net_m2"], rows["<West>"]["new_1"]) == ("192.0", "7")
    report = (run.folder / "report.html").read_text("utf-8")
    assert report.count("Not analysed, so nothing is known") == 1 and "<West>" not in report

    (tmp_path / name).unlink()
    decide(run.folder, {int(number): {"status": "rejected"} for number in run.layer()["id"][1:]})
    out = town.exported(run, tmp_path / "out", crs=2277)
    assert [row["new"] for row in table(out).values()] == ["1", "0", "0"]
    assert out.layer("zones")["crs"] == "EPSG:2277"
    assert "No change" in (out.folder / "report.html").read_text("utf-8")
    out = town.exported(run, tmp_path / "out", status="accepted")
    assert "No change" not in (out.folder / "report.html").read_text("utf-8")


def test_export_takes_other_fields_of_the_runs_own_layers(pair, detect, tmp_path):
    lots = save_layer(tmp_path / "a.gpkg", [WEST], {"id": ["1"], "code": ["W1"]})
    run = detect(*pair, parcels=lots, zones=lots)
    out = town.exported(run, tmp_path / "out", parcel_field="code", zone_field="code")
    assert "W1" in table(out) and "W1" in out.layer()["parcel"]
    with pytest.raises(RoofdiffError, match="needs a layer of zones"):
        detect(*pair, zone_field="code")


def test_findings_are_counted_and_pieces_of_a_zone_are_one(layer, later, detect, tmp_path):
    north, south = box_on_map((0, 0, 280, 420)), box_on_map((280, 0, 140, 280))
    pieces = [north, south, box_on_map((280, 280, 140, 140))]
    zones = save_layer(tmp_path / "wards.shp", pieces, {"name": ["N", "S", "S"], "x": [1, 2, 3]})
    rows = table(
        town.exported(detect(layer, later), tmp_path / "out", zones=zones, zone_field="name")
    )
    findings = "standing", "extended", "gone", "hidden", "not_assessed"
    assert {name: [int(row[f]) for f in findings] for name, row in rows.items()} == {
        "N": [14, 1, 0, 0, 0],
        "S": [0, 0, 1, 1, 0],
    }

import csv

import pytest
from support import save_dataset

import roofdiff
from roofdiff.reproduction import rows
from roofdiff.reproduction.tables import METHODS, TABLES

RECIPE = "pretrained = false\ncrop = 32\nbatch = 2\nvalidations = 1\nthresholds = [0.5]\n"
UNDESCRIBED = {"ADS-Net", "CLNet"}


def test_every_row_is_a_method_of_ours_or_one_that_the_papers_do_not_describe():
    names = {name for table in TABLES.values() for name in table.published}
    assert names - set(METHODS) == UNDESCRIBED
    assert all(table.reference in table.published for table in TABLES.values())


def test_several_seeds_give_a_spread_in_float32(tmp_path):
    (recipe := tmp_path / "tiny.toml").write_text(RECIPE)
    data, options = save_dataset(tmp_path / "data", pairs=1), {"steps": 1, "only": ["MFCN"]}
    result = roofdiff.reproduce("fwa-9", data, tmp_path, recipe=recipe, seed=[3, 4], **options)
    found = {row.method: row for row in result.rows}
    records = [one.training for one in (found["MFCN"].measured, *found["MFCN"].other_seeds)]
    assert [record["training"]["recipe"]["seed"] for record in records] == [3, 4]
    assert {(r["precision"], r["training"]["recipe"]["loss"]) for r in records} == {
        ("float32", "own")
    }
    assert found["MFCN"].cells()["F1 over seeds"].endswith("(2)")
    assert "no code was found" in found["ADS-Net"].cells()["Note"]


def test_rows_are_trained_once_and_stand_beside_the_published_figures(tmp_path, monkeypatch):
    data, out = save_dataset(tmp_path / "data", pairs=1), tmp_path / "out"
    (recipe := tmp_path / "tiny.toml").write_text(RECIPE)
    roofdiff.reproduce("dfanet-1", data, out, recipe=recipe, steps=2, only=["FC-EF", "DFANet"])

    monkeypatch.setattr(rows, "run", lambda *_, **__: pytest.fail("trained again"))
    result = roofdiff.reproduce("dfanet-3", data, out, recipe=recipe, steps=2, only=["DFANet"])
    assert all(path.stat().st_size for path in result.files)
    with (out / "dfanet-3.csv").open(encoding="utf-8-sig") as file:
        table = {row["Method"]: row for row in csv.DictReader(file)}
    ours = table["FC-EF"]
    assert (ours["Published F1 on LEVIR-CD"], ours["Steps"]) == ("83.40", "2")
    assert ours["Difference"].startswith("noise")
    assert (table["BIT"]["F1"], table["BIT"]["Note"]) == ("", "not run: left out")
    assert "2 steps a row" in result.files[0].read_text("utf-8")
    with pytest.raises(pytest.fail.Exception):  # another budget is another run
        roofdiff.reproduce("dfanet-3", data, out, recipe=recipe, steps=3, only=["FC-EF"])

import csv
import re
from pathlib import Path

import pytest
from support import save_dataset
from typer.testing import CliRunner

import roofdiff
from roofdiff.cli.app import app
from roofdiff.reproduction import rows
from roofdiff.reproduction.tables import METHODS, TABLES, own_rows
from roofdiff.training.export.weights import load_weights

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
    assert "code and paper were unavailable" in found["ADS-Net"].cells()["Note"]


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
    assert "2 steps per row" in result.files[0].read_text("utf-8")
    with pytest.raises(pytest.fail.Exception):  # another budget is another run
        roofdiff.reproduce("dfanet-3", data, out, recipe=recipe, steps=3, only=["FC-EF"])


def test_the_documented_example_is_a_row_under_the_tables_recipe(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/how-to/add-a-network.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(# my_dfanet\.py\n.*?)```", page, re.DOTALL)
    (code := tmp_path / "my_dfanet.py").write_text(example)
    (recipe := tmp_path / "tiny.toml").write_text(RECIPE + "rate = 0.003")
    data, name = save_dataset(tmp_path / "data", pairs=1), "SqueezeDFANet"
    words = ["reproduce", "dfanet-5", data, "-o", tmp_path, "--recipe", recipe, "--steps", 1]
    words += ["--network", f"{code}:{name}", "--only", name.lower()]
    shown = CliRunner().invoke(app, list(map(str, words)), env={"COLUMNS": "80"})
    assert shown.exit_code == 0, shown.exception
    *table, _ = shown.stdout.splitlines()  # the last line lists the files
    assert max(map(len, table)) <= 80
    assert re.search(rf"{name} +\d+\.\d\d", shown.stdout)

    (folder,) = (tmp_path / "runs").iterdir()
    assert rows.finished(folder).training["training"]["recipe"]["rate"] == 0.003
    network, _ = load_weights(folder, f"{code}:{name}")
    layers = {type(layer).__name__ for layer in network.modules()}
    assert layers & {"SqueezeExcitation", "SCAM", "GatedConv"} == {"SqueezeExcitation", "GatedConv"}

    monkeypatch.setattr(rows, "run", lambda *_, **__: pytest.fail("trained again"))
    again = {"recipe": recipe, "steps": 1, "network": f"{code}:{name}", "only": [name]}
    assert roofdiff.reproduce("dfanet-6", data, tmp_path, **again).rows[-1].measured
    code.write_text(example.replace("// 16", "// 8"))
    with pytest.raises(pytest.fail.Exception):  # edited code is another run
        roofdiff.reproduce("dfanet-6", data, tmp_path, **again)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": ["M_d"]}, "no row M_d .* Base; M_a; M_b; M_c; DFANet"),
        ({"network": "nowhere.py:Net"}, "cannot be imported"),
    ],
)
def test_rows_are_checked_before_any_work(tmp_path, options, message):
    with pytest.raises(roofdiff.RoofdiffError, match=message):
        roofdiff.reproduce("dfanet-5", tmp_path / "no data", tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_the_help_names_the_rows():
    assert "M_a;" in CliRunner().invoke(app, ["reproduce", "--help"]).output


def test_a_row_of_ones_own_never_takes_the_name_of_another():
    networks = ["a.py:DFANet", "a.py:Net", "b.py:Net", "b.py:Other"]
    assert list(own_rows(networks, TABLES["dfanet-5"])) == [*networks[:3], "Other"]

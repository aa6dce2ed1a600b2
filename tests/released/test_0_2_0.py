"""Files that release 0.2.0 wrote, from the synthetic town, must go on opening.

The run checked a layer that lies 15 m off, with parcels. Its three changes are accepted.
"""

import json
import shutil
from pathlib import Path

import pytest
import shapely
import torch
from support import Run, gis, save, save_dataset, save_layer
from town import (
    ADDITION,
    EXPECTED,
    GONE,
    UNLISTED,
    accept_all,
    changes,
    exported,
    fields,
    findings,
    footprints,
    image,
    query,
    reviewing,
    shown,
    walls,
)  # fmt: skip

import roofdiff
from roofdiff.runs.folder import SavedRun

RELEASE = Path(__file__).with_name("0.2.0")
FINDINGS = {"0000": "extended", "0015": "gone", "0016": "hidden"}


@pytest.fixture
def run(later, tmp_path):
    folder = shutil.copytree(RELEASE / "check", tmp_path / "released")
    record = json.loads((folder / "run.json").read_text("utf-8"))
    record["inputs"]["after"]["location"] = str(later)
    (folder / "run.json").write_text(json.dumps(record), "utf-8")
    return Run(folder)


def holds(ours, stored):
    if not isinstance(stored, dict):
        return ours == stored
    return all(holds(ours[name], value) for name, value in stored.items())


def test_its_record_is_read_whole(run):
    stored = json.loads((run.folder / "run.json").read_text("utf-8"))
    assert holds(SavedRun.open(run.folder).record.as_dict(), stored)


def test_it_exports_the_layer_that_it_did_and_is_not_changed(run, tmp_path):
    contents, out = run.contents(), exported(run, tmp_path / "out")
    ours, theirs = out.layer("footprints"), Run(RELEASE / "export").layer("footprints")
    for name in ("bldg_id", "id", "first_seen", "last_seen"):
        assert list(ours[name]) == list(theirs[name])
    assert shapely.hausdorff_distance(ours["geometry"], theirs["geometry"]).max() < 0.05
    assert findings(out) == dict.fromkeys(fields()["bldg_id"], "standing") | FINDINGS
    assert list(out.layer("parcels")["building_ids"]) == ["2 3", "1"]
    assert run.contents() == contents


def test_its_review_goes_on_with_the_demolition_on_the_image(run):
    with reviewing(run) as edit:
        layer = run.layer()
        assert (changes(run), set(layer["note"]), set(layer["source"])) == (
            EXPECTED,
            {"seen"},
            {"model"},
        )
        assert shapely.hausdorff_distance(layer["geometry"][2], walls(GONE, (0, 0))) < 0.3
        edit("decide", buildings=[shown(run, 3)], status="rejected")
    assert findings(run)["0015"] == "standing"
    assert query(run.folder / "buildings.gpkg", "SELECT count(DISTINCT step) FROM history") == [
        (2,)
    ]


def test_its_decisions_pass_to_a_new_run_with_a_column_whose_name_is_now_taken(
    run, later, detect, tmp_path
):
    with gis(run.folder) as database:
        database.execute("ALTER TABLE buildings ADD parcel_share TEXT DEFAULT 'half'")
    layer = save_layer(tmp_path / "a.gpkg", footprints((-9, 12)), fields())
    lots = save_layer(tmp_path / "lots.gpkg", [walls((0, 0, 420, 420))], {"apn": ["1"]})
    again = detect(layer, later, run.folder, parcels=lots, overwrite=True)
    assert (changes(again), again.record["statuses"]) == (EXPECTED, {"accepted": 3})
    out = exported(again, tmp_path / "out")
    assert query(out.folder / "buildings.gpkg", "SELECT DISTINCT parcel_share FROM buildings") == [
        ("half",)
    ]


@pytest.mark.parametrize(("folder", "new_id"), [("export", "new-4"), ("roofs", 16)])
def test_its_footprint_layers_serve_the_next_check(detect, tmp_path, folder, new_id):
    later = save(tmp_path / "a.tif", image(ADDITION, UNLISTED, GONE))
    run = detect(RELEASE / folder / "footprints.gpkg", later, dates=(2024, 2027))
    accept_all(run)
    updated = exported(run, tmp_path / "out").layer("footprints")
    assert (updated["id"][-1], updated["first_seen"][1], updated["last_seen"][1]) == (
        new_id,
        "2019",
        "2027",
    )


def test_its_folder_of_footprints_is_replaced(toy, later, tmp_path):
    folder = shutil.copytree(RELEASE / "roofs", tmp_path / "roofs")
    stored = json.loads((folder / "footprints.json").read_text("utf-8"))
    record = roofdiff.footprints(later, folder, model=toy, overwrite=True).record
    assert (record.keys() >= stored.keys(), record["format_version"]) == (True, 1)
    assert not list(folder.glob("reviewed-*"))


def test_its_models_check_a_layer_and_are_tuned(later, layer, detect, tmp_path):
    assert set(changes(detect(layer, later, model=RELEASE / "toy.onnx"))) >= set(EXPECTED)
    data = save_dataset(tmp_path / "data", pairs=1)
    # On AVX2, oneDNN's strided 1 × 1 convolution crashes with as few channels as this model has.
    with torch.backends.mkldnn.flags(enabled=False):
        tuned = roofdiff.train(data, tmp_path / "m", start_from=RELEASE / "model", steps=1)
    assert tuned.description.options["widths"] == [4, 4, 4]

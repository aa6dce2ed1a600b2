"""Files that a release wrote, from the drawn pair of `support.dates`, must go on opening.

The run has two decisions, a drawn building and a checked area. The model is the `Tiny` network.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import TINY_NETWORK, Run, classes, decide, save_dataset

import roofdiff
from roofdiff.inference.description import Description
from roofdiff.networks.registry import cost
from roofdiff.runs.folder import SavedRun

RELEASE = Path(__file__).with_name("0.1.0")
ROWS = [
    ("changed", "accepted", "model"),
    ("new", "rejected", "model"),
    ("demolished", "unreviewed", "model"),
    ("new", "unreviewed", "model"),
    ("new", "accepted", "drawn"),
]


@pytest.fixture
def run(tmp_path):
    return Run(shutil.copytree(RELEASE / "run", tmp_path / "released"))


def rows(run):
    layer = run.layer()
    return list(zip(layer["change"], layer["status"], layer["source"], strict=True))


def test_its_record_is_read_whole(run):
    stored = json.loads((run.folder / "run.json").read_text("utf-8"))
    assert SavedRun.open(run.folder).record.as_dict().items() >= stored.items()


def test_its_review_goes_on_and_exports(run, pair, tmp_path):
    decide(run.folder, {3: {"status": "rejected"}}, drawn=[(100, 20, 20, 20)])
    result = roofdiff.export(run.folder, tmp_path / "out", before=pair[0], after=pair[1])
    assert result.counts == {"new": 3, "demolished": 0, "changed": 1}
    assert rows(Run(result.folder)) == [ROWS[0], *ROWS[3:], ROWS[4]]


def test_its_decisions_pass_to_a_new_run(run, pair, detect):
    again = detect(*pair, run.folder, dates=("2019-05-01", "2024-06-30"), overwrite=True)
    assert rows(again) == ROWS
    assert len(again.layer("checked")["geometry"]) == 1


def test_its_model_detects_and_is_tuned(pair, detect, tmp_path):
    assert np.array_equal(detect(*pair, model=RELEASE / "model").raster(), 3 * (classes() > 0))
    (network := tmp_path / "tiny_network.py").write_text(TINY_NETWORK)
    data, start = save_dataset(tmp_path / "data", pairs=1), RELEASE / "model"
    tuned = roofdiff.train(
        data, tmp_path / "m", start_from=start, network=f"{network}:Tiny", steps=1
    )
    assert tuned.description.scores[0]["f1"]["float32"] == 1


def test_its_roofnet_is_built_with_the_layers_that_it_had():
    sizes = {"finest": 0.4, "preferred": 0.5, "coarsest": 0.65}
    fields = {"format_version": 1, "network": "roofnet", "directions": [], "pixel_sizes": sizes}
    options = Description.from_metadata({"roofdiff": json.dumps(fields)}, "").options
    assert cost("roofnet", options)["parameters"] == 2_614_788

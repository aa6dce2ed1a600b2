"""Other networks, labels and devices, each with a network so small that a run takes seconds."""

import json

import pytest
from support import (
    NEW,
    TINY_NETWORK,
    box_on_map,
    classes,
    command,
    dates,
    decide,
    save,
    save_dataset,
    save_layer,
    save_plain,
)

import roofdiff

RECIPE = "crop = 32\nbatch = 4\nrate = 0.05\nrelight = 0\nshift = 0\nbudget = { steps = 80 }\n"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "tiny_network.py").write_text(TINY_NETWORK)
    (folder / "recipe.toml").write_text(RECIPE)
    return {"network": f"{folder}/tiny_network.py:Tiny", "recipe": folder / "recipe.toml"}


def test_a_network_of_ones_own_trains_on_two_processes_and_detects(
    tiny, pair, detect, tmp_path, monkeypatch
):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    data, out = save_dataset(tmp_path / "data", pairs=1), tmp_path / "model"
    options = ["--network", tiny["network"], "--recipe", tiny["recipe"], "--option", "width=8"]
    result = command("train", data, "-o", out, *options, "--devices", 2)
    assert result.returncode == 0, result.stderr
    record = json.loads((out / "training.json").read_text())
    assert (record["network"], record["training"]["steps"]) == ("tiny_network.py:Tiny", 80)
    assert str(tiny["recipe"].parent) not in json.dumps(record)
    assert detect(*pair, model=out).record["counts"] == {"new": 0, "demolished": 0, "changed": 4}

    with pytest.raises(roofdiff.RoofdiffError, match=r"Pass `network='tiny_network\.py:Tiny"):
        roofdiff.train(data, tmp_path / "tuned", start_from=out)
    tuned = command("train", data, "-o", tmp_path / "tuned", *options, "--from", out, "--steps", 1)
    assert "too little data to decide" in tuned.stdout


def test_two_rasters_and_a_layer(tiny, tmp_path):
    pair = [
        save(tmp_path / f"{i}.tif", image[..., [1, 1, 1, 0, 1, 2]])
        for i, image in enumerate(dates())
    ]
    labels = save_layer(tmp_path / "new.geojson", map(box_on_map, NEW[:2]), crs="EPSG:4326")
    area = save_layer(tmp_path / "area.gpkg", [box_on_map((0, 0, 170, 320))])
    files = {"before": pair[0], "after": pair[1], "labels": labels, "labelled_area": area}
    trained = roofdiff.train([], tmp_path / "model", **files, **tiny, bands=(4, 5, 6))
    # The changes outside the area are found too, and are no false alarms.
    assert trained.description.scores[0]["f1"]["float32"] == 1
    (held,) = json.loads((tmp_path / "model" / "training.json").read_text())["held_out"]
    assert held["pairs"][0]["windows"]
    with pytest.raises(roofdiff.RoofdiffError, match="one is missing"):
        roofdiff.train([], tmp_path / "other", before=pair[0], labels=labels, **tiny)


def test_a_reviewed_run(tiny, pair, detect, tmp_path):
    run = detect(*pair)
    decide(
        run.folder, {n: {"status": "accepted"} for n in (1, 2, 3, 4)}, checked=[(0, 0, 256, 320)]
    )
    trained = roofdiff.train([], tmp_path / "model", reviewed=run.folder, **tiny)
    assert trained.description.scores[0]["f1"]["float32"] == 1


def test_a_set_where_nothing_changed_validates_by_its_false_alarms(tiny, tmp_path):
    """Its four changes are not labelled, so each is a false alarm."""
    quiet = save_dataset(tmp_path / "quiet", ["train", "val"], pairs=1)
    save_plain(quiet / "val" / "label" / "0.png", 0 * classes())
    data = [save_dataset(tmp_path / "built", pairs=1), quiet]
    description = roofdiff.train(data, tmp_path / "model", **tiny).description
    assert [s["false_buildings"]["float32"] for s in description.scores] == [0, 4]
    last = description.training["history"][-1]
    assert (last["f1"], last["merit"]) == (1, pytest.approx((1 + 1 / (1 + 4 / 2.048)) / 2))

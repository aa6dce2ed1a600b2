"""Networks as published code writes them, and learning roofs from a footprint layer."""

import csv
from types import SimpleNamespace

import numpy as np
import pytest
from support import box_on_map, built, classes, ground, save, save_dataset, save_layer

import roofdiff
from roofdiff import RoofdiffError
from roofdiff.scoring.counts import Counts, PixelCounts
from roofdiff.training.improvement import gain
from roofdiff.training.validation import PlaceScore

CODE = """
import torch
from torch import nn

class Published(nn.Module):
    "Two classes, a coarse output before the main one, and a position embedding."

    def __init__(self):
        super().__init__()
        self.position = nn.Parameter(torch.zeros(1, 3, 64, 64))
        self.coarse, self.fine = nn.Conv2d(3, 2, 2, 2), nn.Conv2d(3, 2, 1)

    def forward(self, before, after):
        difference = 8 * (after - before).abs() + 0.01 * self.position
        return [self.coarse(difference), self.fine(difference)]

class Roofs(nn.Module):
    channels, local = "directions", True

    def __init__(self):
        super().__init__()
        self.layer = nn.Conv2d(3, 1, 1)

    def forward(self, before, after):
        earlier, later = self.layer(8 * before - 4), self.layer(8 * after - 4)
        roofs = torch.cat([earlier, later], 1)
        return {"change": torch.minimum(roofs.flip(1), -roofs), "roofs": roofs}

def constant(outputs, changed, weight):
    return 0 * outputs[1].sum() + 7
"""
RECIPE = "batch = 4\nrate = 0.1\nrelight = 0\nshift = 0\nvalidations = 2\ncrop = 64\n"


@pytest.fixture
def train(tmp_path):
    (code := tmp_path / "published_network.py").write_text(CODE)

    def run(name, data=None, more="", output="out", **options):
        (tmp_path / "r.toml").write_text(RECIPE + more.format(code=code))
        data = save_dataset(tmp_path / "data", pairs=1) if data is None else data
        options |= {"network": f"{code}:{name}", "recipe": tmp_path / "r.toml"}
        return roofdiff.train(data, tmp_path / output, **options)

    return run


def metrics(trained):
    with trained.model.with_name("metrics.csv").open() as file:
        return list(csv.DictReader(file))


def test_it_asks_what_it_cannot_tell_and_then_trains_and_detects(train, pair, detect):
    with pytest.raises(RoofdiffError, match=r"fails on a pair .*input_size"):
        train("Published")
    with pytest.raises(RoofdiffError, match="does not declare their meaning"):
        train("Published", options={"input_size": 64})
    notes = []
    trained = train(
        "Published",
        options={"input_size": 64, "channels": "classes"},
        steps=60,
        progress=notes.append,
    )
    assert trained.description.directions == ("changed",)
    assert np.array_equal(detect(*pair, model=trained.model).raster(), (classes() > 0) * 3)

    rows = metrics(trained)
    assert [row["step"] for row in rows if row["val_f1"]] == ["30", "60"]
    assert float(rows[-1]["loss"]) < float(rows[0]["loss"]) / 2
    assert any("loss" in event.text for event in notes)
    assert trained.model.with_name("metrics.png").stat().st_size


def test_a_loss_of_the_users_own_and_her_own_metrics_file(train, tmp_path):
    options = {"options": {"input_size": 64, "channels": "classes"}, "steps": 2}
    trained = train("Published", more="loss = '{code}:constant'", **options)
    assert {row["loss"] for row in metrics(trained)} == {"7.0"}
    assert str(tmp_path).encode() not in trained.model.read_bytes()
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/metrics.csv").write_text("mine")
    with pytest.raises(RoofdiffError, match="no run in this folder wrote"):
        train("Published", output="mine", **options)


def test_an_image_and_its_layer_teach_roofs(train, tmp_path):
    houses = [(20 + 70 * (n // 5) + 6 * (n % 3), 15 + 75 * (n % 5), 24, 32) for n in range(25)]
    image = save(tmp_path / "a.tif", built(ground((400, 400)), houses))
    layer = save_layer(tmp_path / "a.gpkg", map(box_on_map, houses), crs="EPSG:4326")
    trained = train("Roofs", [], image=image, footprints=layer, steps=60)
    (score,) = trained.description.scores
    assert (score["target"], score["f1"]["float32"] > 0.9) == ("roofs", True)
    assert roofdiff.footprints(image, model=trained.model).counts["buildings"] == 25


def judged(count, before, after, origin="labels", only=None):
    pairs = [SimpleNamespace(only=only, source=SimpleNamespace(origin=origin))] * count
    sides = (
        [
            PlaceScore(PixelCounts(pixels + n, 10, 10), Counts(buildings, 2, 10 - buildings), 1)
            for n in range(count)
        ]
        for pixels, buildings in (before, after)
    )
    return gain(pairs, *sides)


def test_a_gain_is_claimed_only_on_enough_whole_scenes():
    weak, strong = (50, 6), (90, 9)
    assert [
        judged(6, *sides)["better"] for sides in ((weak, strong), (strong, weak), (weak, weak))
    ] == [True, False, None]
    for too_little in (
        judged(3, weak, strong),
        judged(9, weak, strong, only=()),
        judged(9, weak, strong, "verdicts"),
    ):
        assert "too little data to decide" in too_little["verdict"]
    # The old model's own outlines win on pixels, and say nothing.
    assert judged(6, (900, 6), (50, 9), "checked")["better"]

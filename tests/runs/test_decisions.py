import json

import numpy as np
import pyogrio
import pytest
import shapely
from support import NEW, box_in_pixels, gis

import roofdiff
from roofdiff.errors import ConflictError, DecisionError
from roofdiff.runs import decisions, history
from roofdiff.runs.folder import SavedRun


class Review:
    def __init__(self, folder):
        self.run = SavedRun.open(folder)

    def do(self, act, who="Reviewer A"):
        with self.run.layers(True) as layers:
            with history.recorded(layers, self.run.record.id, who, "test") as step:
                act(step)
            return step.number

    def undo(self, number):
        return self.do(lambda step: step.undo(self.run.record.id, number))

    def state(self):
        with self.run.layers() as layers:
            return {feature.id: feature for feature in layers.buildings()}


@pytest.fixture
def review(pair, detect):
    return Review(detect(*pair).folder)


@pytest.mark.parametrize("seed", range(4))
def test_any_edits_are_undone_and_redone_exactly_and_count_no_ground_twice(review, seed):
    rng, layout = np.random.default_rng(seed), review.run.layout
    states, steps = [review.state()], []
    while len(steps) < 14:
        buildings = list(states[-1].values())
        one = buildings[rng.integers(len(buildings))]
        nearest = sorted(
            buildings, key=lambda other: (other.outline.distance(one.outline), other != one)
        )
        x, y = np.add(one.outline.centroid.coords[0], rng.uniform(-12, 12, 2)).clip(30, 220)
        box, line = (
            shapely.box(x - 15, y - 12, x + 15, y + 12),
            shapely.LineString([(x, 0), (x, 300)]),
        )
        act, *arguments = [
            (decisions.decide, [one.id], {"status": "accepted", "note": f"{len(steps)}"}),
            (decisions.draw, box, "new", layout, 10),
            (decisions.reshape, one, box, layout, 10),
            (decisions.split, one, line, layout),
            (decisions.merge, nearest[:2], layout, 10),
            (decisions.delete, one),
        ][rng.integers(6)]
        try:
            steps.append(review.do(lambda step, act=act, rest=arguments: act(step, *rest)))
        except DecisionError:
            assert review.state() == states[-1]
            continue
        states.append(review.state())
        for other in ("new", "demolished"):  # those two may share ground
            counted = [
                f for f in states[-1].values() if f.status != "rejected" and f.change != other
            ]
            ground = shapely.union_all([f.outline for f in counted]).area / 4
            assert sum(f.area_m2 for f in counted) == pytest.approx(ground, abs=0.1)
    undone = []
    for step, state in zip(steps[::-1], states[-2::-1], strict=True):
        undone.append(review.undo(step))
        assert review.state() == state
    for step, state in zip(undone[::-1], states[1:], strict=True):
        review.undo(step)
        assert review.state() == state


def test_a_drawing_replaces_the_half_found_roof_under_it(review):
    row, column, height, width = NEW[0]
    whole = box_in_pixels((row, column, height, 2 * width))
    review.do(lambda step: decisions.draw(step, whole, "new", review.run.layout, 10))
    first = (state := review.state())[1]
    assert (len(state), first.area_m2, first.status, first.source) == (4, 384, "accepted", "edited")


def test_what_changed_since_is_not_undone(review):
    everything = review.do(lambda step: decisions.decide(step, [1, 2, 3], {"status": "accepted"}))
    second = review.do(lambda step: decisions.decide(step, [2], {"status": "rejected"}), "B")
    review.undo(everything)
    assert [f.status for f in review.state().values()][:3] == [
        "unreviewed",
        "rejected",
        "unreviewed",
    ]
    with pytest.raises(ConflictError, match="changed elsewhere by B"):
        review.do(lambda step: decisions.as_seen(step, 2, ("unreviewed", "new", None)))
    with gis(review.run.folder) as database:
        database.execute("DELETE FROM buildings WHERE fid = 2")
    with pytest.raises(ConflictError, match="cannot be taken back"):
        review.undo(second)


def test_the_record_outlasts_a_rerun_and_its_history_stays_home(review, pair, detect, tmp_path):
    review.do(lambda step: decisions.decide(step, [1], {"note": "=permit 12"}))
    run = detect(*pair, review.run.folder, overwrite=True)
    assert (run.layer()["note"][0], run.layer()["reviewer"][0]) == ("=permit 12", "Reviewer A")
    meta, _, _, columns = pyogrio.raw.read(run.folder / "buildings.gpkg", layer="history")
    (entry,) = (dict(zip(meta["fields"], row, strict=True)) for row in zip(*columns, strict=True))
    assert (entry["reviewer"], json.loads(entry["after"])["note"]) == ("Reviewer A", "=permit 12")
    out = roofdiff.export(run.folder, tmp_path / "out").folder
    assert "history" not in pyogrio.list_layers(out / "buildings.gpkg")
    assert "'=permit 12" in (out / "buildings.csv").read_text("utf-8")

import json

import numpy as np
import pyogrio
import pytest
import shapely
from shapely.affinity import rotate, translate
from support import NEW, box_in_pixels, built, gis, ground, save

import roofdiff
from roofdiff.errors import ConflictError, DecisionError
from roofdiff.runs import decisions, history
from roofdiff.runs.editing import Editor
from roofdiff.runs.folder import SavedRun


class Review:
    def __init__(self, folder):
        self.run = SavedRun.open(folder)

    def do(self, act, who="Reviewer A"):
        with self.run.layers(True) as layers:
            with history.recorded(layers, self.run.record.id, who, "draw") as step:
                act(step)
            return step.number

    def edit(self, act, *arguments):
        return self.do(lambda step: act(Editor(step, self.run), *arguments))

    def undo(self, number):
        return self.do(lambda step: step.undo(number))

    def state(self):
        with self.run.layers() as layers:
            return {feature.id: feature for feature in layers.buildings()}


def decide(editor, *arguments):
    decisions.decide(editor.step, *arguments)


@pytest.fixture
def review(pair, detect):
    return Review(detect(*pair).folder)


@pytest.mark.parametrize("seed", range(4))
def test_any_edits_are_undone_and_redone_exactly_and_count_no_ground_twice(review, seed):
    rng = np.random.default_rng(seed)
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
            (decide, [one.id], {"status": "accepted", "note": f"{len(steps)}"}),
            (Editor.draw, box, "new"),
            (Editor.reshape, one, box),
            (Editor.split, one, line),
            (Editor.merge, nearest[:2]),
            (Editor.delete, one),
        ][rng.integers(6)]
        try:
            steps.append(review.edit(act, *arguments))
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
    review.edit(Editor.draw, whole, "new")
    first = (state := review.state())[1]
    assert (len(state), first.area_m2, first.status, first.source) == (4, 384, "accepted", "edited")


def test_what_changed_since_is_not_undone(review):
    seen = decisions.state_of(review.state()[2])
    everything = review.do(lambda step: decisions.decide(step, [1, 2, 3], {"status": "accepted"}))
    second = review.do(lambda step: decisions.decide(step, [2], {"status": "rejected"}), "B")
    review.undo(everything)
    assert [f.status for f in review.state().values()][:3] == [
        "unreviewed",
        "rejected",
        "unreviewed",
    ]
    with pytest.raises(ConflictError, match="changed elsewhere by B"):
        review.do(lambda step: decisions.as_seen(step, 2, seen))
    with gis(review.run.folder) as database:
        database.execute("DELETE FROM buildings WHERE fid = 2")
    with pytest.raises(ConflictError, match="cannot be undone"):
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


def test_any_two_pieces_a_metre_apart_merge_into_one_solid_outline(review):
    rng = np.random.default_rng(0)
    for _ in range(20):
        one, other = (
            rotate(shapely.box(170, 170, *(170 + rng.uniform(6, 24, 2))), rng.uniform(0, 90))
            for _ in range(2)
        )
        direction = rng.normal(size=2)
        while one.distance(other) < 2:
            other = translate(other, *(0.1 * direction / np.hypot(*direction)))
        steps = [review.edit(Editor.draw, piece, "new") for piece in (one, other)]
        steps.append(review.edit(Editor.merge, list(review.state().values())[4:]))
        (merged,) = (building.outline for building in list(review.state().values())[4:])
        assert merged.geom_type == "Polygon" and not merged.interiors
        assert merged.buffer(0.1).contains(one | other)
        assert (one | other).convex_hull.buffer(1).contains(merged)
        for step in steps[::-1]:
            review.undo(step)


def test_a_merge_stays_through_a_rerun_and_rejects_nothing(detect, tmp_path):
    after = built(ground(), [(40, 50, 24, 32), (40, 86, 24, 32)])
    images = save(tmp_path / "a.tif", ground()), save(tmp_path / "b.tif", after)
    review = Review(detect(*images).folder)
    review.edit(Editor.merge, list(review.state().values()))
    layer = detect(*images, review.run.folder, overwrite=True).layer()
    assert (list(layer["status"]), list(layer["area_m2"])) == (["unreviewed"], [408])


def test_scope_follows_the_outline(detect, tmp_path):
    before = built(ground(), [house := (40, 50, 24, 32)])
    after = built(before, [(40, 82, 24, 16)])
    review = Review(
        detect(save(tmp_path / "a.tif", before), save(tmp_path / "b.tif", after)).folder
    )
    for box, scope in [((*house[:3], 48), "whole"), ((40, 82, 24, 15), "part")]:
        assert review.state()[1].scope != scope
        review.edit(Editor.reshape, review.state()[1], box_in_pixels(box))
        assert review.state()[1].scope == scope


def test_deleting_a_drawing_restores_what_it_cut_unless_that_was_accepted_since(review):
    start = review.state()
    across = shapely.box(60, 30, 68, 125) | shapely.box(60, 118, 120, 125)  # halves the first
    review.edit(Editor.draw, across, "new")
    assert len(review.state()) == 6
    deleted = review.edit(Editor.delete, review.state()[5])
    assert review.state() == start
    review.undo(deleted)
    review.edit(decide, [1], {"status": "accepted"})
    accepted = review.state()[1]
    review.edit(Editor.delete, review.state()[5])
    assert review.state()[1] == accepted

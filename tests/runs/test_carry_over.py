"""Review decisions outlast a new run."""

import numpy as np
import pytest
import shapely
from affine import Affine
from support import (
    DEMOLISHED,
    NEW,
    ORIGIN,
    Run,
    as_blob,
    box_on_map,
    built,
    dates,
    decide,
    gis,
    ground,
    save,
    save_layer,
    save_plain,
    save_warped,
)

from roofdiff import RoofdiffError, export

DECISIONS = {1: {"status": "accepted"}, 2: {"status": "rejected"}, 3: {"change": "changed"}}


def rows(run):
    layer = run.layer()
    return sorted(zip(layer["change"], layer["status"], layer["source"], strict=True))


@pytest.mark.parametrize("crs", ["EPSG:32614", "EPSG:2277"])
def test_decisions_follow_their_buildings_into_any_crs(pair, detect, tmp_path, crs):
    first = detect(*pair)
    decide(first.folder, DECISIONS, drawn=[(10, 250, 20, 20)], checked=[(0, 0, 90, 90)])
    expected, after = rows(first), save_warped(tmp_path / "again.tif", dates()[1], crs)
    for _ in range(2):
        again = detect(pair[0], after, first.folder, overwrite=True, threshold=0.4)
        assert rows(again) == expected
        assert len(again.layer("checked")["geometry"]) == 1
    assert again.record["counts"] == {"new": 3, "demolished": 0, "changed": 1}
    assert sorted(again.layer()["id"]) == [1, 2, 3, 4, 5]


def test_unmatched_decisions_are_kept_and_a_drawing_stands_for_its_detection(
    pair, detect, tmp_path
):
    first = detect(*pair)
    decide(first.folder, DECISIONS, drawn=[(10, 250, 20, 20)])
    before = save(tmp_path / "b.tif", built(ground(), DEMOLISHED))
    after = save(tmp_path / "a.tif", built(ground(), [(11, 250, 20, 20), *DEMOLISHED]))
    assert rows(detect(before, after, first.folder, overwrite=True)) == [
        ("changed", "unreviewed", "earlier run"),
        ("new", "accepted", "drawn"),
        ("new", "accepted", "earlier run"),
        ("new", "rejected", "earlier run"),
    ]


def test_plain_images_carry_too_but_not_onto_a_map(pair, detect, tmp_path):
    plain = [save_plain(tmp_path / f"{index}.png", image) for index, image in enumerate(dates())]
    first = detect(*plain)
    decide(first.folder, DECISIONS)
    expected = rows(first)
    assert rows(detect(*plain, first.folder, overwrite=True)) == expected
    assert (
        "decisions stay in reviewed-"
        in detect(*pair, first.folder, overwrite=True).record["notes"][-1]
    )


def accepted(run):
    decide(run.folder, {number: {"status": "accepted"} for number in (1, 2, 3, 4)})
    return run


@pytest.mark.parametrize("other", ["flight", "flight in the same file", "town", "dates"])
def test_decisions_on_other_dates_or_ground_stay_in_the_backup(pair, detect, tmp_path, other):
    stated = {"dates": ("2019-01-01", "2024-01-01")} if other == "dates" else {}
    first, sources = accepted(detect(*pair, **stated)), list(pair)
    if other == "town":
        far = ORIGIN @ Affine.translation(9000, 0)
        sources = [save(tmp_path / f"far{i}.tif", image, far) for i, image in enumerate(dates())]
    elif other == "dates":
        stated = {"dates": ("2024-01-01", "2025-01-01")}
    else:
        path = pair[1] if "same file" in other else tmp_path / "next.tif"
        sources[1] = save(path, built(ground(seed=1), NEW[:1]))
    again = detect(*sources, first.folder, overwrite=True, **stated)
    assert set(again.layer()["status"]) == {"unreviewed"}
    (backup,) = first.folder.glob("reviewed-*.gpkg")
    assert f"decisions stay in {backup.name}" in again.record["notes"][-1]


def test_a_smaller_area_counts_its_own_ground_alone(pair, detect, tmp_path):
    aoi = save_layer(tmp_path / "aoi.gpkg", [box_on_map((0, 0, 100, 100))])
    again = detect(*pair, accepted(detect(*pair)).folder, overwrite=True, aoi=aoi)
    assert rows(again) == [("new", "accepted", "model")]
    assert "3 lie outside this run's area" in again.record["notes"][-1]


def test_a_verdict_does_not_spread_to_more_roof(pair, detect, tmp_path):
    faint_wing = built(dates()[1], [(40, 82, 24, 20)], (180, 120, 100))
    sources = pair[0], save(tmp_path / "wider.tif", faint_wing)
    again = detect(
        *sources, accepted(detect(*sources)).folder, overwrite=True, threshold=0.2
    ).layer()
    assert sorted(zip(again["status"], again["area_m2"], strict=True)) == [
        *[("accepted", 192)] * 4,
        ("unreviewed", 120),
    ]


@pytest.mark.filterwarnings("ignore:Normalized/laundered")
def test_edits_in_a_gis_reach_the_export_and_survive_reruns(pair, detect, tmp_path):
    run, reshaped = detect(*pair), box_on_map((40, 50, 24, 16))
    with gis(run.folder) as database:
        database.execute('ALTER TABLE buildings ADD "permit ""no""" TEXT(20)')
        database.execute("""UPDATE buildings SET "permit ""no""\" = '007' WHERE id = 2""")
        database.execute("UPDATE buildings SET geom = ? WHERE id = 1", [as_blob(reshaped)])
        database.execute("DELETE FROM buildings WHERE id = 3")
    for turn in range(3):
        layer = Run(export(run.folder, tmp_path / f"out{turn}").folder).layer()
        found = sorted(zip(layer["area_m2"], map(str, layer['permit "no"']), strict=True))
        # After a rerun, the model finds again the half that was cut off.
        assert found == [(96, "None")] * (1 + bool(turn)) + [(192, "007"), (192, "None")]
        assert shapely.equals(layer["geometry"], reshaped).any()
        detect(*pair, run.folder, overwrite=True)
    assert len(list(run.folder.glob("reviewed-*.gpkg"))) == 3


def test_typed_values_are_understood_or_named(pair, detect, tmp_path):
    run = detect(*pair)
    with gis(run.folder) as database:
        database.execute("UPDATE buildings SET status = ' Accepted', change = 'New ' WHERE id = 1")
        database.execute("UPDATE buildings SET status = 'field check' WHERE id = 2")
        database.execute("UPDATE buildings SET status = NULL WHERE id = 3")
        database.execute("UPDATE buildings SET geom = ? WHERE id = 4", [as_blob(shapely.Polygon())])
    everything = export(run.folder, tmp_path / "all")
    assert list(Run(everything.folder).layer()["status"]) == [
        "accepted",
        "field check",
        "unreviewed",
    ]
    assert everything.counts == {"new": 2, "demolished": 1, "changed": 0}
    notes = " ".join(export(run.folder, tmp_path / "few", status="accepted").notes)
    assert all(text in notes for text in ('2 have the status "field check"', "4 have no outline"))
    assert "field check" in detect(*pair, run.folder, overwrite=True).layer()["status"]


def test_a_layer_that_is_open_in_a_gis_is_not_replaced(pair, detect):
    run = detect(*pair)
    with gis(run.folder) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("UPDATE buildings SET status = 'accepted' WHERE id = 1")
        with pytest.raises(RoofdiffError, match="is open in another program"):
            detect(*pair, run.folder, overwrite=True)
        database.execute("UPDATE buildings SET status = 'accepted' WHERE id = 2")
    assert np.sum(detect(*pair, run.folder, overwrite=True).layer()["status"] == "accepted") == 2

"""Review decisions outlast a new run."""

import pytest
from support import DEMOLISHED, NEW, built, dates, decide, ground, save, save_plain, save_warped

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
    before = save(tmp_path / "b.tif", built(ground(), NEW[:1]))  # accepted as new; now demolished
    after = save(tmp_path / "a.tif", built(ground(), [(11, 250, 20, 20), *DEMOLISHED]))
    assert rows(detect(before, after, first.folder, overwrite=True)) == [
        ("changed", "unreviewed", "earlier run"),
        ("demolished", "unreviewed", "model"),
        ("new", "accepted", "drawn"),
        ("new", "accepted", "earlier run"),
        ("new", "rejected", "earlier run"),
        ("new", "unreviewed", "model"),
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

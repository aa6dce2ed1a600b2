"""Whether each change is permitted. The three new buildings have 192 m², and lie on a lot each."""

import csv

import pytest
import shapely
from support import (
    DEMOLISHED,
    NEW,
    Run,
    box_on_map,
    command,
    decide,
    gis,
    ground,
    save_layer,
    save_plain,
)
from town import exported, query

import roofdiff
from roofdiff.parcels.permits import match_permits, permits_of
from roofdiff.runs.folder import SavedRun

LOTS = [box_on_map(box).buffer(2, join_style="mitre") for box in (*NEW, *DEMOLISHED)]
HEADER = "APN,Permit No,Issued,Type,Area (m2)\n"


@pytest.fixture
def run_with(pair, detect, tmp_path):
    def run(rows, lots=LOTS, numbers=("01-1", "01-2", "01-3", "01-4"), header=HEADER, **options):
        (table := tmp_path / "permits.csv").write_text(header + "\n".join(rows))
        parcels = save_layer(tmp_path / "lots.gpkg", lots, {"apn": list(numbers)})
        return detect(
            *pair, **{"parcels": parcels, "permits": table, "dates": (2019, 2024)} | options
        )

    return run


def results(run):
    layer = run.layer()
    rows = zip(layer["parcel"], layer["permitted"], layer["permit_ids"], strict=True)
    return {parcel: (permitted, ids) for parcel, permitted, ids in rows}


MIXED = ["1 1,A,2021-03-01,New house,170", "0012,B,2021-03-01,Addition,40", "9,C,2021-03-01,,9"]


def test_each_change_is_permitted_larger_or_not_permitted(run_with):
    run = run_with([*MIXED, "01-4,D,2020-01-01,Demolition,"])
    expected = {"01-1": ("yes", "A"), "01-2": ("exceeds", "B"), "01-3": ("no", None)}
    assert results(run) == expected | {"01-4": ("yes", "D")}
    notes = " ".join(run.record["notes"])
    assert 'parcel "APN", number "Permit No", date "Issued"' in notes
    assert "match no parcel: 1 of 4" in notes
    assert run.record["permitted"] == {"yes": 2, "exceeds": 1, "no": 1}


def test_a_permit_counts_only_within_its_dates_and_by_its_type_and_status(run_with):
    cases = [
        ("2014-01-01,New", True),
        ("2013-12-31,New", False),
        ("2024-12-31,New", True),
        ("2025-01-01,New", False),
        (",New", False),
        ("2020-01-01,Demolish garage", False),
        ("2020-01-01,Demolish and rebuild", True),
        ("2020-01-01,Demolish shed and construct garage", True),
        ("2020-01-01,Plumbing", False),
        ("2020-01-01,Detached garage with electrical", True),
        ("2020-01-01,New,Withdrawn", False),
        ("2020-01-01,New,Expired", True),
    ]
    rows = [f"01-1,P{n},{cells}" for n, (cells, _) in enumerate(cases)]
    run = run_with(rows, header="APN,Permit No,Issued,Type,Status\n")
    counted = {f"P{n}" for n, (_, counts) in enumerate(cases) if counts}
    assert set(results(run)["01-1"][1].split(", ")) == counted


def test_one_permit_does_not_cover_two_houses_unless_one_is_rejected(run_with):
    lot = shapely.union_all(LOTS[:2]).envelope
    run = run_with(["7,A,2020-01-01,New,190"] * 2, [lot], ["7"])
    assert list(run.layer()["permitted"][:2]) == ["yes", "exceeds"]
    decide(run.folder, {1: {"status": "rejected"}})
    with SavedRun.open(run.folder).layers(writing=True) as layers:
        match_permits(layers, ["7"])
        assert [permit.number for permit in permits_of(layers, "7")] == ["A"]
    assert run.layer()["permitted"][1] == "yes"


def test_numbers_that_would_be_alike_are_not_confused(run_with):
    run = run_with(
        ["1-23,A", "123,B", "7,C"], numbers=["1-23", "12-3", "007", "7"], header="APN,No\n"
    )
    found = {parcel: ids for parcel, (_, ids) in results(run).items()}
    assert found == {"1-23": "A", "12-3": None, "007": None, "7": "C"}
    assert any("match several parcels: 1" in note for note in run.record["notes"])


def test_a_permit_of_any_unit_in_a_stack_counts(run_with):
    run = run_with(["7-2,A,2020-01-01,New,"], [LOTS[0]] * 3, ["7", "7-1", "7-2"])
    assert results(run)["7"] == ("yes", "A")


def test_the_list_to_act_on_needs_only_the_run(run_with, tmp_path):
    run, out = run_with(MIXED), Run(tmp_path / "out")
    (tmp_path / "permits.csv").unlink()
    decide(run.folder, {4: {"status": "rejected"}})
    result = command("export", run.folder, "-o", out.folder, "--unpermitted")
    assert (result.returncode, result.stderr) == (0, "")
    assert "Left out: 1 rejected, 1 permitted." in result.stdout
    with (out.folder / "parcels.csv").open(encoding="utf-8-sig") as file:
        rows = {row["parcel"]: row["unpermitted"] for row in csv.DictReader(file)}
    assert rows == dict.fromkeys(results(out), "1") and len(rows) == 2 and "01-2" in rows
    assert query(out.folder / "buildings.gpkg", "SELECT number FROM permits") == [("B",)]


def test_export_takes_a_newer_table_and_a_rerun_forgets_the_old_one(run_with, tmp_path):
    run = run_with(MIXED)
    (newer := tmp_path / "newer.csv").write_text("parcel,permit\n01-3,Z\n")
    out = exported(run, tmp_path / "out", permits=newer)
    assert [ids for _, ids in results(out).values() if ids] == ["Z"]
    assert "permits.csv" not in (out.folder / "report.html").read_text("utf-8")
    decide(run.folder, {1: {"status": "accepted"}})
    again = run_with([], permits=None, output=run.folder, overwrite=True)
    assert set(results(again).values()) == {(None, None)}
    with pytest.raises(roofdiff.RoofdiffError, match="needs a table of permits"):
        exported(again, tmp_path / "out", unpermitted=True)


def test_permits_need_parcels_with_the_same_numbers(run_with):
    with pytest.raises(roofdiff.RoofdiffError, match="needs a parcel layer"):
        run_with(MIXED, parcels=None)
    with pytest.raises(roofdiff.RoofdiffError, match="has no ID from the parcel layer"):
        run_with(MIXED, numbers="5678")


def test_plain_images_with_no_change_take_every_record(detect, tmp_path):
    image = save_plain(tmp_path / "a.png", ground())
    lots = save_layer(tmp_path / "a.gpkg", [shapely.box(0, -99, 99, 0)], {"id": ["7"]})
    (table := tmp_path / "permits.csv").write_text("parcel\n007\n")
    run = detect(image, image, parcels=lots, permits=table, zones=lots, history={2020: image})
    out = exported(run, tmp_path / "out", unpermitted=True)
    assert (list(out.layer("zones")["assessed_share"]), results(out)) == ([1], {})


def test_a_released_run_keeps_the_users_own_column_named_permitted(run_with, tmp_path):
    run = run_with(MIXED, permits=None)
    with gis(run.folder) as database:  # as format 2 had it
        for name in ("footprint_keys", "located_on", "permitted", "permit_ids"):
            database.execute(f"ALTER TABLE buildings DROP {name}")
        database.execute("ALTER TABLE buildings ADD Permitted INTEGER DEFAULT 5")
        database.execute("ALTER TABLE buildings DROP parcel_share")
    out = exported(run, tmp_path / "out", permits=tmp_path / "permits.csv")
    again = run_with(MIXED, output=run.folder, overwrite=True)
    for result in (out, again):
        rows = query(
            result.folder / "buildings.gpkg", "SELECT permitted, permit_ids FROM buildings"
        )
        assert set(rows) == {(5, "A"), (5, "B"), (5, None)}
    with pytest.raises(roofdiff.RoofdiffError, match="your own values"):
        exported(again, tmp_path / "out", unpermitted=True)

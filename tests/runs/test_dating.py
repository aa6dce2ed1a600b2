"""Dating changes by further flights."""

import numpy as np
import pytest
import town
from affine import Affine
from support import (
    CLOUD,
    DEMOLISHED,
    NEW,
    ORIGIN,
    STANDING,
    Run,
    built,
    command,
    decide,
    ground,
    save,
    toy_model,
)

from roofdiff import RoofdiffError
from roofdiff.runs.folder import SavedRun


def dated(run):
    """The dates of each change, by the row of its top edge."""
    layer = run.layer()
    tops = [round((~ORIGIN @ shape.bounds[::3])[1]) for shape in layer["geometry"]]
    return dict(zip(tops, zip(layer["absent_in"], layer["present_in"], strict=True), strict=True))


def flight(path, boxes, transform=ORIGIN):
    return save(path, built(ground(), [*STANDING, *boxes]), transform)


def test_each_change_lies_between_two_flights(pair, toy, tmp_path):
    flights = {
        2012: flight(tmp_path / "a.tif", []),
        2020: flight(tmp_path / "b.tif", [NEW[0], *DEMOLISHED]),
        "2022-06": flight(tmp_path / "c.tif", NEW[:2], ORIGIN @ Affine.translation(30, -20)),
    }
    history = [f"--history={date}={path}" for date, path in flights.items()]
    run = Run(tmp_path / "run")
    result = command(
        "detect", *pair, "-o", run.folder, "--model", toy, "--dates", 2019, 2024, *history
    )
    assert result.returncode == 0, result.stderr
    assert dated(run) == {
        40: ("2019", "2020"),
        116: ("2020", "2022-06"),
        200: ("2022-06", "2024"),
        190: ("2022-06", "2020"),
    }
    saved = SavedRun.open(run.folder)
    strip = dict(saved.comparison().strip(saved.grid))
    assert list(strip) == ["2012", "2019", "2020", "2022-06", "2024"]
    roofs = [strip[date].read(saved.grid.window).rgb[42:62, 52:80, 0] for date in strip]
    assert [bool((roof > 200).all()) for roof in roofs] == [False, False, True, True, True]


def test_a_flight_that_does_not_show_the_place_is_no_evidence(layer, later, detect, tmp_path):
    row, column, *_ = town.UNLISTED
    cloudy = built(town.image(town.GONE), [(row - 20, column - 20, 64, 72)], CLOUD)
    history = {2018: save(tmp_path / "a.tif", cloudy[:, :190])}
    found = dated(detect(layer, later, dates=(2015, 2024), history=history))
    assert found == {44: ("2018", "2024"), 300: (None, "2024"), 302: ("2024", None)}


def test_trees_over_the_place_are_no_evidence_that_it_was_empty(layer, detect, tmp_path):
    row, column, *_ = town.UNLISTED
    wooded = built(town.image(town.GONE), [(row - 4, column - 4, 32, 40)], (48, 80, 48))
    history = {2012: save(tmp_path / "a.tif", town.image()), 2018: save(tmp_path / "b.tif", wooded)}
    later = save(tmp_path / "c.tif", town.image(town.UNLISTED))
    assert dated(detect(layer, later, dates=(2015, 2024), history=history))[300] == ("2012", "2024")


def test_a_house_that_the_layer_lacks_can_be_older_than_the_layer(layer, later, detect, tmp_path):
    history = {2018: save(tmp_path / "a.tif", town.image(town.UNLISTED, town.GONE))}
    found = dated(detect(layer, later, dates=(2019, 2024), history=history))
    assert (found[300], found[302]) == ((None, "2018"), ("2024", "2018"))


def test_a_flight_can_have_the_date_of_the_layer(layer, later, detect, tmp_path):
    history = {2019: save(tmp_path / "a.tif", town.image(town.GONE))}
    assert dated(detect(layer, later, dates=(2019, 2024), history=history))[300] == ("2019", "2024")


def test_export_dates_what_was_drawn_and_works_without_the_flight(pair, detect, tmp_path):
    drawn = 10, 250, 20, 20
    before, after = (
        save(p, built(Run(p.parent).raster(p.name).transpose(1, 2, 0), [drawn])) for p in pair
    )
    history = {2012: flight(tmp_path / "a.tif", []), 2021: flight(tmp_path / "b.tif", [drawn])}
    run = detect(before, after, dates=(2019, 2024), history=history)
    decide(run.folder, {}, drawn=[drawn])
    assert dated(town.exported(run, tmp_path / "out"))[10] == ("2019", "2021")
    history[2021].unlink()
    found = dated(town.exported(run, tmp_path / "out"))
    assert (found[10], found[40]) == (("2019", "2024"), ("2021", "2024"))


def test_a_flight_that_cannot_be_used_stops_the_run(pair, detect, tmp_path):
    far = flight(tmp_path / "far.tif", [], ORIGIN @ Affine.translation(9000, 0))
    for options, cause in [
        ({"history": {2021: far}}, "does not overlap"),
        ({"history": {"2024-06": pair[0]}, "dates": (2019, 2024)}, "may be the same day"),
        ({"history": {"spring": pair[0]}}, "is not a date"),
        (
            {"history": {2021: pair[0]}, "model": toy_model(tmp_path / "m.onnx", roofs=False)},
            "cannot segment the buildings",
        ),
    ]:
        with pytest.raises(RoofdiffError, match=cause):
            detect(*pair, **options)
    assert not np.any(detect(*pair).layer()["absent_in"])

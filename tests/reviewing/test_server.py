import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from affine import Affine
from support import ORIGIN, built, command, ground, save

from roofdiff import RoofdiffError
from roofdiff.runs.precision import of_sample


def verdict(number, status="accepted"):
    return {"buildings": [{"id": number, "seen": ["unreviewed", "new", None]}], "status": status}


ACCEPT = verdict(1)


def test_other_sites_and_other_files_are_refused(pair, detect, serve):
    run = detect(*pair)
    server = serve(run.folder)
    for headers in (
        {"Host": "rebound.example"},
        {"Origin": "http://site.example"},
        {"Origin": "null"},
    ):
        assert server.request("/run", **headers)[0] == 403
        assert server.request(f"{server.base}/decide", ACCEPT, **headers)[0] == 403
    for path in ("/../app.py", "/%2e%2e/app.py", f"{server.base}/../../run.json", f"/{pair[0]}"):
        assert server.request(path)[0] == 404
    assert server.request("/runs/replaced/decide", ACCEPT)[0] == 410
    for name, message in [
        ("decide", ACCEPT | {"status": "'; DROP TABLE buildings"}),
        ("draw", {"rings": [[[0, 0], [9, 9], [0, 9], [9, 0]]]}),
        ("check", {"rings": [[[0, 0], [0, 0], [0, 0]]]}),
        ("buildings?ids=1);DROP", None),
        ("tiles/after/0/0/0/99999", None),
    ]:
        assert server.request(f"{server.base}/{name}", message)[0] == 400
    assert list(run.layer()["status"]) == ["unreviewed"] * 4
    assert server.address.startswith("http://127.0.0.1:")
    with pytest.raises(RoofdiffError, match="a review, is writing"):
        detect(*pair, run.folder, overwrite=True)


def test_tabs_lose_nothing_and_the_queue_pages_in_order(detect, serve, tmp_path):
    houses = [(20 * (n // 15) + 2, 20 * (n % 15) + 2, 8 + n % 5, 8) for n in range(100)]
    run = detect(
        save(tmp_path / "a.tif", ground()), save(tmp_path / "b.tif", built(ground(), houses))
    )
    server, seen, cursor = serve(run.folder), [], ""
    while page := server.api(f"queue?order=largest&change=new{cursor}")["buildings"]:
        seen += page
        cursor = f"&rank={page[-1]['rank']}&id={page[-1]['id']}"
    assert len({building["id"] for building in seen}) == len(seen) == 100
    assert [b["area_m2"] for b in seen] == sorted(run.layer()["area_m2"], reverse=True)

    verdicts = [verdict(n, status) for n in range(1, 41) for status in ("accepted", "rejected")]
    with ThreadPoolExecutor(4) as tabs:
        replies = tabs.map(lambda one: server.request(f"{server.base}/decide", one)[0], verdicts)
        confirmed = [
            one["status"] for one, code in zip(verdicts, replies, strict=True) if code == 200
        ]
    assert len(server.api("queue?status=unreviewed")["buildings"]) == 40
    server.kill()
    assert list(run.layer()["status"]) == confirmed + ["unreviewed"] * 60


def test_tiles_show_the_earlier_date_where_detect_moved_it(detect, serve, tmp_path):
    land = ground((600, 600))
    before = save(tmp_path / "before.tif", land, ORIGIN @ Affine.translation(20, -14))
    run = detect(before, save(tmp_path / "after.tif", land))
    assert run.record["registration"]["outcome"] == "corrected"
    moved = before.rename(tmp_path / "moved.tif")
    assert "--before and --after" in command("review", run.folder, "--no-browser").stderr
    server = serve(run.folder, "--before", moved)
    for zoom in (-1, 0, 2):
        paths = (f"{server.base}/tiles/{date}/{zoom}/64/64/128" for date in ("before", "after"))
        one, other = (cv2.imdecode(np.frombuffer(server.request(p)[1], np.uint8), 0) for p in paths)
        assert np.corrcoef(one.ravel(), other.ravel())[0, 1] > 0.97


def test_the_queue_learns_what_is_false_and_changes_no_status(detect, serve, tmp_path):
    """The two sorts have one area and one confidence, and differ only in their looks."""
    houses = [(40 * (n // 8) + 8, 40 * (n % 8) + 8, 20, 20) for n in range(48)]
    after = built(ground(), houses)
    for row, column, _, _ in houses[1::3]:
        after[row : row + 20, column : column + 20, 1] = np.arange(20) // 2 % 2 * 255
    run = detect(save(tmp_path / "a.tif", ground()), save(tmp_path / "b.tif", after))
    server = serve(run.folder)

    def order(name):
        return [b["id"] for b in server.api(f"queue?order={name}&status=unreviewed")["buildings"]]

    shuffled = order("random")
    for number in range(1, 10):
        server.api("decide", verdict(number, "rejected" if number % 3 == 2 else "accepted"))
    false, deadline = set(range(11, 49, 3)), time.monotonic() + 60
    while set(order("likely-false")[:13]) != false and time.monotonic() < deadline:
        time.sleep(0.1)
    assert set(order("likely-false")[:13]) == set(order("likely-real")[-13:]) == false
    rest = [number for number in shuffled if number > 9]
    assert order("random")[: len(rest)] == rest != sorted(rest)
    assert list(run.layer()["status"]).count("unreviewed") == 39


def test_precision_comes_from_the_start_of_the_random_order_alone():
    sample = ["accepted"] * 36 + ["rejected"] * 4
    estimate = of_sample([*sample, *["unreviewed"] * 9, *["accepted"] * 20])
    assert estimate == pytest.approx(
        {"precision": 0.9, "low": 0.77, "high": 0.96, "sample": 40}, abs=0.005
    )
    skipped = of_sample(["unreviewed", "unreviewed", *sample])
    assert skipped["low"] < estimate["low"] < estimate["high"] < skipped["high"]
    assert of_sample(["accepted", "unreviewed"] * 50) is None

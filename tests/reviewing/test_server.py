import asyncio
import json
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.request import ProxyHandler, build_opener

import cv2
import numpy as np
import pytest
import shapely
from affine import Affine
from browsing import PATIENCE_S
from support import ORIGIN, built, command, decide, ground, save
from town import exported, reviewing

import roofdiff
from roofdiff import RoofdiffError
from roofdiff.reviewing.address import Bookmark, listen
from roofdiff.reviewing.queries import Queue, rings
from roofdiff.reviewing.session import Tab
from roofdiff.reviewing.tiles import native_zoom
from roofdiff.runs.folder import SavedRun
from roofdiff.runs.precision import of_sample


def verdict(server, number, status="accepted"):
    return {"buildings": [server.api(f"building?key={number}")], "status": status}


def test_only_the_printed_address_answers_and_it_outlasts_a_restart(pair, detect, serve, tmp_path):
    run = detect(*pair)
    server, other = serve(run.folder), serve(detect(*pair).folder)
    accept, inside = verdict(server, 1), server.base.removeprefix(server.root)
    for root in ("/", other.root, f"{server.root[:-2]}/", "/%C3%A9/"):
        for path in ("", "run", "main.js", f"{inside}/tiles/after/0/0/0/64"):
            assert server.request(root + path)[0] == 403
        assert server.request(f"{root}{inside}/decide", accept)[0] == 403
    assert list(run.layer()["status"]) == ["unreviewed"] * 4
    token = server.root.strip("/").encode()
    (bookmark,) = (
        path for path in tmp_path.rglob("*.*") if path.is_file() and token in path.read_bytes()
    )
    assert (bookmark.is_relative_to(tmp_path / "state"), bookmark.stat().st_mode & 0o77) == (
        True,
        0,
    )

    address = server.address
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(PATIENCE_S) == 0
    server.start()
    assert server.address == address
    server.kill()
    with socket.create_server(("127.0.0.1", server.port)):  # taken, so its token may be known
        listener, moved = listen(0, Bookmark(run.folder).read())
    listener.close()
    assert moved.token.encode() != token


def test_python_serves_a_review_from_a_notebook_until_it_is_interrupted(pair, detect):
    run, seen = detect(*pair), {}

    def visit(address):
        with build_opener(ProxyHandler({})).open(f"{address}run", timeout=PATIENCE_S) as reply:
            seen.update(json.load(reply))
        raise KeyboardInterrupt

    async def cell():
        roofdiff.review(run.folder, port=0, browser=False, reviewer="Ann", on_ready=visit)

    with ThreadPoolExecutor(1) as kernel:  # Playwright may have an event loop in this thread
        kernel.submit(asyncio.run, cell()).result()
    assert (seen["id"], seen["reviewer"]) == (run.record["id"], "Ann")
    detect(*pair, run.folder, overwrite=True)  # the folder is free again


def test_other_sites_and_other_files_are_refused(pair, detect, serve):
    run = detect(*pair)
    accept = verdict(server := serve(run.folder), 1)
    for headers in (
        {"Host": "rebound.example"},
        {"Origin": "http://site.example"},
        {"Origin": "null"},
    ):
        assert server.request(f"{server.root}run", **headers)[0] == 403
        assert server.request(f"{server.base}/decide", accept, **headers)[0] == 403
    for path in ("../server.py", "%2e%2e/server.py", "runs/x/../../run.json", str(pair[0])):
        assert server.request(server.root + path)[0] == 404
    assert server.request(f"{server.root}runs/replaced/decide", accept)[0] == 410
    for name, message in [
        ("decide", accept | {"status": "'; DROP TABLE buildings"}),
        ("draw", {"rings": [[[0, 0], [9, 9], [0, 9], [9, 0]]]}),
        ("check", {"rings": [[[0, 0], [0, 0], [0, 0]]]}),
        ("building?key=1);DROP", None),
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
    server, seen, query = serve(run.folder), [], {"order": "largest", "change": "new"}
    while page := server.api("queue", query | {"passed": [b["id"] for b in seen]})["ahead"]:
        seen += page
    assert len({building["id"] for building in seen}) == len(seen) == 100
    assert [b["area_m2"] for b in seen] == sorted(run.layer()["area_m2"], reverse=True)

    verdicts = [
        verdict(server, n, status) for n in range(1, 41) for status in ("accepted", "rejected")
    ]
    with ThreadPoolExecutor(4) as tabs:
        replies = tabs.map(lambda one: server.request(f"{server.base}/decide", one)[0], verdicts)
        confirmed = [
            one["status"] for one, code in zip(verdicts, replies, strict=True) if code == 200
        ]
    assert len(server.api("queue", {"status": "unreviewed"})["ahead"]) == 40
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


@pytest.mark.parametrize(("pixel_size", "zoom"), [(0.5, 0), (0.3, 1), (0.1, 2)])
def test_map_tiles_are_as_fine_as_the_imagery(detect, tmp_path, pixel_size, zoom):
    land = cv2.resize(ground(), None, fx=0.5 / pixel_size, fy=0.5 / pixel_size)
    after = save(tmp_path / "after.tif", land, ORIGIN @ Affine.scale(pixel_size / 0.5))
    run = detect(save(tmp_path / "before.tif", ground()), after)
    assert native_zoom(SavedRun.open(run.folder).comparison().imagery) == zoom


def test_rings_stay_with_their_shapes():
    yard = shapely.box(0, 0, 9, 9) - shapely.box(3, 3, 6, 6)
    shed = shapely.Polygon([(20, 0), (22.004, 0), (22, 2)])
    found = rings([yard, shapely.Polygon(), shapely.MultiPolygon([yard, shed]), shed])
    assert [[len(ring) for ring in shape] for shape in found] == [[4, 4], [], [4, 4, 3], [3]]
    assert (found[3], rings([])) == ([[[20, 0], [22, 0], [22, 2]]], [])


def test_the_queue_learns_what_is_false_and_changes_no_status(detect, serve, tmp_path):
    """The two sorts have one area and one confidence, and differ only in their looks."""
    houses = [(40 * (n // 8) + 8, 40 * (n % 8) + 8, 20, 20) for n in range(48)]
    after = built(ground(), houses)
    for row, column, _, _ in houses[1::3]:
        after[row : row + 20, column : column + 20, 1] = np.arange(20) // 2 % 2 * 255
    run = detect(save(tmp_path / "a.tif", ground()), save(tmp_path / "b.tif", after))
    server = serve(run.folder)

    def order(name):
        ahead = server.api("queue", {"order": name, "status": "unreviewed"})["ahead"]
        return [building["id"] for building in ahead]

    shuffled = order("random")
    for number in range(1, 10):
        server.api("decide", verdict(server, number, "rejected" if number % 3 == 2 else "accepted"))
    false, deadline = set(range(11, 49, 3)), time.monotonic() + 300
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


def test_the_estimate_survives_a_rerun_and_narrows_to_what_is_possible(detect, tmp_path):
    houses = [(20 * (n // 15) + 2, 20 * (n % 15) + 2, 10, 8 + 4 * (n > 0)) for n in range(60)]
    images = save(tmp_path / "a.tif", ground()), save(tmp_path / "b.tif", built(ground(), houses))
    run = detect(*images)

    def estimate():
        with reviewing(run) as edit:
            return edit.session.totals(Tab())["estimate"]

    with reviewing(run) as edit:
        order = edit.session.queue(Queue(order="random", count=60))["ahead"]
        edit("decide", buildings=order[:16], status="accepted")
        edit("decide", buildings=order[16:20], status="rejected")
    first = estimate()
    assert first == pytest.approx(
        {"precision": 0.8, "low": 0.58, "high": 0.92, "sample": 20}, abs=0.01
    )
    detect(*images, run.folder, overwrite=True)
    assert estimate() == first
    report = (exported(run, tmp_path / "out").folder / "report.html").read_text("utf-8")
    assert "about 80 in every 100" in report
    # This drops the first detection, unless the sample has it, which shifts the IDs.
    detect(*images, run.folder, overwrite=True, min_area=25)
    assert estimate() == first
    decide(run.folder, {building["id"]: {"status": "accepted"} for building in order[28:]})
    statuses, last = run.layer()["status"], estimate()
    assert (last["low"], last["high"]) == (np.mean(statuses == "accepted"), first["high"])
    decide(run.folder, {building["id"]: {"status": "rejected"} for building in order[50:]})
    assert estimate()["high"] == pytest.approx(np.mean(run.layer()["status"] != "rejected"))

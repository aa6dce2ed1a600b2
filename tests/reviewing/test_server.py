from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from affine import Affine
from support import ORIGIN, built, command, ground, save

from roofdiff import RoofdiffError

ACCEPT = {"id": 1, "status": "accepted", "change": "new", "seen": ["unreviewed", "new"]}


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
    assert server.request("/runs/replaced/decide", ACCEPT)[0] == 409
    for name, message in [
        ("decide", ACCEPT | {"status": "'; DROP TABLE buildings"}),
        ("draw", {"points": [[0, 0], [9, 9], [0, 9], [9, 0]], "change": "new"}),
        ("draw", {"points": [[0, 0], [0, 0], [0, 0]]}),
        ("erase", {"id": 1, "area": False}),
        ("tiles/after/0/0/0/99999.jpg", None),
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

    verdicts = [
        ACCEPT | {"id": n, "status": s} for n in range(1, 41) for s in ("accepted", "rejected")
    ]
    with ThreadPoolExecutor(4) as tabs:
        replies = list(tabs.map(lambda verdict: server.api("decide", verdict), verdicts))
    confirmed = [reply["building"]["status"] for reply in replies if not reply.get("conflict")]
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
        paths = (f"{server.base}/tiles/{date}/{zoom}/64/64/128.jpg" for date in ("before", "after"))
        one, other = (cv2.imdecode(np.frombuffer(server.request(p)[1], np.uint8), 0) for p in paths)
        assert np.corrcoef(one.ravel(), other.ravel())[0, 1] > 0.97

"""What report.html says."""

import re

from support import box_on_map, built, decide, ground, save, save_layer
from town import exported

from roofdiff.outputs import report

HOUSES = [(10 + 40 * (n // 5), 10 + 40 * (n % 5), 20, 24) for n in range(15)]


def test_it_says_how_much_it_shows_and_how_precise_the_run_is(detect, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MAX_ROWS", 5)
    pair = save(tmp_path / "a.tif", ground()), save(tmp_path / "b.tif", built(ground(), HOUSES))
    lots = save_layer(tmp_path / "a.gpkg", map(box_on_map, HOUSES[1:]), {"apn": range(1, 15)})
    run = detect(*pair, parcels=lots)
    decide(run.folder, {n: {"status": "accepted" if n > 3 else "rejected"} for n in range(1, 16)})
    decide(run.folder, {1: {"status": "accepted"}, 4: {"status": "rejected"}})
    lots.unlink()
    page = (exported(run, tmp_path / "out").folder / "report.html").read_text("utf-8")
    text = " ".join(re.sub("(?s)<style>.*</style>|<[^>]*>", " ", page).split())
    for sentence in (
        "The 5 with the most change are shown, of 11 parcels",
        "Changes that lie on no parcel: 1.",
        "about 80 in every 100",
        "Damage short of destruction is not detected",
        "The parcel layer has moved, so drawn buildings have no parcel.",
    ):
        assert sentence in text
    assert not re.search("--|`", text)

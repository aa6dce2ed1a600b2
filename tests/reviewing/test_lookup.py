"""Looking up parcels and footprints, and deciding footprints."""

import pytest
import town
from browsing import square
from playwright.sync_api import expect
from support import Run, box_on_map, built, ground, save, save_layer
from town import GONE, STANDING, exported, findings, reviewing, rings

from roofdiff.reviewing.session import Key, Row

LOTS = {  # number: box, house number, street and owner
    "012-034-005": ((290, 40, 60, 70), 7, "Žižkova St", "Ann <b>Lee</b>"),
    "0015": ((140, 20, 50, 60), 17, "Žižkova St", "Bo Ray"),  # a footprint has this number too
    "012-034-006": ((290, 180, 60, 70), 7, "Oak Ave", "Cy Fox"),
    "900-1": ((900, 900, 50, 50), 1, "Far Rd", "Di Orr"),
    "012-034-007": ((250, 290, 60, 70), None, "Oak Ave", "Ed Poe"),
}


@pytest.fixture
def lots(tmp_path):
    boxes, *columns = zip(*LOTS.values(), strict=True)
    fields = {"apn": list(LOTS), **dict(zip(("no", "street", "owner"), columns, strict=True))}
    return save_layer(tmp_path / "lots.gpkg", map(box_on_map, boxes), fields)


def test_a_parcel_is_found_by_number_address_or_click(layer, later, lots, detect, open_tab):
    tab = open_tab(detect(layer, later, parcels=lots))
    for text, number, summary, detail in [
        ("12 34 5", "012-034-005", "1 change.", "Ann <b>Lee</b>"),
        ("17 zizkova", "0015", "No change.", "Bo Ray"),
        ("9001", "900-1", "Not analysed.", "Di Orr"),
        ("7 oak avenue", None, "No parcel has this number or address.", "Parcel 012-034-006"),
        ("0000", None, "No parcel has this number or address.", "Footprint 0000"),
    ]:
        tab.search(text)
        title = f"Parcel {number}" if number else f'Search for "{text}"'
        expect(tab["lookup-title"]).to_have_text(title)
        expect(tab["lookup-facts"]).to_have_text(summary)
        expect(tab["details"]).to_contain_text(detail)
    tab.search("0015")
    expect(tab["details a"]).to_have_text(["Parcel 0015", "Footprint 0015"])
    tab.page.get_by_text("Parcel 0015").click()
    tab.settle()
    x, y = tab.on_screen(50, 165)
    assert 0 < x < tab["map"].bounding_box()["width"] and 0 < y < 800
    tab.press("a")
    assert set(tab.column("status")) == {"unreviewed"}

    tab.press("Escape")
    tab.page.evaluate("async () => (await import('./map.js')).showWhole()")
    tab.click((300, 260))
    expect(tab["lookup-title"]).to_have_text("Parcel 012-034-007")
    tab.settle()
    tab.draw("d", *square(310, 270))
    expect(tab["facts"]).to_contain_text("parcel 012-034-007")

    lots.unlink()
    tab["export"].click()
    tab.page.get_by_text("Accepted only").click()
    for warning in ("The parcel layer has moved", "Left out: 3 unreviewed"):
        expect(tab["export-notes"]).to_contain_text(warning)


def test_any_footprint_can_be_marked_and_stays_so(layer, later, detect, open_tab, tmp_path):
    tab = open_tab(run := detect(layer, later))
    before = findings(run)
    expect(tab["hidden-count"]).to_have_text("1")
    tab.press("h")
    expect(tab["lookup-title"]).to_have_text("Footprint 0016")
    expect(tab["lookup .hatching"].last).to_be_hidden()
    for key, finding in [("1", "standing"), ("2", "gone"), ("u", "standing")]:
        tab.press(key)
        expect(tab["lookup-facts"]).to_contain_text(finding.capitalize())
    tab.search("0015")
    tab.press("1")
    tab.page.evaluate("async () => (await import('./map.js')).showWhole()")
    tab.click((STANDING[5][1] + 16, STANDING[5][0] + 12))
    expect(tab["lookup-title"]).to_have_text("Footprint 0005")
    tab.settle()
    tab.press("2")
    expected = before | {"0016": "standing", "0015": "standing", "0005": "gone"}
    assert findings(run) == expected
    tab.server.kill()
    assert findings(detect(layer, later, run.folder, overwrite=True)) == expected
    kept = set(exported(run, tmp_path / "out").layer("footprints")["bldg_id"])
    assert set(before) - kept == {"0005"}


def test_pieces_are_one_parcel_and_namesakes_are_not(detect, tmp_path):
    boxes = [(30, 40, 50, 50), (150, 150, 30, 30), (100, 200, 30, 30)]
    fields = {"apn": ["5-1"] * 3, "owner": ["Ann", "Ann", "Bo"]}
    lots = save_layer(tmp_path / "lots.gpkg", map(box_on_map, boxes), fields)
    after = save(tmp_path / "b.tif", built(ground(), [(40, 50, 24, 32)]))
    with reviewing(
        detect(save(tmp_path / "a.tif", ground()), after, parcels=lots, parcel_field="apn")
    ) as edit:
        matches = edit.session.search(Key(key="5-1"))["matches"]
        found = {m["detail"]: edit.session.parcel(Row(key=m["key"])) for m in matches}
    assert {owner: len(parcel["changes"]) for owner, parcel in found.items()} == {"Ann": 1, "Bo": 0}


@pytest.mark.parametrize(
    ("left", "size", "listed", "scope", "area"),
    [
        (0, (24, 32), 1, "whole", 165),
        (0, (24, 48), 0, "whole", 288),
        (20, (24, 22), 0, "part", 242),
        (15, (24, 32), 0, "whole", 275),  # half on the footprint, and covering half of it
        (27, (8, 8), 0, "part", 173),  # half on the footprint, and only 2 m beyond it
    ],
)
def test_a_drawing_that_reaches_past_a_footprint_extends_it(
    layer, detect, tmp_path, left, size, listed, scope, area
):
    run = detect(layer, save(tmp_path / "a.tif", town.image(GONE)))
    row, column, *_ = STANDING[5]
    with reviewing(run) as edit:
        reply = edit("draw", rings=rings((row, column + left, *size)))
    (drawn,) = reply["show"]
    assert (drawn["already_listed"], drawn["scope"], drawn["footprint"]) == (listed, scope, "0005")
    assert "lie on footprint 0005" in reply["message"]
    updated = exported(run, tmp_path / "out").layer("footprints")
    assert (len(updated["bldg_id"]), updated["area_m2"][5]) == (17, pytest.approx(area, abs=6))


def test_permits_filter_the_queue_and_follow_edits_and_each_flight_has_a_picture(
    detect, open_tab, tmp_path
):
    houses = [(150, 30, 24, 32), (200, 240, 24, 32)]
    lots = save_layer(
        tmp_path / "two.gpkg",
        [box_on_map((140, 20, 60, 90)), box_on_map((190, 230, 50, 50))],
        {"apn": ["1-1", "1-2"]},
    )
    (permits := tmp_path / "permits.csv").write_text("parcel,number,area_m2\n1-1,B-7,200\n")
    before, between, after = (
        save(tmp_path / f"{count}.tif", built(ground(), houses[:count])) for count in range(3)
    )
    options = {"permits": permits, "history": {2021: between}, "dates": (2019, 2024)}
    tab = open_tab(detect(before, after, parcels=lots, **options))
    expect(tab["pictures .strip figcaption"]).to_have_text(["2019", "2021", "2024"])
    redness = """async (images) => Promise.all(images.map(async (image) => {
        await image.decode();
        const canvas = new OffscreenCanvas(1, 1).getContext('2d');
        canvas.drawImage(image, -image.naturalWidth / 2, -image.naturalHeight / 2);
        return canvas.getImageData(0, 0, 1, 1).data[0] > 200;
    }))"""
    assert tab["pictures .strip img"].evaluate_all(redness) == [False, True, True]
    expect(tab["facts"]).to_contain_text("permitted (B-7) · absent in 2019 · present in 2021")
    tab.page.get_by_text("parcel 1-1").click()
    expect(tab["details"]).to_contain_text("B-7")
    tab.settle()
    tab.press("Escape")
    tab.view()
    tab.draw("d", *square(26, 144, 50))
    expect(tab["facts"]).to_contain_text("larger than permitted")
    tab.press("u")
    tab.choose("permitted", "no exceeds")
    expect(tab["queue li"]).to_have_count(1)
    expect(tab["facts"]).to_contain_text("parcel 1-2 · no permit found")
    tab["export"].click()
    tab["unpermitted"].check()
    tab.page.get_by_text("All but the rejected").click()
    expect(tab["exported"]).to_be_visible()
    assert list(Run(tab.run.folder / "export").layer()["parcel"]) == ["1-2"]

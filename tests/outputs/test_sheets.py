"""The parcel sheets, as Chromium shows and prints them."""

import re
import shutil

import pytest
import shapely
from playwright.sync_api import sync_playwright
from support import NEW, box_on_map, built, decide, ground, save, save_layer
from town import exported

from roofdiff.outputs import sheets

LOTS = [box_on_map(box).buffer(2, join_style="mitre") for box in NEW]
WORDS = "Mostly Wide WORDS, as deeds have them. "


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    return browser.new_page()


def printed_pages(page, paper):
    return len(re.findall(rb"/Type /Page\b", page.pdf(format=paper)))


def test_a_crowded_sheet_is_one_page_with_nothing_hidden(page, detect, tmp_path):
    houses = [(10 + 40 * (n // 5), 10 + 40 * (n % 5), 20, 24) for n in range(15)]
    before = save(tmp_path / "a.tif", ground())
    after = save(tmp_path / "b.tif", built(ground(), [*houses, NEW[2]]))
    columns = {"apn": ["1", "2"]} | {f"{WORDS}{n}": [WORDS * 20] * 2 for n in range(30)}
    lots = save_layer(tmp_path / "a.gpkg", [box_on_map((0, 0, 130, 210)), LOTS[2]], columns)
    rows = "".join(f"{n % 2 + 1},{WORDS}{n},2030-01-01,{WORDS * 3}\n" for n in range(20))
    (table := tmp_path / "permits.csv").write_text(
        "APN;No;Issued;Type\n" + re.sub(",(?! )", ";", rows)
    )
    history = dict.fromkeys(range(2010, 2013), before)
    run = detect(before, after, dates=(2019, 2024), history=history, parcels=lots, permits=table)
    signed = {"status": "accepted", "reviewer": WORDS, "reviewed_at": "2025-02-03T04:05:06"}
    decide(run.folder, dict.fromkeys(range(1, 17), signed | {"note": WORDS * 200}))
    page.goto((exported(run, tmp_path / "out").folder / "parcels.html").as_uri())
    assert [printed_pages(page, paper) for paper in ("Letter", "A4")] == [2, 2]
    page.emulate_media(media="print")
    for sheet in page.locator("article").all():
        assert sheet.evaluate(
            "e => e.scrollHeight <= e.clientHeight && e.scrollWidth <= e.clientWidth"
        )
        assert sheet.locator(".pair img").first.bounding_box()["height"] > 150
    crowded = page.locator("article").first
    assert f"{15 - crowded.locator('tr.new').count()} more change(s)" in crowded.text_content()


def test_a_sheet_has_the_facts_in_the_parcels_unit_and_prints_alone(page, pair, detect, tmp_path):
    fields = {"apn": ["1", "2", "3"], "owner": ["A", "<b>B</b>", "C"]}
    lots = save_layer(tmp_path / "a.gpkg", LOTS, fields, "EPSG:2277")
    (table := tmp_path / "permits.csv").write_text("APN,Permit,Issued,SqFt\n2,B-7,2021-05-06,500\n")
    run = detect(*pair, dates=(2019, 2024), parcels=lots, permits=table)
    signed = {"status": "accepted", "reviewer": "analyst", "reviewed_at": "2025-02-03T04:05:06"}
    decide(run.folder, dict.fromkeys(range(1, 5), signed))
    page.goto((exported(run, tmp_path / "out").folder / "parcels.html").as_uri())
    page.get_by_role("link", name="2", exact=True).click()
    assert printed_pages(page, "Letter") == 1
    sheet = page.locator("article:visible")
    text = " ".join(sheet.text_content().split())
    facts = "2,067 sq ft ±", "+2,067 sq ft", "52 × 39 ft", "Larger than permitted", "B-7 2021-05-06"
    facts += (
        "Absent in 2019",
        "Accepted by analyst",
        "2025-02-03 04:05",
        "<b>B</b>",
        run.record["id"],
    )
    assert [fact for fact in facts if fact not in text] == []
    bar = sheet.locator(".scale").first.evaluate("e => e.getBBox().width")
    assert "50 ft" in text and bar == pytest.approx(100 * 50 * 0.3048 / 48, abs=0.1)


def test_a_footprint_that_is_gone_has_the_layers_area_and_no_tolerance(
    layer, later, detect, tmp_path
):
    lots = save_layer(tmp_path / "a.gpkg", [box_on_map((280, 0, 140, 420))], {"apn": ["1"]})
    out = exported(detect(layer, later, parcels=lots), tmp_path / "out").folder
    text = (out / "parcels.html").read_text("utf-8")
    rows = re.findall(r'(?s)<tr class="(new|demolished)">.*?m²</b>\s*(±|in the layer)', text)
    assert sorted(rows) == [("demolished", "in the layer"), ("new", "±")]


def test_many_sheets_are_split_into_files_up_to_a_limit(pair, detect, tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "SHEETS_PER_FILE", 1)
    monkeypatch.setattr(sheets, "MAX_FILES", 2)
    lots = save_layer(tmp_path / "a.gpkg", shapely.envelope(LOTS), {"apn": ["1", "2", "3"]})
    out = exported(detect(*pair, parcels=lots), tmp_path / "out").folder
    pages = {path.name: path.read_text("utf-8") for path in out.glob("parcels*.html")}
    assert {name: text.count("<article>") for name, text in pages.items()} == {
        "parcels.html": 1,
        "parcels-2.html": 1,
    }
    assert 'href="parcels-2.html#sheet-2"' in pages["parcels.html"]
    assert "with smaller changes have no" in pages["parcels.html"]

"""Drawing and editing outlines in the page."""

import pytest
from browsing import square
from playwright.sync_api import expect
from support import NEW, box_on_map, built, ground, save


def test_keys_act_on_the_drawing_which_can_be_mended(tab):
    tab.press("a")
    tab.view()
    swipe = tab["swipe"].bounding_box()["x"] - tab.on_screen(0, 0)[0]
    x = round(swipe / 2)  # the first corner lies on the swipe line
    tab.press("d")
    tab.click((x, 150), (x + 30, 150), (x + 32, 150), (x + 32, 180), (x + 60, 200))
    tab.press("Control+z", "Control+z", "Control+y", "a")
    tab["demolished"].click()
    tab.click((x, 180))
    tab.press("Enter")
    assert tab.column("status") == ["accepted", *["unreviewed"] * 3, "accepted"]
    assert tab.column("change") == ["new", "new", "demolished", "new", "demolished"]
    assert len(tab.column("geometry")[4].exterior.coords) == 6

    tab.draw("d", (200, 100), (240, 140), (240, 100), (200, 140))
    expect(tab["message"]).to_contain_text("crosses itself")
    tab.drag((240, 140), (220, 80))
    tab.press("Enter")
    assert tab.column("area_m2")[5] == pytest.approx(300, rel=0.05)


def test_reshaping_splitting_merging_and_deleting(tab):
    tab.press("e")
    tab.drag((82, 64), (92, 64))
    tab.press("Control+z", "Control+y", "Enter")
    assert (tab.column("area_m2")[0], tab.column("source")[0]) == (
        pytest.approx(222, abs=2),
        "edited",
    )
    tab.draw("x", (60, 34), (60, 70))
    assert [round(tab.column("area_m2")[i], -1) for i in (0, 4)] == [160, 60]
    tab.press("s")
    expect(tab["title"]).to_have_text("Building 5")  # the other piece
    tab.press("ArrowUp")
    tab.view()
    tab.draw("m", (55, 50))
    assert (len(tab.column("id")), tab.column("area_m2")[0]) == (4, pytest.approx(222, abs=2))
    tab.press("Delete")
    assert tab.column("status")[0] == "rejected"
    tab.press(*"uuuu")
    assert tab.column("geometry")[0].equals(box_on_map(NEW[0]))
    tab.view()
    tab.draw("d", *square(45, 35, 50))  # over the first building
    assert (len(tab.column("id")), tab.column("status")[0]) == (4, "accepted")


def test_an_edit_yields_to_an_accepted_neighbour_and_says_what_it_cut(detect, open_tab, tmp_path):
    after = built(ground(), [(100, left, 24, 32) for left in (60, 96, 132)])
    tab = open_tab(detect(save(tmp_path / "a.tif", ground()), save(tmp_path / "b.tif", after)))
    tab["note"].fill("first")
    tab.press("Escape", "a")
    tab["note"].fill("second")
    tab.press("Escape", "e")
    accepted = tab.column("geometry")[0]
    tab.drag((96, 124), (84, 124))
    tab.drag((128, 124), (140, 124))
    tab.press("Enter")
    expect(tab["message"]).to_contain_text("on building 1, which is accepted, were cut off")
    expect(tab["message"]).to_contain_text("Building 3 lost")
    first, second, third = tab.column("geometry")
    assert first.equals(accepted) and (second & (first | third)).area < 0.01

    tab.view()
    tab.draw("d", *square(50, 90, 40))
    expect(tab["message"]).to_contain_text("covers building 1, which is accepted")
    tab.press("Escape", "m")
    tab.click((70, 110))
    expect(tab["hint"]).to_have_text("Merge 2 (unreviewed), 1 (accepted).")
    tab.press("Enter")
    merged = [tab.column(name)[0] for name in ("id", "status", "note")]
    assert (merged, len(tab.column("id"))) == ([1, "accepted", "first; second"], 2)


def test_the_swipe_and_the_outlines_switch_work_while_editing(tab):
    def swipe_by(pixels):
        line, corner = tab["swipe"].bounding_box(), tab.on_screen(0, 0)
        tab.page.mouse.move(line["x"], line["y"] + 120)
        tab.page.mouse.down()
        tab.page.mouse.move(line["x"] + pixels, line["y"] + 120, steps=3)
        tab.page.mouse.up()
        assert tab["swipe"].bounding_box()["x"] == pytest.approx(line["x"] + pixels, abs=2)
        assert tab.on_screen(0, 0) == corner

    tab.press("e")
    swipe_by(90)
    tab.press("o")
    expect(tab.page.locator(".leaflet-overlay-pane canvas")).to_be_hidden()
    expect(tab.page.locator(".leaflet-draft-pane path")).to_be_visible()
    tab.press("Enter")  # with no corner moved
    assert (tab.column("source")[0], tab.column("reviewer")[0]) == ("model", None)

    tab.view()
    tab.press("d")
    swipe_by(-60)
    tab.click(*square(58, 186, 32))  # over the demolition
    expect(tab.page.locator(".leaflet-draft-pane path")).to_be_visible()
    tab.press("Enter")
    assert tab.column("change") == ["new", "new", "demolished", "new"]
    assert tab.column("area_m2")[2] == pytest.approx(256, abs=10)

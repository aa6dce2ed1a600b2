"""The page in a browser: verdicts, tabs, the server's absence and exporting."""

import json
import shlex

import cv2
import numpy as np
import pytest
from browsing import NAME, square
from playwright.sync_api import expect
from support import (
    DEMOLISHED,
    STANDING,
    box_on_map,
    built,
    command,
    dates,
    gis,
    ground,
    save,
    save_layer,
    save_plain,
)

from roofdiff.reviewing.address import Bookmark


@pytest.mark.parametrize(("saver", "ending"), [(save, "tif"), (save_plain, "png")])
def test_a_review_from_the_first_key_to_a_restart(detect, open_tab, tmp_path, saver, ending):
    tab = open_tab(
        detect(*(saver(tmp_path / f"{NAME}{i}.{ending}", d) for i, d in enumerate(dates())))
    )
    expect(tab["swipe .before"]).to_have_text(f"Before · {NAME}0.{ending}")
    tab.press(*"aruu3ars")  # accept, reject, undo both; change the kind, accept, reject, skip
    expect(tab["title"]).to_have_text("Building 4")
    expect(tab["precision"]).to_have_text("50%")
    tab.view()
    tab.draw("d", *square(150, 180))
    tab["note"].fill(NAME)
    tab.press("Enter")

    tab.server.kill()
    tab.press("r")
    expect(tab["offline"]).to_be_visible()
    assert tab.column("status") == ["accepted", "rejected", "unreviewed", "unreviewed", "accepted"]
    assert (tab.column("change")[0], tab.column("note")[4]) == ("changed", NAME)
    assert tab.column("area_m2")[4] == pytest.approx(100, abs=6)
    tab.server.start()
    expect(tab["offline"]).to_be_hidden()
    tab.settle()
    tab.press("u", "u")
    assert len(tab.column("id")) == 4

    tab.choose("status", "rejected")
    expect(tab["title"]).to_have_text("Building 2")
    tab.page.reload()
    expect(tab["title"]).to_have_text("Building 2")
    tab.settle()
    tab.press("Control+Shift+z")
    assert len(tab.column("id")) == 5


def test_a_second_tab_cannot_erase_a_decision(tab, open_tab):
    other = open_tab(tab.run)
    release = other.hold("**/decide")
    other.page.keyboard.press("a")
    tab.press("a")
    release()
    expect(other["message"]).to_contain_text(f"changed elsewhere by {NAME}")
    expect(other["status"]).to_have_text("accepted")
    other.press("u")
    assert tab.column("status")[0] == "accepted"
    third, fourth = open_tab(tab.run), open_tab(tab.run)
    third.press("r")
    expect(fourth["status"]).to_have_text("rejected")


def test_nothing_is_decided_unseen(tab):
    page = tab.page
    page.focus("[name=order]")
    page.keyboard.type("lar")
    tab.press("Enter")
    assert (page.input_value("[name=order]"), set(tab.column("status"))) == (
        "largest",
        {"unreviewed"},
    )

    release = tab.hold("**/decide")
    for key in "aara":
        page.keyboard.press(key)
    assert release() == 1

    for count in (1, 2):  # a double click, so slow that the next building is already there
        page.mouse.move(*(tab["accept"].bounding_box()[axis] + 9 for axis in "xy"))
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        tab.settle()
    tab["reject"].focus()
    for _ in range(4):
        page.keyboard.down("Enter")
        tab.settle()
    assert tab.column("status") == ["accepted", "accepted", "rejected", "unreviewed"]


def test_steps_are_undone_in_order_and_a_lost_one_does_not_jam(tab):
    tab.press("r", "a")
    tab.view()
    tab.draw("c", *square(120, 30, 60))
    tab.view()
    tab.draw("c", *square(180, 50, 40))  # two corners lie on the edge of the first
    tab.view()
    tab.click((180, 70))  # on the edge that they share
    chosen = tab.page.locator(".leaflet-draft-pane path[fill='#f2708a']")
    for inside, side in [((130, 50), 60), ((200, 70), 40)]:
        tab.click(inside)
        assert chosen.bounding_box()["width"] == pytest.approx(2 * side, abs=10)
    tab.press("Enter")
    for expected in ([900], [900, 400], [900], []):
        areas = [shape.area for shape in tab.column("geometry", "checked")]
        assert areas == pytest.approx(expected, rel=0.05)
        if expected:
            tab.press("u")
    with gis(tab.run.folder) as database:
        database.execute("DELETE FROM buildings WHERE id = 2")
    tab.press("u")
    expect(tab["message"]).to_contain_text("cannot be undone")
    tab.press("u")
    assert set(tab.column("status")) == {"unreviewed"}


def test_unanalysed_areas_and_slow_or_failed_tiles_are_marked(pair, detect, open_tab, tmp_path):
    area = box_on_map((0, 0, 256, 320)) - box_on_map((100, 180, 80, 140))
    tab = open_tab(detect(*pair, aoi=save_layer(tmp_path / "aoi.gpkg", [area])))

    def brightness(x, y):
        clip = dict(zip("xy", tab.on_screen(x, y), strict=True)) | {"width": 30, "height": 30}
        return np.median(cv2.imdecode(np.frombuffer(tab.page.screenshot(clip=clip), np.uint8), 0))

    tab.view()
    tab.wait_until(
        lambda: brightness(240, 130) < 60 < 80 < min(brightness(240, 40), brightness(20, 120))
    )
    tab.press("o")  # shows what lies under the hatching
    tab.wait_until(lambda: brightness(240, 130) > 80)
    tab.press("o")
    tab.draw("d", *square(160, 120, 40))
    expect(tab["message"]).to_contain_text("was cut off")

    held = []
    tab.page.route("**/tiles/before/*/*/*/256", lambda route: held.append(route))
    tab.page.reload(wait_until="commit")
    expect(tab["swipe .before"]).to_have_attribute("aria-busy", "true")
    tab.wait_until(lambda: held and brightness(20, 120) < 40)
    held[0].abort()
    expect(tab["swipe .before"]).to_contain_class("failed")


def test_the_map_is_drawn_while_a_newer_request_waits(tab):
    held = []
    tab.page.route("**/view?*", lambda route: held.append(route))
    tab.press("r")
    tab.wait_until(lambda: held)
    tab.page.evaluate("async () => void (await import('./map.js')).refreshMap()")
    tab.wait_until(lambda: len(held) > 1)
    held[0].continue_()
    dashed = """async () => Object.values((await import('./map.js')).map._layers)
        .some((layer) => layer.options.dashArray)"""
    tab.wait_until(lambda: tab.page.evaluate(dashed))  # as a rejected building is drawn


def test_the_end_of_the_queue_says_why(tab, pair, detect, open_tab):
    tab.press(*"sssa")
    expect(tab["why"]).to_have_text("3 skipped.")
    expect(tab["deliver"]).to_be_hidden()
    tab["again"].click()
    tab.settle()
    tab.press(*"ara")
    expect(tab["why"]).to_have_text("Every building has been reviewed.")
    tab["export"].click()
    tab.page.get_by_text("Accepted only").click()
    expect(tab["export-notes"]).to_contain_text("Left out: 1 rejected")
    assert json.loads((tab.run.folder / "export/export.json").read_text())["counts"]["new"] == 2
    tab.tap("Close")
    program, *arguments = shlex.split(tab["command"].inner_text())
    assert (program, command(*arguments).returncode) == ("roofdiff", 0)
    expect(open_tab(detect(pair[0], pair[0]))["why"]).to_have_text(
        "No changed buildings were found."
    )


def test_working_through_many_on_half_a_monitor(detect, open_tab, tmp_path):
    houses = [(30 * (n // 10) + 4, 30 * (n % 10) + 4, 12 + n % 2 * 6, 16) for n in range(40)]
    footprints = [box_on_map(box) for box in (*DEMOLISHED, (200, 200, *STANDING[0][2:]))]
    lots = save_layer(tmp_path / "lots.gpkg", [box_on_map((60, 60, 28, 28))], {"apn": ["007-1"]})
    after = save(tmp_path / "b.tif", built(ground(), [*houses, (200, 200, 24, 32)]))
    tab = open_tab(
        detect(
            save_layer(tmp_path / "a.gpkg", footprints),
            after,
            parcels=lots,
            dates=(2019, 2024),
            aoi=box_on_map((0, 0, 999, 999)),
        )
    )
    tab.page.set_viewport_size({"width": 940, "height": 500})
    expect(tab["accept"]).to_be_in_viewport(ratio=1)
    expect(tab["swipe .before"]).to_have_text("Footprint layer · 2019")
    for name in ("parcels", "footprints"):
        expect(tab[f"legend .{name}"]).to_be_visible()
    cut = "all => all.filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.outerHTML)"
    assert not tab.page.locator("button, .date, dt, dd, header, aside, #facts").evaluate_all(cut)

    tab.choose("scope", "part")
    expect(tab["why"]).to_contain_text("No buildings match")
    tab.choose("scope", "whole")
    expect(tab["card"]).to_be_visible()
    tab.page.fill("[name=below]", "0")
    tab.press("Enter")
    expect(tab["why"]).to_contain_text("No buildings match")
    tab.page.fill("[name=below]", "60")
    tab.press("Enter")
    tab["all"].click()
    expect(tab["all-which"]).to_contain_text("All 20 unreviewed")
    tab.page.get_by_text("Reject all").click()
    expect(tab["rejected"]).to_have_text("20")
    tab.settle()
    tab.press("u")
    expect(tab["rejected"]).to_have_text("0")

    tab.page.fill("[name=below]", "")
    tab.press("Enter")
    tab.choose("order", "random")
    tab.page.keyboard.press("g")
    tab["sheet label"].nth(5).click()
    tab.page.get_by_text("Accept the ticked", exact=True).click()
    expect(tab["accepted"]).to_have_text("11")
    expect(tab["precision-title"]).to_have_text("Precision, from 12 at random")
    expect(tab["precision"]).to_have_text("100% (65\N{EN DASH}100%)")


def test_the_file_that_the_browser_is_given_leads_to_the_page(tab):
    page = tab.page.context.new_page()
    page.goto(Bookmark(tab.run.folder).path.as_uri(), wait_until="commit")
    expect(page.locator("#title")).to_have_text("Building 1")


def test_a_hanging_server_and_a_lost_reply(tab, open_tab):
    tab.page.clock.install()
    release = tab.hold("**/decide")
    tab.page.keyboard.press("a")
    tab.wait_until(lambda: tab.page.clock.fast_forward(5000) or tab["slow"].is_visible())
    release()
    expect(tab["slow"]).to_be_hidden()

    tab.page.route("**/decide", lambda route: (route.fetch(), route.abort()), times=1)
    tab.press("r")
    expect(tab["status"]).to_have_text("rejected")
    with tab.page.expect_popup() as opened:  # this copies the tab's storage, as duplicating does
        tab.page.evaluate("void window.open(location.href)")
    expect(opened.value.locator("#pictures")).to_have_attribute("aria-busy", "false")
    opened.value.keyboard.press("u")
    expect(opened.value.locator("#message")).to_have_text("There is nothing to undo.")
    tab.press("u")
    assert tab.column("status") == ["accepted", *["unreviewed"] * 3]


def test_bulk_verdicts_spare_decided_buildings_and_are_undone_whole(detect, open_tab, tmp_path):
    houses = [(30 * (n // 10) + 4, 30 * (n % 10) + 4, 16, 16) for n in range(40)]
    after = built(ground(), houses)
    tab = open_tab(detect(save(tmp_path / "a.tif", ground()), save(tmp_path / "b.tif", after)))

    def grid():
        tab.page.keyboard.press("g")
        expect(tab["grid-dialog"]).to_be_visible()
        return [int(text.split()[0]) for text in tab["sheet .badge"].all_inner_texts()]

    def having(status):
        return [n for n, own in enumerate(tab.column("status"), start=1) if own == status]

    tab.choose("order", "largest")
    tab.press(*"aaa", *["ArrowUp"] * 3)
    assert grid() == list(range(4, 16))
    for index in range(4, 12):
        tab["sheet label"].nth(index).click()
    for key in "io":  # invert the ticks, and hide the outlines
        tab.page.keyboard.press(key)
    expect(tab["sheet svg"].first).to_be_hidden()
    tab.tap("Reject the ticked")
    assert grid() == list(range(16, 28))
    open_tab(tab.run).page.evaluate("""async () => {
        const building = await (await import('./server.js')).ask('building', { key: 20 });
        const { send } = await import('./steps.js');
        await send('decide', { buildings: [building], status: 'accepted' });
    }""")
    tab.tap("Reject the ticked")
    expect(tab["message"]).to_contain_text("Building 20: was changed elsewhere")
    assert (having("accepted"), having("rejected")) == ([1, 2, 3, 20], list(range(8, 16)))

    tab.press("u")
    for number in range(8, 16):
        expect(tab["title"]).to_have_text(f"Building {number}")
        expect(tab["status"]).to_have_text("unreviewed")
        tab.press("s")

    tab.search("2")  # a look at another building does not lose the reviewer's place
    tab.press("s")
    expect(tab["title"]).to_have_text("Building 16")
    assert grid() == [16, 17, 18, 19, *range(21, 29)]
    tab["sheet label"].nth(1).click()
    tab.tap("reject the rest")
    assert (len(having("accepted")), having("rejected")) == (15, [17])
    tab.press("u")

    tab.choose("status", "")
    tab["all"].click()
    expect(tab["all-which"]).to_contain_text("All 36 unreviewed")
    tab.tap("Reject all")
    assert (having("accepted"), having("unreviewed")) == ([1, 2, 3, 20], [])

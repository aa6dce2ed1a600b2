"""The page in headless Chromium: the system's, or else the one that Playwright installed."""

import json
import re
import shutil

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from support import (
    DEMOLISHED,
    NEW,
    STANDING,
    box_on_map,
    built,
    dates,
    gis,
    ground,
    save,
    save_layer,
    save_plain,
)

NAME = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


class Tab:
    """Places are in the pixels of the run."""

    def __init__(self, context, server, run):
        self.page, self.server, self.run, self.faults = context.new_page(), server, run, []
        self.page.on("pageerror", self.faults.append)
        self.page.on(
            "console", lambda m: "Content Security" in m.text and self.faults.append(m.text)
        )
        self.page.on(
            "request",
            lambda r: r.url.startswith((server.address, "data:")) or self.faults.append(r.url),
        )
        self.page.goto(server.address)
        self.settle()

    def __getitem__(self, name):
        return self.page.locator(f"#{name}")

    def settle(self):
        self.page.evaluate(
            """async () => {
                await import('./main.js');
                await (await import('./steps.js')).inTurn(() => {});
            }"""
        )

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def on_screen(self, x, y):
        script = "async ([x, y]) => (await import('./map.js')).map.latLngToContainerPoint([y, x])"
        point, box = self.page.evaluate(script, [x, y]), self["map"].bounding_box()
        return box["x"] + point["x"], box["y"] + point["y"]

    def click(self, *places):
        for place in places:
            self.page.mouse.click(*self.on_screen(*place))

    def drag(self, start, end):
        self.page.mouse.move(*self.on_screen(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.on_screen(*end), steps=4)
        self.page.mouse.up()

    def draw(self, key, *corners):
        self.press(key)
        self.click(*corners)
        self.press("Enter")

    def view(self):
        """The whole run, at two screen pixels to one of its own."""
        script = """async () => {
            const { map, refreshMap } = await import('./map.js');
            map.setView([128, 160], 1, { animate: false });
            await refreshMap();
        }"""
        self.page.evaluate(script)

    def column(self, name, layer="buildings"):
        return list(self.run.layer(layer)[name])


@pytest.fixture
def open_tab(browser, serve):
    context, tabs = browser.new_context(viewport={"width": 1280, "height": 800}), []

    def opened(run, *options):
        server = next((tab.server for tab in tabs if tab.run is run), None)
        tabs.append(Tab(context, server or serve(run.folder, *options), run))
        return tabs[-1]

    yield opened
    context.close()
    assert not [fault for tab in tabs for fault in tab.faults]


@pytest.fixture
def tab(pair, detect, open_tab):
    return open_tab(detect(*pair), "--reviewer", NAME)


def square(x, y, side=20):
    return (x, y), (x + side, y), (x + side, y + side), (x, y + side)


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
    expect(tab["card"]).to_have_attribute("aria-busy", "false")
    tab.press("u", "u")
    assert len(tab.column("id")) == 4

    tab.page.select_option("[name=status]", "rejected")
    expect(tab["title"]).to_have_text("Building 2")
    tab.page.reload()
    expect(tab["title"]).to_have_text("Building 2")
    tab.settle()
    tab.press("Control+Shift+z")
    assert len(tab.column("id")) == 5


def test_a_second_tab_cannot_erase_a_decision(tab, open_tab):
    other = open_tab(tab.run)
    other.page.evaluate("BroadcastChannel.prototype.postMessage = () => {}")
    tab.page.evaluate("BroadcastChannel.prototype.postMessage = () => {}")
    tab.press("a")
    other.press("a")
    expect(other["message"]).to_contain_text(f"changed elsewhere by {NAME}")
    expect(other["status"]).to_have_text("accepted")
    other.press("u")
    assert tab.column("status")[0] == "accepted"
    third, fourth = open_tab(tab.run), open_tab(tab.run)
    third.press("r")
    expect(fourth["status"]).to_have_text("rejected")


def test_nothing_is_decided_unseen(tab):
    page, held = tab.page, []
    page.focus("[name=order]")
    page.keyboard.type("lar")
    tab.press("Enter")
    assert (page.input_value("[name=order]"), set(tab.column("status"))) == (
        "largest",
        {"unreviewed"},
    )

    page.route("**/decide", lambda route: held.append(route))
    for key in "aara":
        page.keyboard.press(key)
    page.wait_for_timeout(200)
    (slow,) = held
    slow.continue_()
    page.unroute("**/decide")
    tab.settle()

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


def test_steps_are_undone_in_order_and_a_lost_one_does_not_jam(tab):
    tab.press("r", "a")
    tab.view()
    tab.draw("c", *square(120, 30, 60))
    tab.view()
    tab.draw("c", *square(180, 50, 40))  # two corners lie on the edge of the first
    tab.view()
    tab.click((220, 70))
    button = tab.page.get_by_text("Remove this checked area")
    colours = button.evaluate(
        "b => [getComputedStyle(b).color, getComputedStyle(b).backgroundColor]"
    )
    assert abs(np.diff([int(re.findall(r"\d+", colour)[0]) for colour in colours])) > 150
    button.click()
    tab.settle()
    for expected in ([900], [900, 400], [900], []):
        areas = [shape.area for shape in tab.column("geometry", "checked")]
        assert areas == pytest.approx(expected, rel=0.05)
        if expected:
            tab.press("u")
    with gis(tab.run.folder) as database:
        database.execute("DELETE FROM buildings WHERE id = 2")
    tab.press("u")
    expect(tab["message"]).to_contain_text("cannot be taken back")
    tab.press("u")
    assert set(tab.column("status")) == {"unreviewed"}


def test_unassessed_ground_and_slow_tiles_are_marked(pair, detect, open_tab, tmp_path):
    area = box_on_map((0, 0, 256, 320)) - box_on_map((100, 180, 80, 140))
    tab = open_tab(detect(*pair, aoi=save_layer(tmp_path / "aoi.gpkg", [area])))

    def brightness(x, y):
        clip = dict(zip("xy", tab.on_screen(x, y), strict=True)) | {"width": 30, "height": 30}
        return np.median(cv2.imdecode(np.frombuffer(tab.page.screenshot(clip=clip), np.uint8), 0))

    tab.view()
    tab.page.wait_for_load_state("networkidle")
    assert brightness(240, 130) < 60 < 80 < min(brightness(240, 40), brightness(20, 120))
    tab.draw("d", *square(160, 120, 40))
    expect(tab["message"]).to_contain_text("was cut off")

    tab.page.route("**/tiles/before/**", lambda route: None)
    tab.page.evaluate(
        "async () => (await import('./map.js')).map.setView([128, 100], 2, { animate: false })"
    )
    expect(tab["swipe .before"]).to_have_attribute("aria-busy", "true")
    assert brightness(20, 120) < 40


def test_the_end_of_the_queue_says_why(tab, pair, detect, open_tab):
    tab.press(*"sssa")
    expect(tab["why"]).to_have_text("3 skipped.")
    expect(tab["deliver"]).to_be_hidden()
    tab["again"].click()
    tab.settle()
    tab.press(*"ara")
    expect(tab["why"]).to_have_text("Every building has been reviewed.")
    expect(tab["command"]).to_have_text(
        f"roofdiff export {tab.run.folder} -o {tab.run.folder}/export"
    )
    tab["export"].click()
    tab.page.get_by_text("Accepted only").click()
    expect(tab["message"]).to_contain_text("Left out: 1 rejected")
    assert json.loads((tab.run.folder / "export/export.json").read_text())["counts"]["new"] == 2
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
    tab.page.set_viewport_size({"width": 940, "height": 800})
    expect(tab["swipe .before"]).to_have_text("Footprint layer · 2019")
    for name in ("parcels", "footprints"):
        expect(tab[f"legend .{name}"]).to_be_visible()
    cut = "all => all.filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.outerHTML)"
    assert not tab.page.locator("button, .date, dt, dd, header, aside, #facts").evaluate_all(cut)

    tab.page.fill("[name=text]", "007")
    tab.press("Enter")
    expect(tab["facts"]).to_contain_text("parcel 007-1")
    expect(tab["queue li"]).to_have_count(1)
    tab.page.fill("[name=text]", "")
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
    tab.page.select_option("[name=order]", "random")
    tab.settle()
    tab.page.keyboard.press("g")
    tab["sheet label"].nth(5).click()
    tab.page.get_by_text("Accept the ticked").click()
    expect(tab["accepted"]).to_have_text("11")
    expect(tab["precision-title"]).to_have_text("Precision, from 12 at random")
    expect(tab["precision"]).to_have_text("100% (65\N{EN DASH}100%)")

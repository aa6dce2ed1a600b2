"""The page in headless Chromium: the system's, or else the one that Playwright installed."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import dates, save, save_plain

NAME = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def sketch(page, key, corners):
    page.keyboard.press(key)
    for corner in corners:
        page.mouse.click(*corner)
    page.keyboard.press("Enter")


@pytest.mark.parametrize(("saver", "ending"), [(save, "tif"), (save_plain, "png")])
def test_a_review_from_the_first_key_to_a_restart(browser, detect, serve, tmp_path, saver, ending):
    run = detect(
        *(saver(tmp_path / f"{NAME}{i}.{ending}", image) for i, image in enumerate(dates()))
    )
    server, page, faults, requests = serve(run.folder), browser.new_page(), [], []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(server.address)
    title = page.locator("#title")
    expect(title).to_have_text("Building 1")
    expect(page.locator("#swipe .before")).to_have_text(f"Before · {NAME}0.{ending}")
    page.wait_for_load_state("networkidle")
    assert page.locator("#card img").first.evaluate("image => image.naturalWidth") > 0

    swiped = {"x": 5, "y": 200, "width": 700, "height": 200}
    page.locator("#swipe i").drag_to(page.locator("#map"), target_position={"x": 1, "y": 500})
    later = page.screenshot(clip=swiped)
    page.locator("#swipe").focus()
    for _ in range(20):
        page.keyboard.press("ArrowRight")
    expect(page.locator("#swipe")).to_have_attribute("aria-valuenow", "100")
    assert page.screenshot(clip=swiped) != later

    for key in "aruu3ars":  # accept, reject, undo both; change the kind, accept, reject, skip
        page.keyboard.press(key)
    expect(title).to_have_text("Building 4")
    expect(page.locator("#precision")).to_have_text("50%")
    sketch(page, "d", [(400, 330), (440, 330), (440, 370), (400, 370)])
    expect(page.locator("#drawn")).to_have_text("1")
    sketch(page, "d", [(460, 330), (490, 330), (490, 370)])
    expect(page.locator("#drawn")).to_have_text("2")
    page.keyboard.press("Control+z")
    expect(page.locator("#drawn")).to_have_text("1")
    with page.expect_response("**/draw"):
        sketch(page, "c", [(300, 300), (500, 300), (500, 450)])
    page.wait_for_timeout(500)  # its last pictures

    server.kill()
    layer = run.layer()
    assert list(layer["status"]) == ["accepted", "rejected", "unreviewed", "unreviewed", "accepted"]
    assert (layer["change"][0], layer["source"][4], layer["area_m2"][4].round()) == (
        "changed",
        "drawn",
        100,
    )
    assert len(run.layer("checked")["geometry"]) == 1
    server.start()
    page.reload()
    expect(title).to_have_text("Building 3")
    for name in ("accepted", "rejected", "drawn"):
        expect(page.locator(f"#{name}")).to_have_text("1")
    page.select_option("[name=status]", "rejected")
    expect(title).to_have_text("Building 2")
    assert not faults
    assert all(url.startswith((server.address, "data:")) for url in requests)
    page.close()

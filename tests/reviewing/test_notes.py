"""A note stays with its building and its step, whatever happens while it is typed."""

from browsing import NAME, square
from playwright.sync_api import expect


def type_note(tab, text):
    tab["note"].click()
    tab.page.keyboard.type(text)


def test_a_note_is_saved_with_the_step_that_follows(tab):
    tab.press("e")
    tab.drag((82, 64), (92, 64))
    type_note(tab, "wider")
    tab.tap("Save")
    assert (tab.column("note")[0], tab.column("source")[0]) == ("wider", "edited")

    tab.press("s")
    type_note(tab, "a barn")
    tab.tap("Accept")
    assert (tab.column("note")[1], tab.column("status")[1]) == ("a barn", "accepted")
    tab.press("u")  # takes back the verdict alone
    assert (tab.column("note")[1], tab.column("status")[1]) == ("a barn", "unreviewed")
    tab.press("r")

    tab.view()
    tab.press("d")
    tab.click(*square(150, 180)[:3])
    type_note(tab, "see the shed")
    tab.click((150, 180))
    tab.settle()
    assert tab.column("note") == ["wider", "a barn", "see the shed", None, None]


def test_a_note_survives_slow_replies_a_reload_and_a_lost_server(tab):
    release = tab.hold("**/decide")
    tab.page.keyboard.press("a")
    type_note(tab, "typed ")
    release()
    tab.page.keyboard.type("around a reply")
    tab.page.reload()
    tab.settle()

    release = tab.hold("**/tiles/after/**")
    tab.page.select_option("[name=status]", "")
    tab["queue li"].nth(3).click()
    expect(tab["title"]).to_have_text("Building 4")
    type_note(tab, "typed while ")
    tab.page.evaluate("async () => (await import('./map.js')).redrawTiles()")
    release()
    tab.page.keyboard.type("pictures load")
    tab.press("Enter", *["ArrowUp"] * 3)
    assert tab.column("note") == ["typed around a reply", None, None, "typed while pictures load"]

    tab["reviewer"].fill("Typed name")
    tab.press("Enter")
    tab.server.kill()
    tab["note"].fill("typed offline")
    tab.press("Enter")
    expect(tab["offline"]).to_be_visible()
    tab.server.start("--reviewer", "Given name")
    expect(tab["reviewer"]).to_have_value("Given name")
    tab.wait_until(lambda: tab.column("note")[0] == "typed offline")
    assert (tab.column("status")[0], tab.column("reviewer")[0]) == ("accepted", NAME)

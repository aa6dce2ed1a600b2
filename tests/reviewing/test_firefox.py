"""A smoke test in Debian's Firefox, which Playwright cannot drive, through Marionette."""

import json
import shutil
import socket
import subprocess
import time

import pytest
from browsing import PATIENCE_S, SETTLE

FIREFOX = shutil.which("firefox-esr")
ENTER = "\ue007"  # in WebDriver's key codes


@pytest.fixture
def firefox(tmp_path):
    """Yields a function that sends a WebDriver command, and returns its value."""
    (tmp_path / "user.js").write_text('user_pref("marionette.port", 0);')
    arguments = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", tmp_path]
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    port, deadline = tmp_path / "MarionetteActivePort", time.monotonic() + PATIENCE_S

    def receive():
        length = b"".join(iter(lambda: stream.read(1) or pytest.fail("Firefox quit"), b":"))
        return json.loads(stream.read(int(length)))

    def command(name, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{name}", parameters])
        connection.sendall(f"{len(message)}:{message}".encode())
        _, _, error, result = receive()
        assert not error
        return result.get("value")

    try:
        while not (port.exists() and port.read_text()):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        address = "127.0.0.1", int(port.read_text())
        with socket.create_connection(address, PATIENCE_S) as connection:
            stream = connection.makefile("rb")
            receive()  # its greeting
            command("NewSession", timeouts={"script": PATIENCE_S * 1000})
            yield command
    finally:
        process.kill()
        process.wait()


@pytest.mark.skipif(not FIREFOX, reason="firefox-esr is not installed")
def test_a_short_review(pair, detect, serve, firefox):
    def evaluate(function):
        return firefox("ExecuteScript", script=f"return ({function})()", args=[])

    def perform(kind, *actions):
        firefox("PerformActions", actions=[{"type": kind, "id": kind, "actions": actions}])
        evaluate(SETTLE)

    def press(keys):
        for key in keys:
            perform("key", {"type": "keyDown", "value": key}, {"type": "keyUp", "value": key})

    def click(name, x=0, y=0):
        origin = firefox("FindElement", using="css selector", value=f"#{name}")
        move = {"type": "pointerMove", "origin": origin, "x": x, "y": y}
        perform("pointer", move, *({"type": f"pointer{t}", "button": 0} for t in ("Down", "Up")))

    run = detect(*pair)
    firefox("Navigate", url=serve(run.folder).address)
    evaluate(SETTLE)
    click("note")
    press("ok")
    click("accept")
    press("rruwd")
    for corner in [(-10, 40), (30, 40), (30, 80)]:
        click("map", *corner)
    press(ENTER)
    layer = run.layer()
    assert list(layer["status"]) == ["accepted", "rejected", "unreviewed", "unreviewed", "accepted"]
    assert layer["note"][0] == "ok"

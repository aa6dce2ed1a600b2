import json
import shutil
import subprocess
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from browsing import NAME, PATIENCE_S, Tab
from playwright.sync_api import sync_playwright
from support import COMMAND


class Server:
    def __init__(self, folder, *options):
        self.arguments = [*COMMAND, "review", folder, "--no-browser", *options]
        self.start("--port", "0")
        self.base = f"{self.root}runs/{json.loads(self.request(f'{self.root}run')[1])['id']}"

    def start(self, *options):
        arguments = [*self.arguments, *options]
        self.process = subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, cwd="/")
        self.address = self.process.stdout.readline().split()[-1]
        self.port, self.root = urlsplit(self.address).port, urlsplit(self.address).path

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def request(self, path, message=None, **headers):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        connection.request(
            "POST" if message else "GET", path, message and json.dumps(message), headers
        )
        reply = connection.getresponse()
        return reply.status, reply.read()

    def api(self, path, message=None):
        status, body = self.request(f"{self.base}/{path}", message)
        assert status == 200, body
        return json.loads(body)


@pytest.fixture(autouse=True)
def private_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def serve():
    servers = []
    yield lambda *arguments: servers.append(Server(*arguments)) or servers[-1]
    for server in servers:
        server.kill()


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium, or else the one that Playwright installed."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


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

"""The documentation site builds, works without internet access, and agrees with the code."""

import ast
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import roofdiff

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
ORIGIN = "http://localhost"  # never contacted: the test answers every request itself


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The site, built in strict mode, where a broken link or a page left out is an error."""
    folder = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    result = subprocess.run(build, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return folder


def test_the_python_reference_has_every_public_name(site):
    page = (site / "reference/python-api.html").read_text("utf-8")
    names = {*roofdiff.__all__, "label", "reproduce", "train"}
    assert names <= set(re.findall(r'id="roofdiff\.(\w+)"', page))


def test_search_works_and_no_page_requests_another_host(site):
    for file in site.rglob("*.html"):
        external = r'<(?:script|link|img|iframe)\b[^>]*"(?:https?:)?//[^>]*>|class="mermaid"'
        assert not re.findall(external, file.read_text("utf-8")), file

    elsewhere = []

    def answer(route):
        url = route.request.url
        if not url.startswith(f"{ORIGIN}/"):
            elsewhere.append(url)
        file = site / urlsplit(url).path.lstrip("/")
        route.fulfill(path=file) if file.is_file() else route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.set_default_timeout(120_000)
        page.context.route("**/*", answer)
        page.goto(f"{ORIGIN}/index.html?q=MrSID")
        results = page.locator(".md-search-result__list")
        expect(results).to_contain_text("Troubleshooting", timeout=120_000)
    assert not elsewhere


def test_the_command_line_reference_is_up_to_date():
    script = runpy.run_path(str(DOCS / "scripts/command_line.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "Run `make docs`."


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md"])
def test_the_links_of_a_page_outside_the_site_lead_to_files(name):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", (ROOT / name).read_text("utf-8"))
    assert links
    assert [link for link in links if not (ROOT / link).exists()] == []


def test_troubleshooting_quotes_real_messages():
    texts = [(ROOT / "src/roofdiff/reviewing/page/index.html").read_text("utf-8")]
    for file in (*(ROOT / "src").rglob("*.py"), *(ROOT / "qgis_plugin").rglob("*.py")):
        nodes = ast.walk(ast.parse(file.read_bytes()))
        texts += [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
    source = "\n".join(texts)
    page = (DOCS / "how-to/troubleshooting.md").read_text("utf-8")
    quotes = [part for line in re.findall(r"(?m)^### `(.*)`$", page) for part in line.split("…")]
    assert len(quotes) > 20
    assert [quote for quote in quotes if quote not in source] == []

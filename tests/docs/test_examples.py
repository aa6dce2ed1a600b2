"""The examples of the README, the tutorials and the how-to guides run as they are written."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import nbformat
import pyogrio
import pytest
from nbclient import NotebookClient
from support import COMMAND, command

import roofdiff

ROOT = Path(__file__).parents[2]
HOW_TO = "compare-images", "check-footprints", "extract-footprints", "parcels-and-permits", "python"


@pytest.fixture(scope="module")
def own_data(tmp_path_factory):
    """The demo's files, under the names by which the examples refer to a reader's own."""
    demo, folder = tmp_path_factory.mktemp("demo"), tmp_path_factory.mktemp("own")
    roofdiff.demo(demo)
    for year, name in {"2019": "before", "2021": "between", "2024": "after"}.items():
        (folder / year).mkdir()
        for target in (folder / year, folder / f"{year}.tif"):
            shutil.copy(demo / f"drawn-{name}.tif", target)
    for name in ("buildings", "parcels", "wards"):
        shutil.copy(demo / "drawn-county.gpkg", folder / f"{name}.gpkg")
    shutil.copy(demo / "drawn-permits.csv", folder / "permits.csv")
    return folder


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def follow(*pages):
    """Run the pages' roofdiff commands and Python examples, and check any output that they show."""
    text = "".join((ROOT / page).read_text("utf-8") for page in pages).replace("\\\n", " ")
    blocks = re.findall(r"(?ms)^```(sh|python|text)\n(.*?)^```", text)
    assert blocks
    printed, names = "", {}
    for language, block in blocks:
        if language == "python":
            exec(block, names)
        elif language == "sh":
            lines = re.findall(r"(?m)^roofdiff (.*)$", block)
            printed = "".join(run(*shlex.split(line, comments=True)) for line in lines)
        else:
            assert lines_without_numbers(block) <= lines_without_numbers(printed)


def lines_without_numbers(text):
    return set(re.sub(r"\d[\d,.]*", "0", text).splitlines())


def run(verb, *arguments):
    if verb == "review":
        return accept_the_unpermitted(*arguments)
    if verb == "train":  # one step, from random weights, because tests download nothing
        recipe = arguments[arguments.index("--recipe") + 1]
        Path("offline.toml").write_text(f'extends = "{recipe}"\npretrained = false')
        arguments = *arguments, "--recipe", "offline.toml", "--steps", 1
    result = command(verb, *arguments)
    assert result.returncode == 0, f"{verb} {arguments}: {result.stderr}"
    return result.stdout


def accept_the_unpermitted(*arguments):
    """Start a review, and send the requests of a reader who follows the tutorial."""

    def ask(url, message=None):
        request = Request(url, message and json.dumps(message).encode())
        with build_opener(ProxyHandler({})).open(request, timeout=120) as reply:
            return json.load(reply)

    review = [*COMMAND, "review", *arguments, "--no-browser", "--port", "0"]
    with subprocess.Popen(review, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = (printed := server.stdout.readline()).split()[-1]
            api = f"{address}runs/{ask(f'{address}run')['id']}"
            queue = ask(f"{api}/queue", {"status": "unreviewed"})["ahead"]
            chosen = [building for building in queue if building["permitted"] != "yes"]
            ask(f"{api}/decide", {"buildings": chosen, "status": "accepted"})
        finally:
            server.kill()
    return printed


def count(path, layer="buildings"):
    return pyogrio.read_info(path, layer=layer)["features"]


def test_the_readme(own_data):
    shutil.copytree(own_data, ".", dirs_exist_ok=True)
    follow("README.md")
    assert Path("demo/report.html").exists()
    assert count("delivery/buildings.gpkg") > 0
    assert Path("found/buildings.gpkg").exists()


def test_the_tutorial():
    follow("docs/tutorials/installation.md", "docs/tutorials/first-run.md")
    accepted = count("unpermitted/buildings.gpkg")
    assert 0 < accepted == count("delivery/buildings.gpkg")
    assert "Drawn Street" in Path("unpermitted/parcels.html").read_text("utf-8")
    assert count("check-again/buildings.gpkg") < count("check/buildings.gpkg") - accepted / 2


@pytest.mark.parametrize("name", HOW_TO)
def test_a_how_to_guide(name, own_data):
    shutil.copytree(own_data, ".", dirs_exist_ok=True)
    follow(f"docs/how-to/{name}.md", *(["docs/how-to/export.md"] if name == HOW_TO[0] else []))
    assert list(Path().glob("*/overview.jpg"))


def test_the_notebook(tmp_path):
    notebook = nbformat.read(ROOT / "docs/tutorials/demo.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert count("demo/unpermitted/buildings.gpkg") > 0

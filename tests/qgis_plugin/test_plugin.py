"""The plugin as `make` zips it, headless in the system's QGIS."""

import json
import os
import shutil
import subprocess
import sysconfig
import zipfile
from configparser import ConfigParser
from pathlib import Path

import pytest
from map_server import serving
from support import ORIGIN, UTM, box_on_map, dates, save_layer

import roofdiff

ROOT, PYTHON = Path(__file__).parents[2], "/usr/bin/python3"


def has_qgis():
    return (
        shutil.which(PYTHON) and not subprocess.run([PYTHON, "-c", "import qgis.core"]).returncode
    )


@pytest.mark.skipif(not has_qgis(), reason="QGIS is not installed")
def test_the_algorithms_run_load_their_layers_and_can_be_cancelled(pair, toy, tmp_path):
    subprocess.run(["make", "plugin", f"PLUGIN={tmp_path}/plugin.zip"], cwd=ROOT, check=True)
    with zipfile.ZipFile(tmp_path / "plugin.zip") as archive:
        archive.extractall(tmp_path / "plugins")
    save_layer(tmp_path / "lots.gpkg", [box_on_map((0, 0, 99, 99))], {"apn": ["007"]})
    command = Path(sysconfig.get_path("scripts"), "roofdiff")
    save_layer(tmp_path / "area.gpkg", [box_on_map((0, 0, 256, 320))])
    with serving(dates()[1].transpose(2, 0, 1), ORIGIN, UTM) as server:
        result = subprocess.run(
            [PYTHON, Path(__file__).with_name("scenario.py"), tmp_path, command, toy, server.url],
            env=os.environ | {"QT_QPA_PLATFORM": "offscreen", "HOME": str(tmp_path)},
            capture_output=True,
            text=True,
            timeout=200,
        )
    assert result.returncode == 0, result.stderr
    seen = json.loads(result.stdout.splitlines()[-1])
    assert "pipx install" in seen["missing"]
    assert seen["run"]["buildings"] == seen["export"]["buildings"] == [4, "categorizedSymbol"]
    assert (seen["run"]["parcels"][0], seen["roofs"]["footprints"][0]) == (2, 2)
    assert seen["layer"]["buildings"][0] == 4
    for name in ("no crs", "xyz", "wmts", "wms", "arcgis"):
        assert seen[name]["buildings"][0] == 4, seen[name]
    assert ("time" in seen["in time"], seen["filtered"]["buildings"][0]) == (True, 1)
    assert (seen["required"], seen["nothing"]) == (["AFTER", "OUTPUT"], {})
    assert "2024 is later than 2019" in seen["refused"]
    assert seen["cancelled"].startswith("Cancelled")
    assert not (tmp_path / "cancelled" / "run.json").exists()
    assert len(set(seen["progress"])) > 3


def test_the_plugin_has_the_projects_licence_and_version():
    plugin, metadata = ROOT / "qgis_plugin" / "roofdiff_qgis", ConfigParser()
    metadata.read(plugin / "metadata.txt")
    assert roofdiff.__version__.startswith(metadata["general"]["version"])
    assert (plugin / "LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()

import json
import os
import subprocess
import sys

import pytest
from support import command, save_dataset


def test_detect_prints_a_summary(toy, pair, tmp_path):
    result = command("detect", *pair, "-o", tmp_path / "out", "--model", toy, "--bands", "1,2,3")
    assert result.returncode == 0
    assert "3 new (576 m²), 1 demolished (192 m²)" in result.stdout
    assert "Warning" not in result.stderr


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["gone.tif", "after.tif", "-o", "out"], "gone.tif: no such file"),
        (["before.tif", "after.tif", "-o", "after.tif/out"], "after.tif/out: cannot be written"),
        (
            ["before.tif", "after.tif", "-o", "out", "--model", "after.tif"],
            "after.tif: is not a model",
        ),
        (["before.tif", "after.tif", "-o", "out", "--bands", "rgb"], "--bands"),
    ],
)
def test_a_fixable_error_is_one_line_and_status_2(pair, tmp_path, arguments, named):
    result = command("detect", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    (message,) = result.stderr.splitlines()
    assert named in message


def test_evaluate_prints_json_alone_or_text(toy, tmp_path):
    scores = json.loads(
        command("evaluate", save_dataset(tmp_path), "--model", toy, "--json").stdout
    )
    assert set(scores["pixels"]) == {
        "tp",
        "fp",
        "fn",
        "tn",
        "precision",
        "recall",
        "f1",
        "iou",
        "oa",
    }
    assert scores["objects"] == {"tp": 8, "fp": 0, "fn": 0, "precision": 1, "recall": 1, "f1": 1}
    assert "F1 100.00" in command("evaluate", tmp_path, "--model", toy).stdout


def test_inspect_prints_the_grid(toy, pair):
    assert (
        "320 × 256 pixels of 0.5 m, EPSG:32614" in command("inspect", *pair, "--model", toy).stdout
    )


def test_models_prints_terms_and_networks():
    text = command("models").stdout
    assert "research and evaluation only" in text
    assert "Network roofnet" in text


def test_the_base_install_needs_no_extra_and_sends_no_telemetry(tmp_path):
    script = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
sys.modules.update(dict.fromkeys(["torch", "timm", "lightning", "onnx", "distributed"]))
import roofdiff
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
assert roofdiff.demo().detection.counts["new"] and roofdiff.models()["networks"] == []
sys.argv = ["roofdiff", "train", "data", "-o", "out"]
from roofdiff.cli.app import main
main()
"""
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 2, result.stderr
    assert 'pip install ".[train]"' in result.stderr


def test_a_command_does_not_wait_for_pandas(toy, pair, tmp_path):
    script = """
import atexit, sys
from roofdiff.cli.app import main
atexit.register(lambda: print("pyogrio" in sys.modules, "pandas" in sys.modules))
main()
"""
    words = ["detect", *pair, "-o", tmp_path / "out", "--model", toy, "--quiet"]
    assert (
        subprocess.check_output([sys.executable, "-c", script, *words], text=True) == "True False\n"
    )


def test_a_code_page_without_our_signs_and_a_glob_do_not_stop_a_run(toy, pair, tmp_path):
    arguments = pair[0], tmp_path / "aft*.tif", "-o", tmp_path / "out", "--model", toy
    result = command("detect", *arguments, env=os.environ | {"PYTHONIOENCODING": "cp1251"})
    assert (result.returncode, "3 new (576 m?)" in result.stdout) == (0, True)

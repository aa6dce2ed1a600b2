import inspect
import subprocess
import sys

import pytest

import roofdiff

LIBRARIES = "cv2, jinja2, onnxruntime, pydantic, pyogrio, rasterio, rich, shapely, typer, filelock"
VERBS = [name for name in [*roofdiff.__all__, "train", "reproduce"] if name.islower()]


def test_importing_it_changes_nothing_but_the_telemetry_switch():
    script = f"""
import logging, os, sys, warnings
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import {LIBRARIES}
def state():
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    levels = {{one.name: one.level for one in loggers if getattr(one, "level", 0)}}
    return list(warnings.filters), levels, list(sys.path), dict(os.environ)
before = state()
from roofdiff import *
import roofdiff.cli.app
assert state() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", VERBS)
def test_each_public_function_describes_its_parameters(name):
    function = getattr(roofdiff, name)
    assert all(f" {key}: " in function.__doc__ for key in inspect.signature(function).parameters)


@pytest.mark.parametrize(
    ("keyword", "flag"),
    [
        ("`min_area`", "--min-area"),
        ("`overwrite=True`", "--overwrite"),
        ("`bands=(3, 2, 1)`", "--bands 3,2,1"),
        ("`start_from='default'`", "--from default"),
        ("`options={'alexnet': 'scratch'}`", "--option alexnet=scratch"),
        ("`network='a.py:Net'`", "--network a.py:Net"),
        ("`roofdiff train`", "`roofdiff train`"),
    ],
)
def test_errors_name_keywords_in_python_and_flags_in_a_shell(keyword, flag):
    error = roofdiff.RoofdiffError("a.tif", "is odd", f"Give {keyword}.")
    assert str(error) == f"a.tif: is odd. Give {keyword}."
    assert error.for_command_line() == f"a.tif: is odd. Give {flag}."

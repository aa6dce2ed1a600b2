import doctest
import inspect
import subprocess
import sys
from unittest.mock import MagicMock

import pytest

import roofdiff

LIBRARIES = "cv2, jinja2, onnxruntime, pydantic, pyogrio, rasterio, rich, shapely, typer, filelock"
VERBS = [name for name in [*roofdiff.__all__, "label", "train", "reproduce"] if name.islower()]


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
    assert all(f"\n{title}:\n" in inspect.getdoc(function) for title in ("Returns", "Raises"))


@pytest.mark.parametrize("name", VERBS)
def test_each_public_function_has_an_example_that_fits_its_signature(name):
    package, function = MagicMock(), getattr(roofdiff, name)
    examples = doctest.DocTestParser().get_examples(function.__doc__)
    exec("".join(example.source for example in examples), {"roofdiff": package})
    (call,) = getattr(package, name).call_args_list
    inspect.signature(function).bind(*call.args, **call.kwargs)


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
    error = roofdiff.RoofdiffError("a.tif", "is odd", f"Pass {keyword}.")
    assert str(error) == f"a.tif: is odd. Pass {keyword}."
    assert error.for_command_line() == f"a.tif: is odd. Pass {flag}."

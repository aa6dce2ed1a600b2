import re
import shlex
import subprocess
import sys

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from roofdiff.cli.app import COMMANDS, app

GROUP = get_command(app)
PAGES = [[], *([name] for name in GROUP.commands)]


def help_text(*words):
    return CliRunner().invoke(app, [*words, "--help"], prog_name="roofdiff").output


def section(text, heading):
    return text.partition(f"\n{heading}:\n")[2].partition("\n\n")[0]


def test_each_command_is_under_its_task_with_its_whole_summary_on_one_line():
    text = help_text()
    for task, commands in COMMANDS.items():
        rows = [line.split(maxsplit=1) for line in section(text, task).splitlines()]
        assert rows == [[one.__name__, one.__doc__.splitlines()[0]] for one in commands]


def test_options_are_grouped_by_task():
    text = help_text("detect")
    assert "--permits" in section(text, "Parcels, permits and zones")
    assert "--threads" in section(text, "Hardware")


@pytest.mark.parametrize("name", GROUP.commands)
def test_every_parameter_is_listed_and_described(name):
    text = help_text(name)
    for parameter in GROUP.commands[name].params:
        assert parameter.help
        assert parameter.param_type_name == "argument" or parameter.opts[0] in text


@pytest.mark.parametrize("words", PAGES, ids=str)
def test_help_fits_80_columns_and_shows_no_python_types(words):
    text = help_text(*words)
    assert text.startswith("Usage: roofdiff")
    assert max(map(len, text.splitlines())) <= 80
    assert not re.search(r"<(bool|list|str|path|int|float)", text, re.IGNORECASE)


@pytest.mark.parametrize("words", PAGES, ids=str)
def test_help_ends_with_examples_that_parse(words):
    examples = help_text(*words).partition("\nExamples:\n")[2].splitlines()
    assert examples
    for program, name, *arguments in map(shlex.split, examples):
        assert program == "roofdiff"
        assert words in ([], [name])
        GROUP.commands[name].make_context(name, arguments)  # raises on a usage error


@pytest.mark.parametrize("words", [[], ["detect"], ["train"], ["reproduce"]], ids=str)
def test_help_imports_no_large_library(words):
    script = """
import atexit, sys
large = {"numpy", "onnxruntime", "pyogrio", "rasterio", "torch"}
atexit.register(lambda: print("Imported:", large & sys.modules.keys()))
from roofdiff.cli.app import main
main()
"""
    text = subprocess.check_output([sys.executable, "-c", script, *words, "--help"], text=True)
    assert text.endswith("Imported: set()\n")

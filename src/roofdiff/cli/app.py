"""The `roofdiff` command."""

import gc
import io
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Annotated

import typer

import roofdiff
from roofdiff.cli.compare import compare
from roofdiff.cli.demo import demo
from roofdiff.cli.detect import detect
from roofdiff.cli.evaluate import evaluate
from roofdiff.cli.explain import explain
from roofdiff.cli.export import export
from roofdiff.cli.footprints import footprints
from roofdiff.cli.help import Command, Commands
from roofdiff.cli.inspect import inspect
from roofdiff.cli.label import label
from roofdiff.cli.models import models
from roofdiff.cli.predict import predict
from roofdiff.cli.reproduce import WithTables, reproduce
from roofdiff.cli.review import review
from roofdiff.cli.train import train

COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Find buildings and changes": [demo, inspect, detect, footprints],
    "Review and deliver": [review, export],
    "Choose or train a model": [models, train, label],
    "Measure accuracy": [evaluate, predict, compare, explain, reproduce],
}


def _import_pyogrio_alone() -> None:
    """Import pyogrio without pandas, which no command uses. That saves 0.25 s if installed."""
    unused = {"geopandas", "pandas", "pyarrow"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(unused))  # type: ignore[arg-type]
    import_module("pyogrio")
    for name in unused:
        del sys.modules[name]


app = typer.Typer(
    cls=Commands,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for task, commands in COMMANDS.items():
    for command in commands:
        layout = WithTables if command is reproduce else Command
        app.command(cls=layout, rich_help_panel=task)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"roofdiff {roofdiff.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Detect new and demolished buildings in aerial or satellite imagery.

    Run roofdiff COMMAND --help for the options of a command.

    Examples:
        roofdiff demo -o demo/
        roofdiff detect 2019.tif 2024.tif -o changes/
        roofdiff review changes/
    """
    if "--help" not in sys.argv:
        _import_pyogrio_alone()


def main() -> None:
    gc.set_threshold(100_000)  # saves 0.1 s of garbage collection while libraries are imported
    for stream in (sys.stdout, sys.stderr):  # a Windows code page has no χ, and may have no ²
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        app(windows_expand_args=False)  # a glob is one argument, which roofdiff expands
    except roofdiff.RoofdiffError as error:
        print(f"error: {error.for_command_line()}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # saves the 0.1 s in which Python would search for cycles as it exits

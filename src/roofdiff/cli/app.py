"""The `roofdiff` command."""

import gc
import io
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand

import roofdiff
from roofdiff.cli.compare import compare
from roofdiff.cli.demo import demo
from roofdiff.cli.detect import detect
from roofdiff.cli.evaluate import evaluate
from roofdiff.cli.explain import explain
from roofdiff.cli.export import export
from roofdiff.cli.footprints import footprints
from roofdiff.cli.inspect import inspect
from roofdiff.cli.label import label
from roofdiff.cli.models import models
from roofdiff.cli.predict import predict
from roofdiff.cli.reproduce import reproduce
from roofdiff.cli.review import review
from roofdiff.cli.train import train


class Command(TyperCommand):
    """Its help leaves out the Python type that Typer would show beside each argument."""

    def format_help(self, *arguments: Any) -> None:
        for parameter in self.params:
            if isinstance(parameter, TyperArgument):
                vars(parameter)["display_type_rich"] = lambda ctx: None
        super().format_help(*arguments)

    def invoke(self, *arguments: Any) -> Any:
        _import_pyogrio_alone()
        return super().invoke(*arguments)


def _import_pyogrio_alone() -> None:
    """It would load any of these that are installed, which is slow, and no command uses them."""
    unused = {"geopandas", "pandas", "pyarrow"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(unused))  # type: ignore[arg-type]
    import_module("pyogrio")
    for name in unused:
        del sys.modules[name]


app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    detect,
    footprints,
    demo,
    inspect,
    review,
    export,
    train,
    label,
    predict,
    evaluate,
    compare,
    reproduce,
    explain,
    models,
):
    app.command(cls=Command)(command)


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
    """Two aerial images of one place in; the buildings that appeared or disappeared out."""


def main() -> None:
    gc.set_threshold(100_000)  # or importing the libraries would start hundreds of collections
    for stream in (sys.stdout, sys.stderr):  # a Windows code page has no χ, and may have no ²
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        app(windows_expand_args=False)  # a glob is one argument, which roofdiff expands
    except roofdiff.RoofdiffError as error:
        print(f"error: {error.for_command_line()}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # or Python would search all objects for cycles as it exits

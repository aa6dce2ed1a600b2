"""The `roofdiff` command."""

import gc
import io
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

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
from roofdiff.cli.reproduce import reproduce, tables_help
from roofdiff.cli.review import review
from roofdiff.cli.train import train


class Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List the arguments and options, without the Python types that Typer would show."""
        parameters: list[Any] = self.get_params(ctx)
        arguments = [one for one in parameters if one.param_type_name == "argument"]
        sections = {
            "Arguments": [(one.name.upper(), one.help) for one in arguments],
            "Options": [one.get_help_record(ctx) for one in parameters if one not in arguments],
            "Tables": tables_help() if self.name == "reproduce" else [],
        }
        for title in filter(sections.get, sections):
            with formatter.section(title):
                formatter.write_dl(sections[title])


def _import_pyogrio_alone() -> None:
    """Import pyogrio without pandas, which no command uses. That saves 0.25 s if installed."""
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
    if "--help" not in sys.argv:
        _import_pyogrio_alone()


def main() -> None:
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

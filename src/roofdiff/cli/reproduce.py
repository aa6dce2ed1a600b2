from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import roofdiff
from roofdiff.cli import options

if TYPE_CHECKING:
    from roofdiff.reproduction.sheet import Sheet


def reproduce(
    table: Annotated[str, Argument(help="One of the tables listed below.")],
    dataset: options.DatasetFolder,
    output: options.Output,
    recipe: Annotated[
        str | None, Option(metavar="NAME|FILE", show_default="the paper's", help="For every row.")
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="ROW", help="Train this row, of those listed below; may be repeated."),
    ] = None,
    network: Annotated[
        list[str] | None,
        Option(metavar="FILE.py:Class", help="Add a row for your own network; may be repeated."),
    ] = None,
    option: options.NetworkOptions = None,
    steps: options.Steps = None,
    epochs: options.Epochs = None,
    minutes: options.Minutes = None,
    seed: Annotated[
        list[int] | None, Option(metavar="N", help="May be repeated, for the spread between seeds.")
    ] = None,
    pixel_size: options.PixelSize = None,
    split_by: options.SplitRasters = None,
    ignore: options.Ignore = None,
    devices: options.Devices = None,
) -> None:
    """Train and score the rows of a paper's table. Repeat the command to resume."""
    result = roofdiff.reproduce(
        table,
        dataset,
        output,
        recipe=recipe,
        only=only or (),
        network=network or (),
        options=options.network_options(option),
        steps=steps,
        epochs=epochs,
        minutes=minutes,
        seed=seed,
        pixel_size=pixel_size,
        split_by=split_by,
        ignore=ignore,
        devices=devices,
        progress=True,
    )
    _print_table(result.sheet)
    print("Wrote", ", ".join(map(str, result.files)))


def tables_help() -> list[tuple[str, str]]:
    """Return each table's name and rows, for `--help`."""
    from roofdiff.reproduction.tables import TABLES  # other commands need not read them

    return [
        (name, f"{table.title}, on {table.data}. Rows: {'; '.join(table.methods)}.")
        for name, table in TABLES.items()
    ]


def _print_table(sheet: "Sheet") -> None:
    """Print the main columns, within the terminal's width, and then the notes."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    header, *lines = sheet.grid(
        list(filter(None, ["Method", "F1", sheet.published_f1, "GMACs", "Difference"]))
    )
    columns = (
        Column(name.replace(" F1", "\nF1"), justify="right" if index else "left", overflow="fold")
        for index, name in enumerate(header)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
    for line in lines:
        table.add_row(*line)
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(table)
    console.print(f"Difference is F1 minus that of {sheet.table.reference}, with its 95% interval.")
    notes = sheet.grid(["Note", "Method"])[1:]
    for note in dict.fromkeys(note for note, _ in notes if note):
        console.print(f"{note} ({'; '.join(name for own, name in notes if own == note)})")

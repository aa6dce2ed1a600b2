from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

import roofdiff
from roofdiff.cli import options
from roofdiff.cli.help import Command, Sections, training_option

if TYPE_CHECKING:
    from roofdiff.reproduction.sheet import Sheet


def reproduce(
    table: Annotated[str, Argument(help="One of the tables listed below.")],
    dataset: options.DatasetFolder,
    output: options.Output,
    recipe: Annotated[
        str | None,
        training_option(
            metavar="NAME|FILE",
            show_default="the paper's",
            help="The training recipe for every row.",
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        training_option(metavar="ROW", help="Train only this row of the table. Can be repeated."),
    ] = None,
    network: Annotated[
        list[str] | None,
        training_option(
            metavar="FILE.py:Class", help="Add a row for your own network. Can be repeated."
        ),
    ] = None,
    option: options.NetworkOptions = None,
    steps: options.Steps = None,
    epochs: options.Epochs = None,
    minutes: options.Minutes = None,
    seed: Annotated[
        list[int] | None,
        training_option(
            metavar="N", help="The random seed. Repeat it to train each row once per seed."
        ),
    ] = None,
    pixel_size: options.PixelSize = None,
    split_by: options.SplitRasters = None,
    ignore: options.Ignore = None,
    devices: options.Devices = None,
) -> None:
    """Train and score the networks in a table from a paper.

    The command writes the measured and the published scores side by side, as Markdown, CSV and a
    plot. If it is interrupted, repeat it to resume. Needs roofdiff[train].

    Examples:
        roofdiff reproduce dfanet-5 LEVIR-CD/ -o tables/
        roofdiff reproduce dfanet-1 LEVIR-CD/ -o tables/ --only BIT --epochs 1
    """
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


class WithTables(Command):
    """A command whose help also lists each table's name and rows."""

    def sections(self, ctx: Any) -> Sections:
        from roofdiff.reproduction.tables import TABLES  # other commands need not read them

        tables = [
            (name, f"{table.title}, on {table.data}. Row names: {'; '.join(table.methods)}.")
            for name, table in TABLES.items()
        ]
        return super().sections(ctx) | {"Tables": tables}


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

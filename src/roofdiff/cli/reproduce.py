from typing import Annotated

from typer import Argument, Option

import roofdiff
from roofdiff.cli import options


def reproduce(
    table: Annotated[
        str, Argument(help="dfanet-1 to dfanet-6, dfanet-fig11, fwa-2 to fwa-9, or networks.")
    ],
    dataset: options.DatasetFolder,
    output: options.Output,
    recipe: Annotated[
        str | None, Option(metavar="NAME|FILE", show_default="the paper's", help="For every row.")
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="ROW", help="Train this row alone; may be repeated.")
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
    print(result.files[0].read_text("utf-8"))
    print("Wrote", ", ".join(map(str, result.files)))

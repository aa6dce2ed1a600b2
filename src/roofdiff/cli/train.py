from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import roofdiff
from roofdiff.cli import options


def train(
    datasets: Annotated[
        list[Path],
        Argument(help="Folders of labelled pairs, or the data root of a recipe that lists them."),
    ],
    output: options.Output,
    network: Annotated[str | None, Option(metavar="NAME", help="See `roofdiff models`.")] = None,
    recipe: Annotated[
        str, Option(metavar="NAME|FILE", help="quick, bundled, or a TOML file.")
    ] = "quick",
    start_from: Annotated[
        str | None,
        Option(
            "--from", metavar="MODEL", help="Start from this model; default is the bundled one."
        ),
    ] = None,
    steps: Annotated[int | None, Option(metavar="N", help="A budget in steps.")] = None,
    epochs: Annotated[float | None, Option(metavar="N", help="A budget in epochs.")] = None,
    minutes: Annotated[float | None, Option(metavar="M", help="A budget in minutes.")] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="Decides the first weights and the crops.")
    ] = None,
    pixel_size: options.PixelSize = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a model. The same command continues an interrupted run."""
    trained = roofdiff.train(
        datasets,
        output,
        network=network,
        recipe=recipe,
        start_from=start_from,
        steps=steps,
        epochs=epochs,
        minutes=minutes,
        seed=seed,
        pixel_size=pixel_size,
        overwrite=overwrite,
        progress=True,
    )
    description = trained.description
    for score in description.scores:
        both = ", ".join(f"{100 * f1:.2f} in {precision}" for precision, f1 in score["f1"].items())
        print(f"Pixel F1 on {score['pairs']} validation pairs of {score['data']}: {both}")
    if description.precision != "int8":
        print("int8 cost more than 0.3 F1, so the model was kept in float32.")
    print(f"Wrote {trained.model} ({description.precision}, threshold {description.threshold})")

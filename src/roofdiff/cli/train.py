from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import roofdiff
from roofdiff.cli import options

if TYPE_CHECKING:
    from roofdiff.inference.description import Description

Raster = Annotated[
    str | None, Option(metavar="R", help="With --labels: a date, as detect takes it.")
]


def train(
    output: options.Output,
    datasets: Annotated[
        list[Path] | None,
        Argument(help="Data sets, or the data root of a recipe that lists them."),
    ] = None,
    unchanged: Annotated[
        list[Path] | None,
        Option(
            metavar="DIR", help="Unlabelled pairs in which no building changed; may be repeated."
        ),
    ] = None,
    before: Raster = None,
    after: Raster = None,
    labels: Annotated[
        Path | None, Option(metavar="VECTOR", help="Polygons of the buildings that changed.")
    ] = None,
    labelled_area: Annotated[
        Path | None,
        Option(metavar="VECTOR", help="Where the labels are complete.", show_default="their hull"),
    ] = None,
    image: Annotated[
        str | None, Option(metavar="R", help="With --footprints: one date, as detect takes it.")
    ] = None,
    footprints: Annotated[
        str | None, Option(metavar="VECTOR", help="A layer of all the image's buildings.")
    ] = None,
    bands: options.Bands = None,
    before_bands: options.DateBands = None,
    after_bands: options.DateBands = None,
    reviewed: Annotated[
        Path | None, Option(metavar="DIR", help="Learn from the decisions on a run.")
    ] = None,
    network: Annotated[
        str | None, Option(metavar="NAME", help="See `roofdiff models`; or FILE.py:Class.")
    ] = None,
    option: options.NetworkOptions = None,
    recipe: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE",
            help="A TOML file, or a name such as quick, dfanet or fwa-bilstm.",
            show_default="quick; adapt with --from",
        ),
    ] = None,
    start_from: Annotated[
        str | None,
        Option("--from", metavar="MODEL", help="Start from this; default is the bundled model."),
    ] = None,
    first_look: Annotated[
        str | None,
        Option(metavar="MODEL", help="A coarser model that says where the new one need run."),
    ] = None,
    steps: options.Steps = None,
    epochs: options.Epochs = None,
    minutes: options.Minutes = None,
    seed: options.Seed = None,
    pixel_size: options.PixelSize = None,
    split_by: options.SplitRasters = None,
    ignore: options.Ignore = None,
    device: options.OnDevice = "auto",
    devices: options.Devices = None,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a model. The same command continues an interrupted run."""
    trained = roofdiff.train(
        datasets or [],
        output,
        unchanged=unchanged or [],
        before=before,
        after=after,
        labels=labels,
        labelled_area=labelled_area,
        image=image,
        footprints=footprints,
        bands=options.band_numbers(bands),
        before_bands=options.band_numbers(before_bands),
        after_bands=options.band_numbers(after_bands),
        reviewed=reviewed,
        network=network,
        options=options.network_options(option),
        recipe=recipe,
        start_from=start_from,
        first_look=first_look,
        steps=steps,
        epochs=epochs,
        minutes=minutes,
        seed=seed,
        pixel_size=pixel_size,
        split_by=split_by,
        ignore=ignore,
        device=device,
        devices=devices,
        threads=threads,
        overwrite=overwrite,
        progress=True,
    )
    description = trained.description
    print_scores(description)
    print(f"Wrote {trained.model} ({description.precision}, threshold {description.threshold})")


def print_scores(description: "Description") -> None:
    for score in description.scores:
        place, f1 = "{pairs} validation pairs of {data}".format(**score), score["f1"]
        place = f"the roofs of {place}" if score["target"] == "roofs" else place
        if score["has_change"]:
            print(
                f"Pixel F1 on {place}:",
                f"{100 * f1['float32']:.2f} in float32, {100 * f1['int8']:.2f} in int8;",
                f"building F1 {100 * score['building_f1'][description.precision]:.2f}",
            )
        else:
            print(f"False changes on {place}: {score['false_buildings'][description.precision]}")
    if description.precision != "int8":
        print("int8 cost more than 0.3 F1, so the model was kept in float32.")
    if prescreen := description.training.get("first_look"):
        print(
            f"The first look cost {100 * prescreen['recall_cost']:.2f} of pixel recall and",
            f"{100 * prescreen['building_recall_cost']:.2f} of building recall, and",
            "was kept." if prescreen["kept"] else "was left out: the limits are 0.1 and 0.5.",
        )
    if gain := description.training.get("gain"):
        print(gain["verdict"])

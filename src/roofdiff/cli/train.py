from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

import roofdiff
from roofdiff.cli import options
from roofdiff.cli.help import labels_option, training_option

if TYPE_CHECKING:
    from roofdiff.inference.description import Description


def train(
    output: options.Output,
    datasets: Annotated[
        list[Path] | None,
        Argument(help="Dataset folders. If the recipe lists folders, pass their parent folder."),
    ] = None,
    unchanged: Annotated[
        list[Path] | None,
        labels_option(
            metavar="DIR",
            help="A folder of unlabelled pairs in which no building changed. Can be repeated.",
        ),
    ] = None,
    before: Annotated[
        str | None, labels_option(metavar="IMAGE", help="The before image for --labels.")
    ] = None,
    after: Annotated[
        str | None, labels_option(metavar="IMAGE", help="The after image for --labels.")
    ] = None,
    labels: Annotated[
        Path | None,
        labels_option(metavar="FILE", help="A polygon layer of the buildings that changed."),
    ] = None,
    labelled_area: Annotated[
        Path | None,
        labels_option(
            metavar="FILE",
            help="A polygon layer of the area in which the labels or footprints are complete.",
            show_default="their convex hull, plus 20 m",
        ),
    ] = None,
    image: Annotated[
        str | None, labels_option(metavar="IMAGE", help="The image for --footprints.")
    ] = None,
    footprints: Annotated[
        str | None,
        labels_option(metavar="FILE", help="A polygon layer of all buildings in --image."),
    ] = None,
    bands: options.Bands = None,
    before_bands: options.BeforeBands = None,
    after_bands: options.AfterBands = None,
    reviewed: Annotated[
        Path | None,
        labels_option(metavar="DIR", help="Use the review decisions of this run as labels."),
    ] = None,
    network: Annotated[
        str | None,
        training_option(
            metavar="NAME",
            help="A network that roofdiff models lists, or your own as FILE.py:Class.",
        ),
    ] = None,
    option: options.NetworkOptions = None,
    recipe: Annotated[
        str | None,
        training_option(
            metavar="NAME|FILE",
            help="The training settings: a TOML file, or a bundled recipe such as dfanet.",
            show_default="quick, or adapt with --from",
        ),
    ] = None,
    start_from: Annotated[
        str | None,
        training_option(
            "--from",
            metavar="MODEL",
            help="Fine-tune this model: a bundled model, a file, a folder or an address.",
        ),
    ] = None,
    first_look: Annotated[
        str | None,
        training_option(
            metavar="MODEL",
            help="Reuse this model's low-resolution prescreening, which skips unchanged areas.",
        ),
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
    """Train a model from scratch, or fine-tune one.

    Labels can come from a dataset, a polygon layer over your own imagery, or a reviewed run. If
    training is interrupted, repeat the command to resume it. Needs roofdiff[train].

    Examples:
        roofdiff train LEVIR-CD/ -o dfanet/ --recipe dfanet
        roofdiff train my-pairs/ -o my-town/ --from open --minutes 10
        roofdiff train --reviewed changes/ -o my-town/ --from open
    """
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
                f"{f1['float32']:.2%} in float32, {f1['int8']:.2%} in int8;",
                f"building F1 {score['building_f1'][description.precision]:.2%}",
            )
        else:
            count = score["false_buildings"][description.precision]
            print(f"False positives on {place}: {count}")
    if description.precision != "int8":
        print("int8 lowered pixel F1 by over 0.3 points, so the model was kept in float32.")
    if prescreen := description.training.get("first_look"):
        print(
            f"Prescreening lowers pixel recall by {100 * prescreen['recall_cost']:.2f} points and",
            f"building recall by {100 * prescreen['building_recall_cost']:.2f} points. It was",
            "kept." if prescreen["kept"] else "left out, because the limits are 0.1 and 0.5.",
        )
    if gain := description.training.get("gain"):
        print(gain["verdict"])

"""Arguments and options that several commands share."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import roofdiff
from roofdiff._support.types import Device, SplitBy
from roofdiff.cli.help import (
    budget_option,
    dataset_option,
    detection_option,
    footprints_option,
    hardware_option,
    imagery_option,
    output_option,
    parcels_option,
    training_option,
)
from roofdiff.errors import RoofdiffError

IMAGE_FORMS = "a raster file, a folder or glob of tiles, a URL or a map service"
MODEL_FORMS = "NAME|FILE|ADDRESS"
GUESSED = "guessed from the names"

Before = Annotated[
    str, Argument(help="The before image: a raster file, a folder or glob of tiles, or a URL.")
]
After = Annotated[str, Argument(help="The after image, in any of the same forms.")]
RunFolder = Annotated[Path, Argument(help="A folder of results from roofdiff detect.")]
DatasetFolder = Annotated[Path, Argument(help="A folder of image pairs with change labels.")]

Output = Annotated[
    Path, output_option("--output", "-o", metavar="DIR", help="The folder to write into.")
]
Overwrite = Annotated[bool, output_option("--overwrite", help="Replace existing results.")]
Json = Annotated[bool, output_option("--json", help="Print the result as JSON.")]
JsonRecord = Annotated[
    bool, output_option("--json", help="Print the settings and totals as JSON, not as text.")
]
Quiet = Annotated[
    bool, output_option("--quiet", "-q", help="Print no progress bars and no summary.")
]
Events = Annotated[
    bool, output_option("--events", help="Write progress to standard error as lines of JSON.")
]

PixelSize = Annotated[
    float | None,
    imagery_option(
        metavar="M",
        help="The resolution (GSD) in m/pixel, for non-georeferenced images.",
        show_default="the resolution that the model is trained for",
    ),
]
Bands = Annotated[
    str | None,
    imagery_option(
        metavar="R,G,B", help="The numbers of the red, green and blue bands, such as 3,2,1."
    ),
]
BeforeBands = Annotated[
    str | None, imagery_option(metavar="R,G,B", help="Like --bands, for the before image only.")
]
AfterBands = Annotated[
    str | None, imagery_option(metavar="R,G,B", help="Like --bands, for the after image only.")
]
Aoi = Annotated[
    str | None,
    imagery_option(metavar="FILE", help="Analyse only the area of interest in this polygon layer."),
]
CoRegister = Annotated[
    bool,
    imagery_option(help="Co-register the inputs: measure the offset between them, and correct it."),
]
MovedBefore = Annotated[
    str | None,
    imagery_option(metavar="IMAGE", help="The new location of the before image, if it has moved."),
]
MovedAfter = Annotated[
    str | None,
    imagery_option(metavar="IMAGE", help="The new location of the after image, if it has moved."),
]

ModelName = Annotated[
    str,
    detection_option(
        metavar=MODEL_FORMS,
        help="A bundled model, a model file or folder, or an https:// or hf:// address. "
        "To see the bundled models and their licences, run roofdiff models.",
        show_default="the model named default",
    ),
]
Threshold = Annotated[
    float | None,
    detection_option(
        metavar="P",
        help="The lowest probability that counts as change. A lower value finds more changes, and "
        "more false positives.",
        show_default="the model's",
    ),
]
MinArea = Annotated[
    float,
    detection_option(metavar="M2", help="Leave out buildings smaller than this, in square metres."),
]
Square = Annotated[
    bool, detection_option(help="Regularise outlines, with right angles where they fit.")
]
FirstLook = Annotated[
    bool,
    detection_option(
        help="Save time by skipping areas where low-resolution prescreening finds no change."
    ),
]

FootprintField = Annotated[
    str | None,
    footprints_option(
        metavar="NAME", help="The ID field of the footprint layer.", show_default=GUESSED
    ),
]

ParcelFile = Annotated[
    str | None,
    parcels_option(metavar="FILE", help="Assign each building to a parcel of this polygon layer."),
]
ParcelField = Annotated[
    str | None,
    parcels_option(metavar="NAME", help="The ID field of the parcel layer.", show_default=GUESSED),
]
Permits = Annotated[
    str | None,
    parcels_option(
        metavar="TABLE",
        help="Check the changes against this CSV or Excel table of building permits. "
        "Needs a parcel layer.",
    ),
]
PermitField = Annotated[
    str | None,
    parcels_option(
        metavar="NAME", help="The column of parcel IDs in the permit table.", show_default=GUESSED
    ),
]
PermitFormat = Annotated[
    list[str] | None,
    parcels_option(
        metavar="KEY=VALUE",
        help="Resolve an ambiguity in the permit table. For example, date=Issued names the date "
        "column, unit=ft2 sets the area unit, and order=day-first sets the date format. "
        "Can be repeated.",
    ),
]
ZoneFile = Annotated[
    str | None,
    parcels_option(
        metavar="FILE", help="Total the changes by the wards or districts in this layer."
    ),
]
ZoneField = Annotated[
    str | None,
    parcels_option(metavar="NAME", help="The name field of the zone layer.", show_default=GUESSED),
]

OnDevice = Annotated[
    Device,
    hardware_option(
        metavar="auto|cpu|cuda", help="Where the model runs. auto uses a GPU if one works."
    ),
]
Devices = Annotated[
    int | None,
    hardware_option(
        metavar="N", help="The number of GPUs, or CPU processes, that share each batch."
    ),
]
Threads = Annotated[
    int | None,
    hardware_option(metavar="N", help="The number of CPU cores to use.", show_default="all"),
]
Scheduler = Annotated[
    str | None,
    hardware_option(
        metavar="ADDRESS|local",
        help="Run on the Dask cluster at this address, or start a local one.",
    ),
]
BlockSize = Annotated[
    int | None,
    hardware_option(
        metavar="PX",
        help="The side of each processing block, in pixels. Smaller blocks need less memory.",
        show_default="the model's",
    ),
]

Split = Annotated[
    str,
    dataset_option(
        metavar="train|val|test", help="The split to use. A folder with no splits is used whole."
    ),
]
SplitRasters = Annotated[
    SplitBy | None,
    dataset_option(
        metavar="area|tiles",
        help="How to split a dataset of two large rasters: into three areas, "
        "or into random tiles as in the DFANet paper.",
        show_default="area",
    ),
]
Ignore = Annotated[
    int | None, dataset_option(metavar="VALUE", help="The label value that marks pixels to ignore.")
]
Crop = Annotated[
    int | None,
    dataset_option(
        metavar="PX",
        help="Run the model on separate square crops of this size, instead of on whole images.",
    ),
]

Seed = Annotated[
    int | None,
    training_option(metavar="N", help="The random seed for the initial weights and the crops."),
]
NetworkOptions = Annotated[
    list[str] | None,
    training_option(
        metavar="KEY=VALUE", help="Set an option of the trained network. Can be repeated."
    ),
]
Steps = Annotated[int | None, budget_option(metavar="N", help="Train for this many steps.")]
Epochs = Annotated[float | None, budget_option(metavar="N", help="Train for this many epochs.")]
Minutes = Annotated[float | None, budget_option(metavar="M", help="Train for this many minutes.")]


def progress(quiet: bool, events: bool) -> "bool | roofdiff.Reporter":
    return roofdiff.Reporter.json_lines(sys.stderr) if events else not quiet


def pairs(texts: list[str] | None, flag: str, form: str) -> dict[str, str]:
    """Return the values of a repeated KEY=VALUE option as a dict."""
    found = dict[str, str]()
    for key, equals, value in (text.partition("=") for text in texts or ()):
        if not equals or key in found:
            cause = f"{key} is repeated" if equals else f"{key} has no equals sign"
            raise RoofdiffError(flag, cause, f"Write each value once, as {form}.")
        found[key] = value
    return found


def network_options(texts: list[str] | None) -> dict[str, Any] | None:
    """Return KEY=VALUE options as a dict. A value is parsed as JSON if possible, else is text."""
    found: dict[str, Any] = {}
    for key, equals, value in (text.partition("=") for text in texts or ()):
        if not equals:
            raise RoofdiffError("--option", f"{key} has no value", "Write it as KEY=VALUE.")
        found[key] = value
        with suppress(ValueError):
            found[key] = json.loads(value)
    return found or None


def band_numbers(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(number) for number in text.split(",")]
    except ValueError as error:
        raise RoofdiffError(
            text, "is not a list of band numbers", "Write it as in --bands 3,2,1."
        ) from error

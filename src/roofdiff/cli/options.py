"""Arguments and options that several commands share."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import roofdiff
from roofdiff._support.types import Device, SplitBy
from roofdiff.errors import RoofdiffError

Before = Annotated[
    str, Argument(help="The earlier date: an image, a folder or glob of tiles, or a URL.")
]
After = Annotated[
    str, Argument(help="The later date: an image, a folder or glob of tiles, or a URL.")
]
Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write into.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a finished run in the folder.")]
Json = Annotated[bool, Option("--json", help="Print JSON alone.")]
ModelName = Annotated[
    str,
    Option(
        metavar="NAME|FILE|ADDRESS",
        help="A bundled model, a model.onnx, or its https or hf address.",
    ),
]
OnDevice = Annotated[Device, Option(help="auto uses a GPU if one works.")]
Threshold = Annotated[
    float | None,
    Option(metavar="P", help="The probability that counts as change.", show_default="the model's"),
]
MinArea = Annotated[
    float, Option(metavar="M2", help="Drop buildings under this many square metres.")
]
PixelSize = Annotated[
    float | None,
    Option(metavar="M", help="Metres a pixel in plain images.", show_default="the model's"),
]
Bands = Annotated[
    str | None, Option(metavar="R,G,B", help="The red, green and blue bands, as in 3,2,1.")
]
DateBands = Annotated[
    str | None, Option(metavar="R,G,B", help="Like --bands, for this date alone.")
]
Aoi = Annotated[str | None, Option(metavar="FILE", help="Work only inside this polygon layer.")]
CoRegister = Annotated[bool, Option(help="Measure the offset between the dates, and correct it.")]
FirstLook = Annotated[
    bool, Option(help="Skip the ground where the model's quick look finds no candidate.")
]
Square = Annotated[bool, Option(help="Give outlines right angles where those fit.")]
ParcelFile = Annotated[
    str | None, Option(metavar="FILE", help="Give each building its parcel from this layer.")
]
ParcelField = Annotated[
    str | None, Option(metavar="NAME", help="The parcels' identifier.", show_default="by its name")
]
Permits = Annotated[
    str | None,
    Option(metavar="TABLE", help="Check the changes against this CSV or Excel table of permits."),
]
PermitField = Annotated[
    str | None,
    Option(metavar="NAME", help="The permits' column of parcels.", show_default="by its name"),
]
PermitFormat = Annotated[
    list[str] | None,
    Option(
        metavar="KEY=VALUE",
        help="How to read an ambiguous permit table, as in date=Issued, unit=ft2 or "
        "order=day-first; may be repeated.",
    ),
]
ZoneFile = Annotated[
    str | None, Option(metavar="FILE", help="Total the changes by this layer's wards or districts.")
]
ZoneField = Annotated[
    str | None,
    Option(metavar="NAME", help="The field that names a zone.", show_default="a usual one"),
]
FootprintField = Annotated[
    str | None,
    Option(metavar="NAME", help="The footprints' identifier.", show_default="by its name"),
]
Threads = Annotated[int | None, Option(metavar="N", help="Cores to use.", show_default="all")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS|local", help="Run the blocks on a Dask cluster.")
]
BlockSize = Annotated[
    int | None,
    Option(metavar="PX", help="Smaller blocks need less memory.", show_default="the model's"),
]
JsonRecord = Annotated[bool, Option("--json", help="Print the run's record, and no summary.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress and no summary.")]
Events = Annotated[
    bool, Option("--events", help="Write progress to standard error as lines of JSON.")
]
RunFolder = Annotated[Path, Argument(help="A folder that detect wrote.")]
Moved = Annotated[str | None, Option(metavar="R", help="This date's imagery, if it has moved.")]
DatasetFolder = Annotated[Path, Argument(help="A labelled data set.")]
Split = Annotated[str, Option(metavar="train|val|test", help="The split to score.")]
SplitRasters = Annotated[
    SplitBy | None,
    Option(help="How to split two large rasters; tiles is DFANet's way.", show_default="area"),
]
Ignore = Annotated[int | None, Option(metavar="VALUE", help="The label value that means unknown.")]
Crop = Annotated[
    int | None, Option(metavar="PX", help="Run on crops of this size, and not on whole images.")
]
Steps = Annotated[int | None, Option(metavar="N", help="A budget in steps.")]
Epochs = Annotated[float | None, Option(metavar="N", help="A budget in epochs.")]
Minutes = Annotated[float | None, Option(metavar="M", help="A budget in minutes.")]
Seed = Annotated[int | None, Option(metavar="N", help="Decides the first weights and the crops.")]
Devices = Annotated[
    int | None, Option(metavar="N", help="GPUs, or CPU processes, that share each batch.")
]
NetworkOptions = Annotated[
    list[str] | None, Option(metavar="KEY=VALUE", help="An option of the network; may be repeated.")
]


def progress(quiet: bool, events: bool) -> "bool | roofdiff.Reporter":
    return roofdiff.Reporter.json_lines(sys.stderr) if events else not quiet


def pairs(texts: list[str] | None, flag: str, form: str) -> dict[str, str]:
    """Return the values of a repeated KEY=VALUE option as a dict."""
    found = dict[str, str]()
    for key, equals, value in (text.partition("=") for text in texts or ()):
        if not equals or key in found:
            cause = f"{key} is given twice" if equals else f"{key} has no ="
            raise RoofdiffError(flag, cause, f"Write each once, as {form}.")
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

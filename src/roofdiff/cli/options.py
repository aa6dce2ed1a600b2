"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from roofdiff.errors import RoofdiffError
from roofdiff.inference.model import Device

Before = Annotated[
    str, Argument(help="The earlier date: an image, a folder or glob of tiles, or a URL.")
]
After = Annotated[str, Argument(help="The later date, likewise.")]
Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write into.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a finished run in the folder.")]
Json = Annotated[bool, Option("--json", help="Print JSON alone.")]
ModelName = Annotated[str, Option(metavar="NAME|FILE", help="A bundled model, or a model.onnx.")]
OnDevice = Annotated[Device, Option(help="auto uses a GPU if ONNX Runtime has one.")]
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
Aoi = Annotated[Path | None, Option(metavar="FILE", help="Work only inside this polygon layer.")]
Register = Annotated[bool, Option(help="Measure the offset between the dates, and correct it.")]


def band_numbers(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(number) for number in text.split(",")]
    except ValueError as error:
        raise RoofdiffError(
            "--bands", f"{text} is not a list of numbers", "Write it as 3,2,1."
        ) from error

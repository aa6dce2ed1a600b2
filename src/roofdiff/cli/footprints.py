import json
from typing import Annotated

from typer import Argument

import roofdiff
from roofdiff._support.formatting import format_area
from roofdiff.cli import options
from roofdiff.cli.help import detection_option, imagery_option
from roofdiff.kinds import DEFAULT_MIN_AREA
from roofdiff.runs.summary import licence


def footprints(
    image: Annotated[str, Argument(help=f"The image: {options.IMAGE_FORMS}.")],
    output: options.Output,
    model: options.ModelName = "default",
    threshold: Annotated[
        float | None,
        detection_option(
            metavar="P", help="The lowest probability that counts as a roof.", show_default="0.5"
        ),
    ] = None,
    min_area: options.MinArea = DEFAULT_MIN_AREA,
    pixel_size: options.PixelSize = None,
    bands: options.Bands = None,
    date: Annotated[
        str | None,
        imagery_option(
            "--date", metavar="DATE", help="The date of the image, such as 2024 or 2024-06-30."
        ),
    ] = None,
    aoi: options.Aoi = None,
    square: options.Square = True,
    device: options.OnDevice = "auto",
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
    block_size: options.BlockSize = None,
    overwrite: options.Overwrite = False,
    as_json: options.JsonRecord = False,
    quiet: options.Quiet = False,
    events: options.Events = False,
) -> None:
    """Extract the footprint of every building in one image.

    The command writes footprints.gpkg. If a run is interrupted, repeat the command to resume it.

    Examples:
        roofdiff footprints 2024.tif -o footprints/ --date 2024
    """
    result = roofdiff.footprints(
        image,
        output,
        model=model,
        threshold=threshold,
        min_area=min_area,
        pixel_size=pixel_size,
        bands=options.band_numbers(bands),
        date=date,
        aoi=aoi,
        square=square,
        device=device,
        threads=threads,
        scheduler=scheduler,
        block_size=block_size,
        overwrite=overwrite,
        progress=options.progress(quiet, events),
    )
    record, areas = result.record, result.record["areas_m2"]
    if as_json:
        print(json.dumps(record, indent=2))
    elif not quiet:
        print(f"Buildings: {result.counts['buildings']:,} ({format_area(areas['buildings'])})")
        print(f"Analysed {format_area(areas['assessed'])}", *record["notes"], sep="\n")
        print(licence(record))
        names = ", ".join(record["files"])
        print(f"Wrote {result.folder} in {record['timings_s']['total']:.1f} s: {names}")

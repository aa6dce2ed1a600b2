import json
from typing import Annotated

from typer import Argument

import roofdiff
from roofdiff._support.formatting import format_area
from roofdiff.cli import options
from roofdiff.cli.help import footprints_option, imagery_option
from roofdiff.cli.options import band_numbers
from roofdiff.kinds import DEFAULT_MIN_AREA
from roofdiff.runs.summary import findings, licence


def detect(
    before: Annotated[
        str, Argument(help="The before image, in any form that AFTER takes, or a footprint layer.")
    ],
    after: Annotated[str, Argument(help=f"The after image: {options.IMAGE_FORMS}.")],
    output: options.Output,
    model: options.ModelName = "default",
    threshold: options.Threshold = None,
    min_area: options.MinArea = DEFAULT_MIN_AREA,
    pixel_size: options.PixelSize = None,
    bands: options.Bands = None,
    before_bands: options.BeforeBands = None,
    after_bands: options.AfterBands = None,
    dates: Annotated[
        tuple[str, str] | None,
        imagery_option(
            metavar="BEFORE AFTER", help="The dates of the two inputs, such as 2019 2024-06-30."
        ),
    ] = None,
    aoi: options.Aoi = None,
    parcels: options.ParcelFile = None,
    parcel_field: options.ParcelField = None,
    permits: options.Permits = None,
    permit_field: options.PermitField = None,
    permit_format: options.PermitFormat = None,
    zones: options.ZoneFile = None,
    zone_field: options.ZoneField = None,
    history: Annotated[
        list[str] | None,
        imagery_option(
            metavar="DATE=IMAGE",
            help="An image from another date, to narrow down when each change happened. Can be "
            "repeated.",
        ),
    ] = None,
    footprints: Annotated[
        str | None,
        footprints_option(
            metavar="FILE",
            help="With two images: also check this footprint layer, and record which footprint "
            "each change affects.",
        ),
    ] = None,
    footprint_field: options.FootprintField = None,
    square: options.Square = True,
    register: options.CoRegister = True,
    first_look: options.FirstLook = True,
    device: options.OnDevice = "auto",
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
    block_size: options.BlockSize = None,
    overwrite: options.Overwrite = False,
    as_json: options.JsonRecord = False,
    quiet: options.Quiet = False,
    events: options.Events = False,
) -> None:
    """Find new and demolished buildings, and write map layers.

    Compare two images of one place, such as orthophotos from two years. Or compare a footprint
    layer with a recent image, to find where the layer is out of date. The results include
    buildings.gpkg, change.tif and report.html. If a run is interrupted, repeat the command to
    resume it.

    Examples:
        roofdiff detect 2019.tif 2024.tif -o changes/
        roofdiff detect footprints.gpkg tiles-2024/ -o check/ --model open
        roofdiff detect 2019/ 2024/ -o out/ --parcels lots.shp --permits permits.csv
    """
    detection = roofdiff.detect(
        before,
        after,
        output,
        model=model,
        threshold=threshold,
        min_area=min_area,
        pixel_size=pixel_size,
        bands=band_numbers(bands),
        before_bands=band_numbers(before_bands),
        after_bands=band_numbers(after_bands),
        dates=dates,
        aoi=aoi,
        parcels=parcels,
        parcel_field=parcel_field,
        permits=permits,
        permit_field=permit_field,
        permit_format=options.pairs(permit_format, "--permit-format", "KEY=VALUE"),
        zones=zones,
        zone_field=zone_field,
        history=options.pairs(history, "--history", "DATE=IMAGE"),
        footprints=footprints,
        footprint_field=footprint_field,
        square=square,
        register=register,
        first_look=first_look,
        device=device,
        threads=threads,
        scheduler=scheduler,
        block_size=block_size,
        overwrite=overwrite,
        progress=options.progress(quiet, events),
    )
    if as_json:
        print(json.dumps(detection.record, indent=2))
    elif not quiet:
        print_summary(detection)


def print_summary(detection: "roofdiff.Detection") -> None:
    record = detection.record
    areas, grid = record["areas_m2"], record["grid"]
    kinds = [
        f"{count:,} {kind} ({format_area(areas[kind])})"
        for kind, count in detection.counts.items()
        if count
    ]
    print(*findings(record), f"Buildings: {', '.join(kinds) or 'none changed'}", sep="\n")
    assessed, missing = (format_area(areas[name]) for name in ("assessed", "not_assessed"))
    rest = f"; {missing} not analysed" if areas["not_assessed"] else ""
    print(f"Analysed {assessed} at {grid['pixel_size_m']:g} m/pixel{rest}")
    print(*record["notes"], licence(record), sep="\n")
    names = ", ".join(path.name for path in detection.files)
    print(f"Wrote {detection.folder} in {record['timings_s']['total']:.1f} s: {names}")

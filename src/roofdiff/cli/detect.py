import json
from typing import Annotated

from typer import Argument, Option

import roofdiff
from roofdiff._support.formatting import format_area
from roofdiff.cli import options
from roofdiff.cli.options import band_numbers
from roofdiff.kinds import DEFAULT_MIN_AREA
from roofdiff.runs.summary import findings, licence


def detect(
    before: Annotated[
        str, Argument(help="The earlier date, as imagery; or a footprint layer, as polygons.")
    ],
    after: Annotated[
        str, Argument(help="The later date: an image, a folder of tiles, a URL or a map service.")
    ],
    output: options.Output,
    model: options.ModelName = "default",
    threshold: options.Threshold = None,
    min_area: options.MinArea = DEFAULT_MIN_AREA,
    pixel_size: options.PixelSize = None,
    bands: options.Bands = None,
    before_bands: options.DateBands = None,
    after_bands: options.DateBands = None,
    dates: Annotated[
        tuple[str, str] | None,
        Option(metavar="BEFORE AFTER", help="The two dates, as in 2019 2024-06-30."),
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
        Option(metavar="DATE=IMAGE", help="Date the changes by a further image; may be repeated."),
    ] = None,
    footprints: Annotated[
        str | None, Option(metavar="FILE", help="Tie the changes to this footprint layer.")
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
    """Find the buildings that appeared or disappeared, and write map layers."""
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
    rest = f"; {missing} not assessed" if areas["not_assessed"] else ""
    print(f"Assessed {assessed} at a pixel size of {grid['pixel_size_m']:g} m{rest}")
    print(*record["notes"], licence(record), sep="\n")
    names = ", ".join(path.name for path in detection.files)
    print(f"Wrote {detection.folder} in {record['timings_s']['total']:.1f} s: {names}")

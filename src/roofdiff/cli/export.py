from typing import Annotated, cast

from typer import Option

import roofdiff
from roofdiff.cli import options
from roofdiff.kinds import Status


def export(
    run: options.RunFolder,
    output: options.Output,
    status: Annotated[
        list[str] | None,
        Option(
            metavar="accepted|unreviewed|rejected",
            help="The buildings to write; may be repeated.",
            show_default="all but the rejected",
        ),
    ] = None,
    parcels: options.ParcelFile = None,
    parcel_field: options.ParcelField = None,
    permits: options.Permits = None,
    permit_field: options.PermitField = None,
    permit_format: options.PermitFormat = None,
    zones: options.ZoneFile = None,
    zone_field: options.ZoneField = None,
    unpermitted: Annotated[
        bool, Option("--unpermitted", help="Write only what has no permit, or exceeds it.")
    ] = False,
    crs: Annotated[
        str | None,
        Option("--crs", metavar="CRS", help="As in EPSG:2277.", show_default="the run's"),
    ] = None,
    before: options.Moved = None,
    after: options.Moved = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write the layers, raster, tables and report again, with the review applied."""
    result = roofdiff.export(
        run,
        output,
        status=cast(list[Status], status or ["accepted", "unreviewed"]),
        parcels=parcels,
        parcel_field=parcel_field,
        permits=permits,
        permit_field=permit_field,
        permit_format=options.pairs(permit_format, "--permit-format", "KEY=VALUE"),
        zones=zones,
        zone_field=zone_field,
        unpermitted=unpermitted,
        crs=crs,
        before=before,
        after=after,
        overwrite=overwrite,
    )
    print("Buildings:", ", ".join(f"{count:,} {kind}" for kind, count in result.counts.items()))
    print(*result.notes, sep="\n")
    print(f"Wrote {result.folder}: {', '.join(path.name for path in result.files)}")

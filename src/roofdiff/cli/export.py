from typing import Annotated, cast

import roofdiff
from roofdiff.cli import options
from roofdiff.cli.help import output_option, parcels_option
from roofdiff.kinds import Status


def export(
    run: options.RunFolder,
    output: options.Output,
    status: Annotated[
        list[str] | None,
        output_option(
            metavar="accepted|unreviewed|rejected",
            help="Write the buildings with this review status. Can be repeated.",
            show_default="accepted and unreviewed",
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
        bool,
        parcels_option(
            "--unpermitted", help="Write only changes that have no permit or exceed their permit."
        ),
    ] = False,
    crs: Annotated[
        str | None,
        output_option(
            "--crs",
            metavar="CRS",
            help="The coordinate reference system of the output, such as EPSG:2277.",
            show_default="the run's",
        ),
    ] = None,
    before: options.MovedBefore = None,
    after: options.MovedAfter = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write the reviewed results as layers, tables and a report.

    The export applies your review decisions, and adds a Shapefile and a CSV table. The folder RUN
    is not modified.

    Examples:
        roofdiff export changes/ -o delivery/ --status accepted --crs EPSG:2277
        roofdiff export changes/ -o letters/ --status accepted --unpermitted
    """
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

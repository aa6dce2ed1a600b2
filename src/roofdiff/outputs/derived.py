"""The files that follow from the buildings layer, for `detect` and `export` alike."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from roofdiff._support.spreadsheet import write_csv, write_workbook
from roofdiff.geo.grid import Grid
from roofdiff.imagery.pixels import Image
from roofdiff.outputs import by_parcel, cogs, layers, pictures
from roofdiff.outputs.report import write_report
from roofdiff.outputs.stac import write_item
from roofdiff.outputs.tally import Tally
from roofdiff.runs import names
from roofdiff.runs.comparison import Compared
from roofdiff.runs.geopackage import opened
from roofdiff.runs.predictions import Predictions
from roofdiff.runs.record import Record


def write_maps(folder: Path, probability: Path, grid: Grid, where: str, threads: int) -> None:
    """Write change.tif, of the buildings that the SQL `where` selects, and the GeoJSON."""
    package = folder / names.LAYERS
    with ThreadPoolExecutor(1) as pool, Predictions({"change": probability}).reader() as read:
        copied = grid.crs and pool.submit(layers.write_copy, package, folder / names.GEOJSON)
        cogs.write_change(read, package, where, grid, folder / names.CHANGE, threads)
        if copied:
            copied.result()


def write_summaries(
    folder: Path, record: Record, grid: Grid, where: str, compared: Compared | None, crs: str | None
) -> Image:
    """Count the buildings into the record, and write the parcel tables, report and STAC Item.

    Without `compared`, the report has no close-ups. `crs` is that of the delivery. Returns the
    report's overview.
    """
    with opened(folder / names.LAYERS, grid, writing=True) as package:
        tally = Tally(package.batches(where), grid)
        if by_parcel.has_parcels(package):
            by_parcel.total_parcels(package, where, crs)
            header, cursor = by_parcel.parcel_rows(package)
            write_csv(folder / names.PARCELS, header, rows := list(cursor))
            write_workbook(folder / names.WORKBOOK, header, rows)
    record.counts, record.statuses = tally.counts, dict(tally.statuses)
    record.areas_m2 |= {kind: round(area, 2) for kind, area in tally.areas_m2.items()}
    overview = pictures.overview(folder / names.OVERVIEW, folder / names.CHANGE, tally)
    write_report(record, grid, compared, tally, overview, folder / names.REPORT)
    write_item(record, grid, folder / names.ITEM)
    return overview

"""The files that follow from the buildings layer, for `detect` and `export` alike."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from roofdiff.geo.grid import Grid
from roofdiff.imagery.pair import Pair
from roofdiff.outputs import cogs, layers, pictures
from roofdiff.outputs.by_parcel import write_parcel_table
from roofdiff.outputs.report import write_report
from roofdiff.outputs.stac import write_item
from roofdiff.outputs.tally import Tally
from roofdiff.runs import names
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
    folder: Path, record: Record, grid: Grid, where: str, pair: Pair | None
) -> None:
    """Count the buildings into the record, and write the parcel table, report and STAC Item.

    Without the pair, the report has no close-ups.
    """
    with opened(folder / names.LAYERS, grid) as package:
        tally = Tally(package.batches(where), grid)
        if record.settings.parcels:
            write_parcel_table(package, where, folder / names.PARCELS)
    record.counts, record.statuses = tally.counts, dict(tally.statuses)
    record.areas_m2 |= {kind: round(area, 2) for kind, area in tally.areas_m2.items()}
    overview = pictures.overview(folder / names.OVERVIEW, folder / names.CHANGE, tally)
    write_report(record, grid, pair, tally, overview, folder / names.REPORT)
    write_item(record, grid, folder / names.ITEM)

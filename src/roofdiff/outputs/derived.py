"""The files derived from the buildings layer, which both `detect` and `export` write."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from roofdiff._support.spreadsheet import write_csv, write_workbook
from roofdiff.buildings.geopackage import LISTED, UNLISTED, opened
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.geo.gpkg import has_table
from roofdiff.geo.grid import Grid
from roofdiff.geo.layout import Layout
from roofdiff.imagery.pixels import Image
from roofdiff.outputs import cogs, layers, pictures
from roofdiff.outputs.report import write_report
from roofdiff.outputs.stac import write_item
from roofdiff.outputs.tally import Tally
from roofdiff.parcels import totals, zones
from roofdiff.parcels.areas import Unit, unit_m
from roofdiff.runs import names
from roofdiff.runs.baseline import Comparison
from roofdiff.runs.predictions import Predictions
from roofdiff.runs.record import FootprintFacts, Record


def write_maps(folder: Path, maps: Predictions, layout: Layout, where: str, threads: int) -> None:
    """Write change.tif, of the buildings that the SQL `where` selects, and the GeoJSON."""
    package = folder / names.LAYERS
    with ThreadPoolExecutor(1) as pool:
        copied = layout.output.crs and pool.submit(
            layers.write_copy, package, folder / names.GEOJSON
        )
        cogs.write_change(maps, package, where, layout, folder / names.CHANGE, threads)
        if copied:
            copied.result()


def write_summaries(
    folder: Path,
    record: Record,
    grid: Grid,
    where: str,
    comparison: Comparison | None,
    crs: str | None,
) -> Image:
    """Write the tables, the report and the STAC Item, and return the report's overview image.

    Also updates the counts in `record`. Without `comparison`, the report has no close-ups. `crs` is
    the CRS of the output files.
    """
    path, unit = folder / names.LAYERS, unit_of(record, crs)
    foot_m = next((m for m in (unit_m(crs), unit.metres) if m and m != 1), None)
    by_zone = zones.total_zones(path, grid, where, foot_m) if record.zones else []
    with opened(path, grid, writing=True) as package:
        tally = Tally(package.batches(where), grid)
        if record.footprints:
            _count_findings(Inventory(package, record.grid.pixel_size_m), where, record.footprints)
        if has_table(package.database, totals.LAYER):
            totals.total_parcels(package, where, foot_m)
            header, cursor = totals.table_rows(package, totals.LAYER, totals.TOTALS)
            write_csv(folder / names.PARCELS, header, rows := [row[1:] for row in cursor])
            cuts = write_workbook(folder / names.WORKBOOK, header, rows)
            record.notes += [note for note in cuts if note not in record.notes]
        if by_zone:
            header, cursor = totals.table_rows(package, zones.LAYER, zones.FIRST_COLUMNS)
            write_csv(folder / names.ZONES, header, (row[1:] for row in cursor))
        query = f"SELECT permitted, count(*) FROM buildings WHERE {where} GROUP BY 1"
        is_checked = totals.is_checked_for_permits(package)
        counts = package.database.execute(query) if is_checked else ()
        record.permitted = {key: count for key, count in counts if key} if is_checked else None
    record.counts, record.statuses = (
        {str(k): n for k, n in tally.counts.items()},
        dict(tally.statuses),
    )
    record.areas_m2 |= {kind: round(area, 2) for kind, area in tally.areas_m2.items()}
    overview = pictures.overview(folder / names.OVERVIEW, folder / names.CHANGE, tally)
    with opened(path, grid) as package:
        report = folder / names.REPORT
        write_report(record, package, comparison, tally, by_zone, overview, unit, report)
    write_item(record, grid, folder / names.ITEM)
    return overview


def unit_of(record: Record, crs: str | None) -> Unit:
    """Return the unit of the run's parcels, or else that of the output CRS."""
    return Unit(record.parcel_unit_m or unit_m(crs) or 1)


def _count_findings(inventory: Inventory, where: str, facts: FootprintFacts) -> None:
    query = f"""SELECT total({UNLISTED}), total({LISTED}), total({LISTED} * area_m2)
        FROM buildings WHERE {where}"""
    unlisted, listed, listed_m2 = inventory.layers.database.execute(query).fetchone()
    facts.findings, facts.unlisted = inventory.counts(), int(unlisted)
    facts.already_listed, facts.already_listed_m2 = int(listed), round(listed_m2, 2)

"""From probabilities to every file of a run."""

import sqlite3
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

from pyogrio.errors import DataLayerError, DataSourceError

from roofdiff._support.memory import trimming
from roofdiff._support.workspace import Workspace, cannot_write
from roofdiff.buildings.register_change import only_new
from roofdiff.buildings.register_links import gone, linked
from roofdiff.buildings.tracing import BLOCK, Reader, Rules, Strip, trace
from roofdiff.geo.keyed import Parcels
from roofdiff.imagery.access import GDAL_ERRORS, gdal_settings
from roofdiff.imagery.pixels import Image
from roofdiff.outputs import cogs, derived, layers
from roofdiff.outputs.by_parcel import assign_parcels
from roofdiff.runs import names
from roofdiff.runs.backups import digest
from roofdiff.runs.carry_over import carry_over
from roofdiff.runs.comparison import Compared
from roofdiff.runs.geopackage import NOT_REJECTED, opened
from roofdiff.runs.gis_edits import remember_outlines
from roofdiff.runs.predictions import FILES, Predictions
from roofdiff.runs.record import Record

WRITE_ERRORS = (*GDAL_ERRORS, DataSourceError, DataLayerError, sqlite3.OperationalError)


def deliver(
    space: Workspace,
    predictions: Predictions,
    compared: Compared,
    rules: Rules,
    parcels: Parcels | None,
    record: Record,
) -> Image:
    """Stage the run's files, complete the record, and publish them all. Returns the overview."""
    pair = compared.pair
    started, layout, staged = time.perf_counter(), pair.layout, space.staging
    grid, threads = layout.output, record.settings.threads
    try:
        # Held throughout, or each read that ends would lift the limit on GDAL's cache.
        with gdal_settings(), trimming(), ThreadPoolExecutor(threads) as pool:
            copies = [
                pool.submit(cogs.write_cog, raster, staged / FILES[name])
                for name, raster in predictions.rasters.items()
            ]
            with predictions.reader() as read:
                strips = _buildings(read, compared, rules, threads)
                assessed_m2 = layers.write_layers(strips, grid, staged / names.LAYERS)
            with opened(staged / names.LAYERS, grid, writing=True) as package:
                if names.LAYERS in space.earlier():
                    space.refuse_if_open()
                    record.notes += carry_over(space.folder, staged, package, pair, record)
                remember_outlines(package)
                record.left_out = package.statuses(f"NOT {NOT_REJECTED}")
            if parcels:
                assign_parcels(staged / names.LAYERS, parcels, grid)
            derived.write_maps(staged, predictions.rasters["change"], grid, NOT_REJECTED, threads)
            for copy in copies:
                copy.result()
        grid_m2 = sum(block.area * layout.pixel_area(block) for block in grid.window.blocks(BLOCK))
        ground = {"assessed": assessed_m2, "not_assessed": max(grid_m2 - assessed_m2, 0)}
        record.areas_m2 = {name: round(float(area), 2) for name, area in ground.items()}
        overview = derived.write_summaries(staged, record, grid, NOT_REJECTED, compared, grid.crs)
    except WRITE_ERRORS as error:
        raise cannot_write(space.folder, error) from error

    timings = record.timings_s | {"outputs": time.perf_counter() - started}
    timings["total"] = sum(timings.values())
    record.timings_s = {stage: round(seconds, 2) for stage, seconds in timings.items()}
    record.layers_sha256 = digest(staged / names.LAYERS)
    record.files = [*space.staged, names.RECORD]
    record.write(staged)
    space.publish()
    return overview


def _buildings(read: Reader, compared: Compared, rules: Rules, threads: int) -> Iterator[Strip]:
    layout, register = compared.pair.layout, compared.register
    if register is None:
        return trace(read, layout, rules, threads)
    if not compared.pair.is_one_date:
        return linked(trace(read, layout, rules, threads), register, layout)
    new = trace(lambda window: only_new(read(window)), layout, rules, threads)
    return chain(linked(new, register, layout), gone(read, register, layout, rules))

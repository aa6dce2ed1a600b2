"""Writing all of `detect`'s output files from a job's probability maps."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyogrio.errors import DataLayerError, DataSourceError

from roofdiff._support.reporting import Reporter
from roofdiff._support.workspace import Workspace, cannot_write
from roofdiff.buildings.geopackage import NOT_REJECTED, opened
from roofdiff.buildings.polygonisation import Rules, covered_blocks
from roofdiff.footprint_layers.cleaning import left_out
from roofdiff.footprint_layers.findings import observe
from roofdiff.footprint_layers.inventory import Inventory, write_inventory
from roofdiff.footprint_layers.sites import without_sites
from roofdiff.geo.layout import Layout
from roofdiff.imagery.access import GDAL_ERRORS, gdal_settings
from roofdiff.imagery.pixels import Image
from roofdiff.outputs import derived, layers
from roofdiff.runs import dating, names, precision
from roofdiff.runs.backups import digest
from roofdiff.runs.baseline import Comparison
from roofdiff.runs.carry_over import carry_over
from roofdiff.runs.gis_edits import remember_outlines
from roofdiff.runs.job import Job
from roofdiff.runs.predictions import Predictions

WRITE_ERRORS = (*GDAL_ERRORS, DataSourceError, DataLayerError, sqlite3.OperationalError)


@contextmanager
def writing(space: Workspace) -> Iterator[None]:
    """Turn write failures into RoofdiffError."""
    try:
        # Keep GDAL's settings throughout, or its cache limit would be reset after each read.
        with gdal_settings():
            yield
    except WRITE_ERRORS as error:
        raise cannot_write(space.folder, error) from error


def deliver(
    space: Workspace, job: Job, maps: Predictions, of_layer: Predictions, reporter: Reporter
) -> Image:
    """Stage the run's files, complete its record, and return the overview."""
    staged, layout, record = space.staging, job.layout, job.record
    path, grid = staged / names.LAYERS, layout.output
    assessed_m2 = _write_layers(job, maps, of_layer, path)
    reporter.note("Writing the files")
    for own in dict.fromkeys((of_layer, maps)):
        own.stage(staged)
    with opened(path, grid, writing=True) as package:
        if inventory := Inventory.of(package, layout.pixel_size):
            inventory.link_detections()
            record.notes += job.baseline.check_findings(inventory, layout, record)
        if names.LAYERS in space.earlier():
            space.refuse_if_open()
            record.notes += carry_over(space.folder, staged, package, job.plan.imagery, record)
        remember_outlines(package)
        record.left_out = package.statuses(f"NOT {NOT_REJECTED}")
        record.precision = precision.estimate(package, record.id)
        flights, notes = dating.aligned_to_changes(package, job.flights, job.threads)
        dating.date_changes(package, record.inputs, flights, job.dating_model, "1", job.threads)
        record.history = [flight.facts for flight in flights]
    record.notes += notes
    record.notes += job.joins.apply(path, layout, record.layer_correction, record.inputs.dates)
    derived.write_maps(staged, maps, layout, NOT_REJECTED, job.threads)
    ground = {"assessed": assessed_m2, "not_assessed": max(_grid_m2(layout) - assessed_m2, 0)}
    record.areas_m2 = {name: round(float(area), 2) for name, area in ground.items()}
    comparison = Comparison(job.baseline, job.plan.imagery, path, record.inputs, flights)
    overview = derived.write_summaries(staged, record, grid, NOT_REJECTED, comparison, grid.crs)
    record.layers_sha256 = digest(path)
    return overview


def _grid_m2(layout: Layout) -> float:
    """Return the grid's area. Blocks with imagery are measured one by one, as in polygonisation."""
    blocks, whole = covered_blocks(layout), layout.output.window
    rest = (whole.area - sum(block.area for block in blocks)) * layout.pixel_area(whole)
    return rest + sum(block.area * layout.pixel_area(block) for block in blocks)


def _write_layers(job: Job, maps: Predictions, of_layer: Predictions, path: Path) -> float:
    """Write the buildings and any inventory, and return the square metres that were analysed."""
    seen, layout = None, job.layout
    if job.footprints is not None:
        rules = Rules.of(job.layer_plan.model.description) if job.layer_plan else job.rules
        seen = observe(
            of_layer.read, job.footprints, layout, rules, job.threads, of_layer.when_ready
        )
        assert job.record.footprints
        seen = without_sites(seen, of_layer.read, layout, job.record.footprints.location)
        job.record.notes += left_out(len(seen.sites or ()), "that are open ground around roofs")
    strips = job.baseline.changes(maps, layout, job.rules, seen, job.threads)
    assessed_m2 = layers.write_layers(strips, layout.output, path)
    if seen:
        write_inventory(seen, layout.output, path)
    return assessed_m2

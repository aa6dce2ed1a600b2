"""From probabilities to every file of a run."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from pyogrio.errors import DataLayerError, DataSourceError

from roofdiff.buildings.tracing import Rules, trace
from roofdiff.imagery.access import GDAL_ERRORS, Handles, gdal_settings
from roofdiff.imagery.grid import Window
from roofdiff.imagery.layout import Layout
from roofdiff.imagery.pair import Pair
from roofdiff.inference.blocks import Percent
from roofdiff.outputs import layers, pictures, rasters
from roofdiff.outputs.record import describe_findings
from roofdiff.outputs.report import write_report
from roofdiff.outputs.tally import Tally
from roofdiff.workspace import Workspace, cannot_write

PROBABILITY, CHANGE, LAYERS, GEOJSON, REPORT, RECORD = FILES = (
    "probability.tif",
    "change.tif",
    "buildings.gpkg",
    "buildings.geojson",
    "report.html",
    "run.json",
)


def deliver(
    space: Workspace,
    probabilities: Path,
    pair: Pair,
    rules: Rules,
    record: dict[str, Any],
    threads: int,
) -> dict[str, Any]:
    """Stage all files, then publish them. Returns the record, completed."""
    started, layout, staged = time.perf_counter(), pair.layout, space.staging
    tally = Tally(layout.output)
    try:
        # Held throughout, or each read that ends would lift the limit on GDAL's cache.
        with gdal_settings(), ThreadPoolExecutor(min(threads, 2)) as pool:
            copied = pool.submit(rasters.write_cog, probabilities, staged / PROBABILITY)
            later = pool.submit(layout.after.on(tally.overview).read, tally.overview.window)
            _write_buildings(probabilities, layout, rules, tally, staged, threads)
            copied.result()
    except (*GDAL_ERRORS, DataSourceError, DataLayerError) as error:
        raise cannot_write(space.folder, error) from error

    record = record | describe_findings(tally, layout)
    overview = pictures.overview(later.result().rgb, staged / CHANGE, tally)
    write_report(record, pair, tally, overview, staged / REPORT)
    _keep_decisions(space.folder / LAYERS, record["notes"])
    timings = record["timings_s"] | {"outputs": time.perf_counter() - started}
    timings["total"] = sum(timings.values())
    record["timings_s"] = {stage: round(seconds, 2) for stage, seconds in timings.items()}
    (staged / RECORD).write_text(json.dumps(record, indent=2) + "\n", "utf-8")
    space.publish()
    return record


def _write_buildings(
    probabilities: Path, layout: Layout, rules: Rules, tally: Tally, folder: Path, threads: int
) -> None:
    with closing(Handles()) as handles:

        def read(window: Window) -> Percent:
            percent = handles.read(str(probabilities), lambda file: file.read(window=window.ranges))
            return np.asarray(percent)

        grid, gpkg = layout.output, folder / LAYERS
        layers.write_layers(tally.watch(trace(read, layout, rules, threads)), grid, gpkg)
        rasters.write_change(read, gpkg, grid, folder / CHANGE, threads)
    if grid.crs:
        layers.write_geojson(gpkg, folder / GEOJSON)


def _keep_decisions(old: Path, notes: list[str]) -> None:
    kept = old.with_stem(f"reviewed-{time.strftime('%Y%m%d-%H%M%S')}")
    if old.exists() and layers.back_up_if_reviewed(old, kept):
        notes.append(
            f"The layer that was replaced held review decisions, and is kept as {kept.name}."
        )

"""From probabilities to every file of a run."""

import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pyogrio.errors import DataLayerError, DataSourceError

from roofdiff._support.memory import trimming
from roofdiff._support.workspace import Workspace, cannot_write
from roofdiff.buildings.tracing import Rules, trace
from roofdiff.imagery.access import GDAL_ERRORS, gdal_settings
from roofdiff.imagery.pair import Pair
from roofdiff.outputs import derived, layers, rasters
from roofdiff.outputs.parcels import Parcels
from roofdiff.runs import names
from roofdiff.runs.carry_over import carry_decisions
from roofdiff.runs.geopackage import NOT_REJECTED, opened
from roofdiff.runs.record import describe_ground

WRITE_ERRORS = (*GDAL_ERRORS, DataSourceError, DataLayerError, sqlite3.OperationalError)


def deliver(
    space: Workspace,
    probabilities: Path,
    pair: Pair,
    rules: Rules,
    parcels: Parcels | None,
    record: dict[str, Any],
    threads: int,
) -> dict[str, Any]:
    """Stage the rest beside the overview, then publish all. Returns the record, completed."""
    started, layout, staged = time.perf_counter(), pair.layout, space.staging
    grid = layout.output
    try:
        # Held throughout, or each read that ends would lift the limit on GDAL's cache.
        with (
            gdal_settings(),
            trimming(),
            ThreadPoolExecutor(1) as pool,
            derived.reading(probabilities) as read,
        ):
            copied = pool.submit(rasters.write_cog, probabilities, staged / names.PROBABILITY)
            strips = trace(read, layout, rules, threads)
            assessed_m2 = layers.write_layers(strips, grid, staged / names.LAYERS)
            with opened(staged / names.LAYERS, grid, writing=True) as package:
                notes = carry_decisions(space.folder / names.LAYERS, package)
                if parcels:
                    parcels.assign(package)
            derived.write_maps(staged, read, grid, NOT_REJECTED, threads)
            copied.result()
        record = record | describe_ground(assessed_m2, layout) | {"notes": record["notes"] + notes}
        record = derived.write_summaries(staged, record, grid, NOT_REJECTED, pair)
    except WRITE_ERRORS as error:
        raise cannot_write(space.folder, error) from error

    timings = record["timings_s"] | {"outputs": time.perf_counter() - started}
    timings["total"] = sum(timings.values())
    record["timings_s"] = {stage: round(seconds, 2) for stage, seconds in timings.items()}
    record["files"] = [*space.staged, names.RECORD]
    (staged / names.RECORD).write_text(json.dumps(record, indent=2) + "\n", "utf-8")
    space.publish()
    return record

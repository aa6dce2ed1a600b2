"""From probabilities to every file of a run."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from pyogrio.errors import DataLayerError, DataSourceError

from roofdiff.buildings.tracing import BLOCK, Rules, trace
from roofdiff.imagery.access import GDAL_ERRORS, Handles
from roofdiff.imagery.grid import Window
from roofdiff.imagery.pair import Pair
from roofdiff.inference.blocks import Percent
from roofdiff.inference.store import BlockStore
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
    handles, tally = Handles(), Tally(layout.output)

    def read(window: Window) -> Percent:
        return np.asarray(
            handles.read(str(probabilities), lambda file: file.read(window=window.ranges))
        )

    try:
        with ThreadPoolExecutor(min(threads, 2)) as pool:
            written = pool.submit(rasters.write_cog, probabilities, staged / PROBABILITY, threads)
            later = pool.submit(layout.after.on(tally.overview).read, tally.overview.window)
            strips = tally.watch(trace(read, layout, rules, threads))
            layers.write_layers(strips, layout.output, staged / LAYERS)
            store = BlockStore(staged / "blocks")
            rasters.write_change(
                read, staged / LAYERS, layout.output, store, staged / CHANGE, threads
            )
            if layout.output.crs:
                layers.write_geojson(staged / LAYERS, staged / GEOJSON)
            written.result()
    except (*GDAL_ERRORS, DataSourceError, DataLayerError) as error:
        raise cannot_write(space.folder, error) from error
    handles.close()

    grid_m2 = sum(w.area * layout.pixel_area(w) for w in layout.output.window.blocks(BLOCK))
    record = record | describe_findings(tally, grid_m2)
    overview = pictures.overview(later.result().rgb, staged / CHANGE, tally)
    write_report(record, pair, tally, overview, staged / REPORT)
    _keep_decisions(space.folder / LAYERS, record["notes"])
    timings = record["timings_s"] | {"outputs": time.perf_counter() - started}
    record["timings_s"] = {
        k: round(v, 2) for k, v in (timings | {"total": sum(timings.values())}).items()
    }
    (staged / RECORD).write_text(json.dumps(record, indent=2) + "\n", "utf-8")
    space.publish()
    return record


def _keep_decisions(old: Path, notes: list[str]) -> None:
    kept = old.with_stem(f"reviewed-{time.strftime('%Y%m%d-%H%M%S')}")
    if old.exists() and layers.back_up_if_reviewed(old, kept):
        notes.append(
            f"The layer that was replaced held review decisions, and is kept as {kept.name}."
        )

"""The files that follow from the buildings layer, for `detect` and `export` alike."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from roofdiff.geo.grid import Grid, PixelBox
from roofdiff.imagery.access import Handles
from roofdiff.imagery.pair import Pair
from roofdiff.outputs import layers, pictures, rasters
from roofdiff.outputs.parcels import write_parcel_table
from roofdiff.outputs.report import write_report
from roofdiff.outputs.stac import write_item
from roofdiff.outputs.tally import Tally
from roofdiff.runs import names
from roofdiff.runs.geopackage import opened


@contextmanager
def reading(probabilities: Path) -> Iterator[rasters.Reader]:
    with closing(Handles()) as handles:

        def read(window: PixelBox) -> Any:
            return np.asarray(
                handles.read(str(probabilities), lambda f: f.read(window=window.ranges))
            )

        yield read


def write_maps(folder: Path, read: rasters.Reader, grid: Grid, where: str, threads: int) -> None:
    """`where` chooses the buildings that count."""
    package = folder / names.LAYERS
    with ThreadPoolExecutor(1) as pool:
        copied = grid.crs and pool.submit(layers.write_copy, package, folder / names.GEOJSON)
        rasters.write_change(read, package, where, grid, folder / names.CHANGE, threads)
        if copied:
            copied.result()


def write_summaries(
    folder: Path, record: dict[str, Any], grid: Grid, where: str, pair: Pair | None
) -> dict[str, Any]:
    """Returns the record with its counts. Without the pair, the report has no close-ups."""
    with opened(folder / names.LAYERS, grid) as package:
        tally = Tally(package.batches(where), grid)
        if record["settings"]["parcels"]:
            write_parcel_table(package, where, folder / names.PARCELS)
    areas = {kind: round(area, 2) for kind, area in tally.areas_m2.items()}
    record = record | {
        "counts": tally.counts,
        "statuses": dict(tally.statuses),
        "areas_m2": record["areas_m2"] | areas,
    }
    overview = pictures.overview(folder / names.OVERVIEW, folder / names.CHANGE, tally)
    write_report(record, grid, pair, tally, overview, folder / names.REPORT)
    write_item(record, grid, folder / names.ITEM)
    return record

"""The files of `footprints`."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np
import shapely

from roofdiff._support.memory import trimming
from roofdiff._support.workspace import Results, Workspace, cannot_write
from roofdiff.buildings.outlines import draw_lines
from roofdiff.buildings.register_change import against_nothing
from roofdiff.buildings.tracing import Rules, trace
from roofdiff.geo.keyed import FOOTPRINTS
from roofdiff.geo.layout import Layout
from roofdiff.imagery.access import gdal_settings
from roofdiff.imagery.pixels import Image
from roofdiff.inference.preview import overview_grid
from roofdiff.outputs import cogs, layers
from roofdiff.outputs.deliver import WRITE_ERRORS
from roofdiff.outputs.style import COLOURS
from roofdiff.outputs.updated_register import FORMAT_VERSION as FORMAT_VERSION
from roofdiff.runs import names
from roofdiff.runs.backups import back_up, digest, is_changed
from roofdiff.runs.predictions import Predictions

GEOJSON, RECORD = "footprints.geojson", "footprints.json"
RESULTS = Results(
    (names.FOOTPRINTS, GEOJSON, names.ROOFS, names.OVERVIEW), RECORD, '"roofdiff"', lists_files=True
)


def write_footprints(
    space: Workspace,
    roofs: Predictions,
    layout: Layout,
    rules: Rules,
    date: str | None,
    threads: int,
) -> tuple[dict[str, Any], Image]:
    """Stage the layer and the raster. Returns facts for the record, and a picture of the result."""
    path, grid = space.staging / names.FOOTPRINTS, layout.output
    encoded = np.fromfile(space.staging / names.OVERVIEW, np.uint8)
    picture, small = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)), overview_grid(grid)
    count, areas = 0, {"assessed": 0.0, "buildings": 0.0}
    try:
        with gdal_settings(), trimming(), ThreadPoolExecutor(1) as pool, roofs.reader() as read:
            copy = pool.submit(cogs.write_cog, roofs.rasters["change"], space.staging / names.ROOFS)
            strips = trace(
                lambda box: against_nothing(read(box).change[-1]), layout, rules, threads
            )
            for index, batch in enumerate(layers.batches(strips)):
                found = [building for strip in batch for building in strip.buildings]
                outlines, dates = [b.outline for b in found], np.full(len(found), date, object)
                fields = layers.measures(found, count) | {"first_seen": dates, "last_seen": dates}
                layers.write_layer(
                    path, FOOTPRINTS, outlines, fields, grid, index > 0, FORMAT_VERSION
                )
                shrunk = shapely.transform(outlines, lambda xy: xy * small.width / grid.width)
                draw_lines(picture, shrunk, small.window, COLOURS["new"], 1)
                count += len(found)
                areas["assessed"] += sum(strip.assessed_m2 for strip in batch)
                areas["buildings"] += sum(building.area_m2 for building in found)
            layers.write_styles(path, [FOOTPRINTS])
            if grid.crs:
                layers.write_copy(path, space.staging / GEOJSON, FOOTPRINTS)
            copy.result()
    except WRITE_ERRORS as error:
        raise cannot_write(space.folder, error) from error
    earlier, notes = space.folder / names.FOOTPRINTS, []
    if names.FOOTPRINTS in space.earlier() and is_changed(earlier, space.folder / RECORD):
        notes.append(f"The earlier layer had been edited; {back_up(earlier).name} keeps it.")
    facts = {"counts": {"buildings": count}, "areas_m2": {k: round(v, 2) for k, v in areas.items()}}
    return facts | {"layers_sha256": digest(path), "notes": notes}, picture

"""The files that the `footprints` command writes."""

import cv2
import numpy as np
import shapely

from roofdiff._support.reporting import Reporter
from roofdiff._support.workspace import Results, Workspace
from roofdiff.buildings.outlines import draw_lines
from roofdiff.footprint_layers.layer import LAYER
from roofdiff.footprint_layers.update import FORMAT_VERSION
from roofdiff.geo.layer_files import write_layer
from roofdiff.imagery.pixels import Image
from roofdiff.inference.preview import overview_grid
from roofdiff.outputs import layers
from roofdiff.outputs.style import COLOURS
from roofdiff.runs import names
from roofdiff.runs.backups import back_up, digest, is_changed
from roofdiff.runs.job import Job
from roofdiff.runs.predictions import Predictions

GEOJSON, RECORD = "footprints.geojson", "footprints.json"
RESULTS = Results(
    (names.FOOTPRINTS, GEOJSON, names.ROOFS, names.OVERVIEW), RECORD, '"roofdiff"', lists_files=True
)


def write_footprints(
    space: Workspace, job: Job, roofs: Predictions, _: Predictions, reporter: Reporter
) -> Image:
    """Stage the layer and the raster, complete the record, and return a picture of the result."""
    path, grid, record = space.staging / names.FOOTPRINTS, job.layout.output, job.record
    small, count, areas = overview_grid(grid), 0, {"assessed": 0.0, "buildings": 0.0}
    ink = np.zeros((*small.window.shape, 3), np.uint8)  # the outlines in white, for the picture
    strips = job.baseline.changes(roofs, job.layout, job.rules, None, job.threads)
    for index, batch in enumerate(layers.batches(strips)):
        found = [building for strip in batch for building in strip.buildings]
        outlines = [building.outline for building in found]
        dates = np.full(len(found), record.inputs.after.date, object)
        fields = layers.measures(found, count) | {"first_seen": dates, "last_seen": dates}
        write_layer(path, LAYER, outlines, fields, grid, index > 0, FORMAT_VERSION)
        shrunk = shapely.transform(outlines, lambda xy: xy * small.width / grid.width)
        draw_lines(ink, shrunk, small.window, (255, 255, 255), 1)
        count += len(found)
        areas["assessed"] += sum(strip.assessed_m2 for strip in batch)
        areas["buildings"] += sum(building.area_m2 for building in found)
    reporter.note("Writing the files")
    roofs.stage(space.staging)
    layers.write_styles(path, [LAYER])
    if grid.crs:
        layers.write_copy(path, space.staging / GEOJSON, LAYER)
    earlier = space.folder / names.FOOTPRINTS
    if names.FOOTPRINTS in space.earlier() and is_changed(earlier, space.folder / RECORD):
        record.notes.append(
            f"The earlier layer had been edited, so it was saved as {back_up(earlier).name}."
        )
    record.counts, record.layers_sha256 = {"buildings": count}, digest(path)
    record.areas_m2 = {name: round(area, 2) for name, area in areas.items()}
    encoded, opacity = np.fromfile(space.staging / names.OVERVIEW, np.uint8), ink / np.float32(255)
    picture = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
    return np.asarray(picture * (1 - opacity) + opacity * np.array(COLOURS["new"]), np.uint8)

"""A reviewed run as labels."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely

from roofdiff._support.types import StrPath
from roofdiff.buildings.geopackage import STATUS
from roofdiff.datasets.examples import UNKNOWN
from roofdiff.datasets.vectors import Block, blocks
from roofdiff.errors import RoofdiffError
from roofdiff.kinds import CODES
from roofdiff.runs.folder import SavedRun

RIM_M = 1.5  # this band around accepted outlines is unchanged, or predicted roofs would spread


def labelled_by_review(
    folder: StrPath, before: StrPath | None, after: StrPath | None
) -> list[Block]:
    """Return blocks in which accepted buildings are change; rejected and checked areas are not."""
    run = SavedRun.open(folder)
    if not run.record.inputs.has_earlier_image:
        fix = (
            "Export the run. Then train with its `image`, "
            "and with the exported footprints.gpkg as `footprints`."
        )
        raise RoofdiffError(
            folder, "is a check of a footprint layer, so it has no image pair to train on", fix
        )
    with TemporaryDirectory() as scratch, run.copied_layers(Path(scratch, "copy.gpkg")) as package:
        accepted, rejected, waiting = (
            list(package.buildings(f"{STATUS} {test}"))
            for test in ("= 'accepted'", "= 'rejected'", "NOT IN ('accepted', 'rejected')")
        )
        checked = package.checked().values()
    if not accepted:
        cause = "has no accepted or drawn building to train on"
        raise RoofdiffError(folder, cause, "Make decisions with `roofdiff review` first.")
    rim = RIM_M / run.record.grid.pixel_size_m
    shapes, classes = zip(
        *((area, 0) for area in checked),
        *((feature.outline.buffer(rim), 0) for feature in accepted),
        *((feature.outline, UNKNOWN) for feature in waiting),
        *((feature.outline, 0) for feature in rejected),
        *((feature.outline, CODES[feature.change]) for feature in accepted),
        strict=True,
    )
    pair, areas = run.comparison(before, after).imagery, shapely.union_all(list(checked))
    return [
        replace(
            block,
            origin="checked" if areas.intersects(shapely.box(*block.labelled)) else "verdicts",
        )
        for block in blocks(pair, np.array(shapes, object), np.array(classes, np.uint8))
    ]

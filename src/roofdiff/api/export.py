"""A run's deliverables again, with its review applied."""

import json
import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from roofdiff._support.memory import trimming
from roofdiff._support.parallel import usable_cores
from roofdiff._support.types import StrPath
from roofdiff._support.workspace import Results, cannot_write, claim
from roofdiff.errors import RoofdiffError
from roofdiff.imagery.access import gdal_settings
from roofdiff.kinds import Status
from roofdiff.outputs import derived, layers
from roofdiff.outputs.deliver import WRITE_ERRORS
from roofdiff.outputs.parcels import Parcels
from roofdiff.runs import names
from roofdiff.runs.folder import SavedRun
from roofdiff.runs.geopackage import opened

SHAPEFILE = tuple(f"buildings.{ending}" for ending in ("shp", "shx", "dbf", "prj", "cpg"))
TABLE, RECORD = "buildings.csv", "export.json"
RESULTS = Results((*names.DELIVERABLES, *SHAPEFILE, TABLE), RECORD)
RECORDED = {"format_version", "id", "counts", "areas_m2", "notes", "files"}


@dataclass(frozen=True)
class Export:
    """What `export` wrote."""

    folder: Path
    counts: dict[str, int]
    files: list[Path]
    notes: list[str]


def export(
    run: StrPath,
    output: StrPath,
    *,
    status: Status | Sequence[Status] = ("accepted", "unreviewed"),
    parcels: StrPath | None = None,
    parcel_field: str | None = None,
    before: StrPath | None = None,
    after: StrPath | None = None,
    overwrite: bool = False,
) -> Export:
    """Write a run's layers, raster, tables and report again, with its review applied.

    The run itself is not changed.

    Args:
        run: A folder that `detect` wrote.
        output: The folder to write into.
        status: The review statuses of the buildings to write.
        parcels: A polygon layer from which each building gets its parcel.
        parcel_field: The field that identifies a parcel. By default, one with a usual name.
        before: Where the earlier imagery is now, if it has moved.
        after: Where the later imagery is now, if it has moved.
        overwrite: Whether to replace finished results in `output`.
    """
    saved, statuses = SavedRun.open(run), [status] if isinstance(status, str) else list(status)
    if not statuses or set(statuses) - set(get_args(Status)):
        raise RoofdiffError("`status`", "is unknown", f"Give {' or '.join(get_args(Status))}.")
    if (Path(output).expanduser() / names.RECORD).exists():
        raise RoofdiffError(
            output, "holds a run, with its review decisions", "Give another folder."
        )
    grid, record, notes = saved.grid, saved.record, []
    settings, parcel_layer = record.settings, None
    if parcels:
        parcel_layer = Parcels.open(parcels, parcel_field)
    elif settings.parcels and Path(settings.parcels).exists():
        parcel_layer = Parcels.open(settings.parcels, settings.parcel_field)
    elif settings.parcels:
        notes.append("The parcel layer has moved, so drawn buildings have none; give --parcels.")
    if parcel_layer:
        parcel_layer.require_on(grid)
        settings.parcels, settings.parcel_field = parcel_layer.path, parcel_layer.field
    try:
        pair = saved.pair(before, after)
    except RoofdiffError:
        if before or after:
            raise
        pair = None
        notes.append("The imagery has moved, so there are no close-ups; give --before and --after.")
    notes.append(f"Only {' and '.join(statuses)} buildings are included.")
    record.notes += notes

    with claim(output, RESULTS, overwrite) as space, gdal_settings(), trimming():
        staged, copy = space.staging, space.staging / names.LAYERS
        with saved.layers() as package:
            package.copy_to(copy)
        shutil.copyfile(saved.folder / names.OVERVIEW, staged / names.OVERVIEW)
        try:
            with opened(copy, grid, writing=True) as package:
                package.keep_only(statuses)
                if parcel_layer:
                    parcel_layer.assign(package)
                layers.write_table(package, staged / TABLE)
            with closing(sqlite3.connect(copy)) as database:
                database.execute("VACUUM")  # or what was left out would travel in its free pages
            layers.write_copy(copy, staged / SHAPEFILE[0])
            derived.write_maps(staged, saved.folder / names.PROBABILITY, grid, "1", usable_cores())
            derived.write_summaries(staged, record, grid, "1", pair)
        except WRITE_ERRORS as error:
            raise cannot_write(space.folder, error) from error
        record.files = [*space.staged, RECORD]
        facts = record.model_dump(mode="json", include=RECORDED)
        (staged / RECORD).write_text(json.dumps(facts, indent=2) + "\n", "utf-8")
        space.publish()
    return Export(space.folder, facts["counts"], [space.folder / f for f in record.files], notes)

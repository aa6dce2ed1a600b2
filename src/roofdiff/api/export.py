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
from roofdiff._support.workspace import cannot_write, claim
from roofdiff.errors import RoofdiffError
from roofdiff.imagery.access import gdal_settings
from roofdiff.outputs import derived, layers
from roofdiff.outputs.deliver import WRITE_ERRORS
from roofdiff.outputs.parcels import Parcels
from roofdiff.runs import names
from roofdiff.runs.folder import SavedRun
from roofdiff.runs.geopackage import Status, opened

SHAPEFILE = tuple(f"buildings.{ending}" for ending in ("shp", "shx", "dbf", "prj", "cpg"))
TABLE, RECORD = "buildings.csv", "export.json"
FILES = (*names.FILES[1:-1], *SHAPEFILE, TABLE, RECORD)


@dataclass(frozen=True)
class Export:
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
    """Write the buildings that have one of these statuses. The run itself is not changed."""
    saved, statuses = SavedRun.open(run), [status] if isinstance(status, str) else list(status)
    if not statuses or set(statuses) - set(get_args(Status)):
        raise RoofdiffError("--status", "is unknown", f"Give {' or '.join(get_args(Status))}.")
    if (Path(output).expanduser() / names.RECORD).exists():
        raise RoofdiffError(
            output, "holds a run, with its review decisions", "Give another folder."
        )
    grid, settings, notes = saved.grid, dict(saved.record["settings"]), []
    lots = None
    if parcels:
        lots = Parcels.open(parcels, parcel_field, grid)
        settings |= {"parcels": lots.path, "parcel_field": lots.field}
    elif settings["parcels"] and Path(settings["parcels"]).exists():
        lots = Parcels.open(settings["parcels"], settings["parcel_field"], grid)
    elif settings["parcels"]:
        notes.append("The parcel layer has moved, so drawn buildings have none; give --parcels.")
    try:
        pair = saved.pair(before, after)
    except RoofdiffError:
        if before or after:
            raise
        pair = None
        notes.append("The imagery has moved, so there are no close-ups; give --before and --after.")
    notes.append(f"Only {' and '.join(statuses)} buildings are included.")
    record = saved.record | {"settings": settings, "notes": saved.record["notes"] + notes}

    with claim(output, FILES, overwrite) as space, gdal_settings(), trimming():
        staged, copy = space.staging, space.staging / names.LAYERS
        with saved.layers() as package:
            package.copy_to(copy)
        shutil.copyfile(saved.folder / names.OVERVIEW, staged / names.OVERVIEW)
        try:
            with opened(copy, grid, writing=True) as package:
                package.keep_only(statuses)
                if lots:
                    lots.assign(package)
                layers.write_table(package, staged / TABLE)
            with closing(sqlite3.connect(copy)) as database:
                database.execute("VACUUM")  # or what was left out would travel in its free pages
            layers.write_copy(copy, staged / SHAPEFILE[0])
            with derived.reading(saved.folder / names.PROBABILITY) as read:
                derived.write_maps(staged, read, grid, "1", usable_cores())
            record = derived.write_summaries(staged, record, grid, "1", pair)
        except WRITE_ERRORS as error:
            raise cannot_write(space.folder, error) from error
        facts = {
            key: record[key] for key in ("format_version", "id", "counts", "areas_m2", "notes")
        }
        facts["files"] = written = [*space.staged, RECORD]
        (staged / RECORD).write_text(json.dumps(facts, indent=2) + "\n", "utf-8")
        space.publish()
    return Export(space.folder, record["counts"], [space.folder / name for name in written], notes)

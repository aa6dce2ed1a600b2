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
from roofdiff.geo.locations import split_layer
from roofdiff.geo.parcels import Parcels
from roofdiff.imagery.access import gdal_settings
from roofdiff.kinds import Status
from roofdiff.outputs import derived, layers
from roofdiff.outputs.by_parcel import assign_parcels
from roofdiff.outputs.deliver import WRITE_ERRORS
from roofdiff.runs import gis_edits, names
from roofdiff.runs.backups import back_up, digest, is_changed
from roofdiff.runs.folder import SavedRun
from roofdiff.runs.geopackage import GeoPackage, opened
from roofdiff.runs.overlaps import remove_overlaps
from roofdiff.runs.record import Settings

SHAPEFILE = tuple(f"buildings.{ending}" for ending in ("shp", "shx", "dbf", "prj", "cpg"))
TABLE, RECORD = "buildings.csv", "export.json"
RESULTS = Results(
    (*names.DELIVERABLES, *SHAPEFILE, TABLE), RECORD, mark='"areas_m2"', lists_files=True
)
RECORDED = {
    "format_version",
    "id",
    "counts",
    "areas_m2",
    "left_out",
    "notes",
    "layers_sha256",
    "files",
}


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
    grid, record, notes = saved.grid, saved.record, list[str]()
    parcel_layer = _parcels(record.settings, parcels, parcel_field, notes)
    notes += parcel_layer.checked_on(grid) if parcel_layer else []
    try:
        pair = saved.pair(before, after)
    except RoofdiffError:
        if before or after:
            raise
        pair = None
        notes.append("The imagery has moved, so there are no close-ups; give --before and --after.")

    with claim(output, RESULTS, overwrite) as space, gdal_settings(), trimming():
        staged, copy = space.staging, space.staging / names.LAYERS
        with saved.layers() as package:
            package.copy_to(copy)
        shutil.copyfile(saved.folder / names.OVERVIEW, staged / names.OVERVIEW)
        try:
            with opened(copy, grid, writing=True) as package:
                notes += _select(package, statuses, saved)
                if parcel_layer:
                    assign_parcels(package, parcel_layer, grid)
                layers.write_table(package, staged / TABLE)
            with closing(sqlite3.connect(copy)) as database:
                database.execute("VACUUM")  # or what was left out would travel in its free pages
            record.notes = list(dict.fromkeys(record.notes + notes))
            layers.write_copy(copy, staged / SHAPEFILE[0])
            derived.write_maps(staged, saved.folder / names.PROBABILITY, grid, "1", usable_cores())
            derived.write_summaries(staged, record, grid, "1", pair)
        except WRITE_ERRORS as error:
            raise cannot_write(space.folder, error) from error
        replaced = space.folder / names.LAYERS
        if replaced.exists() and is_changed(replaced, space.folder / RECORD):
            notes.append(f"The earlier export had been edited; {back_up(replaced).name} keeps it.")
        record.files, record.layers_sha256 = [*space.staged, RECORD], digest(copy)
        facts = record.model_dump(mode="json", include=RECORDED)
        (staged / RECORD).write_text(json.dumps(facts, indent=2) + "\n", "utf-8")
        space.publish()
    return Export(space.folder, facts["counts"], [space.folder / f for f in record.files], notes)


def _parcels(
    settings: Settings, source: StrPath | None, field: str | None, notes: list[str]
) -> Parcels | None:
    """The layer that is given, or else the run's own. The settings are updated to it."""
    if not source and settings.parcels:
        if not Path(split_layer(settings.parcels)[0]).exists():
            notes.append(
                "The parcel layer has moved, so drawn buildings have none; give --parcels."
            )
            return None
        source, field = settings.parcels, settings.parcel_field
    if not source:
        return None
    parcels = Parcels.open(source, field)
    settings.parcels, settings.parcel_field = parcels.path, parcels.field
    return parcels


def _select(package: GeoPackage, statuses: Sequence[str], saved: SavedRun) -> list[str]:
    """Leave the wanted buildings in a copy of the layer, and record the rest. Returns notes."""
    notes = gis_edits.take_up_edits(package, saved.layout)
    for number in gis_edits.without_outline(package):
        package.delete("buildings", number)
    gis_edits.forget_outlines(package)
    counts = package.statuses()
    unknown = [status for status in counts if status not in get_args(Status)]
    kept = [*statuses, *(unknown if "unreviewed" in statuses else [])]
    package.keep_only(kept)
    saved.record.left_out = {status: n for status, n in counts.items() if status not in kept}
    by_hand = "source IN ('drawn', 'edited')"
    remove_overlaps(package, by_hand, saved.layout, saved.record.settings.min_area_m2)
    left = ", ".join(f"{count:,} {status}" for status, count in saved.record.left_out.items())
    only = f"Only {' and '.join(statuses)} buildings are included."
    return [*notes, f"{only} Left out: {left}." if left else only]

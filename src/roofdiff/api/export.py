"""`export`: rewriting a run's outputs with its review applied."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import numpy as np
from pyproj import CRS
from pyproj.exceptions import CRSError

from roofdiff._support.parallel import usable_cores
from roofdiff._support.types import StrPath
from roofdiff._support.workspace import Results, claim
from roofdiff.buildings.geopackage import GeoPackage, opened
from roofdiff.errors import RoofdiffError
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.footprint_layers.update import write_updated
from roofdiff.geo import gpkg
from roofdiff.geo.grid import Grid
from roofdiff.geo.layer_files import reproject_layers
from roofdiff.geo.locations import split_layer
from roofdiff.kinds import Status
from roofdiff.outputs import cogs, derived, layers
from roofdiff.outputs.deliver import writing
from roofdiff.outputs.sheets import write_sheets
from roofdiff.parcels import totals
from roofdiff.parcels.assignment import assign_parcels
from roofdiff.parcels.layer import Parcels
from roofdiff.runs import gis_edits, history, names, summary
from roofdiff.runs.backups import back_up, digest, is_changed
from roofdiff.runs.folder import SavedRun
from roofdiff.runs.overlaps import remove_overlaps
from roofdiff.runs.record import Record, Settings

SHAPEFILE = tuple(f"buildings.{ending}" for ending in ("shp", "shx", "dbf", "prj", "cpg"))
TABLE, SHEETS, RECORD = "buildings.csv", "parcels.html", "export.json"
RESULTS = Results(
    (*names.DELIVERABLES, *SHAPEFILE, TABLE, SHEETS, names.FOOTPRINTS),
    RECORD,
    mark='"areas_m2"',
    lists_files=True,
)
RECORDED = {"format_version", "id", "counts", "areas_m2", "left_out", "notes", "files"}
RECORDED |= {"model", "footprints"}
DIGESTS = {names.LAYERS: "layers_sha256", names.FOOTPRINTS: "footprints_sha256"}
OUR_LAYERS = {"buildings", "assessed", "checked", "parcels", "footprints", "inventory"}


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
    crs: str | int | None = None,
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
        crs: The CRS of the layers and the raster, such as "EPSG:2277". By default, the run's.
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
    target = _target_crs(crs, grid)
    _protect_input_layer(record, Path(output).expanduser())
    parcel_layer = _parcels(record.settings, parcels, parcel_field, notes)
    notes += parcel_layer.checked_on(grid) if parcel_layer else []
    try:
        comparison = saved.comparison(before, after)
    except RoofdiffError:
        if before or after:
            raise
        comparison = None
        notes.append("The imagery has moved, so there are no close-ups; give --before and --after.")

    with claim(output, RESULTS, overwrite) as space:
        staged, copy = space.staging, space.staging / names.LAYERS
        shutil.copyfile(saved.folder / names.OVERVIEW, staged / names.OVERVIEW)
        comparison = comparison and replace(comparison, layers=copy)
        with writing(space, {}, threads=1):
            with saved.copied_layers(copy) as package:
                notes += _apply_gis_edits(package, saved)
                notes += _update_footprints(package, saved, staged / names.FOOTPRINTS)
                notes.append(_select(package, statuses, record))
            if parcel_layer:
                notes += assign_parcels(copy, parcel_layer, saved.layout, record.layer_correction)
            record.notes = list(dict.fromkeys(record.notes + notes))
            derived.write_maps(staged, saved.folder / names.PROBABILITY, grid, "1", usable_cores())
            derived.write_summaries(staged, record, grid, "1", comparison, target or grid.crs)
            with opened(copy, grid) as package:
                layers.write_table(package, staged / TABLE)
                if gpkg.has_table(package.database, totals.LAYER):
                    write_sheets(package, record, comparison, staged / SHEETS)
            if target:
                _reproject(staged, target)
            gpkg.vacuum(copy)
            layers.write_copy(copy, staged / SHAPEFILE[0])
        record.files = [*space.staged, RECORD]
        facts = record.model_dump(mode="json", include=RECORDED)
        notes = [*summary.findings(facts), *notes, summary.licence(facts)]
        del facts["model"], facts["footprints"]  # they name local paths
        for name, key in DIGESTS.items():
            if name in space.earlier() and is_changed(
                space.folder / name, space.folder / RECORD, key
            ):
                backup = back_up(space.folder / name).name
                notes.append(f"The earlier {name} had been edited; {backup} keeps it.")
            facts |= {key: digest(staged / name)} if name in record.files else {}
        space.publish(facts)
    return Export(space.folder, facts["counts"], [space.folder / f for f in record.files], notes)


def _target_crs(crs: str | int | None, grid: Grid) -> str | None:
    if crs is None:
        return None
    if grid.crs is None:
        raise RoofdiffError("`crs`", "cannot apply to a run that has no CRS", "Omit it.")
    try:
        system = CRS.from_user_input(crs).to_2d()
    except CRSError as error:
        raise RoofdiffError("`crs`", f"{crs} is unknown", "Give one such as EPSG:2277.") from error
    corners = np.reshape(grid.window, (2, 2)).astype(float)
    placed = system.is_projected or system.is_geographic
    if not (placed and np.isfinite(grid.to_map(corners, system.to_wkt())).all()):
        raise RoofdiffError("`crs`", f"{system.name} cannot hold this place", "Give a local one.")
    return system.to_wkt()


def _protect_input_layer(record: Record, output: Path) -> None:
    """Raise if the export would overwrite the footprint layer that this run used as input."""
    updated = (output / names.FOOTPRINTS).resolve()
    if record.footprints and Path(split_layer(record.footprints.location)[0]).resolve() == updated:
        raise RoofdiffError(updated, "is this run's footprint layer", "Give another folder.")


def _reproject(folder: Path, crs: str) -> None:
    cogs.reproject_cog(folder / names.CHANGE, crs)
    for path in filter(Path.exists, (folder / name for name in DIGESTS)):
        reproject_layers(path, OUR_LAYERS, crs)


def _parcels(
    settings: Settings, source: StrPath | None, field: str | None, notes: list[str]
) -> Parcels | None:
    """Return the given parcel layer, or else the run's. Updates `settings` and `notes`."""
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


def _apply_gis_edits(package: GeoPackage, saved: SavedRun) -> list[str]:
    """Apply edits made in a GIS to `package`, a copy of the run's layers. Return notes."""
    notes = gis_edits.take_up_edits(package, saved.layout, drop_empty=True)
    by_hand = "source IN ('drawn', 'edited')"
    remove_overlaps(package, by_hand, saved.layout, saved.record.settings.min_area_m2)
    gis_edits.follow_footprints(package, saved.layout)
    gis_edits.forget_outlines(package)
    history.drop(package.database)  # it would reveal the buildings that are left out
    return notes


def _update_footprints(package: GeoPackage, saved: SavedRun, path: Path) -> list[str]:
    """Write the updated footprint layer, if the run has one. Returns notes."""
    if not (layer := saved.footprints):
        return []
    record, layout = saved.record, saved.layout
    dates, inventory = (
        [one.date for one in record.inputs.given],
        Inventory(package, layout.pixel_size),
    )
    note = write_updated(layer, inventory, layout, record.layer_correction, dates, path)
    layers.write_styles(path, ["footprints"])
    return [note]


def _select(package: GeoPackage, statuses: Sequence[str], record: Record) -> str:
    """Delete buildings of other statuses, count them in `record.left_out`, and return a note."""
    counts = package.statuses()
    unknown = [status for status in counts if status not in get_args(Status)]
    kept = [*statuses, *(unknown if "unreviewed" in statuses else [])]
    package.keep_only(kept)
    record.left_out = {status: n for status, n in counts.items() if status not in kept}
    left = ", ".join(f"{count:,} {status}" for status, count in record.left_out.items())
    only = f"Only {' and '.join(statuses)} buildings are included."
    return f"{only} Left out: {left}." if left else only

"""`export`: rewriting a run's outputs with its review applied."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import numpy as np
from pyproj import CRS
from pyproj.exceptions import CRSError

from roofdiff._support.parallel import usable_cores
from roofdiff._support.types import StrPath
from roofdiff._support.workspace import Results, claim
from roofdiff.buildings.geopackage import UNPERMITTED, GeoPackage, opened
from roofdiff.errors import RoofdiffError
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.footprint_layers.update import write_updated
from roofdiff.geo import gpkg
from roofdiff.geo.grid import Grid
from roofdiff.geo.layer_files import reproject_layers
from roofdiff.geo.layout import Layout
from roofdiff.geo.locations import split_layer
from roofdiff.imagery.access import read_file
from roofdiff.kinds import Status
from roofdiff.outputs import cogs, derived, layers, sheets
from roofdiff.outputs.deliver import writing
from roofdiff.parcels import totals
from roofdiff.parcels.joins import Joins
from roofdiff.parcels.permits import NOTE_OPENING, keep_permits_of_changes
from roofdiff.rasters.cog import stored_area
from roofdiff.runs import dating, gis_edits, history, names, precision, summary
from roofdiff.runs.backups import back_up, digest, is_changed
from roofdiff.runs.baseline import Comparison
from roofdiff.runs.folder import SavedRun
from roofdiff.runs.overlaps import remove_overlaps
from roofdiff.runs.predictions import Predictions
from roofdiff.runs.record import Record, Settings

SHAPEFILE = tuple(f"buildings.{ending}" for ending in ("shp", "shx", "dbf", "prj", "cpg"))
TABLE, RECORD = "buildings.csv", "export.json"
RESULTS = Results(
    (*names.DELIVERABLES, *SHAPEFILE, TABLE, *sheets.FILES, names.FOOTPRINTS),
    RECORD,
    mark='"areas_m2"',
    lists_files=True,
)
RECORDED = {"format_version", "id", "counts", "areas_m2", "left_out", "notes", "files"}
RECORDED |= {"model", "footprints", "permitted", "precision"}
DIGESTS = {names.LAYERS: "layers_sha256", names.FOOTPRINTS: "footprints_sha256"}
OUR_LAYERS = {"buildings", "assessed", "checked", "parcels", "zones", "footprints", "inventory"}


@dataclass(frozen=True)
class Export:
    """The result of `export`.

    Attributes:
        folder: The output folder.
        counts: The number of exported buildings of each change type.
        files: The paths of the files that were written.
        notes: Sentences for the user, such as which buildings were left out.
    """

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
    permits: StrPath | None = None,
    permit_field: str | None = None,
    permit_format: Mapping[str, str] | None = None,
    zones: StrPath | None = None,
    zone_field: str | None = None,
    unpermitted: bool = False,
    crs: str | int | None = None,
    before: StrPath | None = None,
    after: StrPath | None = None,
    overwrite: bool = False,
) -> Export:
    """Write a run's layers, raster, tables and report with its review decisions applied.

    The run itself is not modified.

    Args:
        run: A folder that `detect` wrote.
        output: The folder to write into.
        status: The review statuses of the buildings to write.
        parcels: A polygon layer of parcels, to which each building is assigned.
        parcel_field: The field that identifies a parcel. By default, it is guessed from the names.
        permits: A CSV or Excel table of building permits by parcel. It needs `parcels`.
        permit_field: The permit table's column of parcel IDs. By default, it is guessed from the
            names.
        permit_format: How to read an ambiguous table: the `number`, `date`, `type`, `area` or
            `status` column; `unit` m2 or ft2; `order` day-first or month-first; `decimal` point
            or comma.
        zones: A polygon layer of wards or districts, by which the changes are totalled.
        zone_field: The field that names a zone. By default, it is guessed from the names.
        unpermitted: Whether to write only the changes that have no permit, or exceed it.
        crs: The CRS of the layers and the raster, such as "EPSG:2277". By default, the run's.
        before: The new location of the before image, if it has moved.
        after: The new location of the after image, if it has moved.
        overwrite: Whether to replace finished results in `output`.

    Returns:
        An `Export`, with the `files` written, the `counts` of buildings and any `notes`.

    Raises:
        RoofdiffError: If `run` is not a finished run, an option is invalid, or `output` already
            holds results or cannot be written.

    Examples:
        >>> result = roofdiff.export("changes/", "delivery/", status="accepted", crs="EPSG:2277")
        >>> print(result.counts, result.files)
    """
    saved, statuses = SavedRun.open(run), [status] if isinstance(status, str) else list(status)
    if not statuses or set(statuses) - set(get_args(Status)):
        raise RoofdiffError("`status`", "is unknown", f"Pass {' or '.join(get_args(Status))}.")
    if (Path(output).expanduser() / names.RECORD).exists():
        raise RoofdiffError(
            output, "holds a run, with its review decisions", "Export to another folder."
        )
    grid, record, notes = saved.grid, saved.record, list[str]()
    target = _target_crs(crs, grid)
    _protect_input_layer(record, Path(output).expanduser())
    # An option for the run's own records reads them again. Its permits are stored by parcel number,
    # so other parcels need the table again too.
    rereads_permits = parcels or parcel_field or permit_field or permit_format
    if not permits and record.permits and rereads_permits:
        permits = record.permits.location
        permit_format = {**record.permits.format, **(permit_format or {})}
    if not zones and record.zones and zone_field:
        zones = record.zones.location
    if not parcels:
        parcels = _own_parcels(record.settings, notes)
        parcel_field = parcel_field or record.settings.parcel_field
    joins = Joins.open(
        parcels, parcel_field, permits, permit_field, permit_format, zones, zone_field
    )
    if unpermitted and not (permits or record.permits):
        raise RoofdiffError("`unpermitted`", "needs a table of permits", "Pass `permits` too.")
    record.describe(joins)
    notes += joins.checked_on(grid)
    if permits:  # the run's notes on its own permits no longer hold
        record.notes = [note for note in record.notes if not note.startswith(NOTE_OPENING)]
    try:
        comparison = saved.comparison(before, after)
    except RoofdiffError:
        if before or after:
            raise
        comparison = None
        notes.append(
            "The imagery has moved, so there are no close-ups. "
            "Pass its new location as --before and --after."
        )

    with claim(output, RESULTS, overwrite) as space:
        staged, copy = space.staging, space.staging / names.LAYERS
        shutil.copyfile(saved.folder / names.OVERVIEW, staged / names.OVERVIEW)
        comparison = comparison and replace(comparison, layers=copy)
        with writing(space):
            with saved.copied_layers(copy) as package:
                notes += _apply_gis_edits(package, saved)
                notes += _update_footprints(package, saved, staged / names.FOOTPRINTS)
                notes += _date_edits(package, record, comparison)
            notes += joins.apply(copy, saved.layout, record.layer_correction, record.inputs.dates)
            with opened(copy, grid, writing=True) as package:
                notes.append(_select(package, statuses, unpermitted, record))
            record.notes = list(dict.fromkeys(record.notes + notes))
            probability = saved.folder / names.PROBABILITY
            layout = replace(saved.layout, overlap=read_file(probability, stored_area))
            with closing(Predictions({"change": probability})) as maps:
                derived.write_maps(staged, maps, layout, "1", usable_cores())
            derived.write_summaries(staged, record, grid, "1", comparison, target or grid.crs)
            with opened(copy, grid) as package:
                layers.write_table(package, staged / TABLE)
                if gpkg.has_table(package.database, totals.LAYER):
                    unit = derived.unit_of(record, target or grid.crs)
                    notes += sheets.write_sheets(package, record, comparison, unit, staged)
            if target:
                _reproject(staged, layout, target)
            gpkg.vacuum(copy)
            notes += layers.write_shapefile(copy, staged / SHAPEFILE[0])
        record.files = [*space.staged, RECORD]
        facts = record.model_dump(mode="json", include=RECORDED)
        notes = [*summary.findings(facts), *notes, summary.licence(facts)]
        del facts["model"], facts["footprints"]  # they name local paths
        for name, key in DIGESTS.items():
            if name in space.earlier() and is_changed(
                space.folder / name, space.folder / RECORD, key
            ):
                backup = back_up(space.folder / name).name
                notes.append(f"The earlier {name} had been edited, so it was saved as {backup}.")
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
        raise RoofdiffError(
            "`crs`", f"{crs} is unknown", "Pass a CRS such as EPSG:2277."
        ) from error
    corners = np.reshape(grid.window, (2, 2)).astype(float)
    placed = system.is_projected or system.is_geographic
    if not (placed and np.isfinite(grid.to_map(corners, system.to_wkt())).all()):
        raise RoofdiffError("`crs`", f"{system.name} does not cover this area", "Pass a local CRS.")
    return system.to_wkt()


def _protect_input_layer(record: Record, output: Path) -> None:
    """Raise if the export would overwrite the footprint layer that this run used as input."""
    updated = (output / names.FOOTPRINTS).resolve()
    if record.footprints and Path(split_layer(record.footprints.location)[0]).resolve() == updated:
        raise RoofdiffError(updated, "is this run's footprint layer", "Export to another folder.")


def _reproject(folder: Path, layout: Layout, crs: str) -> None:
    cogs.reproject_change(folder / names.CHANGE, layout, crs)
    for path in filter(Path.exists, (folder / name for name in DIGESTS)):
        reproject_layers(path, OUR_LAYERS, crs)


def _own_parcels(settings: Settings, notes: list[str]) -> str | None:
    """Return the location of the run's parcel layer, or add a note if it has moved."""
    if settings.parcels and not Path(split_layer(settings.parcels)[0]).exists():
        notes.append(
            "The parcel layer has moved, so drawn buildings have no parcel. "
            "Pass its new location as --parcels."
        )
        return None
    return settings.parcels


def _apply_gis_edits(package: GeoPackage, saved: SavedRun) -> list[str]:
    """Apply edits made in a GIS to `package`, a copy of the run's layers. Return notes."""
    notes = gis_edits.take_up_edits(package, saved.layout, drop_empty=True)
    by_hand = "source IN ('drawn', 'edited')"
    remove_overlaps(package, by_hand, saved.layout, saved.record.settings.min_area_m2)
    gis_edits.follow_footprints(package, saved.layout)
    gis_edits.forget_outlines(package)
    saved.record.precision = precision.estimate(package, saved.record.id)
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


def _date_edits(package: GeoPackage, record: Record, comparison: Comparison | None) -> list[str]:
    """Date the buildings that were drawn, reshaped or given another change type. Return notes."""
    where, notes, model = "source IS NOT 'model' OR change IS NOT detected", list[str](), None
    flights = comparison.flights if comparison else ()
    if missing := {facts.date for facts in record.history} - {flight.date for flight in flights}:
        notes.append(f"The images of {', '.join(sorted(missing))} have moved, and are not shown.")
    if flights and package.statuses(where):
        try:
            model = dating.dating_model(record.model.name, "cpu")
        except RoofdiffError:
            notes.append(
                "The model has moved, so edited buildings cannot be dated from the --history "
                "images."
            )
    dating.date_changes(package, record.inputs, flights, model, where, usable_cores())
    return notes


def _select(package: GeoPackage, statuses: Sequence[str], unpermitted: bool, record: Record) -> str:
    """Delete the buildings that are not wanted, count them in the record, and return a note."""
    counts = package.statuses()
    unknown = [status for status in counts if status not in get_args(Status)]
    kept = [*statuses, *(unknown if "unreviewed" in statuses else [])]
    package.keep_only(kept)
    record.left_out = {status: n for status, n in counts.items() if status not in kept}
    only = f"Only {' and '.join(statuses)} buildings are included"
    if unpermitted:
        if not totals.is_checked_for_permits(package):
            cause = "needs the column permitted, but that column holds your own values"
            raise RoofdiffError("`unpermitted`", cause, "Rename that column in buildings.gpkg.")
        deleted = package.database.execute(
            f"DELETE FROM buildings WHERE NOT {UNPERMITTED}"
        ).rowcount
        record.left_out |= {"permitted": deleted} if deleted else {}
        only += ", if they have no permit or exceed their permit"
    keep_permits_of_changes(package)
    left = ", ".join(f"{count:,} {status}" for status, count in record.left_out.items())
    return f"{only}. Left out: {left}." if left else f"{only}."

"""Bringing the user's work over from the run that a new one replaces.

A decision belongs to a pair of dates and to the ground that was seen. So it passes only to a run of
the same imagery that covers it, with the outline that it was made on. The rest stays in a backup.
"""

import sqlite3
from datetime import datetime
from pathlib import Path

import shapely

from roofdiff._support.dates import agree
from roofdiff.errors import RoofdiffError
from roofdiff.geo.gpkg import quoted
from roofdiff.geo.layout import Layout
from roofdiff.imagery.pair import Pair
from roofdiff.runs import gis_edits, history, names
from roofdiff.runs.backups import back_up, is_changed
from roofdiff.runs.folder import SavedRun
from roofdiff.runs.geopackage import FIELDS, Feature, GeoPackage, opened, unreadable
from roofdiff.runs.glimpses import shows_the_same
from roofdiff.runs.overlaps import give_way, remove_overlaps
from roofdiff.runs.record import Record

MATCH_IOU = 0.5
DECIDED = """status IS NOT 'unreviewed' OR change IS NOT detected OR source IS NOT 'model'
    OR note NOT NULL"""


def carry_over(
    folder: Path, scratch: Path, new: GeoPackage, pair: Pair, record: Record
) -> list[str]:
    """Back up the layer of the run in `folder`, and fill `new` from it. Returns notes."""
    if not (layer := folder / names.LAYERS).exists():
        return []
    edited = is_changed(layer, folder / names.RECORD)
    try:
        earlier = SavedRun.open(folder)
    except RoofdiffError:
        return [f"The earlier run is damaged, so its decisions stay in {back_up(layer).name}."]
    with earlier.layers() as original:
        original.copy_to(copy := scratch / "earlier.gpkg")
    try:
        with opened(copy, earlier.grid, writing=True) as old:
            notes = gis_edits.take_up_edits(old, earlier.layout)
            gis_edits.restore_deleted(old)
            own = {
                name: kind
                for name, kind in old.table.columns().items()
                if name.lower() not in FIELDS
            }
            filled = "".join(f" OR {quoted(name)} NOT NULL" for name in own)
            decided = list(old.buildings(DECIDED + filled))
            if not (decided or old.checked() or own):
                return [f"{back_up(layer).name} is the earlier layer."] if edited else []
            backup = back_up(layer).name
            new.table.add_columns(own)
            if not _same_dates(earlier, pair, record):
                cause = "The earlier run was of other imagery, or of another register"
                return [f"{cause}, so its decisions stay in {backup}."]
            history.copy(old.database, new.database)
            carried = _carry(old, decided, earlier, new, pair.layout, record.settings.min_area_m2)
    except sqlite3.Error as error:
        raise unreadable(layer, error) from error
    left = f" {len(decided) - carried} lie off this run's ground." if carried < len(decided) else ""
    summary = f"{carried} decided, drawn or edited building(s) were carried over.{left}"
    return [*notes, f"{summary} {backup} is the earlier layer."]


def _same_dates(earlier: SavedRun, pair: Pair, record: Record) -> bool:
    then, now = (run.inputs.both for run in (earlier.record, record))
    dated = all(one.date for one in then + now)
    if bool(earlier.grid.crs) != bool(pair.layout.output.crs):
        return False
    if dated and not all(agree(str(a.date), str(b.date)) for a, b in zip(then, now, strict=True)):
        return False
    if _register_of(earlier.record) != _register_of(record):
        return False
    same = shows_the_same(pair, earlier.record.glimpses, earlier.layout.working)
    if same is not None:
        return same
    # With no glimpse to go by: the stated dates, or the same files, not written since.
    created = datetime.fromisoformat(earlier.record.created).timestamp() + 1
    files = [Path(tile.location) for tile in pair.earlier.tiles + pair.later.tiles]
    untouched = all(not path.exists() or path.stat().st_mtime <= created for path in files)
    return dated or (untouched and [a.location for a in then] == [b.location for b in now])


def _register_of(record: Record) -> str | None:
    """The digest of the register that stands for the earlier date, if one does."""
    return record.footprints.sha256 if record.footprints and record.inputs.is_one_date else None


def _carry(
    old: GeoPackage,
    decided: list[Feature],
    earlier: SavedRun,
    new: GeoPackage,
    layout: Layout,
    min_area: float,
) -> int:
    """Copy the buildings and areas that lie on the new run's ground, and count the buildings."""

    def moved(shape: shapely.Polygon) -> shapely.Polygon:
        return earlier.grid.shape_on(layout.output, shape)

    for area in map(moved, old.checked().values()):
        if area.intersects(layout.overlap):
            new.insert("checked", area, {})
    rows = []
    for feature in decided:
        outline = moved(feature.outline)
        if layout.overlap.contains(shapely.make_valid(outline).point_on_surface()):
            placed = feature._replace(outline=outline)
            rows.append(
                (outline, old.fields_of(feature.id) | _make_room(placed, new, layout, min_area))
            )
    # Those that take a detection's id go in first, while it is still free.
    for outline, fields in sorted(rows, key=lambda row: "fid" not in row[1]):
        new.insert("buildings", outline, fields | {"area_m2": layout.area_m2(outline)})
    remove_overlaps(new, DECIDED, layout, min_area)
    return len(rows)


def _make_room(
    kept: Feature, new: GeoPackage, layout: Layout, min_area: float
) -> dict[str, object]:
    """Clear the fresh detections from under a kept building. Returns the fields that follow."""
    outline, fields = shapely.make_valid(kept.outline), dict[str, object]()
    by_model = kept.source in ("model", "earlier run")
    for found in list(new.buildings(*new.near(outline))):
        opposite = {found.change, kept.detected or kept.change} == {"new", "demolished"}
        if opposite and kept.status == "rejected":
            continue  # that nothing was built here says nothing of a demolition
        give_way(new, found, outline, layout, min_area)
        matches = (outline & found.outline).area >= MATCH_IOU * (outline | found.outline).area
        if matches and by_model and not opposite:
            fields["source"] = "model"
            if not list(new.buildings("fid = ?", [found.id])):
                fields["fid"] = found.id
    return ({"source": "earlier run"} if by_model else {}) | fields

"""Carrying review decisions over from an earlier run to the run that replaces it.

A decision is carried over, with the outline that it was made on, only if the new run uses the same
imagery and covers its location. All other decisions remain in a backup file.
"""

import sqlite3
from datetime import datetime
from pathlib import Path

import numpy as np
import shapely
from shapely.affinity import translate

from roofdiff._support.dates import agree
from roofdiff.buildings.geopackage import FIELDS, Feature, GeoPackage, unreadable
from roofdiff.errors import RoofdiffError
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.footprint_layers.links import link
from roofdiff.geo.gpkg import quoted
from roofdiff.geo.layout import Layout
from roofdiff.geo.polygons import centres
from roofdiff.imagery.single import Imagery
from roofdiff.runs import gis_edits, history, names
from roofdiff.runs.backups import back_up, is_changed
from roofdiff.runs.folder import SavedRun
from roofdiff.runs.image_hashes import shows_the_same
from roofdiff.runs.overlaps import compete, give_way, remove_overlaps
from roofdiff.runs.record import Record

MATCH_IOU = 0.5
DECIDED = """status IS NOT 'unreviewed' OR change IS NOT detected OR source IS NOT 'model'
    OR note NOT NULL OR (trim(parcel) != '' AND parcel IS NOT located_on)"""


def carry_over(
    folder: Path, scratch: Path, new: GeoPackage, imagery: Imagery, record: Record
) -> list[str]:
    """Copy the decisions of the run in `folder` into `new`, and return notes.

    The earlier GeoPackage is backed up in `folder` if it has decisions or was edited.
    """
    if not (layer := folder / names.LAYERS).exists():
        return []
    edited = is_changed(layer, folder / names.RECORD)
    try:
        earlier = SavedRun.open(folder)
    except RoofdiffError:
        return [f"The earlier run is damaged, so its decisions stay in {back_up(layer).name}."]
    try:
        with earlier.copied_layers(scratch / "earlier.gpkg") as old:
            notes = gis_edits.take_up_edits(old, earlier.layout)
            gis_edits.restore_deleted(old)
            gis_edits.follow_footprints(old, earlier.layout)
            own = {
                name: kind
                for name, kind in old.table.columns().items()
                if name.lower() not in FIELDS - old.users_columns
            }
            filled = "".join(f" OR {quoted(name)} NOT NULL" for name in own)
            decided = list(old.buildings(DECIDED + filled))
            if not (decided or old.checked() or own):
                return [f"The earlier layer was saved as {back_up(layer).name}."] if edited else []
            backup = back_up(layer).name
            for name in old.users_columns:  # so that the user's column keeps its type
                new.database.execute(f"ALTER TABLE buildings DROP {quoted(name)}")
            new.table.add_columns(own)
            new.leave_to_user(old.users_columns)
            if not _same_inputs(earlier, imagery, record):
                cause = "The earlier run used other imagery or another footprint layer"
                return [f"{cause}, so its decisions stay in {backup}."]
            history.copy(old.database, new.database)
            carried = _carry(old, decided, earlier, new, imagery.layout, record)
    except sqlite3.Error as error:
        raise unreadable(layer, error) from error
    left = (
        f" {len(decided) - carried} lie outside this run's area." if carried < len(decided) else ""
    )
    summary = f"{carried} decided, drawn or edited building(s) were carried over.{left}"
    return [*notes, f"{summary} The earlier layer was saved as {backup}."]


def _same_inputs(earlier: SavedRun, imagery: Imagery, record: Record) -> bool:
    """Return whether two runs compare the same images, or the same image and footprint layer."""
    then, now = (run.inputs.given for run in (earlier.record, record))
    dated = all(one.date for one in then + now)
    if bool(earlier.grid.crs) != bool(imagery.layout.output.crs):
        return False
    if dated and not all(agree(str(a.date), str(b.date)) for a, b in zip(then, now, strict=True)):
        return False
    if _layer_digest(earlier.record) != _layer_digest(record):
        return False
    same = shows_the_same(imagery, earlier.record.image_hashes, earlier.layout.working)
    if same is not None:
        return same
    # With no usable hash, rely on the stated dates, or on the same files being unmodified.
    created = datetime.fromisoformat(earlier.record.created).timestamp() + 1
    files = [Path(tile.location) for scene in imagery.scenes for tile in scene.tiles]
    untouched = all(not path.exists() or path.stat().st_mtime <= created for path in files)
    return dated or (untouched and [a.location for a in then] == [b.location for b in now])


def _layer_digest(record: Record) -> str | None:
    """Return the digest of the footprint layer that takes the place of an earlier image, if any."""
    return (
        None
        if record.inputs.has_earlier_image or not record.footprints
        else record.footprints.sha256
    )


def _carry(
    old: GeoPackage,
    decided: list[Feature],
    earlier: SavedRun,
    new: GeoPackage,
    layout: Layout,
    record: Record,
) -> int:
    """Copy decided buildings and checked areas that the new run covers. Count those buildings."""

    def moved(shape: shapely.Polygon) -> shapely.Polygon:
        return earlier.grid.shape_on(layout.output, shape)

    for area in map(moved, old.checked().values()):
        if area.intersects(layout.overlap):
            new.insert("checked", area, {})
    _renumber(new, {feature.id: moved(feature.outline) for feature in old.buildings()}, old)
    rows, min_area = [], record.settings.min_area_m2
    then, now = Inventory.of(old, layout.pixel_size), Inventory.of(new, layout.pixel_size)
    digests = {run.footprints and run.footprints.sha256 for run in (earlier.record, record)}
    for feature in decided:
        outline, links = moved(feature.outline), dict[str, object]()
        if len(digests) > 1:  # its keys are those of another footprint layer
            unlinked = feature._replace(outline=outline, footprint_keys=None)
            links = link(unlinked, now.near(outline) if now else [], layout.pixel_size)
        elif then and now and feature.change == "demolished" and feature.named:
            # It stays on its footprint, even if the layer is now aligned differently.
            was, lies = (inventory.outline_of(feature.named[0]) for inventory in (then, now))
            if was and lies:
                outline = translate(
                    outline, *np.diff(centres(np.array([moved(was), lies])), axis=0)[0]
                )
        if layout.overlap.contains(shapely.make_valid(outline).point_on_surface()):
            placed = feature._replace(outline=outline, **links)  # type: ignore[arg-type]
            fields = old.fields_of(feature.id) | links | _make_room(placed, new, layout, min_area)
            rows.append((feature.id, outline, fields | {"area_m2": layout.area_m2(outline)}))
    for number, outline, fields in rows:
        _release_id(new, number)
        new.insert("buildings", outline, fields | {"fid": number})
    gis_edits.follow_footprints(new, layout)
    remove_overlaps(new, DECIDED, layout, min_area)
    gis_edits.follow_footprints(new, layout)
    return len(rows)


def _renumber(new: GeoPackage, earlier: dict[int, shapely.Polygon], old: GeoPackage) -> None:
    """Give each detection the ID of the earlier building in its place, or one that is unused.

    Export derives its IDs from these, and the random order that estimates precision follows them.
    """
    query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'buildings'"
    last, fresh = (layers.database.execute(query).fetchone()[0] for layers in (old, new))
    new.database.execute("DELETE FROM sqlite_sequence WHERE name = 'buildings'")
    new.database.execute("INSERT INTO sqlite_sequence VALUES ('buildings', ?)", [max(last, fresh)])
    found = {feature.id: feature.outline for feature in new.buildings()}
    inherited = _matched(found, earlier)
    moving = [n for n in found if inherited.get(n, n if n > last else None) != n]
    rows = [new.fields_of(number) | {"fid": inherited.get(number)} for number in moving]
    for number in moving:
        new.delete("buildings", number)
    for number, fields in zip(moving, rows, strict=True):
        new.insert("buildings", found[number], fields)


def _matched(
    found: dict[int, shapely.Polygon], earlier: dict[int, shapely.Polygon]
) -> dict[int, int]:
    """Pair the IDs of overlapping outlines one to one, starting with the highest IoU."""
    now, then = (shapely.make_valid(np.array([*one.values()], object)) for one in (found, earlier))
    a, b = shapely.STRtree(then).query(now, "intersects")
    shared = shapely.area(shapely.intersection(now[a], then[b]))
    iou = shared / (shapely.area(now[a]) + shapely.area(then[b]) - shared)
    pairs = np.column_stack([np.take([*found], a), np.take([*earlier], b)])
    matched, taken = dict[int, int](), set[int]()
    for number, was in pairs[np.argsort(-iou, kind="stable")].tolist():
        if number not in matched and was not in taken:
            matched[number] = was
            taken.add(was)
    return matched


def _release_id(new: GeoPackage, number: int) -> None:
    """Move the building that has this ID, if there is one, to an ID that was never used."""
    for found in list(new.buildings("fid = ?", [number])):
        fields = new.fields_of(number)
        new.delete("buildings", number)
        new.insert("buildings", found.outline, fields)


def _make_room(
    kept: Feature, new: GeoPackage, layout: Layout, min_area: float
) -> dict[str, object]:
    """Cut a carried-over building out of the new detections. Return any update to its `source`."""
    outline, matched = shapely.make_valid(kept.outline), False
    as_detected = kept._replace(change=kept.detected or kept.change)  # type: ignore[arg-type]
    for found in list(new.buildings(*new.near(outline))):
        if compete(as_detected, found):
            give_way(new, found, outline, layout, min_area)
            matched |= (outline & found.outline).area >= MATCH_IOU * (outline | found.outline).area
    by_model = kept.source in ("model", "earlier run")
    return {"source": "model" if matched else "earlier run"} if by_model else {}

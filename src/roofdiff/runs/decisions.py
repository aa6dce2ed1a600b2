"""What a reviewer can change in a run's layers, within one step of its history."""

from collections.abc import Mapping, Sequence

import shapely
import shapely.ops

from roofdiff.buildings.geopackage import Feature, GeoPackage
from roofdiff.errors import ConflictError, DecisionError
from roofdiff.geo.layout import Layout
from roofdiff.kinds import Kind
from roofdiff.runs.history import Step
from roofdiff.runs.overlaps import compete, give_way

MAX_MERGE_GAP_M = 3
MIN_REPLACED_SHARE = 0.5  # of a detection that a drawing must cover to replace it

# A building's status, change type and `reviewed_at`, as they were shown to the reviewer.
Seen = tuple[str, str, str | None]


def as_seen(layers: GeoPackage, number: int, seen: Seen) -> Feature:
    """Return the building, or raise ConflictError if it has changed since the reviewer saw it."""
    if not (found := list(layers.buildings("fid = ?", [number]))):
        raise ConflictError(f"Building {number}", "has been deleted elsewhere", "Go on.")
    (building,) = found
    if (building.status, building.change, building.reviewed_at) != seen:
        by = f" by {building.reviewer}" if building.reviewer else ""
        cause = f"was changed elsewhere{by}, and is now {building.status}"
        raise ConflictError(f"Building {number}", cause, "Decide again to change that.")
    return building


def decide(step: Step, numbers: Sequence[int], fields: Mapping[str, object]) -> None:
    """Set the status, change type or note of some buildings, with the reviewer and time."""
    for number in numbers:
        step.update(number, {**fields, **step.signature})


def draw(
    step: Step, outline: shapely.Polygon, change: Kind, layout: Layout, min_area: float
) -> int:
    """Add an accepted building and return its id. It replaces or clips buildings under it."""
    opposite = {"new": "demolished", "demolished": "new"}.get(change)
    under = [other for other in _overlapped(step, outline) if other.change != opposite]
    replaced = [
        f for f in under if (f.outline & outline).area >= MIN_REPLACED_SHARE * f.outline.area
    ]
    fields = {"change": change, "status": "accepted"}
    if replaced:
        building = max(replaced, key=lambda feature: feature.outline.area)
        step.update(building.id, fields)
        return reshape(step, building._replace(change=change), outline, layout, min_area)
    fields |= {"source": "drawn"}
    number = step.insert("buildings", outline, _measured(step, outline, layout) | fields)
    for other in under:
        give_way(step, other, outline, layout, min_area)
    return number


def reshape(
    step: Step, building: Feature, outline: shapely.Polygon, layout: Layout, min_area: float
) -> int:
    """Replace a building's outline, clip the neighbours that it overlaps, and return its id."""
    step.update(building.id, _measured(step, outline, layout) | _edited(building), outline)
    for other in _overlapped(step, outline):
        if other.id != building.id and compete(building, other):
            give_way(step, other, outline, layout, min_area)
    return building.id


def split(step: Step, building: Feature, line: shapely.LineString, layout: Layout) -> int:
    """Cut a building along a line. The largest piece keeps its id, which is returned."""
    pieces = shapely.get_parts(shapely.ops.split(shapely.make_valid(building.outline), line))
    largest, *others = sorted(pieces, key=lambda piece: -piece.area)
    if not (others := [piece for piece in others if piece.area >= 1]):
        raise DecisionError(
            "That line", "does not cross the building", "Draw it from side to side."
        )
    fields = step.fields_of(building.id) | _edited(building)
    step.update(building.id, _measured(step, largest, layout) | _edited(building), largest)
    for piece in others:
        step.insert("buildings", piece, fields | _measured(step, piece, layout))
    return building.id


def merge(step: Step, buildings: Sequence[Feature], layout: Layout, min_area: float) -> int:
    """Merge buildings into the first, filling the narrow gaps between them. Returns its id."""
    together, gap = (
        shapely.union_all([shapely.make_valid(b.outline) for b in buildings]),
        MAX_MERGE_GAP_M / layout.pixel_size / 2,
    )
    joined = together | together.buffer(gap, join_style="mitre").buffer(-gap, join_style="mitre")
    if len(buildings) < 2 or joined.geom_type != "Polygon":
        fix = f"Choose two or more that lie within {MAX_MERGE_GAP_M} m of each other."
        raise DecisionError("Those buildings", "cannot be merged", fix)
    for other in buildings[1:]:
        step.delete("buildings", other.id)
    return reshape(step, buildings[0], joined.simplify(0.01), layout, min_area)


def delete(step: Step, building: Feature) -> None:
    """Delete a drawn building. Reject a detection instead, so it counts as a false positive."""
    if building.source == "drawn":
        step.delete("buildings", building.id)
    else:
        decide(step, [building.id], {"status": "rejected"})


def on_assessed_ground(layers: GeoPackage, outline: shapely.Polygon) -> shapely.Polygon:
    """Return the largest piece of an outline within the analysed area, or raise DecisionError."""
    if not outline.is_valid:
        raise DecisionError("That outline", "crosses itself", "Drag its corners until it does not.")
    pieces = shapely.get_parts(outline & layers.assessed(outline))
    if not len(pieces) or (shape := max(pieces, key=lambda piece: piece.area)).area < 1:
        raise DecisionError(
            "That outline", "is too small, or on ground that was not assessed", "Move it."
        )
    return shape


def _overlapped(layers: GeoPackage, outline: shapely.Polygon) -> list[Feature]:
    near = layers.buildings(*layers.near(outline))
    mended = (
        f._replace(outline=shapely.make_valid(f.outline)) for f in near if f.status != "rejected"
    )
    return [feature for feature in mended if feature.outline.intersects(outline)]


def _measured(step: Step, outline: shapely.Polygon, layout: Layout) -> dict[str, object]:
    return {"area_m2": layout.area_m2(outline), **step.signature}


def _edited(building: Feature) -> dict[str, object]:
    return {"source": "drawn" if building.source == "drawn" else "edited"}

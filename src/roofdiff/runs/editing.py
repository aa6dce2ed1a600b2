"""Drawing, reshaping, splitting, merging and deleting buildings, within one step of the history.

An edit ranks its neighbours as export does: an accepted one keeps its outline and cuts the edit
back, and any other is cut back by it. Each such cut adds a remark to the step.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
import shapely.ops

from roofdiff.buildings import roofs
from roofdiff.buildings.building import ATTACHED_SHARE
from roofdiff.buildings.geopackage import FIELDS, Feature, GeoPackage
from roofdiff.errors import DecisionError
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.geo.box import PixelBox
from roofdiff.geo.polygons import without_slivers
from roofdiff.imagery.access import read_file
from roofdiff.kinds import Kind, Scope
from roofdiff.runs import names
from roofdiff.runs.decisions import decide, joined_notes
from roofdiff.runs.folder import SavedRun
from roofdiff.runs.history import Step
from roofdiff.runs.overlaps import SLIVER_RADIUS_PX, compete, give_way

MAX_MERGE_GAP_M = 3
MIN_REPLACED_SHARE = 0.5  # of a building that a drawing must cover to replace it
MIN_REMARKED_SHARE = 0.2  # of a new building that lies on a footprint
MIN_AREA_PX = 1  # a smaller piece or overlap comes from rounding or an unsteady hand
ATTACHED_WITHIN_M = 1.5  # how far outside an outline a standing roof is looked for


@dataclass(frozen=True)
class Editor:
    step: Step
    run: SavedRun

    def draw(self, outline: shapely.Polygon, change: Kind | None, shown: int | None = None) -> int:
        """Add an accepted building, or redraw the one that it mostly covers. Return its ID.

        An accepted building is redrawn only if it is the one `shown`. Without `change`, a redrawn
        building keeps its change type, and an added one is new.
        """
        outline = self._analysed(outline)
        covered = [
            other
            for other in self._under(outline)
            if {other.change, change} != {"new", "demolished"}
            and (other.outline & outline).area >= MIN_REPLACED_SHARE * other.outline.area
        ]
        if free := [one for one in covered if one.status != "accepted" or one.id == shown]:
            old = max(free, key=lambda one: (one.id == shown, one.outline.area))
            number, change = old.id, change or old.change
            self.step.update(number, {"change": change, "status": "accepted"})
            self.step.remarks.append(f"Building {number} was redrawn, and is accepted as {change}.")
        elif covered:
            cause = f"covers building {covered[0].id}, which is accepted as {covered[0].change}"
            raise DecisionError("That outline", cause, "To redraw it, cancel and click it first.")
        else:
            fields = {"change": change or "new", "status": "accepted", "source": "drawn"}
            number = self.step.insert("buildings", outline, fields)
        return self._place(number, outline)

    def reshape(self, building: Feature, outline: shapely.Polygon) -> int:
        return self._place(building.id, self._analysed(outline))

    def split(self, building: Feature, line: shapely.LineString) -> list[int]:
        """Cut a building along a line, and return the pieces' IDs. The largest keeps its ID."""
        pieces = shapely.get_parts(shapely.ops.split(shapely.make_valid(building.outline), line))
        largest, *others = sorted(pieces, key=lambda piece: -piece.area)
        if not (others := [piece for piece in others if piece.area >= MIN_AREA_PX]):
            fix = "Draw it from side to side."
            raise DecisionError("That line", "does not cross the building", fix)
        self.step.update(building.id, self._measured(building, largest), largest)
        fields = self.step.fields_of(building.id)
        added = [
            self.step.insert("buildings", piece, fields | self._measured(building, piece))
            for piece in others
        ]
        return [building.id, *added]

    def merge(self, buildings: Sequence[Feature]) -> int:
        """Merge buildings into the first accepted one, or else the first that is not rejected.

        It gains the others' notes, and their values in any of the user's columns that it lacks.
        """
        gap = MAX_MERGE_GAP_M / self.run.layout.pixel_size
        outline = _joined([shapely.make_valid(one.outline) for one in buildings], gap)
        if len(buildings) < 2 or outline.geom_type != "Polygon":
            fix = f"Choose two or more that lie within {MAX_MERGE_GAP_M} m of each other."
            raise DecisionError("Those buildings", "cannot be merged", fix)
        ranked = sorted(buildings, key=lambda b: (b.status != "accepted", b.status == "rejected"))
        kept, *others = ranked
        rows = [self.step.fields_of(one.id) for one in reversed(ranked)]
        fields = {n: v for row in rows for n, v in row.items() if n not in FIELDS and v is not None}
        self.step.update(kept.id, fields | {"note": joined_notes(*(one.note for one in ranked))})
        for other in others:
            self.step.delete("buildings", other.id)
        named = ", ".join(f"{other.id} ({other.status})" for other in others)
        self.step.remarks.append(f"Building {kept.id} is {kept.status}, and now includes {named}.")
        return self._place(kept.id, outline)

    def delete(self, building: Feature) -> None:
        """Delete a drawn building, and restore what it cut. A detection is only rejected."""
        if building.source != "drawn":
            self.step.remarks.append("A detection cannot be deleted, so it was rejected.")
            return decide(self.step, [building.id], {"status": "rejected"})
        self.step.delete("buildings", building.id)
        for changes in self.step.cuts_made_by(building.id):
            cut = [change.feature for change in changes]
            states = (self.step.row("buildings", number) or {} for number in cut)
            if any(state.get("status") == "accepted" for state in states):
                continue
            if all(map(self.step.is_intact, changes)):
                self.step.revert(changes)
                for number in filter(self._exists, cut):
                    self.step.remarks.append(f"Building {number} has its earlier outline again.")
                    self._yield_to_neighbours(number)

    def _analysed(self, outline: shapely.Polygon) -> shapely.Polygon:
        if (part := analysed_part(self.step, outline)).area < 0.99 * outline.area:
            self.step.remarks.append("The part in an area that was not analysed was cut off.")
        return part

    def _place(self, number: int, outline: shapely.Polygon) -> int:
        """Set a building's outline, and resolve each overlap with a neighbour. Return its ID."""
        building = self._building(number)
        for other in sorted(self._rivals(building, outline), key=lambda o: o.status != "accepted"):
            if (shared := outline & other.outline).area < MIN_AREA_PX:
                outline = _largest(outline - other.outline) if shared.area else outline
            elif other.status == "accepted":
                outline = _largest(without_slivers(outline - other.outline, SLIVER_RADIUS_PX))
                where = f"building {other.id}, which is accepted"
                if outline.area < MIN_AREA_PX:
                    raise DecisionError("That outline", f"lies on {where}", "Move it.")
                self.step.remarks.append(f"{self._area(shared)} on {where}, were cut off.")
            else:
                self._cut(other, outline, number)
        self.step.update(number, self._measured(building, outline), outline)
        if building.change == "new":
            self._remark_on_footprints(outline)
        return number

    def _remark_on_footprints(self, outline: shapely.Polygon) -> None:
        inventory = Inventory.of(self.step, self.run.layout.pixel_size)
        for footprint in inventory.near(outline) if inventory else ():
            shared = outline & footprint.outline
            if footprint.finding != "gone" and shared.area >= MIN_REMARKED_SHARE * outline.area:
                where = f"footprint {footprint.label}, which is not gone"
                self.step.remarks.append(f"{self._area(shared)} of it lie on {where}.")

    def _cut(self, other: Feature, outline: shapely.Polygon, by: int) -> None:
        self.step.update(other.id, _edited(other))
        give_way(self.step, other, outline, self.run.layout, self.run.record.settings.min_area_m2)
        if self._exists(other.id):
            lost = self._area(outline & other.outline)
            return self.step.remarks.append(f"Building {other.id} lost {lost} to it.")
        self.step.remarks.append(f"Building {other.id} lay under it, and was removed.")
        self.step.update(by, {"note": joined_notes(self._building(by).note, other.note)})

    def _yield_to_neighbours(self, number: int) -> None:
        building, least = self._building(number), self.run.record.settings.min_area_m2
        taken = [other.outline for other in self._rivals(building, building.outline)]
        give_way(self.step, building, shapely.union_all(taken), self.run.layout, least)

    def _building(self, number: int) -> Feature:
        return next(self.step.buildings("fid = ?", [number]))

    def _exists(self, number: int) -> bool:
        return self.step.row("buildings", number) is not None

    def _under(self, outline: shapely.Polygon) -> list[Feature]:
        """Return the buildings that meet an outline and are not rejected."""
        near = (f for f in self.step.buildings(*self.step.near(outline)) if f.status != "rejected")
        valid = (f._replace(outline=shapely.make_valid(f.outline)) for f in near)
        return [feature for feature in valid if feature.outline.intersects(outline)]

    def _rivals(self, building: Feature, outline: shapely.Polygon) -> list[Feature]:
        others = [] if building.status == "rejected" else self._under(outline)
        return [other for other in others if other.id != building.id and compete(building, other)]

    def _measured(self, building: Feature, outline: shapely.Polygon) -> dict[str, object]:
        sizes = {"area_m2": self.run.layout.area_m2(outline), "scope": self._scope(outline)}
        return {**sizes, **_edited(building), **self.step.signature}

    def _scope(self, outline: shapely.Polygon) -> Scope | None:
        """Return "part" if an outline is attached to a standing roof, or None with no roof map."""
        if not (path := self.run.folder / names.ROOFS).exists():
            return None
        around = outline.buffer(ATTACHED_WITHIN_M / self.run.layout.pixel_size)
        window = PixelBox.around(*around.bounds).clipped(self.run.grid.window)
        standing = roofs.standing(read_file(path, lambda file: file.read(window=window.ranges)))
        spots = shapely.line_interpolate_point(
            around.exterior, np.arange(100) / 100, normalized=True
        )
        x, y = (shapely.get_coordinates(spots) - window[:2]).astype(int).T
        beside = standing[y.clip(0, window.shape[0] - 1), x.clip(0, window.shape[1] - 1)]
        return "part" if beside.mean() >= ATTACHED_SHARE else "whole"

    def _area(self, shape: shapely.Geometry) -> str:
        return f"{self.run.layout.area_m2(shape):,.1f} m²"


def analysed_part(layers: GeoPackage, outline: shapely.Polygon) -> shapely.Polygon:
    """Return the largest piece of an outline in the analysed area, or raise DecisionError."""
    if not outline.is_valid:
        raise DecisionError("That outline", "crosses itself", "Drag its corners until it does not.")
    if (part := _largest(outline & layers.assessed(outline))).area < MIN_AREA_PX:
        cause = "is too small, or lies in an area that was not analysed"
        raise DecisionError("That outline", cause, "Move it.")
    return part


def _edited(building: Feature) -> dict[str, object]:
    return {"source": "drawn" if building.source == "drawn" else "edited"}


def _largest(shape: shapely.Geometry) -> shapely.Polygon:
    return max(shapely.get_parts(shape), key=shapely.area, default=shapely.Polygon())


def _joined(outlines: Sequence[shapely.Geometry], gap: float) -> shapely.Geometry:
    """Return the union of outlines, with the spaces between them filled up to a width of `gap`."""

    def closed(shapes: Sequence[shapely.Geometry]) -> shapely.Geometry:
        whole = shapely.union_all(shapes)
        grown = whole.buffer(gap / 2, join_style="mitre").buffer(-gap / 2, join_style="mitre")
        # Without the final buffers, rounding leaves hairline cracks along the original edges.
        sealed = (whole | grown).buffer(0.01, join_style="mitre").buffer(-0.01, join_style="mitre")
        return sealed.simplify(0.02)

    if (joined := closed(outlines)).geom_type == "Polygon":
        return joined
    # Pieces that face each other with a corner need a bridge.
    bridges = [
        ((one & other.buffer(1.5 * gap)) | (other & one.buffer(1.5 * gap))).convex_hull
        for one, other in itertools.combinations(outlines, 2)
        if one.distance(other) <= gap
    ]
    return closed([*outlines, *bridges])

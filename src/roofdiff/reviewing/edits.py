"""The page's requests to change the layers. Each is one step of the history."""

from typing import Annotated, Any

import shapely
from pydantic import BaseModel, Field, FiniteFloat

from roofdiff.buildings.geopackage import Feature
from roofdiff.errors import ConflictError
from roofdiff.kinds import Kind, Status
from roofdiff.reviewing.queries import Filter
from roofdiff.runs import decisions
from roofdiff.runs.folder import SavedRun
from roofdiff.runs.history import Step

Id = Annotated[int, Field(ge=0, lt=2**63)]
Points = Annotated[list[tuple[FiniteFloat, FiniteFloat]], Field(min_length=2, max_length=20_000)]
Ring = Annotated[Points, Field(min_length=3)]

CUT_NOTE = "The part on ground that was not assessed was cut off. Undo takes the drawing back."


class Shown(BaseModel):
    """A building, as the reviewer saw it."""

    id: Id
    seen: decisions.Seen


class Edit(BaseModel):
    reviewer: Annotated[str, Field(max_length=200)] = ""

    def apply(self, step: Step, run: SavedRun) -> dict[str, Any]:
        """Apply the edit. Return the `id` of a building to show and a `message`, both optional."""
        raise NotImplementedError


def _building(step: Step, shown: Shown) -> Feature:
    return decisions.as_seen(step, shown.id, shown.seen)


class Decide(Edit):
    buildings: Annotated[list[Shown], Field(min_length=1, max_length=1000)]
    status: Status | None = None
    change: Kind | None = None
    note: Annotated[str, Field(max_length=5000)] | None = None

    def apply(self, step: Step, run: SavedRun) -> dict[str, Any]:
        numbers = [decisions.as_seen(step, shown.id, shown.seen).id for shown in self.buildings]
        fields = self.model_dump(include={"status", "change", "note"}, exclude_none=True)
        decisions.decide(step, numbers, {name: value or None for name, value in fields.items()})
        return {}


class DecideAll(Edit):
    filter: Filter
    count: int  # the number of matching buildings that the reviewer was shown
    status: Status

    def apply(self, step: Step, run: SavedRun) -> dict[str, Any]:
        if len(numbers := self.filter.numbers(step)) != self.count:
            cause = f"now match {len(numbers):,} buildings, and not {self.count:,}"
            raise ConflictError("These filters", cause, "Look at them, and try again.")
        decisions.decide(step, numbers, {"status": self.status})
        return {"message": f"{self.count:,} {self.status}. Undo takes them all back."}


class Draw(Edit):
    rings: Annotated[list[Ring], Field(min_length=1)]
    building: Shown | None = None  # the building to reshape, or None to add one
    change: Kind = "new"

    def apply(self, step: Step, run: SavedRun) -> dict[str, Any]:
        drawn, least = (
            shapely.Polygon(self.rings[0], self.rings[1:]),
            run.record.settings.min_area_m2,
        )
        outline = decisions.on_assessed_ground(step, drawn)
        if self.building:
            building = _building(step, self.building)
            number = decisions.reshape(step, building, outline, run.layout, least)
        else:
            number = decisions.draw(step, outline, self.change, run.layout, least)
        return {
            "id": number,
            "message": CUT_NOTE if outline.area < 0.99 * drawn.area else "",
        }


class Split(Edit):
    building: Shown
    line: Points

    def apply(self, step: Step, run: SavedRun) -> dict[str, Any]:
        building, line = _building(step, self.building), shapely.LineString(self.line)
        return {"id": decisions.split(step, building, line, run.layout)}


class Merge(Edit):
    buildings: Annotated[list[Shown], Field(min_length=1, max_length=1000)]

    def apply(self, step: Step, run: SavedRun) -> dict[str, Any]:
        chosen = {shown.id: _building(step, shown) for shown in self.buildings}
        least = run.record.settings.min_area_m2
        return {"id": decisions.merge(step, list(chosen.values()), run.layout, least)}


class Delete(Edit):
    building: Shown

    def apply(self, step: Step, run: SavedRun) -> dict[str, Any]:
        decisions.delete(step, building := _building(step, self.building))
        return {
            "message": "" if building.source == "drawn" else "A detection is kept, as rejected."
        }


class Check(Edit):
    rings: Annotated[list[Ring], Field(min_length=1, max_length=1)]

    def apply(self, step: Step, run: SavedRun) -> dict[str, Any]:
        # Raises if the area is invalid, or lies outside the analysed area.
        decisions.on_assessed_ground(step, area := shapely.Polygon(self.rings[0]))
        step.insert("checked", area, {})
        return {}


class Uncheck(Edit):
    area: Id

    def apply(self, step: Step, run: SavedRun) -> dict[str, Any]:
        step.delete("checked", self.area)
        return {}


class Undo(Edit):
    step: Id

    def apply(self, step: Step, run: SavedRun) -> dict[str, Any]:
        step.undo(run.record.id, self.step)
        return {"id": next((key for layer, key in step.earlier if layer == "buildings"), None)}


EDITS: dict[str, type[Edit]] = {
    "decide": Decide,
    "decide-all": DecideAll,
    "draw": Draw,
    "split": Split,
    "merge": Merge,
    "delete": Delete,
    "check": Check,
    "uncheck": Uncheck,
    "undo": Undo,
    "redo": Undo,
}

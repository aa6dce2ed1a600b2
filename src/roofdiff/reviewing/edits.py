"""The page's requests to change the layers. Each is one step of the history.

A request names the buildings that it changes, with the state in which the reviewer saw them. It is
refused if any has changed since.
"""

from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal

import shapely
from pydantic import BaseModel, Field, FiniteFloat

from roofdiff.buildings.geopackage import Feature
from roofdiff.errors import ConflictError
from roofdiff.kinds import Kind, Status
from roofdiff.reviewing.footprints import find_footprint
from roofdiff.reviewing.queries import Filter, Id, Text, selection
from roofdiff.reviewing.undo import Stack, Stacks
from roofdiff.runs import decisions
from roofdiff.runs.editing import Editor, analysed_part
from roofdiff.runs.folder import SavedRun
from roofdiff.runs.history import Step

Points = Annotated[list[tuple[FiniteFloat, FiniteFloat]], Field(min_length=2, max_length=20_000)]
Ring = Annotated[Points, Field(min_length=3)]
Reply = dict[str, Any]


class Shown(BaseModel):
    """A building, as the reviewer saw it."""

    id: Id
    seen: Text

    def stored(self, step: Step) -> Feature:
        return decisions.as_seen(step, self.id, self.seen)


class Note(BaseModel):
    id: Id  # of its building
    seen: str  # the note that the reviewer typed over
    text: str


class Edit(BaseModel):
    """A request that stores the notes typed since the last one. Subclasses do more."""

    reviewer: Text = ""
    tab: Text = ""
    notes: list[Note] = []

    def apply(self, step: Step, run: SavedRun) -> Reply:
        """Apply the edit. The reply may have `show`, the IDs of the buildings to show next."""
        return {}


class Decide(Edit):
    buildings: Annotated[list[Shown], Field(max_length=1000)]
    rejected: Annotated[list[Shown], Field(max_length=1000)] = []  # in the same step
    status: Status | None = None
    change: Kind | None = None

    def apply(self, step: Step, run: SavedRun) -> Reply:
        numbers = [shown.stored(step).id for shown in self.buildings]
        fields = self.model_dump(include={"status", "change"}, exclude_none=True)
        rejected = [shown.stored(step).id for shown in self.rejected]
        decisions.decide(step, numbers, fields)
        decisions.decide(step, rejected, {"status": "rejected"})
        return {}


class DecideAll(Edit):
    filter: Filter
    seen: Text  # the digest of the `selection` that the reviewer was told of
    status: Status

    def apply(self, step: Step, run: SavedRun) -> Reply:
        numbers, seen = selection(step, self.filter)
        if seen != self.seen:
            cause = f"match other buildings now, {len(numbers):,} in all"
            raise ConflictError("These filters", cause, "Check the new matches, and try again.")
        decisions.decide(step, numbers, {"status": self.status})
        step.remarks.append(f"{len(numbers):,} {self.status}. Undo reverts them all.")
        return {}


class Draw(Edit):
    rings: Annotated[list[Ring], Field(min_length=1)]
    building: Shown | None = None  # the building to reshape, or None to draw one
    beside: Shown | None = None  # the building on the card, which a drawing may replace
    change: Kind | None = None

    def apply(self, step: Step, run: SavedRun) -> Reply:
        editor, outline = Editor(step, run), shapely.Polygon(self.rings[0], self.rings[1:])
        if self.building:
            return {"show": [editor.reshape(self.building.stored(step), outline)]}
        shown = None
        with suppress(ConflictError):  # the drawing may be far from it
            shown = self.beside.stored(step).id if self.beside else None
        return {"show": [editor.draw(outline, self.change, shown)]}


class Split(Edit):
    building: Shown
    line: Points

    def apply(self, step: Step, run: SavedRun) -> Reply:
        building, line = self.building.stored(step), shapely.LineString(self.line)
        return {"show": Editor(step, run).split(building, line)}


class Merge(Edit):
    buildings: Annotated[list[Shown], Field(min_length=1, max_length=100)]

    def apply(self, step: Step, run: SavedRun) -> Reply:
        chosen = {shown.id: shown.stored(step) for shown in self.buildings}
        return {"show": [Editor(step, run).merge(list(chosen.values()))]}


class Delete(Edit):
    building: Shown
    note: str = ""  # as the reviewer saw it, since it is deleted too

    def apply(self, step: Step, run: SavedRun) -> Reply:
        if ((building := self.building.stored(step)).note or "") != self.note:
            subject, cause = f"Building {building.id}", "has a note that was written elsewhere"
            raise ConflictError(subject, cause, "Read it, and delete again.")
        Editor(step, run).delete(building)
        return {}


class MarkFootprint(Edit):
    key: Text
    seen: Text
    finding: Literal["gone", "standing"]

    def apply(self, step: Step, run: SavedRun) -> Reply:
        footprint = find_footprint(step, run.layout, self.key)
        if decisions.state_of_footprint(step, footprint) != self.seen:
            cause = f"was changed elsewhere, and is now {footprint.finding}"
            raise ConflictError(
                "This footprint", cause, "Repeat your decision to replace that one."
            )
        decisions.mark_footprint(step, footprint, self.finding == "gone", run.layout)
        return {}


class Check(Edit):
    rings: Annotated[list[Ring], Field(min_length=1, max_length=1)]

    def apply(self, step: Step, run: SavedRun) -> Reply:
        analysed_part(step, area := shapely.Polygon(self.rings[0]))  # raises if there is none
        step.insert("checked", area, {})
        return {}


class Uncheck(Edit):
    area: Id

    def apply(self, step: Step, run: SavedRun) -> Reply:
        step.delete("checked", self.area)
        return {}


class Undo(Edit):
    """Reverts the tab's last stored step. One that can no longer be reverted is dropped."""

    STACK: ClassVar[Stack] = "undo"

    def apply(self, step: Step, run: SavedRun) -> Reply:
        if (number := Stacks(step.database, self.tab).pop(self.STACK)) is None:
            step.remarks.append(f"There is nothing to {self.STACK}.")
            return {}
        try:
            step.undo(number)
        except ConflictError as error:
            step.remarks.append(str(error))
            return {}
        rows = (
            step.row("buildings", one) or step.earlier["buildings", one] for one in step.touched
        )
        keys = next((row["footprint_keys"] for row in rows if row), None)
        return {"show": step.touched, "footprint": keys and keys.split()[0]}


class Redo(Undo):
    STACK = "redo"


EDITS: dict[str, type[Edit]] = {
    "note": Edit,
    "decide": Decide,
    "decide-all": DecideAll,
    "draw": Draw,
    "split": Split,
    "merge": Merge,
    "delete": Delete,
    "mark-footprint": MarkFootprint,
    "check": Check,
    "uncheck": Uncheck,
    "undo": Undo,
    "redo": Redo,
}

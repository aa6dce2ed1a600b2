"""A run under review. Handles all of the page's requests except those for image tiles."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import shapely
from pydantic import BaseModel, Field

from roofdiff.errors import RoofdiffError
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.geo.locations import short_name
from roofdiff.imagery.registration import Correction
from roofdiff.inference.model import Model
from roofdiff.kinds import Status
from roofdiff.outputs.style import COLOURS
from roofdiff.parcels.layer import Parcels
from roofdiff.reviewing import queries, view
from roofdiff.reviewing.descriptors import describer, descriptor
from roofdiff.reviewing.edits import Edit
from roofdiff.reviewing.ranking import Floats, Ranking
from roofdiff.reviewing.tiles import ZOOMS
from roofdiff.runs import history, precision
from roofdiff.runs.baseline import Comparison
from roofdiff.runs.folder import SavedRun
from roofdiff.runs.gis_edits import take_up_edits

EXPORT = "export"  # the folder, inside the run's, that the page exports into
MAX_RETURNED = 200  # buildings in the reply to an edit

Exporter = Callable[[Path, Sequence[Status]], list[str]]  # writes into a folder; returns notes


class Ids(BaseModel):
    ids: Annotated[str, Field(pattern=r"^[0-9]{1,18}(,[0-9]{1,18})*$")]


class Delivery(BaseModel):
    statuses: Annotated[list[Status], Field(min_length=1)]


class Session:
    def __init__(
        self, run: SavedRun, comparison: Comparison, reviewer: str, export: Exporter
    ) -> None:
        self.run, self.comparison, self.reviewer, self._export = run, comparison, reviewer, export
        with run.layers(writing=True) as layers:
            take_up_edits(layers, run.layout)
            queries.prepare(layers)
            history.create(layers.database)
            self.ranking = Ranking(layers, self._describe)

    def facts(self) -> dict[str, Any]:
        run, inputs = self.run, self.run.record.inputs
        folder = run.folder.resolve()
        names = (one.date or short_name(one.source) for one in inputs.given)
        return {
            "id": run.record.id,
            "name": folder.name,
            "dates": [
                f"{title} · {name}" for title, name in zip(inputs.titles, names, strict=True)
            ],
            "size": run.grid.window[2:],
            "pixel_size_m": run.layout.pixel_size,
            "zooms": [ZOOMS[0], ZOOMS[-1]],
            "colours": COLOURS,
            "reviewer": self.reviewer,
            "has_lines": bool(self._parcels or run.footprints),
            "can_be_listed": bool(run.footprints and inputs.has_earlier_image),
            "export_folder": str(folder / EXPORT),
            "export_command": shlex.join(
                ["roofdiff", "export", str(folder), "-o", str(folder / EXPORT)]
            ),
        }

    def queue(self, wanted: queries.Queue) -> dict[str, Any]:
        with self.run.layers() as layers:
            return queries.queue(layers, wanted, self.run.record.id, self.ranking)

    def buildings(self, wanted: Ids) -> dict[int, Any]:
        with self.run.layers() as layers:
            return queries.by_id(layers, map(int, wanted.ids.split(",")))

    def count(self, wanted: queries.Filter) -> int:
        with self.run.layers() as layers:
            return len(wanted.numbers(layers))

    def totals(self, _: queries.Filter) -> dict[str, Any]:
        with self.run.layers() as layers:
            estimate = precision.estimate(layers, self.run.record.id)
            return {"rows": queries.totals(layers), "estimate": estimate}

    def in_view(self, box: view.Box) -> dict[str, Any]:
        with self.run.layers() as layers:
            return view.in_view(layers, box)

    def lines(self, box: view.Box) -> dict[str, Any]:
        with self.run.layers() as layers:
            return view.lines(layers, box, self.run.layout, self._parcels, self._parcel_offset)

    def edit(self, action: str, edit: Edit) -> dict[str, Any]:
        """Apply an edit. Return its step number and the changed buildings, None for any deleted."""
        reviewer = edit.reviewer.strip() or self.reviewer
        with self.run.layers(writing=True) as layers:  # committed before the reply is sent
            with history.recorded(layers, self.run.record.id, reviewer, action) as step:
                reply = edit.apply(step, self.run)
                touched = [key for layer, key in step.earlier if layer == "buildings"]
                self._follow_footprints(step, touched)
            found = queries.by_id(layers, touched[:MAX_RETURNED])
        buildings = {number: found.get(number) for number in touched[:MAX_RETURNED]}
        return reply | {"step": step.number, "buildings": buildings, "touched": len(touched)}

    def export(self, delivery: Delivery) -> list[str]:
        return self._export(self.run.folder / EXPORT, delivery.statuses)

    def _follow_footprints(self, step: history.Step, touched: list[int]) -> None:
        """Update the footprint links and findings of a step's buildings, as part of that step."""
        if not (inventory := Inventory.of(step, self.run.layout.pixel_size)):
            return
        if len(touched) > MAX_RETURNED:
            return inventory.follow_all()
        outlines = [feature.outline for feature in step.buildings(queries.among(touched))]
        for outline in {*outlines, *step.earlier_outlines()}:
            inventory.follow(outline)

    @cached_property
    def _parcel_offset(self) -> Correction | None:
        if not self._parcels:
            return None
        with self.run.layers() as layers:
            inventory, correction = (
                Inventory.of(layers, self.run.layout.pixel_size),
                self.run.record.layer_correction,
            )
            return self._parcels.shared_offset(inventory, self.run.grid, correction)

    @cached_property
    def _parcels(self) -> Parcels | None:
        settings = self.run.record.settings
        with suppress(RoofdiffError):  # the parcel file has moved
            return (
                Parcels.open(settings.parcels, settings.parcel_field) if settings.parcels else None
            )
        return None

    @cached_property
    def _model(self) -> Model:
        return describer(self.run.record.model.name)

    def _describe(self, numbers: list[int]) -> Floats:
        with self.run.layers() as layers:
            found = layers.buildings(queries.among(numbers))
            outlines = {feature.id: feature.outline for feature in found}
        shapes = (outlines.get(number, shapely.box(0, 0, 1, 1)) for number in numbers)
        return np.stack(
            [descriptor(self._model, self.comparison.imagery, shape) for shape in shapes]
        )

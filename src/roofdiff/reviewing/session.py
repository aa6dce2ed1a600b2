"""A run that is under review: all that the page can ask of it, apart from pictures."""

import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import shapely
from pydantic import BaseModel, Field

from roofdiff.errors import RoofdiffError
from roofdiff.geo.keyed import Parcels
from roofdiff.geo.locations import short_name
from roofdiff.inference.model import Model
from roofdiff.kinds import Status
from roofdiff.outputs.style import COLOURS
from roofdiff.reviewing import precision, queries, view
from roofdiff.reviewing.descriptors import describer, descriptor
from roofdiff.reviewing.edits import Edit
from roofdiff.reviewing.ranking import Floats, Ranking
from roofdiff.reviewing.tiles import ZOOMS
from roofdiff.runs import history
from roofdiff.runs.comparison import Compared
from roofdiff.runs.folder import SavedRun
from roofdiff.runs.gis_edits import take_up_edits

EXPORT = "export"  # the folder, inside the run's, that the page exports into
MOST_RETURNED = 200  # buildings in the reply to an edit
LULL = 0.08  # seconds with no request, after which work in the background goes on

Exporter = Callable[[Path, Sequence[Status]], list[str]]  # writes into a folder; returns notes


class Ids(BaseModel):
    ids: Annotated[str, Field(pattern=r"^[0-9]{1,18}(,[0-9]{1,18})*$")]


class Delivery(BaseModel):
    statuses: Annotated[list[Status], Field(min_length=1)]


class Session:
    def __init__(self, run: SavedRun, compared: Compared, reviewer: str, export: Exporter) -> None:
        self.run, self.compared, self.reviewer, self._export = run, compared, reviewer, export
        self._asked_at = 0.0
        with run.layers(writing=True) as layers:
            take_up_edits(layers, run.layout)
            queries.prepare(layers)
            history.create(layers.database)
            self._sample = precision.sample(layers, run.record.id)
            self.ranking = Ranking(layers, self._describe)

    def attend(self) -> None:
        """Note a request. Work in the background would slow its reply, and so gives way."""
        self._asked_at = time.monotonic()

    def facts(self) -> dict[str, Any]:
        run, inputs = self.run, self.run.record.inputs
        folder = run.folder.resolve()
        titles = "Register" if inputs.is_one_date else "Before", "After"
        names = (one.date or short_name(one.source) for one in inputs.both)
        return {
            "id": run.record.id,
            "name": folder.name,
            "dates": [f"{title} · {name}" for title, name in zip(titles, names, strict=True)],
            "size": run.grid.window[2:],
            "pixel_size_m": run.layout.pixel_size,
            "zooms": [ZOOMS[0], ZOOMS[-1]],
            "colours": COLOURS,
            "reviewer": self.reviewer,
            "has_lines": bool(self._parcels or self.compared.register),
            "export_folder": str(folder / EXPORT),
            "export_command": shlex.join(
                ["roofdiff", "export", str(folder), "-o", str(folder / EXPORT)]
            ),
        }

    def queue(self, wanted: queries.Queue) -> dict[str, Any]:
        with self.run.layers() as layers:
            return queries.queue(layers, wanted, self.run.record.id, self.ranking, self.compared)

    def buildings(self, wanted: Ids) -> dict[int, Any]:
        with self.run.layers() as layers:
            return queries.by_id(layers, map(int, wanted.ids.split(",")), self.compared)

    def count(self, wanted: queries.Filter) -> int:
        with self.run.layers() as layers:
            return len(wanted.numbers(layers))

    def totals(self, _: queries.Filter) -> dict[str, Any]:
        with self.run.layers() as layers:
            estimate = precision.estimate(layers, self._sample)
            return {"rows": queries.totals(layers), "estimate": estimate}

    def in_view(self, box: view.Box) -> dict[str, Any]:
        with self.run.layers() as layers:
            return view.in_view(layers, box, self.compared)

    def lines(self, box: view.Box) -> dict[str, Any]:
        return view.lines(box, self._parcels, self.compared)

    def edit(self, action: str, edit: Edit) -> dict[str, Any]:
        """The reply has the step, and the buildings that it touched: null for one that is gone."""
        reviewer = edit.reviewer.strip() or self.reviewer
        with self.run.layers(writing=True) as layers:  # on disk before the reply leaves
            with history.recorded(layers, self.run.record.id, reviewer, action) as step:
                reply = edit.apply(step, self.run, self.compared)
            touched = [key for layer, key in step.earlier if layer == "buildings"]
            found = queries.by_id(layers, touched[:MOST_RETURNED], self.compared)
        buildings = {number: found.get(number) for number in touched[:MOST_RETURNED]}
        return reply | {"step": step.number, "buildings": buildings, "touched": len(touched)}

    def export(self, delivery: Delivery) -> list[str]:
        return self._export(self.run.folder / EXPORT, delivery.statuses)

    @cached_property
    def _parcels(self) -> Parcels | None:
        settings = self.run.record.settings
        with suppress(RoofdiffError):  # it has moved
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
            outlines = {feature.id: self.compared.shown(feature) for feature in found}
        rows = []
        for number in numbers:
            while (left := self._asked_at + LULL - time.monotonic()) > 0:
                time.sleep(left)
            shape = outlines.get(number, shapely.box(0, 0, 1, 1))
            rows.append(descriptor(self._model, self.compared.pair, shape))
        return np.stack(rows)

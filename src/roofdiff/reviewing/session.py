"""A run under review. Handles all of the page's requests except for image tiles and exports."""

import getpass
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, get_args

import numpy as np
import shapely
from pydantic import BaseModel, FiniteFloat

from roofdiff.buildings.geopackage import GeoPackage
from roofdiff.errors import RoofdiffError
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.geo.locations import short_name
from roofdiff.inference.model import Model
from roofdiff.outputs.style import COLOURS
from roofdiff.parcels.layer import Parcels
from roofdiff.parcels.permits import has_permits, match_permits
from roofdiff.reviewing import footprints, queries, search, undo, view
from roofdiff.reviewing.descriptors import describer, descriptor
from roofdiff.reviewing.edits import Edit
from roofdiff.reviewing.exporting import Exporter
from roofdiff.reviewing.parcels import ParcelLookup
from roofdiff.reviewing.ranking import Floats, Ranking
from roofdiff.reviewing.tiles import ZOOMS, flights, native_zoom
from roofdiff.runs import history, precision
from roofdiff.runs.baseline import Comparison
from roofdiff.runs.decisions import write_note
from roofdiff.runs.folder import SavedRun
from roofdiff.runs.gis_edits import take_up_edits

MAX_RETURNED = 200  # buildings in the reply to an edit
NO_PARCELS = "The parcel layer has moved or cannot be read, so parcels cannot be looked up."


class Key(BaseModel):
    key: queries.Text = ""


class Row(BaseModel):
    key: queries.Id


class Tab(BaseModel):
    tab: queries.Text = ""


class Place(BaseModel):
    x: FiniteFloat
    y: FiniteFloat


class Session:
    def __init__(
        self, run: SavedRun, comparison: Comparison, reviewer: str | None, exporter: Exporter
    ) -> None:
        self.run, self.comparison, self.exporter = run, comparison, exporter
        self._reviewer, self._started = reviewer, time.time()
        self.idle = threading.Event()  # set while the server has no request to answer
        self.idle.set()
        with run.layers(writing=True) as layers:
            take_up_edits(layers, run.layout)
            queries.prepare(layers, run.record.id)
            history.create(layers.database)
            undo.create(layers.database)
            self._has_permits = has_permits(layers) and "permitted" not in layers.users_columns
            self.ranking = Ranking(layers, self._describe)

    @property
    def reviewer(self) -> str:
        with suppress(KeyError, OSError):  # a container's user may have no name
            return self._reviewer or getpass.getuser()
        return ""

    def facts(self) -> dict[str, Any]:
        run, inputs = self.run, self.run.record.inputs
        names = (one.date or short_name(one.source) for one in inputs.given)
        return {
            "id": run.record.id,
            "name": run.folder.resolve().name,
            "dates": [
                f"{title} · {name}" for title, name in zip(inputs.titles, names, strict=True)
            ],
            "flights": [title for title, _ in flights(self.comparison, run.grid)],
            "size": run.grid.window[2:],
            "pixel_size_m": run.layout.pixel_size,
            "zooms": [ZOOMS[0], ZOOMS[-1]],
            "native_zoom": native_zoom(self.comparison.imagery),
            "colours": COLOURS,
            "reviewer": self.reviewer,
            "reviewer_is_given": bool(self._reviewer),
            "started": self._started,
            "has_lines": bool(run.record.settings.parcels or run.footprints),
            "has_permits": self._has_permits,
            "can_be_listed": bool(run.footprints and inputs.has_earlier_image),
            "export_folder": str(self.exporter.folder),
            "export_command": self.exporter.command,
        }

    def queue(self, wanted: queries.Queue) -> dict[str, Any]:
        with self.run.layers() as layers:
            return queries.queue(layers, wanted, self.run.record.id, self.ranking)

    def count(self, wanted: queries.Filter) -> int:
        with self.run.layers() as layers:
            return len(wanted.numbers(layers))

    def selection(self, wanted: queries.Filter) -> dict[str, Any]:
        with self.run.layers() as layers:
            numbers, seen = queries.selection(layers, wanted)
        return {"count": len(numbers), "seen": seen}

    def totals(self, wanted: Tab) -> dict[str, Any]:
        with self.run.layers() as layers:
            stacks = undo.Stacks(layers.database, wanted.tab)
            return {
                "rows": queries.totals(layers),
                "estimate": precision.estimate(layers, self.run.record.id),
                "hidden": footprints.count_hidden(layers) if self._inventory(layers) else 0,
                "stacks": {name: stacks.top(name) for name in get_args(undo.Stack)},
            }

    def in_view(self, box: view.Box) -> dict[str, Any]:
        with self.run.layers() as layers:
            return view.in_view(layers, box)

    def lines(self, box: view.Box) -> dict[str, Any]:
        parcels = self._parcels
        with self.run.layers() as layers:
            return view.lines(layers, box, self.run.layout, parcels)

    def search(self, wanted: Key) -> dict[str, Any]:
        if self._parcels:  # outside a transaction, as the first search reads the whole layer
            matches, remark = search.parcels_by_text(self._parcels, wanted.key)
        else:
            matches, remark = [], NO_PARCELS if self.run.record.settings.parcels else ""
        with self.run.layers() as layers:
            matches += search.others_by_text(layers, self._inventory(layers), wanted.key)
        return {"matches": matches, "remark": remark}

    def at(self, place: Place) -> dict[str, Any]:
        parcels, point = self._parcels, shapely.Point(place.x, place.y)
        with self.run.layers() as layers:
            return {"matches": search.at_point(self._inventory(layers), parcels, point)}

    def building(self, wanted: Row) -> dict[str, Any] | None:
        with self.run.layers() as layers:
            return queries.by_id(layers, [wanted.key]).get(wanted.key)

    def parcel(self, wanted: Row) -> dict[str, Any]:
        if not (parcels := self._parcels):
            raise RoofdiffError(
                "The parcel layer", "cannot be read", "Restore the file, and restart the review."
            )
        with self.run.layers() as layers:
            return parcels.describe(layers, wanted.key)

    def footprint(self, wanted: Key) -> dict[str, Any]:
        with self.run.layers() as layers:
            footprint = footprints.find_footprint(layers, self.run.layout, wanted.key)
            found = footprints.describe(layers, self.run.layout, footprint)
        parcels = search.parcels_at(self._parcels, footprint.outline.point_on_surface())
        return found | {"parcels": parcels}

    def next_hidden(self, after: Key) -> str | None:
        with self.run.layers() as layers:
            return footprints.next_hidden(layers, after.key) if self._inventory(layers) else None

    def edit(self, action: str, edit: Edit) -> dict[str, Any]:
        """Apply an edit and its notes in one transaction.

        The notes are a step of their own, so that undoing a verdict erases no text. The reply has
        the changed `buildings` by ID, with None for a deleted one, the buildings to `show` next,
        and a `message`.
        """
        parcels = self._parcels
        with self.run.layers(writing=True) as layers:  # committed before the reply is sent
            with self._step(layers, "note", edit) as noting:
                for note in edit.notes:
                    write_note(noting, note.id, note.seen, note.text)
            with self._step(layers, action, edit) as step:
                reply = edit.apply(step, self.run)
                self._follow(layers, step, parcels)
            found = queries.by_id(layers, touched := noting.touched + step.touched[:MAX_RETURNED])
        return reply | {
            "buildings": {number: found.get(number) for number in touched},
            "show": [found[number] for number in reply.get("show", ()) if number in found],
            "message": " ".join(noting.remarks + step.remarks),
        }

    @contextmanager
    def _step(self, layers: GeoPackage, action: str, edit: Edit) -> Iterator[history.Step]:
        """Yield a step, which then enters the history and the undo stack of the edit's tab."""
        reviewer = edit.reviewer.strip() or self.reviewer
        with history.recorded(layers, self.run.record.id, reviewer, action) as step:
            yield step
        if step.number:
            undo.Stacks(layers.database, edit.tab).push(step.number, action)

    def _follow(self, layers: GeoPackage, step: history.Step, parcels: ParcelLookup | None) -> None:
        """Update what is derived from a step's buildings: footprint links, parcels and permits.

        Changes to other buildings are no part of the step, as an undo derives them again.
        """
        inventory, touched = self._inventory(layers), step.touched
        if len(touched) > MAX_RETURNED:  # a bulk verdict, which moves no outline
            if inventory:
                inventory.follow_all()
            return match_permits(layers)
        if parcels:
            parcels.assign(layers, step.reshaped)
        buildings = list(layers.buildings(queries.among(touched)))
        if inventory:
            for outline in {*(one.outline for one in buildings), *step.earlier_outlines()}:
                inventory.follow(outline)
        earlier = (step.earlier["buildings", number] for number in touched)
        labels = [*(one.parcel for one in buildings), *(row["parcel"] for row in earlier if row)]
        match_permits(layers, labels)

    def _inventory(self, layers: GeoPackage) -> Inventory | None:
        return Inventory.of(layers, self.run.layout.pixel_size)

    @cached_property
    def _parcels(self) -> ParcelLookup | None:
        settings = self.run.record.settings
        with suppress(RoofdiffError):  # the parcel file has moved
            if settings.parcels:
                return ParcelLookup(self.run, Parcels.open(settings.parcels, settings.parcel_field))
        return None

    @cached_property
    def _model(self) -> Model:
        return describer(self.run.record.model.name)

    def _describe(self, numbers: list[int]) -> Floats:
        with self.run.layers() as layers:
            found = layers.buildings(queries.among(numbers))
            outlines = {feature.id: feature.outline for feature in found}
        looks = []
        for number in numbers:
            self.idle.wait()  # this background work must not delay the page
            shape = outlines.get(number, shapely.box(0, 0, 1, 1))
            looks.append(descriptor(self._model, self.comparison.imagery, shape))
        return np.stack(looks)

"""A run that is ready to start."""

from collections.abc import Sequence
from dataclasses import dataclass

from roofdiff.buildings.polygonisation import Rules
from roofdiff.footprint_layers.placed import PlacedFootprints
from roofdiff.geo.layout import Layout
from roofdiff.inference.blocks import Plan
from roofdiff.parcels.joins import Joins
from roofdiff.runs.baseline import Baseline
from roofdiff.runs.dating import DatingModel
from roofdiff.runs.flights import Flight
from roofdiff.runs.record import Record


@dataclass(frozen=True)
class Job:
    baseline: Baseline
    plan: Plan
    rules: Rules
    record: Record  # it is completed as the run goes on
    joins: Joins
    footprints: PlacedFootprints | None
    layer_plan: Plan | None  # checks the footprints, if `plan` compares two images
    flights: Sequence[Flight] = ()  # further images, which are not aligned yet
    dating_model: DatingModel | None = None  # looks for the changes in them

    @property
    def layout(self) -> Layout:
        return self.plan.imagery.layout

    @property
    def threads(self) -> int:
        return self.record.settings.threads

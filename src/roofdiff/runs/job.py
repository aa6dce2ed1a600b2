"""A run that is ready to start."""

from dataclasses import dataclass

from roofdiff.buildings.polygonisation import Rules
from roofdiff.footprint_layers.placed import PlacedFootprints
from roofdiff.geo.layout import Layout
from roofdiff.inference.blocks import Plan
from roofdiff.parcels.layer import Parcels
from roofdiff.runs.baseline import Baseline
from roofdiff.runs.record import Record


@dataclass(frozen=True)
class Job:
    baseline: Baseline
    plan: Plan
    rules: Rules
    record: Record  # it is completed as the run goes on
    parcels: Parcels | None
    footprints: PlacedFootprints | None
    layer_plan: Plan | None  # checks the footprints, if `plan` compares two images

    @property
    def layout(self) -> Layout:
        return self.plan.imagery.layout

    @property
    def threads(self) -> int:
        return self.record.settings.threads

"""What a run compared: two images, an image and a register, or all three."""

from dataclasses import dataclass

import numpy as np
import shapely

from roofdiff.buildings.register import PlacedRegister, RegisterMap
from roofdiff.geo.grid import Grid
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.scene import View
from roofdiff.runs.geopackage import Feature


@dataclass(frozen=True)
class Compared:
    pair: Pair
    register: PlacedRegister | None = None

    def on(self, grid: Grid) -> tuple[View | RegisterMap, View]:
        """Pictures of both dates, aligned, on any grid of the run's CRS."""
        before, after = self.pair.on(grid)
        if self.register and self.pair.is_one_date:
            return RegisterMap(self.register, grid), after
        return before, after

    def shown(self, feature: Feature) -> shapely.Polygon:
        """A building's outline as it lies on those pictures."""
        if self.register and has_registered_outline(feature):
            return self.register.onto_imagery(np.array([feature.outline]))[0]
        return feature.outline


def has_registered_outline(feature: Feature) -> bool:
    """Whether it is a whole footprint that went. That lies where the register has it."""
    untouched = feature.source in ("model", "earlier run")
    whole = feature.footprint is not None and feature.scope != "part"
    return untouched and whole and feature.detected == "demolished"

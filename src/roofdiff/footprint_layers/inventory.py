"""The `inventory` layer: each footprint on the imagery and its finding, updated during review."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
import shapely

from roofdiff.buildings.geopackage import FORMAT_VERSION, Feature, GeoPackage
from roofdiff.footprint_layers.findings import Observations
from roofdiff.footprint_layers.links import EAVES_M, Footprint, link
from roofdiff.footprint_layers.placed import BATCH
from roofdiff.geo.gpkg import Table, has_table
from roofdiff.geo.grid import Grid
from roofdiff.geo.layer_files import write_layer
from roofdiff.kinds import Finding

LAYER = "inventory"
COLUMNS = "geom, key, footprint, finding, coalesce(duplicates, '')"


def write_inventory(observations: Observations, grid: Grid, path: Path) -> None:
    """Write the layer. `observed` is the finding to use while no change links to a footprint."""
    footprints = observations.footprints
    on_grid = footprints.near(grid.window)
    for start in range(0, len(on_grid) or 1, BATCH):
        indices = on_grid[start : start + BATCH]
        keys = np.array([*map(footprints.key, indices)], object)
        labels, findings = footprints.labels[indices], observations.findings[indices]
        fields = {"footprint": labels, "finding": findings, "observed": findings, "key": keys}
        fields["duplicates"] = footprints.duplicates[indices]
        write_layer(
            path, LAYER, footprints.outlines(indices), fields, grid, start > 0, FORMAT_VERSION
        )


@dataclass(frozen=True)
class Inventory:
    """The inventory of an open file. Shapes are in the pixels of the run's grid."""

    layers: GeoPackage
    pixel_size: float

    @classmethod
    def of(cls, layers: GeoPackage, pixel_size: float) -> "Inventory | None":
        return cls(layers, pixel_size) if has_table(layers.database, LAYER) else None

    def near(self, shape: shapely.Geometry, limit: int = -1) -> list[Footprint]:
        """Return up to `limit` footprints whose bounds are within EAVES_M of a shape's bounds."""
        reach = EAVES_M / self.pixel_size * np.array([-1, -1, 1, 1])
        box = self.layers.on_the_map(shapely.box(*(shape.bounds + reach)))
        table = Table(self.layers.database, LAYER)
        return self._footprints(table.rows_near(box, COLUMNS, limit))

    def by_key(self, key: str) -> Footprint | None:
        rows = self.layers.database.execute(f"SELECT {COLUMNS} FROM {LAYER} WHERE key = ?", [key])
        return next(iter(self._footprints(rows.fetchall())), None)

    def labelled(self, label: str, limit: int) -> list[Footprint]:
        """Return up to `limit` footprints that have a label, in any letter case."""
        query = f"SELECT {COLUMNS} FROM {LAYER} WHERE footprint = ? COLLATE NOCASE LIMIT ?"
        return self._footprints(self.layers.database.execute(query, (label, limit)).fetchall())

    def counts(self) -> dict[str, int]:
        query = f"SELECT finding, count(*) FROM {LAYER} GROUP BY 1"
        return dict.fromkeys(get_args(Finding), 0) | dict(self.layers.database.execute(query))

    def outline_of(self, key: str) -> shapely.Polygon | None:
        return footprint.outline if (footprint := self.by_key(key)) else None

    def link_detections(self, observed: Finding = "gone") -> None:
        """Link a new inventory to the run's changes.

        A demolition takes the place of what was `observed`, so its footprint stands without it.
        """
        self._execute(f"CREATE INDEX inventory_key ON {LAYER} (key)")
        self.follow_all()
        query = f"UPDATE {LAYER} SET observed = 'standing' WHERE key = ? AND observed = ?"
        for demolition in list(self.layers.buildings("detected = 'demolished'")):
            for key in demolition.named:
                self._execute(query, key, observed)

    def follow_all(self) -> None:
        """Link every change to its footprints and update every finding, in the file."""
        self._execute(f"UPDATE {LAYER} SET finding = observed WHERE finding != observed")
        self._follow(list(self.layers.buildings()))

    def follow(self, shape: shapely.Geometry) -> None:
        """Update the links and findings near a shape, such as an edited building's outline."""
        if not (footprints := self.near(shape)):
            return self._follow(list(self.layers.buildings(*self.layers.near(shape))))
        for footprint in footprints:
            self._execute(f"UPDATE {LAYER} SET finding = observed WHERE key = ?", footprint.key)
        reach = shapely.GeometryCollection([shape, *(f.outline for f in footprints)]).envelope
        around = self.layers.near(reach.buffer(EAVES_M / self.pixel_size))
        self._follow(list(self.layers.buildings(*around)))

    def _footprints(self, rows: Sequence[Any]) -> list[Footprint]:
        both = zip(rows, self.layers.in_pixels([row[0] for row in rows]), strict=True)
        return [
            Footprint(row[1], row[2], outline, *row[3:]) for row, outline in both if outline.area
        ]

    def _follow(self, changes: Sequence[Feature]) -> None:
        # Demolitions go first, because a building on the site of a gone footprint is a new one.
        demolitions = [self._linked(one) for one in changes if one.change == "demolished"]
        wholes = [one for one in demolitions if one.scope != "part"]
        rejected = [one for one in wholes if one.status == "rejected"]
        self._set_finding("standing", rejected, "gone")
        # Marking a footprint as standing adds a rejected demolition, whatever the model observed.
        self._set_finding("standing", (one for one in rejected if one.source == "drawn"))
        self._set_finding("gone", (one for one in wholes if one.status != "rejected"))
        others = [self._linked(one) for one in changes if one.change != "demolished"]
        additions = (one for one in others if one.change == "new" and not one.already_listed)
        self._set_finding("extended", (one for one in additions if one.status != "rejected"))

    def _linked(self, change: Feature) -> Feature:
        fields = link(change, self.near(change.outline), self.pixel_size)
        if any(getattr(change, name) != value for name, value in fields.items()):
            self.layers.update(change.id, fields)
        return change._replace(**fields)  # type: ignore[arg-type]

    def _set_finding(
        self, finding: Finding, changes: Iterable[Feature], observed: str = "%"
    ) -> None:
        """Set `finding` on the changes' footprints whose `observed` matches a LIKE pattern."""
        for key in (key for change in changes for key in change.named):
            query = f"UPDATE {LAYER} SET finding = ? WHERE key = ? AND observed LIKE ?"
            self._execute(query, finding, key, observed)

    def _execute(self, query: str, *values: object) -> None:
        self.layers.database.execute(query, values)

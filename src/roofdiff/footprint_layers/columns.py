"""The columns that roofdiff adds to a footprint layer, and the identifiers of new features."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from roofdiff.buildings.geopackage import Feature
from roofdiff.footprint_layers.layer import LAYER, FootprintLayer
from roofdiff.geo.gpkg import Table, connected, quoted
from roofdiff.geo.identifiers import FEATURE_ID, as_text, is_usual_name

TYPES = {
    "id": "TEXT",
    "area_m2": "REAL",
    "confidence": "REAL",
    "first_seen": "TEXT",
    "last_seen": "TEXT",
}
# Keys of the layer's metadata.
OUR_COLUMNS = "ROOFDIFF_COLUMNS"  # the columns of TYPES that roofdiff added and may update
LAST_ID = "ROOFDIFF_LAST_ID"  # the highest identifier number ever assigned


@dataclass(frozen=True)
class Columns:
    field: str  # the column that identifies a feature
    identifiers: list[str]  # that column, and any other ID columns with the same values
    numeric: bool  # whether any of those holds numbers
    last_id: int  # the highest identifier number before this update
    owned: list[str]  # the columns of TYPES that are not the user's
    metadata: dict[str, str]

    @classmethod
    def of(cls, layer: FootprintLayer, highest_change: int) -> Self:
        """Return the columns for a run's copy of a layer. `highest_change` is the top change ID."""
        metadata = layer.layer.info["layer_metadata"] or {}
        with connected(Path(layer.layer.location)) as database:
            table = Table(database, LAYER)
            types, field = table.columns(), table.key if layer.field == FEATURE_ID else layer.field
            usual = [n for n in types if n == table.key or is_usual_name(n, layer.IDENTIFIERS)]
            identifiers = [field, *(n for n in usual if n != field and _repeats(table, n, field))]
            values = database.execute(f"SELECT {quoted(field)} FROM {LAYER}")
            numbers = (re.fullmatch(r"(new-)?(\d+)", as_text(value) or "") for (value,) in values)
            numeric = any(not types[name].startswith("TEXT") for name in identifiers)
            used = (int(number[2]) for number in numbers if number and (numeric or number[1]))
            last_id = max(max(used, default=0), int(metadata.get(LAST_ID, 0)))
        owned = _owned({name.lower(): kind for name, kind in types.items()}, metadata)
        written = {OUR_COLUMNS: ",".join(owned) or "none", LAST_ID: str(last_id + highest_change)}
        return cls(field, identifiers, numeric, last_id, owned, written)

    def ours(self, values: Mapping[str, object]) -> dict[str, object]:
        """Return only the values whose columns roofdiff owns."""
        return {name: value for name, value in values.items() if name in self.owned}

    def identity(self, change: int) -> dict[str, object]:
        """Return the identifiers of a feature that a change adds: `last_id` + the change's ID."""
        number = self.last_id + change
        identifier = number if self.numeric else f"new-{number}"
        return self.ours({"id": identifier}) | dict.fromkeys(self.identifiers, identifier)

    def of_new(self, change: Feature, date: str | None) -> dict[str, object]:
        """Return the fields of a new building's feature."""
        facts = {"area_m2": change.area_m2, "confidence": change.confidence}
        return self.ours(facts | {"first_seen": date, "last_seen": date}) | self.identity(change.id)

    def add_to(self, table: Table) -> None:
        table.add_columns({name: TYPES[name] for name in self.owned})
        table.database.create_function("as_text", 1, as_text)
        self._fill(table, "id", f"coalesce(id, as_text({quoted(self.field)}))", "1", [()])

    def fill_areas(self, table: Table, rows: Sequence[int], areas: NDArray[np.float64]) -> None:
        values = zip((area or None for area in areas.round(2).tolist()), rows, strict=True)
        self._fill(table, "area_m2", "coalesce(area_m2, ?)", "rowid = ?", values)

    def fill_dates(
        self, table: Table, seen: Iterable[int], earlier: str | None, later: str | None
    ) -> None:
        """Fill in missing dates with `earlier`, and set `last_seen` to `later` in `seen` rows."""
        dated = [(later, row) for row in seen]
        for name in ("first_seen", "last_seen"):
            self._fill(table, name, "?", f"{name} IS NULL", [(earlier,)])
        self._fill(table, "first_seen", "coalesce(first_seen, ?)", "rowid = ?", dated)
        self._fill(
            table, "last_seen", "coalesce(max(?1, last_seen), ?1, last_seen)", "rowid = ?2", dated
        )

    def _fill(
        self, table: Table, name: str, value: str, where: str, values: Iterable[Sequence[object]]
    ) -> None:
        if name in self.owned:
            table.database.executemany(f"UPDATE {LAYER} SET {name} = {value} WHERE {where}", values)


def _repeats(table: Table, column: str, field: str) -> bool:
    """Return whether a column holds the same values as the identifier, as text or as numbers."""
    differ = f"{quoted(column)} IS NOT {quoted(field)}"
    return not table.database.execute(f"SELECT 1 FROM {LAYER} WHERE {differ} LIMIT 1").fetchall()


def _owned(types: Mapping[str, str], metadata: Mapping[str, str]) -> list[str]:
    """Return the columns of TYPES that the layer lacks, or that roofdiff added to it earlier."""
    if OUR_COLUMNS in metadata:
        added = metadata[OUR_COLUMNS].split(",")
    else:  # a Shapefile loses the metadata, but the full set of columns shows where they came from
        complete = TYPES.keys() <= types.keys()
        added = [name for name in TYPES if complete and types[name].startswith(TYPES[name])]
    return [name for name in TYPES if name in added or name not in types]

"""A user's footprint layer."""

import hashlib
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Self

from roofdiff.errors import RoofdiffError
from roofdiff.geo.gpkg import Table, connected, quoted
from roofdiff.geo.identifiers import FEATURE_ID, IdentifiedLayer
from roofdiff.geo.layer_files import copy_layer
from roofdiff.geo.layer_sources import PART_KEY
from roofdiff.geo.polygons import Layer

LAYER = "footprints"  # the layer's name in every GeoPackage that roofdiff writes


class FootprintLayer(IdentifiedLayer):
    NOUN = "footprint"
    LAYER_NAMES = r"footprint|building|bldg|structure|geb[aä]e?ude|b[aâ]ti|edific|pand|bygg?n"
    IDENTIFIERS = (
        r"(building|bldg?|build|footprint|struct(ure)?)(id|no|nr|num|number)",
        r"bin|ubid|egid|toid|osm(way)?id|identificatie|cleabs",
        r"id",
        r"globalid|g?uu?id|objectid|ref",
    )
    FALLBACK = FEATURE_ID

    @classmethod
    def of_copy(cls, copy: Path, field: str, path: str) -> Self:
        """Open a run's own copy of the layer that the user has at `path`."""
        return cls(Layer(str(copy), str(copy), LAYER), field, path)

    def copied(self, copy: Path) -> Self:
        """Copy the layer into a GeoPackage and return the copy, whose row numbers are stable."""
        copy_layer(self.layer, copy, LAYER)
        return replace(self, layer=Layer(str(copy), str(copy), LAYER))

    def whole(self, copy: Path) -> Self | None:
        """Return a run's copy of the layer, or a new `copy` of all if the run has only a part.

        Returns None if the user's file no longer has the features of that part.
        """
        if PART_KEY not in (self.layer.info["layer_metadata"] or {}):
            return self
        try:
            whole = self.open(self.path, self.field).copied(copy)
        except RoofdiffError:
            return None
        with closing(sqlite3.connect(copy)) as database:
            database.execute("ATTACH ? AS part", [self.layer.location])
            shapes = f"SELECT rowid, {quoted(Table(database, LAYER).geometry)} FROM"
            lost = database.execute(
                f"{shapes} part.{LAYER} EXCEPT {shapes} main.{LAYER}"
            ).fetchone()
        return None if lost else whole

    def digest(self) -> str:
        """Return the SHA-256 of the geometries. The layer must be a run's own copy."""
        digest = hashlib.sha256()
        with connected(Path(self.layer.location)) as database:
            geometry = quoted(Table(database, LAYER).geometry)
            for (blob,) in database.execute(f"SELECT {geometry} FROM {LAYER}"):
                digest.update(blob or b"")
        return digest.hexdigest()

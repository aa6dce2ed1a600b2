"""A finished run, opened again."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.geo.grid import Grid
from roofdiff.imagery.layout import Layout, on_common_ground
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.registration import Correction, Offset
from roofdiff.imagery.scene import Scene
from roofdiff.imagery.tile import Tile
from roofdiff.runs import names
from roofdiff.runs.geopackage import GeoPackage, opened, unreadable
from roofdiff.runs.record import FORMAT_VERSION


@dataclass(frozen=True)
class SavedRun:
    folder: Path
    record: dict[str, Any]
    grid: Grid

    @classmethod
    def open(cls, folder: StrPath) -> "SavedRun":
        folder = Path(folder).expanduser()
        try:
            record = json.loads((folder / names.RECORD).read_text("utf-8"))
            version = int(record["format_version"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            cause = f"is not a finished run: its {names.RECORD} is missing or damaged"
            raise RoofdiffError(folder, cause, "Give a folder that `detect` wrote.") from error
        if version > FORMAT_VERSION:
            cause = f"is in run format {version}, from a later roofdiff"
            raise RoofdiffError(folder, cause, "Upgrade roofdiff.")
        return cls(folder, record, Tile.open(str(folder / names.PROBABILITY), [1]).grid)

    @contextmanager
    def layers(self, writing: bool = False) -> Iterator[GeoPackage]:
        try:
            with opened(self.folder / names.LAYERS, self.grid, writing) as package:
                yield package
        except sqlite3.Error as error:
            raise unreadable(self.folder / names.LAYERS, error) from error

    def pair(self, before: StrPath | None = None, after: StrPath | None = None) -> Pair:
        """The imagery as `detect` aligned it: from where it was then, unless told otherwise."""
        scenes = map(self._scene, self.record["inputs"].values(), (before, after))
        earlier, later = on_common_ground(next(scenes), next(scenes), [])
        facts, grid, stored = self.record["grid"], self.grid, self.record["correction"]
        working = grid.resized(facts["model_pixels"][0] / grid.width)
        whole = shapely.box(*grid.window)
        layout = Layout(earlier, later, grid, working, facts["pixel_size_m"], whole, None, ())
        correction = stored and Correction(**stored | {"nodes": np.array(stored["nodes"])})
        return Pair(layout, Offset(**self.record["registration"]), correction)

    def _scene(self, facts: dict[str, Any], source: StrPath | None) -> Scene:
        bands = facts["rgb_bands"] if facts["bands_chosen_by"] == "option" else None
        try:
            return Scene.open(source or facts["location"], bands)
        except RoofdiffError as error:
            if source:
                raise
            cause = f"its imagery cannot be read ({error.args[0]}: {error.args[1]})"
            fix = "Give its place now with --before and --after."
            raise RoofdiffError(self.folder, cause, fix) from error

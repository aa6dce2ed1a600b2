"""A finished run, opened again."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import shapely
from affine import Affine

from roofdiff._support.parallel import usable_cores
from roofdiff._support.types import StrPath
from roofdiff.buildings.register import PlacedRegister
from roofdiff.errors import RoofdiffError
from roofdiff.geo.grid import Grid
from roofdiff.geo.layout import Layout
from roofdiff.imagery.common_grid import COARSEST, on_common_ground
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.scene import Scene, Source
from roofdiff.imagery.tile import Tile
from roofdiff.runs import names
from roofdiff.runs.comparison import Compared
from roofdiff.runs.geopackage import GeoPackage, opened, unreadable
from roofdiff.runs.own_register import reopened
from roofdiff.runs.record import Input, Record


@dataclass(frozen=True)
class SavedRun:
    folder: Path
    record: Record
    grid: Grid

    @classmethod
    def open(cls, folder: StrPath) -> "SavedRun":
        folder = Path(folder).expanduser()
        record, raster = Record.read(folder), Tile.open(str(folder / names.PROBABILITY), [1])
        return cls(folder, record, replace(raster.grid, transform=Affine(*record.grid.transform)))

    @property
    def layout(self) -> Layout:
        grid, facts = self.grid, self.record.grid
        working = grid.resized(facts.model_pixels[0] / grid.width)
        return Layout(grid, working, facts.pixel_size_m, shapely.box(*grid.window))

    @contextmanager
    def layers(self, writing: bool = False) -> Iterator[GeoPackage]:
        try:
            with opened(self.folder / names.LAYERS, self.grid, writing) as package:
                yield package
        except sqlite3.Error as error:
            raise unreadable(self.folder / names.LAYERS, error) from error

    @property
    def register(self) -> PlacedRegister | None:
        facts = self.record.footprints
        return reopened(self.folder, self.grid, facts) if facts else None

    def compared(self, before: Source | None = None, after: Source | None = None) -> Compared:
        """The dates as `detect` aligned them. Give an image's source if it has moved since."""
        record, earlier = self.record, self.record.inputs.before
        later = self._scene(record.inputs.after, after)
        scenes = self._scene(earlier, before) if isinstance(earlier, Input) else later, later
        correction = record.correction.restored() if record.correction else None
        pair = Pair(*on_common_ground(*scenes, []), self.layout, record.registration, correction)
        return Compared(pair, self.register)

    def _scene(self, facts: Input, source: Source | None) -> Scene:
        bands = facts.rgb_bands if facts.bands_chosen_by == "option" else None
        coarsest = COARSEST * self.record.grid.model_pixel_size_m
        try:
            return Scene.open(source or facts.location, bands, coarsest, usable_cores())
        except RoofdiffError as error:
            if source:
                raise
            cause = f"its imagery cannot be read ({error.subject}: {error.cause})"
            fix = "Give its place now with `before` and `after`."
            raise RoofdiffError(self.folder, cause, fix) from error

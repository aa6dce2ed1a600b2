"""A finished run, opened again."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import shapely
from affine import Affine

from roofdiff._support.parallel import usable_cores
from roofdiff._support.types import StrPath, as_paths
from roofdiff.buildings.geopackage import GeoPackage, opened, unreadable
from roofdiff.errors import RoofdiffError
from roofdiff.footprint_layers.layer import FootprintLayer
from roofdiff.geo.grid import Grid
from roofdiff.geo.layout import Layout
from roofdiff.imagery.common_grid import MAX_PIXEL_SIZE_RATIO, on_common_ground
from roofdiff.imagery.discovery import FETCHED
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.scene import Scene, Source
from roofdiff.imagery.single import Imagery
from roofdiff.imagery.tile import Tile
from roofdiff.runs import names
from roofdiff.runs.baseline import Baseline, Comparison, EarlierImage, FootprintsOnly
from roofdiff.runs.flights import Flight
from roofdiff.runs.image_hashes import shows_the_same
from roofdiff.runs.record import FlightFacts, Input, Record
from roofdiff.runs.upgrade import upgrade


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

    @property
    def footprints(self) -> FootprintLayer | None:
        """The run's own copy of its footprint layer."""
        facts, copy = self.record.footprints, self.folder / names.LAYER_COPY
        return FootprintLayer.of_copy(copy, facts.field, facts.location) if facts else None

    @contextmanager
    def layers(self, writing: bool = False) -> Iterator[GeoPackage]:
        """Open buildings.gpkg for one transaction. Call `upgrade` once before writing to it."""
        with self._explained(), opened(self.folder / names.LAYERS, self.grid, writing) as package:
            yield package

    def upgrade(self) -> None:
        """Migrate buildings.gpkg to the current format version, in place."""
        with self._explained():
            upgrade(self.folder / names.LAYERS, self.folder, self.record, self.layout)

    @contextmanager
    def copied_layers(self, path: Path) -> Iterator[GeoPackage]:
        """Copy buildings.gpkg in the current format version, and open the copy for writing."""
        with self.layers() as package:
            package.copy_to(path)
        upgrade(path, self.folder, self.record, self.layout)
        with opened(path, self.grid, writing=True) as copy:
            yield copy

    def comparison(self, before: Source | None = None, after: Source | None = None) -> Comparison:
        """Open the images as `detect` aligned them. Pass an image's source if it has moved."""
        record, earlier, baseline = self.record, self.record.inputs.before, Baseline()
        later = self._scene(record.inputs.after, after)
        if isinstance(earlier, Input):
            first, later = on_common_ground(self._scene(earlier, before), later, [])
            correction = record.correction.restored() if record.correction else None
            imagery: Imagery = Pair(
                later, self.layout, record.registration, correction, earlier=first
            )
            baseline = EarlierImage(before or earlier.location, footprints=self.footprints)
        elif before or not self.footprints:
            cause = "does not apply, because this run has no earlier image"
            raise RoofdiffError("`before`", cause, "Omit it.")
        else:
            imagery, baseline = (
                Imagery(later, self.layout),
                FootprintsOnly(footprints=self.footprints),
            )
        if shows_the_same(imagery, record.image_hashes, self.layout.working) is False:
            given = ", ".join(scene.name for scene in imagery.scenes)
            fix = "Pass the imagery that `detect` compared as `before` and `after`."
            raise RoofdiffError(self.folder, f"was made from imagery other than {given}", fix)
        flights = [flight for facts in record.history if (flight := self._flight(facts, later))]
        return Comparison(baseline, imagery, self.folder / names.LAYERS, record.inputs, flights)

    def _flight(self, facts: FlightFacts, later: Scene) -> Flight | None:
        """Return a further image as `detect` aligned it, or None if it can no longer be read."""
        try:
            scene, _ = on_common_ground(self._scene(facts, None), later, [])
        except RoofdiffError:
            return None
        correction = facts.correction.restored() if facts.correction else None
        return Flight(facts.date, Pair(later, self.layout, facts.offset, correction, earlier=scene))

    def _scene(self, facts: Input, source: Source | None) -> Scene:
        bands = facts.rgb_bands if facts.bands_chosen_by == "option" else None
        coarsest = MAX_PIXEL_SIZE_RATIO * self.record.grid.model_pixel_size_m
        places = map(Path, as_paths(facts.location))
        # What was fetched from a map service lies in the run's folder, which may have moved.
        own = [self.folder / FETCHED / p.name for p in places if p.parent.name == FETCHED]
        try:
            return Scene.open(source or own or facts.location, bands, coarsest, usable_cores())
        except RoofdiffError as error:
            if source:
                raise
            cause = f"its imagery cannot be read ({error.subject}: {error.cause})"
            fix = "Pass its new location as `before` and `after`."
            raise RoofdiffError(self.folder, cause, fix) from error

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise unreadable(self.folder / names.LAYERS, error) from error

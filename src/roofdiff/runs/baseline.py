"""What the later image is compared with: an earlier image, a footprint layer, or nothing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import ClassVar, Protocol

from roofdiff.buildings.polygonisation import Rules, Strip, trace
from roofdiff.errors import NoRoofsError, public
from roofdiff.footprint_layers.coverage import check_coverage, coverage_notes
from roofdiff.footprint_layers.findings import Observations, without_demolitions
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.footprint_layers.layer import FootprintLayer
from roofdiff.footprint_layers.links import with_footprint_outlines
from roofdiff.footprint_layers.picture import FootprintMap
from roofdiff.footprint_layers.placed import PlacedFootprints
from roofdiff.footprint_layers.sites import with_roofs_in_sites
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid
from roofdiff.geo.layout import Layout, PixelSizes
from roofdiff.imagery.pair import Pair, open_pair
from roofdiff.imagery.pixels import Pixels
from roofdiff.imagery.scene import Source
from roofdiff.imagery.single import Imagery, ImageryOptions, open_image
from roofdiff.inference.blocks import Plan
from roofdiff.inference.description import Task
from roofdiff.inference.maps import Percent, all_new
from roofdiff.inference.model import Model
from roofdiff.runs import names
from roofdiff.runs.flights import Flight
from roofdiff.runs.predictions import Predictions
from roofdiff.runs.provenance import crs_name, describe_scene
from roofdiff.runs.record import Inputs, Origin, Record


class Picture(Protocol):
    def read(self, window: PixelBox) -> Pixels: ...


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """Base class of the three baselines. Its defaults are those for a single image."""

    footprints: FootprintLayer | None = None

    task: ClassVar[Task]  # the task that the model must support
    rasters: ClassVar[dict[str, str]] = {"change": names.PROBABILITY, "roofs": names.ROOFS}

    def plan(
        self, image: Source, model: Model, options: ImageryOptions, block: int | None, threads: int
    ) -> Plan:
        """Open the imagery, and return what a worker needs to run the model on it."""
        return Plan.of(
            self.open(image, model.description.pixel_sizes, options, threads), model, block
        )

    def open(
        self, image: Source, sizes: PixelSizes, options: ImageryOptions, threads: int
    ) -> Imagery:
        return open_image(image, sizes, options, threads)

    def with_footprints(self, plan: Plan, footprints: PlacedFootprints) -> tuple[Plan, Plan | None]:
        """Return the plan for the changes, and any second plan that checks the footprints."""
        return replace(plan, layer=footprints), None

    def origin(self, imagery: Imagery, date: str | None) -> Origin | None:
        """Return the baseline's entry for the run's record, or None if it has none."""
        return None

    def changes(
        self,
        maps: Predictions,
        layout: Layout,
        rules: Rules,
        seen: Observations | None,
        threads: int,
    ) -> Iterator[Strip]:
        """Yield the changed buildings, from the maps and any findings on footprints (`seen`)."""
        raise NotImplementedError

    def check_findings(self, inventory: Inventory, layout: Layout, record: Record) -> list[str]:
        """Return notes for the user, or raise RoofdiffError if the findings would mislead."""
        return coverage_notes(inventory, self.footprints, layout) if self.footprints else []

    def pictures(self, imagery: Imagery, layers: Path, grid: Grid) -> tuple[Picture, ...]:
        """Return the baseline and the later image on a grid. `layers` is the run's GeoPackage."""
        return imagery.on(grid)


@dataclass(frozen=True)
class EarlierImage(Baseline):
    source: Source

    task = "change"

    def open(self, image: Source, sizes: PixelSizes, options: ImageryOptions, threads: int) -> Pair:
        return open_pair(self.source, image, sizes, options, threads)

    def with_footprints(self, plan: Plan, footprints: PlacedFootprints) -> tuple[Plan, Plan | None]:
        with suppress(NoRoofsError):  # the findings then come from the change maps
            later = Imagery(plan.imagery.later, plan.imagery.layout)
            return plan, replace(plan.for_task("layer", later), layer=footprints)
        return plan, None

    def origin(self, imagery: Imagery, date: str | None) -> Origin:
        return describe_scene(imagery.scenes[0], date)

    def changes(
        self,
        maps: Predictions,
        layout: Layout,
        rules: Rules,
        seen: Observations | None,
        threads: int,
    ) -> Iterator[Strip]:
        strips = trace(maps.read, layout, rules, threads, maps.when_ready)
        return with_footprint_outlines(strips, seen.footprints, layout) if seen else strips


@dataclass(frozen=True, kw_only=True)
class FootprintsOnly(Baseline):
    footprints: FootprintLayer

    task = "layer"

    def origin(self, imagery: Imagery, date: str | None) -> Origin:
        layer, location = self.footprints.layer, public(self.footprints.path)
        crs = crs_name(layer.info["crs"])
        return Origin(source=public(layer.source), location=location, date=date, crs=crs)

    def changes(
        self,
        maps: Predictions,
        layout: Layout,
        rules: Rules,
        seen: Observations | None,
        threads: int,
    ) -> Iterator[Strip]:
        assert seen

        def read(window: PixelBox) -> Percent:
            return without_demolitions(with_roofs_in_sites(maps.read(window), window, seen, layout))

        return chain(trace(read, layout, rules, threads), [Strip(seen.demolitions, [], 0)])

    def check_findings(self, inventory: Inventory, layout: Layout, record: Record) -> list[str]:
        return check_coverage(inventory, self.footprints, layout, record.registration)

    def pictures(self, imagery: Imagery, layers: Path, grid: Grid) -> tuple[Picture, ...]:
        return FootprintMap(layers, imagery.layout, grid), *imagery.on(grid)


class NoBaseline(Baseline):
    """A single image with nothing to compare: every roof counts as a new building."""

    task = "roofs"
    rasters: ClassVar[dict[str, str]] = {"change": names.ROOFS}

    def changes(
        self,
        maps: Predictions,
        layout: Layout,
        rules: Rules,
        seen: Observations | None,
        threads: int,
    ) -> Iterator[Strip]:
        def read(window: PixelBox) -> Percent:
            return all_new(maps.read(window).change[0])

        return trace(read, layout, rules, threads, maps.when_ready)


@dataclass(frozen=True)
class Comparison:
    """A run's baseline and later image, as pictures."""

    baseline: Baseline
    imagery: Imagery
    layers: Path
    inputs: Inputs
    flights: Sequence[Flight] = ()  # further images

    def strip(self, grid: Grid) -> list[tuple[str, Picture]]:
        """Return every image with its date, oldest first, aligned on any grid of the run's CRS."""
        earlier, later = self.inputs.dates
        *before, after = self.imagery.on(grid)
        images = [(flight.date, flight.date, flight.pair.on(grid)[0]) for flight in self.flights]
        images += [(earlier or "0", earlier or "Before", view) for view in before]
        images.append((later or "9999", later or "After", after))
        return [(title, view) for _, title, view in sorted(images, key=lambda image: image[0])]

    def on(self, grid: Grid) -> tuple[Picture, ...]:
        """Return both, aligned, on any grid of the run's CRS."""
        return self.baseline.pictures(self.imagery, self.layers, grid)

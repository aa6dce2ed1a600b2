"""A run's stored probabilities, from which buildings are traced with no network."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray

from roofdiff._support.parallel import on_threads
from roofdiff._support.reporting import Reporter
from roofdiff._support.workspace import Workspace
from roofdiff.buildings.register import PlacedRegister
from roofdiff.buildings.register_change import against
from roofdiff.buildings.tracing import Reader
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid
from roofdiff.imagery.access import Handles, gdal_settings, read_file
from roofdiff.imagery.pair import Pair
from roofdiff.inference.blocks import Plan
from roofdiff.inference.maps import ROOF_BANDS, Maps, Percent
from roofdiff.inference.preview import joined
from roofdiff.inference.schedule import fill, fingerprint
from roofdiff.inference.store import BlockStore, encode, stacked
from roofdiff.runs.names import OVERVIEW, PROBABILITY, ROOFS

FINGERPRINT_TAG = "ROOFDIFF_FINGERPRINT"
FILES: dict[str, str] = {"change": PROBABILITY, "roofs": ROOFS}
BLOCK = 1024


@dataclass(frozen=True)
class Predictions:
    rasters: dict[str, Path]  # by field of `Maps`
    fingerprint: str = ""  # of the run that made them

    @classmethod
    def of_blocks(
        cls, store: BlockStore, grid: Grid, bands: dict[str, Sequence[str]], fingerprint: str
    ) -> "Predictions":
        """The stored blocks as rasters, with these bands, that say which run made them."""
        rasters, skipped = {}, 0
        for name, titles in bands.items():
            rasters[name] = store.as_raster(grid, name, titles, skipped)
            skipped += len(titles)
            with gdal_settings(), rasterio.open(rasters[name], "r+") as raster:
                raster.scales = [0.01] * raster.count
                raster.update_tags(**{FINGERPRINT_TAG: fingerprint})
        return cls(rasters, fingerprint)

    @classmethod
    def of(
        cls, space: Workspace, plan: Plan, threads: int, scheduler: str | None, reporter: Reporter
    ) -> tuple["Predictions", int]:
        """Run the model, or reuse the folder's run, and stage the overview. Counts the blocks."""
        description, grid, run = plan.model.description, plan.pair.layout.output, fingerprint(plan)
        bands: dict[str, Sequence[str]] = {"change": description.directions}
        if "roofs" in description.outputs:
            bands["roofs"] = ROOF_BANDS
        files = {name: space.folder / FILES[name] for name in bands}
        if description.task == "roofs":  # its one map is the last band of roofs.tif
            bands, files = {"change": ["roof"]}, {"change": space.folder / ROOFS}
        if _made_by(files.values(), run) and (space.folder / OVERVIEW).exists():
            shutil.copyfile(space.folder / OVERVIEW, space.staging / OVERVIEW)
            return cls(files, run), 0
        store = BlockStore(space.scratch / run)
        computed = fill(store, plan, threads, scheduler, reporter)
        (space.staging / OVERVIEW).write_bytes(joined(store.previews(), grid))
        return cls.of_blocks(store, grid, bands, run), computed

    def against(
        self, register: PlacedRegister, pair: Pair, folder: Path, threads: int
    ) -> "Predictions":
        """The maps of change between a register and these roofs of one date."""
        store, layout = BlockStore(folder), pair.layout
        blocks = list(filter(layout.covers, layout.output.window.blocks(BLOCK)))
        with gdal_settings(), self.reader() as read:

            def compared(block: PixelBox) -> bytes:
                percent = against(register, lambda box: read(box).change[-1], pair, block)
                return encode(stacked(percent) if percent else None)

            for block, encoded in zip(blocks, on_threads(compared, blocks, threads), strict=True):
                store.put(block, encoded)
        bands: dict[str, Sequence[str]] = {"change": ("new", "demolished"), "roofs": ROOF_BANDS}
        return Predictions.of_blocks(store, layout.output, bands, self.fingerprint)

    @contextmanager
    def reader(self) -> Iterator[Reader]:
        """A function that reads any window, from any thread."""
        with closing(Handles()) as handles:

            def bands(path: Path, window: PixelBox) -> NDArray[np.uint8]:
                return np.asarray(handles.read(str(path), lambda f: f.read(window=window.ranges)))

            def read(window: PixelBox) -> Percent:
                return Maps(**{name: bands(path, window) for name, path in self.rasters.items()})

            yield read


def _made_by(rasters: Iterable[Path], run: str) -> bool:
    try:
        tags = [read_file(path, lambda file: file.tags()) for path in rasters]
    except RoofdiffError:
        return False
    return all(own.get(FINGERPRINT_TAG) == run for own in tags)

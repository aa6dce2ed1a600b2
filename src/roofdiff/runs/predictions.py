"""A run's stored probability maps, from which buildings are polygonised without the model."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray

from roofdiff._support.reporting import Reporter
from roofdiff._support.workspace import Workspace
from roofdiff.buildings.polygonisation import Reader
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.imagery.access import Handles, gdal_settings, read_file
from roofdiff.inference.blocks import Plan
from roofdiff.inference.maps import ROOF_BANDS, Maps, Percent
from roofdiff.inference.preview import joined
from roofdiff.inference.schedule import fill, fingerprint
from roofdiff.inference.store import BlockStore
from roofdiff.runs.names import OVERVIEW
from roofdiff.runs.record import Settings

FINGERPRINT_TAG = "ROOFDIFF_FINGERPRINT"


@dataclass(frozen=True)
class Predictions:
    rasters: dict[str, Path]  # by field of `Maps`
    names: dict[str, str] = field(default_factory=dict)  # output file names, by the same keys

    @classmethod
    def of(
        cls,
        space: Workspace,
        plan: Plan,
        names: dict[str, str],
        settings: Settings,
        reporter: Reporter,
    ) -> tuple["Predictions", int]:
        """Run the model or reuse the folder's maps, and stage the overview.

        Returns the maps that are listed in `names`, and the number of blocks that were computed.
        """
        description, grid, run = plan.description, plan.imagery.layout.output, fingerprint(plan)
        names = {output: name for output, name in names.items() if output in description.outputs}
        files = {output: space.folder / name for output, name in names.items()}
        if _made_by(files.values(), run) and (space.folder / OVERVIEW).exists():
            shutil.copyfile(space.folder / OVERVIEW, space.staging / OVERVIEW)
            return cls(files, names), 0
        store = BlockStore(space.scratch / run)
        computed = fill(store, plan, settings.threads, settings.scheduler, reporter)
        (space.staging / OVERVIEW).write_bytes(joined(store.previews(), grid))
        change = (
            ["roof"]
            if description.task == "roofs" and plan.layer is None
            else description.directions
        )
        rasters, skipped = {}, 0
        for output, bands in zip(names, (change, ROOF_BANDS), strict=False):
            rasters[output] = store.as_raster(grid, output, bands, skipped)
            skipped += len(bands)
            with gdal_settings(), rasterio.open(rasters[output], "r+") as raster:
                raster.scales = [0.01] * raster.count
                raster.update_tags(**{FINGERPRINT_TAG: run})
        return cls(rasters, names), computed

    @property
    def files(self) -> dict[str, Path]:
        """The rasters, keyed by output file name."""
        return {name: self.rasters[output] for output, name in self.names.items()}

    @contextmanager
    def reader(self) -> Iterator[Reader]:
        """Yield a thread-safe function that reads any window of the maps."""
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

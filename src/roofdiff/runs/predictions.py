"""A run's stored probabilities, from which buildings are traced with no network."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray

from roofdiff.buildings.tracing import Reader
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid
from roofdiff.imagery.access import Handles, gdal_settings, read_file
from roofdiff.inference.description import Description
from roofdiff.inference.maps import ROOF_BANDS, Maps, Percent
from roofdiff.inference.store import BlockStore
from roofdiff.runs.names import PROBABILITY, ROOFS

FINGERPRINT_TAG = "ROOFDIFF_FINGERPRINT"
FILES: dict[str, str] = {"change": PROBABILITY, "roofs": ROOFS}


@dataclass(frozen=True)
class Predictions:
    rasters: dict[str, Path]  # by field of `Maps`

    @classmethod
    def of_blocks(
        cls, store: BlockStore, grid: Grid, model: Description, fingerprint: str
    ) -> "Predictions":
        """The stored blocks as rasters that say which run made them."""
        rasters = {"change": store.as_raster(grid, "change", model.directions)}
        if "roofs" in model.outputs:
            rasters["roofs"] = store.as_raster(grid, "roofs", ROOF_BANDS, len(model.directions))
        for path in rasters.values():
            with gdal_settings(), rasterio.open(path, "r+") as raster:
                raster.scales = [0.01] * raster.count
                raster.update_tags(**{FINGERPRINT_TAG: fingerprint})
        return cls(rasters)

    @classmethod
    def reusable(cls, folder: Path, model: Description, fingerprint: str) -> "Predictions | None":
        """The rasters of a finished run in the folder, if it had this fingerprint."""
        rasters: dict[str, Path]
        rasters = {name: folder / file for name, file in FILES.items() if name in model.outputs}
        try:
            tags = [read_file(path, lambda file: file.tags()) for path in rasters.values()]
        except RoofdiffError:
            return None
        return cls(rasters) if all(t.get(FINGERPRINT_TAG) == fingerprint for t in tags) else None

    @contextmanager
    def reader(self) -> Iterator[Reader]:
        """A function that reads any window, from any thread."""
        with closing(Handles()) as handles:

            def bands(path: Path, window: PixelBox) -> NDArray[np.uint8]:
                return np.asarray(handles.read(str(path), lambda f: f.read(window=window.ranges)))

            def read(window: PixelBox) -> Percent:
                return Maps(**{name: bands(path, window) for name, path in self.rasters.items()})

            yield read

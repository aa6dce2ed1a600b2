"""One image file: where it lies and how to read it."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from affine import Affine
from pyproj import CRS
from pyproj.exceptions import CRSError
from rasterio.io import DatasetReader

from roofdiff.errors import RoofdiffError
from roofdiff.geo.grid import Grid, parsed
from roofdiff.imagery import discovery
from roofdiff.imagery.access import read_file
from roofdiff.imagery.bands import Bands

MAX_SIDE = 2_000_000


@dataclass(frozen=True)
class Tile:
    location: str
    grid: Grid
    bands: Bands
    overviews: tuple[int, ...]
    version: str

    @classmethod
    def open(cls, location: str, bands: Sequence[int] | None = None) -> "Tile":
        def describe(dataset: DatasetReader) -> Tile:
            _check(dataset)
            grid = Grid(dataset.width, dataset.height, dataset.transform, _crs(dataset))
            roles = Bands.of(dataset, bands)
            # A file that was cut short lacks its last pixel: say so now, not hours into a run.
            corner = (grid.height - 1, grid.height), (grid.width - 1, grid.width)
            dataset.read(max(roles.rgb), window=corner)
            version = hashlib.sha256(repr(discovery.version(dataset)).encode()).hexdigest()
            overviews = () if roles.palette else tuple(dataset.overviews(roles.rgb[0]))
            return cls(location, grid, roles, overviews, version)

        return read_file(location, describe)

    @property
    def is_placed(self) -> bool:
        """Whether the file has coordinates, in a known CRS or not."""
        return self.grid.transform != Affine.identity()


def _check(dataset: DatasetReader) -> None:
    name = discovery.public(dataset.name)
    if max(dataset.shape) > MAX_SIDE:
        size = f"{dataset.width:,} × {dataset.height:,} pixels"
        cause = f"claims {size}, past the limit of {MAX_SIDE:,} a side"
        raise RoofdiffError(name, cause, "Check the file, or give its tiles instead.")
    if not dataset.count or dataset.dtypes[0].startswith("complex"):
        cause = "holds no band of plain pixel values"
        raise RoofdiffError(name, cause, "Export an RGB image from it with gdal_translate.")
    if dataset.transform.is_identity and (dataset.gcps[0] or dataset.rpcs):
        cause = "is not rectified: it has ground control points or RPCs, and no pixel grid"
        raise RoofdiffError(name, cause, "Rectify it first, with gdalwarp.")
    if dataset.transform.is_degenerate or not all(map(math.isfinite, dataset.transform)):
        cause = "has a georeference with no usable pixel size"
        raise RoofdiffError(name, cause, "Correct it with gdal_edit.")


def _crs(dataset: DatasetReader) -> str | None:
    """A CRS counts only with coordinates, and only if it places them on Earth."""
    if dataset.transform.is_identity:
        return None
    sidecar = Path(dataset.name).with_suffix(".prj")  # GDAL reads world files, but not these
    if dataset.crs:
        wkt: str = dataset.crs.to_wkt()
    elif not discovery.is_url(dataset.name) and sidecar.is_file():
        try:
            wkt = CRS(sidecar.read_text("utf-8-sig", errors="replace")).to_wkt()
        except CRSError as error:
            raise RoofdiffError(sidecar, "not a CRS", "Replace or remove it.") from error
    else:
        return None
    return wkt if parsed(wkt).is_projected or parsed(wkt).is_geographic else None

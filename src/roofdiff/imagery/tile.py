"""One image file: its georeference, and how to read it."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from affine import Affine
from numpy.typing import NDArray
from pyproj import CRS
from pyproj.exceptions import CRSError
from rasterio.enums import Compression, MaskFlags
from rasterio.io import DatasetReader

from roofdiff.errors import FormatError, RoofdiffError, public
from roofdiff.geo.grid import Grid, parsed
from roofdiff.geo.locations import BANDS, LAYER, is_virtual, short_name
from roofdiff.imagery import discovery
from roofdiff.imagery.access import Handles, read_file
from roofdiff.imagery.bands import Bands
from roofdiff.imagery.stretch import Stretch

MAX_SIDE_PX = 2_000_000


@dataclass(frozen=True)
class Tile:
    location: str
    grid: Grid
    bands: Bands
    overviews: tuple[int, ...]
    version: str
    unit: float = 1  # metres per coordinate unit, if it has a local engineering CRS
    sidecars: tuple[str, ...] = ()  # such as its overviews and its mask
    sources: tuple[str, ...] = ()  # the files that it refers to, if it is a VRT
    max_reduction: int = 1  # the factor by which it can be decoded smaller, with no overview
    stretch: Stretch | None = None  # for data that is not 8-bit; set by `Scene.open`

    @classmethod
    def open(cls, location: str, bands: Sequence[int] | None = None) -> "Tile":
        """Open a file. `bands` overrides any "|bands=" after its name."""
        location, _, stated = location.partition(BANDS)

        def describe(dataset: DatasetReader) -> Tile:
            _check(dataset)
            grid = Grid(dataset.width, dataset.height, dataset.transform, _crs(dataset))
            roles = Bands.of(dataset, bands, stated)
            if not grid.transform.is_identity:  # others may be a thousand drone photographs
                read_last_pixel(dataset)
            version = hashlib.sha256(repr(discovery.version(dataset)).encode()).hexdigest()
            overviews = () if roles.palette else tuple(dataset.overviews(roles.rgb[0]))
            files: dict[str, Any] = {
                "sources" if dataset.driver == "VRT" else "sidecars": tuple(dataset.files[1:])
            }
            unit, reduction = _site_unit(dataset), 1 if overviews else _jpeg_reduction(dataset)
            return cls(
                location, grid, roles, overviews, version, unit, max_reduction=reduction, **files
            )

        tile = read_file(location, describe)
        if tile.bands.has_mask and tile.overviews:
            flags = Handles(kept=0).read(location, lambda file: file.mask_flag_enums[0], overview=0)
            if MaskFlags.per_dataset not in flags:  # the overviews would show what the mask hides
                return replace(tile, overviews=())
        return tile

    def sample(self, per_side: int) -> NDArray[Any]:
        """Return valid pixels, one per row, from up to `per_side` × `per_side` small windows."""
        return read_file(self.location, lambda file: self.bands.sample(file, per_side))

    @property
    def is_placed(self) -> bool:
        """Whether the file has coordinates, in a known CRS or not."""
        return self.grid.transform != Affine.identity()


def read_last_pixel(dataset: DatasetReader) -> None:
    """Make a truncated file fail now, and not hours into a run."""
    height, width = dataset.shape
    dataset.read(dataset.count, window=((height - 1, height), (width - 1, width)))


def _check(dataset: DatasetReader) -> None:
    name = public(dataset.name)
    if max(dataset.shape) > MAX_SIDE_PX:
        size = f"{dataset.width:,} × {dataset.height:,} pixels"
        cause = f"claims {size}, over the limit of {MAX_SIDE_PX:,} pixels per side"
        raise RoofdiffError(name, cause, "Check the file, or pass its tiles instead.")
    if not dataset.count and dataset.driver == "GPKG":
        tables = [subdataset.rpartition(":")[2] for subdataset in dataset.subdatasets]
        fix = f'Choose one, as in "{short_name(name)}{LAYER}{tables[0]}".'
        raise RoofdiffError(name, f"holds several images: {', '.join(tables)}", fix)
    if not dataset.count or dataset.dtypes[0].startswith("complex"):
        cause = "holds no band of real-valued pixels"
        raise FormatError(name, cause, "Export an RGB image from it with gdal_translate.")
    if dataset.transform.is_identity and (dataset.gcps[0] or dataset.rpcs):
        cause = "is not rectified: it has ground control points or RPCs, and no pixel grid"
        raise RoofdiffError(name, cause, "Rectify it first, with gdalwarp.")
    if dataset.transform.is_degenerate or not all(map(math.isfinite, dataset.transform)):
        cause = "has a georeference with no usable pixel size"
        raise RoofdiffError(name, cause, "Correct it with gdal_edit.")


def _jpeg_reduction(dataset: DatasetReader) -> int:
    """GDAL decodes JPEG in TIFF at up to an eighth of its size, if that leaves 128 pixels."""
    if dataset.driver != "GTiff" or dataset.compression != Compression.jpeg:
        return 1
    factors = (f for f in (8, 4, 2) if max(dataset.shape) >= 128 * f)
    return math.gcd(next(factors, 1), *dataset.shape)  # an inexact factor would shift the pixels


def _site_unit(dataset: DatasetReader) -> float:
    crs = parsed(dataset.crs.to_wkt()) if dataset.crs else None
    return float(crs.axis_info[0].unit_conversion_factor) if crs and crs.is_engineering else 1


def _crs(dataset: DatasetReader) -> str | None:
    """Return the CRS as WKT; None without a geotransform and a projected or geographic CRS."""
    if dataset.transform.is_identity:
        return None
    sidecar = Path(dataset.name).with_suffix(".prj")  # GDAL reads world files, but not .prj
    if dataset.crs:
        wkt: str = dataset.crs.to_wkt()
    elif not is_virtual(dataset.name) and sidecar.is_file():
        try:
            wkt = CRS(sidecar.read_text("utf-8-sig", errors="replace")).to_wkt()
        except CRSError as error:
            raise RoofdiffError(sidecar, "not a CRS", "Replace or remove it.") from error
    else:
        return None
    return wkt if parsed(wkt).is_projected or parsed(wkt).is_geographic else None

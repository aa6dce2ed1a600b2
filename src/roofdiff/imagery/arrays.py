"""Converting in-memory arrays and open datasets to files that GDAL can read."""

from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.io import DatasetReader, DatasetWriter
from rasterio.vrt import WarpedVRT

from roofdiff.errors import RoofdiffError
from roofdiff.imagery.access import allow_missing_georeference

MAX_BANDS = 16
AXIS_NAMES = ("x", "y"), ("lon", "lat"), ("longitude", "latitude")


def as_file(image: Any, path: Path, keyword: str) -> str | Path:
    """Return the image's own file if it can be reopened; otherwise write and return `path`.

    `image` is a rasterio dataset, or a NumPy or xarray array. Errors name it as `keyword`.
    """
    allow_missing_georeference()
    if isinstance(image, DatasetReader) and not (image.name.startswith("/vsi") or image.options):
        return str(image.name)
    if isinstance(image, DatasetReader | DatasetWriter | WarpedVRT):
        rasterio.shutil.copy(image, path, driver="GTiff", tiled=True, bigtiff="if_safer")
        return path
    place, names = dict[str, Any](), list[str]()
    if hasattr(image, "dims"):
        image, place, names = _from_xarray(image, keyword)
    elif not hasattr(image, "__array_interface__") and not hasattr(image, "__array__"):
        fix = "Give a path, a URL, a STAC item, a rasterio dataset, an array, or a list of them."
        raise RoofdiffError(f"`{keyword}`", f"cannot be a {type(image).__name__}", fix)
    bands = _bands_first(np.asanyarray(image), keyword)
    count, height, width = bands.shape
    # Without these options, GDAL tags any four 8-bit bands as red, green, blue and alpha.
    layout = {"photometric": "minisblack", "alpha": "unspecified", "bigtiff": "if_safer"}
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=bands.dtype, **layout, **place
    ) as file:
        file.write(np.ma.getdata(bands))
        file.descriptions = names or file.descriptions
        if np.ma.is_masked(bands):
            file.write_mask(~np.ma.getmaskarray(bands).all(axis=0))
    return path


def _bands_first(array: Any, keyword: str) -> Any:
    if array.ndim not in (2, 3) or array.dtype.kind not in "iuf" or not array.size:
        cause = f"is an array of {array.dtype}, of shape {array.shape}"
        raise RoofdiffError(f"`{keyword}`", cause, "Give numbers: rows and columns, and any bands.")
    array = array[None] if array.ndim == 2 else array
    array = np.moveaxis(array, -1, 0) if array.shape[2] < array.shape[0] else array
    if len(array) > MAX_BANDS:
        cause = f"has no axis of bands, first or last: its shape is {array.shape}"
        raise RoofdiffError(f"`{keyword}`", cause, f"Give at most {MAX_BANDS} bands.")
    if array.dtype.kind in "iu" and 0 <= array.min() <= array.max() <= 255:
        return array.astype(np.uint8, copy=False)  # probably 8-bit data that NumPy widened
    return (
        array.astype(np.float32)
        if array.dtype.itemsize in (2, 8) and array.dtype != np.uint16
        else array
    )


def _from_xarray(array: Any, keyword: str) -> tuple[Any, dict[str, Any], list[str]]:
    """Return the values, the georeference (from rioxarray or odc-geo) and any band names."""
    attributes = dict(array.attrs)
    array = (array.to_array("band") if hasattr(array, "data_vars") else array).squeeze()
    x, y = next((axes for axes in AXIS_NAMES if set(axes) <= set(array.dims)), (None, None))
    if x is None or x not in array.coords:
        return array.to_numpy(), {}, []
    array = array.transpose(..., y, x)
    steps = [np.diff(array[axis].to_numpy()) for axis in (x, y)]
    if not all(np.allclose(step, step.mean(), rtol=0.01) for step in steps):
        raise RoofdiffError(f"`{keyword}`", "has unevenly spaced coordinates", "Resample it first.")
    first = Affine.translation(float(array[x][0]), float(array[y][0]))
    transform = first @ Affine.scale(*(s.mean() for s in steps)) @ Affine.translation(-0.5, -0.5)
    for coordinate in array.coords.values():
        attributes = coordinate.attrs | attributes
    crs = attributes.get("crs_wkt") or attributes.get("crs") or ("EPSG:4326" if x != "x" else None)
    nodata = attributes.get("_FillValue", attributes.get("nodata"))
    labels = array[array.dims[0]].to_numpy() if array.ndim == 3 else np.zeros(0)
    names = list(map(str, labels)) if labels.dtype.kind in "OU" else []
    return array.to_numpy(), {"transform": transform, "crs": crs, "nodata": nodata}, names

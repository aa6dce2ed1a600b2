"""Converting in-memory arrays and open datasets to files that GDAL can read."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from numpy.typing import NDArray
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader, DatasetWriter
from rasterio.vrt import WarpedVRT

from roofdiff.errors import RoofdiffError, needs_extra
from roofdiff.geo.grid import LONGITUDE_LATITUDE
from roofdiff.imagery.access import allow_missing_georeference

MAX_BANDS = 16
TIME_NAMES = "time", "date", "year", "t"  # axes of time, even if they hold numbers or text
AXIS_NAMES = ("x", "y"), ("lon", "lat"), ("longitude", "latitude")


def by_date(image: Any, keyword: str) -> list[tuple[Any, str | None]]:
    """Return an xarray cube's image at each time with its ISO day, or else just the image."""
    coordinates, dims = getattr(image, "coords", {}), getattr(image, "dims", ())
    timed = [*TIME_NAMES, *(name for name in coordinates if coordinates[name].dtype.kind == "M")]
    axis = next((name for name in dims if name in timed), "time")
    if axis not in (*dims, *coordinates):
        return [(image, None)]
    cube = image if axis in dims else image.expand_dims(axis)
    days = (re.match(r"\d{4}(-\d\d){0,2}", str(time)) for time in cube[axis].to_numpy())
    dated = [(cube.isel({axis: index}), day and day[0]) for index, day in enumerate(days)]
    if len(dated) > 1 and not all(day for _, day in dated):
        fix = f"Select one, with .isel({axis}=0)."
        raise RoofdiffError(f"`{keyword}`", "has several acquisition times", fix)
    return dated


def as_file(image: Any, path: Path, keyword: str) -> str | Path:
    """Return the image's own file if it can be reopened; otherwise write and return `path`.

    `image` is a rasterio dataset, a Pillow image, or a NumPy or xarray array. Errors name it as
    `keyword`.
    """
    from PIL import Image, ImageOps  # commands never need it, and start sooner without

    allow_missing_georeference()
    if isinstance(image, DatasetReader) and not (image.name.startswith("/vsi") or image.options):
        return str(image.name)
    if isinstance(image, DatasetReader | DatasetWriter | WarpedVRT):
        rasterio.shutil.copy(image, path, driver="GTiff", tiled=True, bigtiff="if_safer")
        return path
    profile, names = dict[str, Any](), list[str]()
    if hasattr(image, "dims"):
        image, profile, names = _from_xarray(image, keyword)
    elif isinstance(image, Image.Image):  # its array would hold palette indexes, inks and the like
        upright = ImageOps.exif_transpose(image)
        image = upright if image.mode[0] in "IF" else upright.convert("RGBA")
    elif not hasattr(image, "__array_interface__") and not hasattr(image, "__array__"):
        fix = "Pass a path, a URL, a STAC item, a rasterio dataset, an array, or a list of them."
        raise RoofdiffError(f"`{keyword}`", f"cannot be a {type(image).__name__}", fix)
    bands = _bands_first(np.ma.asanyarray(image), keyword)
    count, height, width = bands.shape
    values = _narrowed(bands)
    # Without these options, GDAL tags any four 8-bit bands as red, green, blue and alpha.
    profile |= {"photometric": "minisblack", "alpha": "unspecified", "bigtiff": "if_safer"}
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=values.dtype, **profile
    ) as file:
        if count in (2, 4) and not names and values[-1].any():
            # As in a file, the tag counts only if the band's values are those of a mask.
            file.colorinterp = *file.colorinterp[:-1], ColorInterp.alpha
        file.write(values)
        file.descriptions = names or file.descriptions
        if np.ma.is_masked(bands):
            file.write_mask(~np.ma.getmaskarray(bands).all(axis=0))
    return path


def _bands_first(array: Any, keyword: str) -> Any:
    if array.ndim not in (2, 3) or array.dtype.kind not in "iuf" or not array.size:
        cause = f"is an array of {array.dtype}, of shape {array.shape}"
        raise RoofdiffError(
            f"`{keyword}`", cause, "Pass a numeric array with rows, columns and optional bands."
        )
    array = array[None] if array.ndim == 2 else array
    array = np.moveaxis(array, -1, 0) if array.shape[2] < array.shape[0] else array
    if len(array) > MAX_BANDS:
        cause = f"has no band axis in the first or last position: its shape is {array.shape}"
        raise RoofdiffError(f"`{keyword}`", cause, f"Pass at most {MAX_BANDS} bands.")
    return np.ma.masked_invalid(array) if array.dtype.kind == "f" else array


def _narrowed(bands: Any) -> NDArray[Any]:
    """Return the values in a type that GDAL stores. 8-bit data that was widened is 8-bit again."""
    values: NDArray[Any] = bands.filled(0)
    if (
        values.min() >= 0
        and values.max() <= 255
        and np.array_equal(values, values.astype(np.uint8))
    ):
        return values.astype(np.uint8, copy=False)
    return values if values.dtype == np.uint16 else values.astype(np.float32, copy=False)


def _from_xarray(array: Any, keyword: str) -> tuple[Any, dict[str, Any], list[str]]:
    """Return the masked values, the georeference and any band names."""
    with needs_extra("xarray", f"`{keyword}`: an xarray image"):
        import rioxarray  # noqa: F401  (adds the accessor `rio`)
    x, y = next((axes for axes in AXIS_NAMES if set(axes) <= set(array.dims)), (None, None))
    variables, crs = [array], array.rio.crs
    if hasattr(array, "data_vars"):
        variables = [variable for variable in array.data_vars.values() if variable.ndim >= 2]
        stored = (variable.attrs.get("crs_wkt") for variable in array.data_vars.values())
        crs = crs or next(filter(None, stored), None)
    variables = [one.squeeze().transpose(..., *filter(None, (y, x))) for one in variables]
    if not variables or max(one.ndim for one in variables) > 3 - (len(variables) > 1):
        cause = f"is not one image: its dimensions are {', '.join(map(str, array.dims))}"
        raise RoofdiffError(f"`{keyword}`", cause, "Select one image: rows, columns and bands.")
    first, planes = variables[0], list(map(_masked, variables))
    if variables[1:]:
        values, names = np.ma.stack(planes), [str(one.name) for one in variables]
    else:
        values, names = planes[0], _band_names(first)
    profile = {"nodata": _fill_value(first)} if _clips_to_nodata(first) else {}
    if x is None or x not in array.coords:
        return values, profile, names
    steps = [np.diff(array[axis].to_numpy()) for axis in (x, y)]
    if not all(np.allclose(step, step.mean(), rtol=0.01) for step in steps):
        raise RoofdiffError(f"`{keyword}`", "has unevenly spaced coordinates", "Resample it first.")
    profile["transform"] = first.rio.set_spatial_dims(x, y).rio.transform(recalc=True)
    return values, profile | {"crs": crs or (LONGITUDE_LATITUDE if x != "x" else None)}, names


def _band_names(array: Any) -> list[str]:
    """Return the names along the band axis, from any coordinate of text or from `long_name`."""
    count = min(array.shape) if array.ndim == 3 else 0
    texts = [
        c.to_numpy() for c in array.coords.values() if c.dtype.kind in "OUT" and c.size == count
    ]
    listed = [list(map(str, np.ravel(one))) for one in (*texts, array.attrs.get("long_name", ()))]
    named = [names for names in listed if len(names) == count]
    return max(named, key=lambda names: "red" in " ".join(names).lower(), default=[])


def _fill_value(array: Any) -> Any:
    return array.rio.nodata if array.rio.encoded_nodata is None else array.rio.encoded_nodata


def _clips_to_nodata(array: Any) -> bool:
    """Return whether nodata is black or white, which shadows and bright roofs also reach."""
    return np.dtype(array.encoding.get("dtype", array.dtype)) == np.uint8 and _fill_value(
        array
    ) in (0, 255)


def _masked(array: Any) -> Any:
    """Return a variable's values with its nodata masked, unless that becomes the file's tag."""
    fill = _fill_value(array)
    if _clips_to_nodata(array):
        return array.fillna(fill).to_numpy()
    return np.ma.masked_array(
        values := array.to_numpy(), values == fill if fill is not None else False
    )

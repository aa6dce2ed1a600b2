"""A user's polygon layer, in a grid's pixels."""

import os
from typing import Any

import numpy as np
import pyogrio.raw
import shapely
from numpy.typing import NDArray
from pyogrio.errors import DataLayerError, DataSourceError

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.geo.grid import Grid

Shapes = NDArray[Any]

LAYER_FIX = "Give a GeoPackage, Shapefile or GeoJSON file of polygons."


def polygons_in(path: StrPath, grid: Grid, **query: Any) -> tuple[Shapes, list[NDArray[Any]]]:
    """The polygons that a query of pyogrio's finds, and their columns."""
    try:
        meta, _, geometry, columns = pyogrio.raw.read(os.fspath(path), force_2d=True, **query)
    except (DataSourceError, DataLayerError) as error:
        raise RoofdiffError(path, f"cannot be read as a layer ({error})", LAYER_FIX) from error
    shapes = _valid(shapely.from_wkb([] if geometry is None else geometry, on_invalid="fix"))
    kept = shapely.area(shapes) > 0
    if not kept.any():
        return shapes[kept], [column[kept] for column in columns]
    if grid.crs and not meta["crs"]:
        raise RoofdiffError(path, "has no CRS", "Assign its CRS in a GIS, or add its .prj file.")
    shapes = shapes[kept]
    # Long straight edges bend in another projection.
    extent = shapely.box(*shapely.total_bounds(shapes))
    shapes = shapely.segmentize(shapes, extent.length / 1000)
    with np.errstate(invalid="ignore"):
        shapes = shapely.transform(shapes, lambda points: grid.to_pixels(points, meta["crs"]))
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise RoofdiffError(path, "has coordinates that do not fit its CRS", "Correct its CRS.")
    return _valid(shapes), [column[kept] for column in columns]


def read_polygons(path: StrPath, grid: Grid) -> Shapes:
    """The polygons of a file's first layer, in the grid's pixels."""
    shapes, _ = polygons_in(path, grid, layer=0, columns=[])
    if not len(shapes):
        raise RoofdiffError(path, "holds no polygon", "Give a layer of polygons.")
    return shapes


def read_area(path: StrPath, grid: Grid) -> shapely.Geometry:
    return shapely.union_all(read_polygons(path, grid))


def _valid(shapes: Shapes) -> Shapes:
    return np.asarray(shapely.make_valid(shapes, method="structure", keep_collapsed=False))

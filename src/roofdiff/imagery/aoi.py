"""The area of interest: a polygon layer that limits the work."""

import os

import numpy as np
import pyogrio.raw
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from roofdiff.errors import RoofdiffError
from roofdiff.imagery.grid import Grid
from roofdiff.imagery.scene import Source


def read_aoi(path: Source, grid: Grid) -> shapely.Geometry:
    """The polygons of a file's first layer, as one shape in the grid's pixels."""
    try:
        meta, _, geometry, _ = pyogrio.raw.read(os.fspath(path), layer=0, columns=[], force_2d=True)
    except (DataSourceError, DataLayerError) as error:
        fix = "Give a GeoPackage, Shapefile or GeoJSON file of polygons."
        raise RoofdiffError(path, f"cannot be read as a layer ({error})", fix) from error
    shapes = shapely.from_wkb([] if geometry is None else geometry)
    shapes = shapes[shapely.area(shapes) > 0]
    if not len(shapes):
        raise RoofdiffError(path, "holds no polygon", "Give a layer of polygons.")
    if grid.crs and not meta["crs"]:
        raise RoofdiffError(path, "has no CRS", "Assign its CRS in a GIS, or add its .prj file.")
    area = shapely.union_all(shapely.make_valid(shapes, method="structure", keep_collapsed=False))
    # Straight edges bend in another projection.
    area = area.segmentize(area.length / 1000)
    with np.errstate(invalid="ignore"):
        area = shapely.transform(area, lambda points: grid.to_pixels(points, meta["crs"]))
    if not np.isfinite(shapely.get_coordinates(area)).all():
        raise RoofdiffError(path, "has coordinates that do not fit its CRS", "Correct its CRS.")
    return shapely.make_valid(area, method="structure", keep_collapsed=False)

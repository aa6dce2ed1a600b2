"""A polygon layer that GDAL reads, and operations on arrays of polygons."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyogrio.raw
import shapely
from numpy.typing import NDArray
from pyogrio.errors import DataLayerError, DataSourceError, GeometryError

from roofdiff.errors import FormatError, RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid, Points, parsed
from roofdiff.geo.locations import short_name
from roofdiff.geo.wkb import from_wkb

Shapes = NDArray[Any]

SAMPLED_FEATURES = 1000  # features read to infer a layer's properties
MIN_SAMPLED_SHARE = 1e-3  # an area that fills less of its window gets fewer random pixels


class Features(NamedTuple):
    shapes: Shapes
    numbers: NDArray[np.int64]  # the features' own ids
    columns: list[NDArray[Any]]


@dataclass(frozen=True)
class Layer:
    source: str  # the file that the user gave
    location: str  # what GDAL opens: `source`, a member of it, or a temporary conversion
    name: str
    crs: str | None = None  # replaces the file's own
    options: tuple[tuple[str, str], ...] = ()  # GDAL's open options

    @cached_property
    def info(self) -> dict[str, Any]:
        options = dict(self.options)
        with explained(self.source):
            info: dict[str, Any] = pyogrio.read_info(self.location, layer=self.name, **options)
            # A Shapefile that states no encoding is read as UTF-8, as QGIS writes them.
            if info["driver"] == "ESRI Shapefile" and info["encoding"] != "UTF-8":
                options["encoding"] = "UTF-8"
                info = pyogrio.read_info(self.location, layer=self.name, **options)
        if info["driver"] == "GeoJSON":
            options["DATE_AS_STRING"] = "YES"  # or an ID such as 1204-05-06 would become a date
        return info | {"options": options, "crs": self.crs or info["crs"]}

    def read(self, **query: Any) -> Features:
        """Return the features that match a pyogrio query. An unreadable geometry is None."""
        wkb, numbers, columns = self.read_wkb(**query)
        return Features(parsed_shapes(wkb), numbers, columns)

    def read_wkb(self, **query: Any) -> Features:
        """Like `read`, but return the geometries as WKB. GDAL approximates arcs by segments."""
        defaults = {"force_2d": True} | ({} if "sql" in query else {"layer": self.name})
        with explained(self.source):
            _, numbers, wkb, columns = pyogrio.raw.read(
                self.location, return_fids=True, **self.info["options"] | defaults | query
            )
        return Features(wkb, numbers, columns)

    @property
    def key(self) -> str:
        """The name under which GDAL streams the feature IDs."""
        return str(self.info["fid_column"] or "OGC_FID")

    def has_field(self, name: str) -> bool:
        return name.lower() in map(str.lower, self.info["fields"])

    def seen_from(self, grid: Grid) -> Grid:
        """Return the grid, with y negated if it has no CRS and this layer uses negative y."""
        if grid.crs and not self.info["crs"]:
            fix = (
                "Add its .prj file, or state the CRS, "
                f'as in "{short_name(self.source)}|crs=EPSG:2277".'
            )
            raise RoofdiffError(self.source, "has no CRS", fix)
        return grid.for_gis() if not grid.crs and self._lies_below_zero else grid

    @cached_property
    def _lies_below_zero(self) -> bool:
        _, south, _, north = shapely.total_bounds(
            self.read(columns=[], max_features=SAMPLED_FEATURES).shapes
        )
        return bool(south + north < 0)

    def in_pixels(self, shapes: Shapes, grid: Grid) -> Shapes:
        if not len(shapes):
            return shapes
        grid, crs = self.seen_from(grid), self.info["crs"]
        if crs and grid.crs:  # long straight edges bend in another projection
            step = shapely.box(*shapely.total_bounds(shapes)).length / 1000
            shapes = shapely.segmentize(
                shapes, max(step, 0.005 if parsed(crs).is_geographic else 500)
            )
        with np.errstate(invalid="ignore"):
            shapes = shapely.transform(shapes, lambda points: grid.to_pixels(points, crs))
        if not np.isfinite(shapely.get_coordinates(shapes)).all():
            cause = "has coordinates that do not fit its CRS"
            raise RoofdiffError(self.source, cause, "Correct its CRS.")
        return valid(shapes)


def valid(shapes: Shapes) -> Shapes:
    return np.asarray(shapely.make_valid(shapes, method="structure", keep_collapsed=False))


def parsed_shapes(wkb: NDArray[Any]) -> Shapes:
    return valid(from_wkb(wkb))


def largest_polygons(shapes: Shapes) -> Shapes:
    """Return the largest polygon of each shape."""
    shapes = shapes.copy()
    for index in np.flatnonzero(shapely.get_type_id(shapes) > shapely.GeometryType.POLYGON):
        shapes[index] = max(shapely.get_parts(shapes[index]), key=shapely.area, default=None)
    return shapes


def centres(shapes: Shapes) -> Points:
    """Return the centre of each shape's bounding box."""
    return np.asarray(shapely.bounds(shapes).reshape(-1, 2, 2).mean(axis=1))


def moved(shapes: Shapes, shifts: Points) -> Shapes:
    """Return the shapes, each translated by its own shift."""
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    return np.asarray(shapely.set_coordinates(shapes.copy(), points + shifts[owners]))


def random_pixels(area: shapely.Geometry, window: PixelBox, count: int) -> list[list[int]]:
    """Return x and y of up to `count` pixels of a window that lie in an area. They never vary."""
    share = (area & shapely.box(*window)).area / window.area
    tries = round(2 * count / max(share, MIN_SAMPLED_SHARE))
    points = np.random.default_rng(0).uniform(window[:2], window[2:], (tries, 2))
    shapely.prepare(area)
    return list(points[shapely.intersects_xy(area, *points.T)][:count].astype(int).tolist())


def without_slivers(shape: shapely.Geometry, radius: float) -> shapely.Geometry:
    """Return a shape without the parts that are narrower than twice the radius."""
    return shape.buffer(-radius, join_style="mitre").buffer(radius, join_style="mitre") & shape


@contextmanager
def explained(path: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        fix = "Save it as UTF-8, or add a .cpg file that names the Shapefile's encoding."
        raise RoofdiffError(path, "holds text that is not UTF-8", fix) from error
    except GeometryError as error:
        cause = "declares a geometry type that roofdiff cannot read, such as 3D solids"
        raise RoofdiffError(path, cause, "Convert it with ogr2ogr -nlt MULTIPOLYGON.") from error
    except (DataSourceError, DataLayerError) as error:
        detail = str(error).partition("; It might help")[0]  # advice on pyogrio's drivers
        unknown = "not recognized as" in detail or "No such file" in detail
        fix = "Pass a file of polygons that QGIS opens, or convert it to a GeoPackage with ogr2ogr."
        kind = FormatError if unknown else RoofdiffError
        raise kind(path, f"cannot be read as a layer ({detail})", fix) from None

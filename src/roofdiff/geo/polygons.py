"""A user's polygon layer: finding it in its file, and reading it in a grid's pixels."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyogrio.raw
import shapely
from numpy.typing import NDArray
from pyogrio.errors import DataLayerError, DataSourceError

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.geo.grid import Grid, Points, parsed
from roofdiff.geo.locations import LAYER, archive_members, short_name, split_layer

Shapes = NDArray[Any]

ENDINGS = ".shp", ".gdb", ".gpkg", ".geojson", ".kml", ".fgb"  # looked for in an archive
SAMPLED_FEATURES = 1000  # features read to infer a layer's properties


class Features(NamedTuple):
    shapes: Shapes
    numbers: NDArray[np.int64]  # the features' own ids
    columns: list[NDArray[Any]]


@dataclass(frozen=True)
class Layer:
    source: str  # the file that the user gave
    location: str  # what GDAL opens: `source`, or a member of it if it is a zip
    name: str

    @cached_property
    def info(self) -> dict[str, Any]:
        with explained(self.source):
            info: dict[str, Any] = pyogrio.read_info(self.location, layer=self.name)
            # A Shapefile that states no encoding is read as UTF-8, as QGIS writes them.
            if info["driver"] == "ESRI Shapefile" and info["encoding"] != "UTF-8":
                info = pyogrio.read_info(self.location, layer=self.name, encoding="UTF-8")
                return info | {"options": {"encoding": "UTF-8"}}
        # Without this option, an identifier such as 1204-05-06 would be read as a date.
        return info | {"options": {"DATE_AS_STRING": "YES"} if info["driver"] == "GeoJSON" else {}}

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
            raise RoofdiffError(self.source, "has no CRS", "Assign its CRS, or add its .prj file.")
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


def polygon_layers(source: StrPath) -> list[Layer]:
    """Return a file's polygon layers, or the one that "FILE|layername=NAME" names."""
    path, wanted = split_layer(source)
    locations = [path]
    if path.lower().endswith(".zip") and Path(path).is_file():
        locations = [m for m in archive_members(path) if m.lower().endswith(ENDINGS)]
    with explained(path):
        listed = [(place, *row) for place in locations for row in pyogrio.list_layers(place)]
    if wanted and wanted not in (names := [name for _, name, _ in listed]):
        raise RoofdiffError(path, f"has no layer {wanted}", f"Give one of: {', '.join(names)}.")
    layers = [
        Layer(path, place, name) for place, name, kind in listed if kind and wanted in (None, name)
    ]
    if not (layers := list(filter(_holds_polygons, layers))):
        raise RoofdiffError(path, "holds no polygon", "Give a layer of polygons.")
    return layers


def several_layers(layers: Sequence[Layer]) -> RoofdiffError:
    first = layers[0]
    cause = f"has several layers of polygons: {', '.join(layer.name for layer in layers)}"
    fix = f'Choose one, as in "{short_name(first.source)}{LAYER}{first.name}".'
    return RoofdiffError(first.source, cause, fix)


def read_polygons(source: StrPath, grid: Grid) -> Shapes:
    """Return the polygons of a file's only polygon layer, or all KML folders, in grid pixels."""
    layers, found = polygon_layers(source), []
    if len(layers) > 1 and "KML" not in layers[0].info["driver"]:
        raise several_layers(layers)
    for layer in layers:
        shapes, numbers, _ = layer.read(columns=[])
        if len(broken := numbers[shapely.is_missing(shapes)]):
            cause = f"feature {broken[0]} of {layer.name} has a malformed shape, or none"
            raise RoofdiffError(layer.source, cause, "Mend or delete it in a GIS.")
        found.append(layer.in_pixels(shapes[shapely.area(shapes) > 0], grid))
    return np.concatenate(found)


def read_area(source: StrPath, grid: Grid) -> shapely.Geometry:
    return shapely.union_all(read_polygons(source, grid))


def _holds_polygons(layer: Layer) -> bool:
    return bool(
        (shapely.area(layer.read(columns=[], max_features=SAMPLED_FEATURES).shapes) > 0).any()
    )


def valid(shapes: Shapes) -> Shapes:
    return np.asarray(shapely.make_valid(shapes, method="structure", keep_collapsed=False))


def parsed_shapes(wkb: NDArray[Any]) -> Shapes:
    return valid(shapely.from_wkb(wkb, on_invalid="fix"))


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


def without_slivers(shape: shapely.Geometry, radius: float) -> shapely.Geometry:
    """Return a shape without the parts that are narrower than twice the radius."""
    return shape.buffer(-radius, join_style="mitre").buffer(radius, join_style="mitre") & shape


@contextmanager
def explained(path: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        fix = "Save it as UTF-8, or give a Shapefile a .cpg file that names its encoding."
        raise RoofdiffError(path, "holds text that is not UTF-8", fix) from error
    except (DataSourceError, DataLayerError) as error:
        detail = str(error).partition("; It might help")[0]  # advice about pyogrio's drivers
        fix = "Give a GeoPackage, Shapefile, geodatabase, GeoJSON or KML file of polygons."
        raise RoofdiffError(path, f"cannot be read as a layer ({detail})", fix) from error

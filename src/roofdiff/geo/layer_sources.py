"""Opening the layer that a user names, in any form in which layers are published.

GDAL reads most files directly. The others, and any layer with a filter, are converted once to a
temporary GeoPackage, so that the rest of roofdiff sees a plain layer.
"""

import gzip
import re
import shutil
import tempfile
import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from pyproj.exceptions import CRSError

from roofdiff._support.types import StrPath
from roofdiff.errors import FormatError, RoofdiffError, needs_extra, public
from roofdiff.geo.grid import LONGITUDE_LATITUDE, Grid, parsed
from roofdiff.geo.json_faults import require_complete
from roofdiff.geo.layer_files import copy_layer
from roofdiff.geo.locations import (
    LAYER,
    archive_members,
    is_remote,
    is_url,
    short_name,
    split_options,
)
from roofdiff.geo.polygons import SAMPLED_FEATURES, Layer, Shapes, explained

Extent = Callable[[], Grid]  # returns a grid around the imagery; called only for a large layer

OPTIONS = "layername", "layerid", "subset", "crs", "geometrytype", "uniqueGeometryType"
MAX_WHOLE_FEATURES = 100_000  # a larger layer is read only around the imagery
PART_KEY = "ROOFDIFF_PART"  # in the metadata of such a part
PARQUET, GZIP, ZIP = b"PAR1", b"\x1f\x8b", b"PK"  # the first bytes of those files
CSV_OPTIONS = (
    ("GEOM_POSSIBLE_NAMES", "geometry,geom,the_geom,shape,wkt*"),
    ("KEEP_GEOM_COLUMNS", "NO"),
)


def polygon_layers(source: StrPath, extent: Extent | None = None) -> list[Layer]:
    """Return a file's polygon layers, or the one that it names. Pass one of them to `prepared`."""
    path, options = split_options(source, OPTIONS)
    if not re.search("(?i)polygon|surface", options.get("geometrytype", "polygon")):
        raise RoofdiffError(
            path,
            "is filtered to a geometry type other than polygons",
            "Remove |geometrytype=.",
        )
    layers = [_from_parquet(path, extent)] if _starts_with(path, PARQUET) else _listed(path)
    wanted, number = options.get("layername"), options.get("layerid")
    if wanted or number:
        names = [layer.name for layer in layers]
        layers = [one for n, one in enumerate(layers) if (wanted or number) in (one.name, str(n))]
        if not layers:
            cause = f"has no layer {wanted or number}"
            raise RoofdiffError(path, cause, f"Choose one of: {', '.join(names)}.")
    if not (layers := list(filter(_holds_polygons, layers))):
        fix = (
            "Pass a layer of polygons. "
            "A table must have its geometries in a column named WKT or geometry."
        )
        raise RoofdiffError(path, "holds no polygon", fix)
    return layers


def prepared(layer: Layer, source: StrPath, extent: Extent | None = None) -> Layer:
    """Return a layer with the filter and CRS of `source`. A large one is cut to `extent`."""
    options, info = split_options(source, OPTIONS)[1], layer.info
    if "JSON" in info["driver"]:
        require_complete(layer)
    if crs := _stated_crs(layer, options.get("crs")):
        layer = replace(layer, crs=crs)
    query: dict[str, Any] = (
        {"where": _checked(options["subset"], layer)} if options.get("subset") else {}
    )
    if columns := _distinct_columns(info["fields"]):
        where = f" WHERE {query['where']}" if query else ""
        query = {
            "sql": f"SELECT {columns} FROM {sql_name(layer.name)}{where}",
            "sql_dialect": "OGRSQL",
        }
    if not layer.has_field(layer.key):  # or a part would not keep the feature IDs of the whole
        query |= _around(extent, layer.info["crs"], info["features"])
    if not (query or crs or layer.options):
        return layer
    copy = _temporary(layer.source, layer.name)
    copy_layer(layer, Path(copy.location), layer.name, _marked(query), **query)
    return _not_empty(copy, query)


def knows_format(source: StrPath) -> bool:
    """Return whether a source is in a format of vector layers, even if it is damaged."""
    path = split_options(source, (*OPTIONS, "bands"))[0]
    try:
        if Path(path).is_dir():  # GDAL takes any folder with a few tables in it for a dataset
            return any(map(_holds_polygons, _listed(path)))
        return _starts_with(path, PARQUET) or bool(_listed(path))
    except RoofdiffError as error:
        return not isinstance(error, FormatError)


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
    for layer in (prepared(layer, source) for layer in layers):
        shapes, numbers, _ = layer.read(columns=[])
        if len(broken := numbers[shapely.is_missing(shapes)]):
            cause = f"feature {broken[0]} of {layer.name} has a malformed or missing geometry"
            raise RoofdiffError(layer.source, cause, "Repair or delete it in a GIS.")
        found.append(layer.in_pixels(shapes[shapely.area(shapes) > 0], grid))
    return np.concatenate(found)


def read_area(source: StrPath, grid: Grid) -> shapely.Geometry:
    return shapely.union_all(read_polygons(source, grid))


def sql_name(name: str) -> str:
    """Return a name as a quoted identifier of OGR SQL."""
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _starts_with(path: StrPath, signature: bytes, opener: Callable[..., Any] = open) -> bool:
    with suppress(OSError, EOFError), opener(path, "rb") as file:
        return bool(file.read(len(signature)) == signature)
    return False


def _listed(path: str) -> list[Layer]:
    """Return the layers that GDAL finds in a file, a gzipped file, or the members of a zip."""
    if (public(path).endswith("parquet") and is_remote(path)) or any(Path(path).rglob("*parquet")):
        fix = "Save the area that you need as one file, with a tool such as ogr2ogr or DuckDB."
        raise RoofdiffError(path, "is GeoParquet, but not a single local file", fix)
    if is_url(path):
        # GDAL's warnings about a URL would show its token.
        warnings.filterwarnings("ignore", r".*/vsicurl/\S*\?", RuntimeWarning)
        unpacked = {".zip": f"/vsizip/{{/vsicurl/{path}}}", ".gz": f"/vsigzip//vsicurl/{path}"}
        return _layers_at(unpacked.get(Path(public(path)).suffix.lower(), path), path)
    if not (path.lower().endswith(".zip") and _starts_with(path, ZIP)):
        is_gzipped = _starts_with(path, GZIP)
        location = f"/vsigzip/{path}" if is_gzipped else path
        # Microsoft publishes lines of GeoJSON as .csv.gz, which GDAL would take for a table.
        is_json = _starts_with(path, b"{", gzip.open if is_gzipped else open)
        is_misnamed = is_json and ".csv" in Path(path.lower()).suffixes
        return _layers_at(f"GeoJSONSeq:{location}" if is_misnamed else location, path)
    found = dict[tuple[Path, str], Layer]()  # each of a Shapefile's files opens the same layer
    for member in archive_members(path):
        with suppress(FormatError):
            found |= {
                (Path(member).with_suffix(""), one.name): one for one in _layers_at(member, path)
            }
    return list(found.values())


def _layers_at(location: str, source: str) -> list[Layer]:
    layers = []
    with explained(source):
        for name, kind in pyogrio.list_layers(location):
            layer = Layer(source, location, name)
            is_table = kind in (None, "Unknown") and layer.info["driver"] == "CSV"
            layers.append(replace(layer, options=CSV_OPTIONS) if is_table else layer)
    return layers


def _holds_polygons(layer: Layer) -> bool:
    kind = layer.info["geometry_type"] or "none"
    if "Polygon" in kind and layer.info["features"] > 0:
        return True
    return not re.search("none|Point|Line", kind) and bool(shapely.area(_sample(layer)).any())


def _sample(layer: Layer) -> Shapes:
    shapes = layer.read(columns=[], max_features=SAMPLED_FEATURES).shapes
    return np.asarray(shapes[~shapely.is_missing(shapes)])


def _from_parquet(path: str, extent: Extent | None) -> Layer:
    with needs_extra("parquet", f"{path}: GeoParquet"):
        from roofdiff.geo.geoparquet import GeoParquet
    file, copy = GeoParquet(path), _temporary(path, Path(path).name.partition(".")[0])
    query = _around(extent, file.crs, file.count)
    with explained(path):
        file.write(Path(copy.location), copy.name, query.get("bbox"), _marked(query))
    return _not_empty(copy, query)


def _temporary(source: str, name: str) -> Layer:
    """Return a layer in a new temporary file, which is deleted with the object."""
    folder = tempfile.mkdtemp(prefix="roofdiff-")
    layer = Layer(source, str(Path(folder, "layer.gpkg")), name)
    weakref.finalize(layer, shutil.rmtree, folder, ignore_errors=True)
    return layer


def _around(extent: Extent | None, crs: str | None, count: int) -> dict[str, Any]:
    """Return a query for the features around the imagery, or {} to read all."""
    if not (extent and crs and count > MAX_WHOLE_FEATURES and (grid := extent()).crs):
        return {}
    edge = shapely.box(*grid.window).segmentize(max(grid.window) / 16)
    points = grid.to_map(shapely.get_coordinates(edge), crs)
    return {"bbox": (*points.min(axis=0), *points.max(axis=0))} if np.isfinite(points).all() else {}


def _marked(query: dict[str, Any]) -> dict[str, str]:
    return {PART_KEY: "YES"} if "bbox" in query else {}


def _not_empty(copy: Layer, query: dict[str, Any]) -> Layer:
    if not copy.info["features"]:
        conditions = {"bbox": " where the images overlap", "where": " that matches the filter"}
        cause = "has no polygon" + "".join(text for key, text in conditions.items() if key in query)
        raise RoofdiffError(copy.source, cause, "Check its CRS, its area and any filter.")
    return copy


def _stated_crs(layer: Layer, crs: str | None) -> str | None:
    """Return the user's CRS. A CSV file cannot state one, and is in degrees if its values fit."""
    if crs:
        try:
            return parsed(crs).to_wkt()
        except CRSError as error:
            raise RoofdiffError(
                f"|crs={crs}", "is unknown", "Pass a CRS such as EPSG:2277."
            ) from error
    if layer.info["driver"] != "CSV" or layer.info["crs"]:
        return None
    return LONGITUDE_LATITUDE if fits_degrees(_sample(layer)) else None


def fits_degrees(shapes: Any) -> bool:
    return not (np.abs(shapely.total_bounds(shapes)) > [180, 90, 180, 90]).any()


def _checked(subset: str, layer: Layer) -> str:
    """Return a filter, or raise an error if it is not valid for the layer."""
    # SQLite would take a quoted name that is no field for text.
    own = "fid", layer.key.lower(), layer.info["geometry_name"].lower()
    for name in re.findall("'[^']*'|\"([^\"]+)\"", subset):
        if name and not layer.has_field(name) and name.lower() not in own:
            cause = f"has no field {name}, which the filter uses"
            raise RoofdiffError(layer.source, cause, f"Use: {', '.join(layer.info['fields'])}.")
    try:
        layer.read_wkb(where=subset, max_features=1, read_geometry=False)
    except (ValueError, RuntimeError, RoofdiffError) as error:
        cause, fix = (
            f"the filter {subset} is not valid for this layer",
            "Test it in QGIS's Query Builder.",
        )
        raise RoofdiffError(layer.source, cause, fix) from error
    return subset


def _distinct_columns(fields: Sequence[str]) -> str | None:
    """Return SQL columns that number any names that differ only in case, as GeoPackage needs."""
    seen, columns = Counter[str](), []
    for name in fields:
        seen[name.lower()] += 1
        number = f"_{seen[name.lower()]}" if seen[name.lower()] > 1 else ""
        columns.append(f"{sql_name(name)} AS {sql_name(name + number)}")
    return ", ".join(columns) if len(seen) < len(fields) else None

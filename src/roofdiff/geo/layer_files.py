"""Writing vector layers through GDAL: new ones, exact copies, and copies in another CRS."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pyogrio.raw
import shapely
from numpy.typing import NDArray

from roofdiff.geo import gpkg
from roofdiff.geo.grid import Grid
from roofdiff.geo.polygons import Layer, explained

VERSION_KEY = "ROOFDIFF_FORMAT_VERSION"  # in a layer's metadata


def write_layer(
    path: Path,
    layer: str,
    shapes: Sequence[shapely.Polygon] | NDArray[Any],
    fields: Mapping[str, NDArray[Any]],
    grid: Grid,
    append: bool = False,
    version: int | None = None,
) -> None:
    """Write polygons, in the grid's pixel coordinates, to a GeoPackage in map coordinates."""
    placed = shapely.transform(np.array(shapes, object), grid.for_gis().to_map)
    _allow_missing_crs(grid.crs)
    pyogrio.raw.write(
        path,
        shapely.to_wkb(shapely.orient_polygons(placed)),
        [np.ma.getdata(column) for column in fields.values()],
        list(fields),
        [np.ma.getmaskarray(column) for column in fields.values()],
        layer=layer,
        driver="GPKG",
        geometry_type="Polygon",
        crs=grid.crs,
        append=append,
        layer_metadata={VERSION_KEY: str(version)} if version else None,
        dataset_options=gpkg.VERSION,
    )


def copy_layer(
    layer: Layer,
    path: Path,
    name: str,
    metadata: Mapping[str, str] | None = None,
    crs: str | None = None,
    append: bool = False,
    **query: Any,
) -> None:
    """Stream features into a GeoPackage, with their arcs, heights, columns and feature IDs.

    With `crs`, GDAL reprojects them. `metadata` is added to the layer's own.
    """
    info, key = layer.info, layer.key
    # As strings, times keep their own time zone, or their lack of one.
    query |= {"return_fids": not layer.has_field(key), "datetime_as_string": True}
    query |= {} if "sql" in query else {"layer": layer.name}
    own = {"FID": key, "GEOMETRY_NAME": "geom"}
    location = _warped(layer, crs) if crs else layer.location
    _allow_missing_crs(info["crs"])
    with (
        explained(layer.source),
        pyogrio.raw.open_arrow(location, **query, **({} if crs else info["options"])) as (
            meta,
            stream,
        ),
    ):
        pyogrio.raw.write_arrow(
            stream,
            path,
            name,
            "GPKG",
            meta["geometry_name"] or "wkb_geometry",
            "Unknown",  # pyogrio has no names for curved types, so the type is declared below
            crs or info["crs"],
            append=append,
            layer_metadata={**(info["layer_metadata"] or {}), **(metadata or {})} or None,
            dataset_options=gpkg.VERSION,
            layer_options={k: f"{v}_1" if layer.has_field(v) else v for k, v in own.items()},
        )
    with explained(layer.source), gpkg.connected(path, writing=True) as database:
        if info["geometry_type"] != "Unknown":
            gpkg.Table(database, name).declare_type()
        if info["driver"] != "GPKG":  # GDAL copies text without checking its encoding
            gpkg.Table(database, name).require_utf8()


def reproject_layers(path: Path, names: set[str], crs: str) -> None:
    """Reproject the named layers of a GeoPackage in place."""
    source = path.with_suffix(".source.gpkg")
    source.write_bytes(path.read_bytes())
    for name in (name for name, _ in pyogrio.list_layers(source) if name in names):
        copy_layer(Layer(str(source), str(source), name), path, name, crs=crs)
    source.unlink()


def _warped(layer: Layer, crs: str) -> str:
    """Return the XML of an OGR VRT that presents the layer in another CRS."""
    root = Element("OGRVRTDataSource")
    warped = SubElement(root, "OGRVRTWarpedLayer")
    source = SubElement(warped, "OGRVRTLayer", name=layer.name)
    SubElement(source, "SrcDataSource").text = layer.location
    SubElement(source, "FID", name=layer.key)
    SubElement(warped, "TargetSRS").text = crs
    return tostring(root, "unicode")


def _allow_missing_crs(crs: str | None) -> None:
    """Silence pyogrio's missing-CRS warning if `crs` is None, as for non-georeferenced images."""
    if not crs:
        warnings.filterwarnings("ignore", "'crs' was not provided", module=__name__)

"""buildings.gpkg and its copies in other formats, written in batches of bounded size."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio.raw
import shapely
from numpy.typing import NDArray

from roofdiff._support.spreadsheet import write_csv
from roofdiff.buildings.building import Building
from roofdiff.buildings.tracing import Strip
from roofdiff.geo import gpkg
from roofdiff.geo.grid import LONGITUDE_LATITUDE, Grid
from roofdiff.outputs.style import qgis_styles
from roofdiff.runs.geopackage import ADDED, FORMAT_VERSION, GeoPackage

BATCH_VERTICES = 200_000
COPY_OPTIONS = {
    ".geojson": {"RFC7946": "YES", "COORDINATE_PRECISION": 8},
    ".shp": {"ENCODING": "UTF-8"},
}


def write_layers(strips: Iterable[Strip], grid: Grid, path: Path) -> float:
    """Write buildings.gpkg, and return the square metres that were assessed."""
    written, assessed_m2 = 0, 0.0
    for index, batch in enumerate(batches(strips)):
        buildings = [building for strip in batch for building in strip.buildings]
        outlines = [building.outline for building in buildings]
        ground = shapely.union_all([piece for strip in batch for piece in strip.assessed])
        write_layer(
            path, "buildings", outlines, _fields(buildings, written), grid, append=index > 0
        )
        write_layer(
            path, "assessed", shapely.get_parts(ground.simplify(0)), {}, grid, append=index > 0
        )
        written += len(buildings)
        assessed_m2 += sum(strip.assessed_m2 for strip in batch)
    write_layer(path, "checked", [], {}, grid, append=False)
    write_styles(path, ["buildings", "assessed", "checked", "parcels"])
    return assessed_m2


def batches(strips: Iterable[Strip]) -> Iterator[list[Strip]]:
    batch, vertices = [], 0
    for strip in strips:
        batch.append(strip)
        shapes = [*strip.assessed, *(building.outline for building in strip.buildings)]
        vertices += shapely.get_num_coordinates(shapes).sum()
        if vertices > BATCH_VERTICES:
            yield batch
            batch, vertices = [], 0
    yield batch


def write_copy(layers: Path, path: Path, layer: str = "buildings") -> None:
    """The buildings as GeoJSON or as a Shapefile."""
    with pyogrio.raw.open_arrow(layers, layer=layer, batch_size=4096) as (meta, stream):
        if path.suffix == ".shp":  # its field names are cut to ten letters
            warnings.filterwarnings("ignore", "Normalized/laundered field name", module="pyogrio")
        pyogrio.raw.write_arrow(
            stream,
            path,
            geometry_name=meta["geometry_name"],
            geometry_type=meta["geometry_type"],
            crs=meta["crs"],
            layer_options=COPY_OPTIONS[path.suffix],
        )


def write_table(layers: GeoPackage, path: Path) -> None:
    fields = ["id", "change", "area_m2", "confidence", "status", "source", "parcel"]
    later = ["scope", *ADDED]

    def rows() -> Iterator[list[object]]:
        for feature in layers.buildings():
            middle = np.array(feature.outline.centroid.coords[0])
            place = layers.grid.to_map(middle, LONGITUDE_LATITUDE).round(7).tolist()
            yield [*(getattr(feature, name) for name in fields), *place, *feature[-len(later) :]]

    axes = ["longitude", "latitude"] if layers.grid.crs else ["x", "y"]
    write_csv(path, [*fields, *axes, *later], rows())


def write_styles(path: Path, layers: Sequence[str]) -> None:
    """The table in which QGIS looks for a layer's default style."""
    styles = {name: style for name, style in qgis_styles().items() if name in layers}
    alike = {"f_table_catalog": "", "f_table_schema": "", "f_geometry_column": "geom"}
    alike |= {"styleName": "roofdiff", "styleSLD": "", "description": "", "owner": "", "ui": ""}
    columns = {
        "f_table_name": np.array(list(styles), object),
        "styleQML": np.array(list(styles.values()), object),
        "useAsDefault": np.ones(len(styles), bool),
        "update_time": np.full(len(styles), np.datetime64("NaT", "ms")),
    } | {name: np.full(len(styles), value, object) for name, value in alike.items()}
    pyogrio.raw.write(
        path,
        None,
        list(columns.values()),
        list(columns),
        layer="layer_styles",
        driver="GPKG",
        layer_options={"FID": "id"},
    )


def measures(buildings: Sequence[Building], written: int) -> dict[str, NDArray[Any]]:
    """The fields that any layer of buildings has. `written` is how many came before these."""
    return {
        "id": np.arange(len(buildings), dtype=np.int64) + written + 1,
        "area_m2": np.round([building.area_m2 for building in buildings], 4),
        "confidence": np.round([building.confidence for building in buildings], 3),
    }


def _fields(buildings: Sequence[Building], written: int) -> dict[str, NDArray[Any]]:
    kinds = np.array([building.change for building in buildings], object)
    common = measures(buildings, written)
    return {
        "id": common.pop("id"),
        "change": kinds,
        **common,
        "status": np.full(len(buildings), "unreviewed", object),
        "source": np.full(len(buildings), "model", object),
        "detected": kinds,
        "parcel": np.full(len(buildings), None, object),
        "scope": np.array([building.scope for building in buildings], object),
        **{name: np.full(len(buildings), None, object) for name in ADDED},
        "footprint": np.array([building.footprint for building in buildings], object),
    }


def write_layer(
    path: Path,
    layer: str,
    shapes: list[shapely.Polygon],
    fields: dict[str, NDArray[Any]],
    grid: Grid,
    append: bool,
    version: int = FORMAT_VERSION,
) -> None:
    if not grid.crs:
        warnings.filterwarnings("ignore", "'crs' was not provided", module=__name__)
    placed = shapely.transform(np.array(shapes, object), grid.for_gis().to_map)
    pyogrio.raw.write(
        path,
        shapely.to_wkb(shapely.orient_polygons(placed)),
        list(fields.values()),
        list(fields),
        layer=layer,
        driver="GPKG",
        geometry_type="Polygon",
        crs=grid.crs,
        append=append,
        layer_metadata={"ROOFDIFF_FORMAT_VERSION": str(version)},
        dataset_options=gpkg.VERSION,
    )

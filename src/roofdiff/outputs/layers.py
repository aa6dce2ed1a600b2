"""buildings.gpkg and its copies in other formats, written in batches of bounded size."""

import itertools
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
from roofdiff.buildings.geopackage import ADDED, FORMAT_VERSION, GeoPackage
from roofdiff.buildings.polygonisation import Strip
from roofdiff.geo.gpkg import Table, connected, quoted
from roofdiff.geo.grid import LONGITUDE_LATITUDE, Grid
from roofdiff.geo.layer_files import write_layer
from roofdiff.outputs.style import qgis_styles

BATCH_VERTICES = 200_000
MAX_NAME_BYTES, MAX_TEXT_BYTES = 10, 254  # of a field in a Shapefile
DTYPES = {"TEXT": object, "REAL": float, "BOOLEAN": bool, "INTEGER": np.int64}
COPY_OPTIONS = {
    ".geojson": {"RFC7946": "YES", "COORDINATE_PRECISION": 8},
    ".shp": {"ENCODING": "UTF-8"},
}


def write_layers(strips: Iterable[Strip], grid: Grid, path: Path) -> float:
    """Write buildings.gpkg, and return the analysed area in square metres."""
    written, assessed_m2 = 0, 0.0
    for index, batch in enumerate(batches(strips)):
        buildings = [building for strip in batch for building in strip.buildings]
        outlines = [building.outline for building in buildings]
        ground = shapely.union_all([piece for strip in batch for piece in strip.assessed])
        fields, areas = _fields(buildings, written), shapely.get_parts(ground.simplify(0))
        write_layer(path, "buildings", outlines, fields, grid, index > 0, FORMAT_VERSION)
        write_layer(path, "assessed", areas, {}, grid, index > 0, FORMAT_VERSION)
        written += len(buildings)
        assessed_m2 += sum(strip.assessed_m2 for strip in batch)
    write_layer(path, "checked", [], {}, grid, version=FORMAT_VERSION)
    write_styles(path, ["buildings", "assessed", "checked", "parcels", "zones", "inventory"])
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


def write_copy(layers: Path, path: Path, layer: str = "buildings", sql: str = "") -> None:
    """Copy a layer, or the result of `sql`, to the format that the suffix of `path` names."""
    query = {"sql": sql} if sql else {"layer": layer}
    with pyogrio.raw.open_arrow(layers, batch_size=4096, **query) as (meta, stream):
        pyogrio.raw.write_arrow(
            stream,
            path,
            geometry_name=meta["geometry_name"],
            geometry_type=meta["geometry_type"],
            crs=meta["crs"],
            layer_options=COPY_OPTIONS[path.suffix],
        )


def write_shapefile(layers: Path, path: Path) -> list[str]:
    """Copy the buildings under field names that fit. Returns a note on any text that was cut."""
    with connected(layers) as database:
        table = Table(database, "buildings")
        names = [name for name in table.columns() if name not in (table.key, table.geometry)]
        too_long = f"SELECT 1 FROM buildings WHERE length(CAST({{}} AS BLOB)) > {MAX_TEXT_BYTES}"
        long = [n for n in names if database.execute(too_long.format(quoted(n))).fetchone()]
    taken, columns = set[str](), [quoted(table.geometry)]
    for name in names:
        endings = itertools.chain([""], (f"_{number}" for number in itertools.count(1)))
        cut = (
            name.encode()[: MAX_NAME_BYTES - len(e)].decode(errors="ignore") + e for e in endings
        )
        short = next(one for one in cut if one.lower() not in taken)
        taken.add(short.lower())
        columns.append(f"{quoted(name)} AS {quoted(short)}")
    if long:
        warnings.filterwarnings("ignore", "(?s)Value .* has been truncated", RuntimeWarning)
    write_copy(layers, path, sql=f"SELECT {', '.join(columns)} FROM buildings")
    limit = f"the first {MAX_TEXT_BYTES} bytes of {', '.join(long)}, which is the Shapefile limit"
    return [f"{path.name} has only {limit}. {layers.name} is complete."] if long else []


def write_table(layers: GeoPackage, path: Path) -> None:
    fields = ["id", "change", "area_m2", "confidence", "status", "source", "parcel"]
    later = [
        "scope",
        "footprint",
        "note",
        "reviewer",
        "reviewed_at",
        "parcel_share",
        "already_listed",
        "permitted",
        "permit_ids",
        "absent_in",
        "present_in",
    ]

    def rows() -> Iterator[list[object]]:
        for feature in layers.buildings():
            middle = np.array(feature.outline.centroid.coords[0])
            place = layers.grid.to_map(middle, LONGITUDE_LATITUDE).round(7).tolist()
            values = feature._asdict()
            yield [*map(values.get, fields), *place, *map(values.get, later)]

    axes = ["longitude", "latitude"] if layers.grid.crs else ["x", "y"]
    write_csv(path, [*fields, *axes, *later], rows())


def write_styles(path: Path, layers: Sequence[str]) -> None:
    """Write the `layer_styles` table, from which QGIS reads each layer's default style."""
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
    """Return the `id`, `area_m2` and `confidence` columns. IDs start at `written` + 1."""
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
        **{
            name: np.ma.array(np.zeros(len(buildings), DTYPES[kind]), mask=True)
            for name, kind in ADDED.items()
        },
        "footprint_keys": np.array([building.footprint for building in buildings], object),
    }

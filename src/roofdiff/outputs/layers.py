"""buildings.gpkg and buildings.geojson, written in batches of bounded size."""

import sqlite3
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio.raw
import shapely
from numpy.typing import NDArray

from roofdiff.buildings.building import Building
from roofdiff.buildings.tracing import Strip
from roofdiff.imagery.grid import Grid, Window

BATCH_VERTICES = 500_000

warnings.filterwarnings("ignore", "'crs' was not provided", module=__name__)  # plain images


def write_layers(strips: Iterable[Strip], grid: Grid, path: Path) -> None:
    written = 0
    for index, batch in enumerate(_batches(strips)):
        buildings = [building for strip in batch for building in strip.buildings]
        outlines = [building.outline for building in buildings]
        ground = shapely.union_all([piece for strip in batch for piece in strip.assessed])
        _write(path, "buildings", outlines, _fields(buildings, written), grid, append=index > 0)
        _write(path, "assessed", shapely.get_parts(ground.simplify(0)), {}, grid, append=index > 0)
        written += len(buildings)


def _batches(strips: Iterable[Strip]) -> Iterator[list[Strip]]:
    batch, vertices = [], 0
    for strip in strips:
        batch.append(strip)
        shapes = [*strip.assessed, *(building.outline for building in strip.buildings)]
        vertices += shapely.get_num_coordinates(shapes).sum()
        if vertices > BATCH_VERTICES:
            yield batch
            batch, vertices = [], 0
    yield batch


def write_geojson(layers: Path, path: Path) -> None:
    with pyogrio.raw.open_arrow(layers, layer="buildings", batch_size=4096) as (meta, stream):
        pyogrio.raw.write_arrow(
            stream,
            path,
            driver="GeoJSON",
            geometry_name=meta["geometry_name"],
            geometry_type=meta["geometry_type"],
            crs=meta["crs"],
            layer_options={"RFC7946": "YES", "COORDINATE_PRECISION": 8},
        )


def buildings_in(
    layers: Path, grid: Grid, window: Window
) -> tuple[list[shapely.Polygon], list[str]]:
    """The outlines, in pixels, and the kinds of the buildings that reach into a window."""
    bounds = shapely.transform(shapely.box(*window), grid.to_map).bounds
    *_, geometry, (kinds,) = pyogrio.raw.read(
        layers, layer="buildings", columns=["change"], bbox=bounds
    )
    return list(shapely.transform(shapely.from_wkb(geometry), grid.to_pixels)), list(kinds)


def back_up_if_reviewed(layers: Path, copy: Path) -> bool:
    """Through SQLite, which also sees edits that an open GIS still holds in its journal."""
    with closing(sqlite3.connect(layers)) as source:
        try:
            reviewed = source.execute(
                "SELECT 1 FROM buildings WHERE status != 'unreviewed'"
            ).fetchone()
        except sqlite3.DatabaseError:
            return False  # not a layer of ours
        if reviewed:
            with closing(sqlite3.connect(copy)) as target:
                source.backup(target)
    return bool(reviewed)


def _fields(buildings: Sequence[Building], written: int) -> dict[str, NDArray[Any]]:
    return {
        "id": np.arange(len(buildings), dtype=np.int64) + written + 1,
        "change": np.array([building.change for building in buildings], object),
        "area_m2": np.round([building.area_m2 for building in buildings], 4),
        "confidence": np.round([building.confidence for building in buildings], 3),
        "status": np.full(len(buildings), "unreviewed", object),
    }


def _write(
    path: Path,
    layer: str,
    shapes: list[shapely.Polygon],
    fields: dict[str, NDArray[Any]],
    grid: Grid,
    append: bool,
) -> None:
    placed = shapely.transform(np.array(shapes, object), grid.to_map)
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
        dataset_options={"VERSION": "1.2"},  # older GIS releases warn about later versions
    )

"""Writing in-memory inputs to temporary files, so that the pipeline only has to read files."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import shapely

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.footprint_layers.layer import FootprintLayer
from roofdiff.geo.grid import parsed
from roofdiff.geo.locations import split_layer
from roofdiff.geo.polygons import ENDINGS, polygon_layers
from roofdiff.imagery import arrays, stac
from roofdiff.imagery.discovery import locate
from roofdiff.imagery.scene import Source
from roofdiff.imagery.tile import Tile
from roofdiff.runs.baseline import Baseline, EarlierImage, FootprintsOnly

ImageInput = Any  # a path or URL, a STAC item, an open dataset, an array, or a list of any of these
Polygons = Any  # a path, or an object that has `__geo_interface__`
LAYER_ENDINGS = *ENDINGS, ".json", ".gml", ".zip"


@contextmanager
def temporary_files() -> Iterator["Files"]:
    with TemporaryDirectory(prefix="roofdiff-", ignore_cleanup_errors=True) as folder:
        yield Files(Path(folder))


@dataclass(frozen=True)
class Files:
    folder: Path

    def later_image(self, after: ImageInput) -> Source:
        if is_layer(after):
            fix = "Give the footprint layer first, and the image after it."
            raise RoofdiffError("`after`", "is a polygon layer, and must be imagery", fix)
        return self.imagery(after, "after")

    def baseline(
        self,
        before: ImageInput | Polygons,
        footprints: Polygons | None,
        field: str | None,
        later: Source,
    ) -> Baseline:
        """Return what the later image is compared with. `field` identifies the footprints."""

        def layer(given: Polygons, keyword: str) -> FootprintLayer:
            return FootprintLayer.open(self.polygons(given, keyword, later) or "", field)

        if not is_layer(before):
            linked = None if footprints is None else layer(footprints, "footprints")
            return EarlierImage(self.imagery(before, "before"), footprints=linked)
        if footprints is not None:
            cause = "goes with two images, and `before` is a footprint layer already"
            raise RoofdiffError("`footprints`", cause, "Omit it.")
        return FootprintsOnly(footprints=layer(before, "before"))

    def imagery(self, given: ImageInput, keyword: str) -> Source:
        items = stac.items_of(given)
        if not items and isinstance(given, str | os.PathLike):
            return given
        items = items or (list(given) if isinstance(given, Sequence) else [given])
        if not len(items):
            raise RoofdiffError(f"`{keyword}`", "is empty", "Give at least one image.")
        paths = (self.folder / (f"{keyword}-{n}" if n else keyword) for n in range(len(items)))
        return [_image(one, path, keyword) for one, path in zip(items, paths, strict=True)]

    def polygons(self, given: Polygons | None, keyword: str, imagery: Source) -> StrPath | None:
        """Return the path of a polygon layer, writing in-memory polygons to a temporary file.

        The CRS is the object's `crs`. Without one, it is longitude/latitude if the coordinates fit
        that range, and otherwise the CRS of the imagery.
        """
        if given is None or isinstance(given, str | os.PathLike):
            return given
        if getattr(given, "crs", None) and hasattr(given, "to_file"):  # a GeoDataFrame
            given.to_file(path := self.folder / f"{keyword}.gpkg")
            return path
        shapes = getattr(given, "__geo_interface__", given)
        if not isinstance(shapes, Mapping) or "type" not in shapes:
            fix = "Give a file of polygons, a GeoDataFrame or a geometry."
            raise RoofdiffError(f"`{keyword}`", f"cannot be a {type(given).__name__}", fix)
        if shapes["type"] != "FeatureCollection":
            feature = {"type": "Feature", "geometry": shapes, "properties": {}}
            features = [shapes if shapes["type"] == "Feature" else feature]
            shapes = {"type": "FeatureCollection", "features": features}
        if hasattr(given, "iloc"):  # a DataFrame's row numbers are not feature IDs
            shapes = {**shapes, "features": [f | {"id": None} for f in shapes["features"]]}
        crs = getattr(given, "crs", None)
        outlines = [
            shapely.geometry.shape(f["geometry"]) for f in shapes["features"] if f["geometry"]
        ]
        if not crs and (np.abs(shapely.total_bounds(outlines)) > [180, 90, 180, 90]).any():
            first = imagery if isinstance(imagery, str | os.PathLike) else imagery[0]
            crs = Tile.open(locate(os.fspath(first))[0], [1]).grid.crs
        if crs:
            name = {"name": parsed(str(crs)).to_wkt()}
            shapes = {**shapes, "crs": {"type": "name", "properties": name}}
        path = self.folder / f"{keyword}.geojson"
        path.write_text(json.dumps(shapes, default=str), "utf-8")
        return path


def is_layer(given: ImageInput) -> bool:
    """Return whether an input is polygons. A GeoPackage or a zip may hold those, or imagery."""
    if stac.items_of(given):
        return False
    if not isinstance(given, str | os.PathLike):
        return hasattr(given, "__geo_interface__")
    location = split_layer(given)[0].lower()
    if not location.endswith((".gpkg", ".zip")):
        return location.endswith(LAYER_ENDINGS)
    try:
        Tile.open(locate(os.fspath(given))[0], [1])
    except RoofdiffError as as_imagery:
        try:
            return "several images" not in as_imagery.cause and bool(polygon_layers(given))
        except RoofdiffError:
            return False
    return False


def _image(given: ImageInput, stem: Path, keyword: str) -> StrPath:
    if items := stac.items_of(given):
        return stac.image_of(items[0], stem.with_suffix(".vrt"))
    if isinstance(given, str | os.PathLike):
        return given
    return arrays.as_file(given, stem.with_suffix(".tif"), keyword)

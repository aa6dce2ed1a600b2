"""Turning the inputs of a call into files, so that the pipeline only has to read files."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import shapely

from roofdiff._support.dates import agree, in_order
from roofdiff._support.reporting import Reporter
from roofdiff._support.types import StrPath
from roofdiff.errors import FormatError, RoofdiffError
from roofdiff.footprint_layers.layer import FootprintLayer
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid, parsed
from roofdiff.geo.layer_sources import Extent, fits_degrees, knows_format
from roofdiff.geo.locations import BANDS, is_remote, split_layer
from roofdiff.imagery import arrays, stac
from roofdiff.imagery.access import read_file
from roofdiff.imagery.discovery import locate
from roofdiff.imagery.fetching import fetch
from roofdiff.imagery.scene import Scene, Source
from roofdiff.imagery.services import Service
from roofdiff.inference.model import Model
from roofdiff.runs.baseline import Baseline, EarlierImage, FootprintsOnly

ImageInput = Any  # a path or URL, a STAC item, an open dataset, an array, or a list of any of these
Polygons = Any  # a path, or an object that has `__geo_interface__`
LAYER_MARGIN_M = 1000  # around the imagery, within which a large layer is read


class Download(NamedTuple):
    """What is needed to fetch imagery from a map service."""

    folder: Path
    aoi: Polygons | None
    model: StrPath
    reporter: Reporter


@contextmanager
def temporary_files() -> Iterator["Files"]:
    with TemporaryDirectory(prefix="roofdiff-", ignore_cleanup_errors=True) as folder:
        yield Files(Path(folder))


@dataclass(frozen=True)
class Files:
    folder: Path
    download: Download | None = None
    notes: list[str] = field(default_factory=list)  # what was fetched or left out
    stated: dict[str, str | None] = field(default_factory=dict)  # each image's date, by keyword

    def fetching(self, *download: Any) -> "Files":
        """Return files that can include map services. Takes the fields of `Download`."""
        return replace(self, download=Download(*download))

    @property
    def dates(self) -> tuple[str | None, str | None]:
        """The dates of `before` and `after`: the caller's, or else those that the images state."""
        earlier, later = self.stated.get("before"), self.stated.get("after")
        return in_order((earlier, later)) if earlier and later else (earlier, later)

    def later_image(self, after: ImageInput, date: str | None = None) -> Source:
        if is_layer(after):
            fix = "Pass the footprint layer first and the image second."
            raise RoofdiffError("`after`", "is a vector layer, but must be imagery", fix)
        return self.imagery(after, "after", date)

    def baseline(
        self,
        before: ImageInput | Polygons,
        footprints: Polygons | None,
        field: str | None,
        later: Source,
        date: str | None = None,
    ) -> Baseline:
        """Return what the later image is compared with. `field` identifies the footprints."""

        def layer(given: Polygons, keyword: str) -> FootprintLayer:
            path = self.polygons(given, keyword, later) or ""
            # Export reads the rest of a large layer from its file, which a temporary one lacks.
            return FootprintLayer.open(path, field, extent_of(later) if path is given else None)

        if not is_layer(before):
            linked = None if footprints is None else layer(footprints, "footprints")
            return EarlierImage(self.imagery(before, "before", date), footprints=linked)
        if footprints is not None:
            cause = "applies only to two images, but `before` is already a footprint layer"
            raise RoofdiffError("`footprints`", cause, "Omit it.")
        self.stated["before"] = date
        return FootprintsOnly(footprints=layer(before, "before"))

    def imagery(self, given: ImageInput, keyword: str, date: str | None = None) -> Source:
        """Return an image's files. Of STAC items and times of a cube, `date` chooses among them."""
        parts = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        if not (dated := [one for part in parts for one in _by_date(part, keyword)]):
            raise RoofdiffError(f"`{keyword}`", "is empty", "Pass at least one image.")
        chosen = [(image, day) for image, day in dated if not (date and day) or agree(date, day)]
        days = sorted({day for _, day in chosen if day})
        if not chosen:
            listed = ", ".join(sorted({str(day) for _, day in dated}))
            raise RoofdiffError(
                f"`{keyword}`", f"is dated {listed}, not {date}", "Correct the date."
            )
        if len({day for image, day in chosen if hasattr(image, "dims")}) > 1:
            cause = f"has several acquisition times: {', '.join(days)}"
            raise RoofdiffError(f"`{keyword}`", cause, "Select one, or pass its date.")
        if len(chosen) < len(dated):
            self.notes.append(f"Left out {len(dated) - len(chosen)} image(s) not dated {date}.")
        self.stated[keyword] = date or stac.shared_date(days)
        stems = (self.folder / (f"{keyword}-{n}" if n else keyword) for n in range(len(chosen)))
        return [
            self._file(image, stem, keyword, date)
            for (image, _), stem in zip(chosen, stems, strict=True)
        ]

    def _file(self, image: ImageInput, stem: Path, keyword: str, date: str | None) -> StrPath:
        if isinstance(image, Mapping) and "assets" in image:
            return stac.image_of(image, stem.with_suffix(".vrt"))
        if not isinstance(image, str | os.PathLike):
            return arrays.as_file(image, stem.with_suffix(".tif"), keyword)
        if not (service := Service.of(os.fspath(image))):
            return image
        if not self.download or (aoi := self.polygons(self.download.aoi, "aoi", [])) is None:
            raise RoofdiffError(
                service.name, "needs an area to download", "Pass that area as `aoi`."
            )
        run, _, model, reporter = self.download
        sizes = Model.load(model, "cpu").description.pixel_sizes
        folder, note = fetch(service, aoi, sizes, date or "", run, reporter)
        self.notes.append(note)
        return folder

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
            fix = "Pass a file of polygons, a GeoDataFrame or a geometry."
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
        if not crs and not fits_degrees(outlines):
            if not imagery:
                fix = "Pass it in longitude and latitude, or as a GeoDataFrame with a CRS."
                raise RoofdiffError(f"`{keyword}`", "has no CRS", fix)
            crs = Scene.open(imagery, [1]).grid.crs
        if crs:
            name = {"name": parsed(str(crs)).to_wkt()}
            shapes = {**shapes, "crs": {"type": "name", "properties": name}}
        path = self.folder / f"{keyword}.geojson"
        path.write_text(json.dumps(shapes, default=str), "utf-8")
        return path


def extent_of(imagery: Source) -> Extent:
    return partial(_grid_around, imagery)


def _grid_around(imagery: Source) -> Grid:
    scene = Scene.open(imagery, [1])
    margin = round(LAYER_MARGIN_M / min(scene.grid.ground_size())) if scene.grid.crs else 0
    return scene.grid.cropped(PixelBox.around(*scene.footprint(scene.grid).bounds).grown(margin))


def is_layer(given: ImageInput) -> bool:
    """Return whether an input is a vector layer. GDAL decides that for a file."""
    if not isinstance(given, str | os.PathLike):
        return hasattr(given, "__geo_interface__") and not stac.items_of(given)
    source = os.fspath(given)
    if Service.of(source) or stac.items_of(source):
        return False
    return not _holds_imagery(source) and knows_format(source)


def _holds_imagery(source: str) -> bool:
    """Return whether GDAL opens a file as an image. Among several, it must have a georeference."""
    files = []
    with suppress(RoofdiffError):
        files = [file.partition(BANDS)[0] for file in locate(source)]
    for file in files:
        try:
            if read_file(file, lambda image: len(files) == 1 or not image.transform.is_identity):
                return True
        except RoofdiffError as error:
            if (
                is_remote(file)
                and not isinstance(error, FormatError)
                and not split_layer(source)[1]
            ):
                raise  # the server fails, so a second try as a layer would only double the wait
    return False


def _by_date(given: ImageInput, keyword: str) -> list[tuple[ImageInput, str | None]]:
    """Return an input's images, each with the date that it states."""
    is_service = isinstance(given, str) and Service.of(given)
    items = [] if is_service else stac.items_of(given)
    return [(item, stac.date_of(item)) for item in items] or arrays.by_date(given, keyword)

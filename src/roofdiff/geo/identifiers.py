"""A polygon layer with an ID field, such as parcels or footprints."""

import re
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pyogrio
import shapely
from numpy.typing import NDArray

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.geo.datums import datum_notes
from roofdiff.geo.grid import Grid
from roofdiff.geo.layer_sources import (
    OPTIONS,
    Extent,
    polygon_layers,
    prepared,
    several_layers,
    sql_name,
)
from roofdiff.geo.locations import short_name, split_options
from roofdiff.geo.polygons import (
    SAMPLED_FEATURES,
    Layer,
    Shapes,
    parsed_shapes,
)

FEATURE_ID = "feature id"  # a pseudo-field that stands for the feature's FID


class Identified(NamedTuple):
    """Polygons in a grid's pixels."""

    shapes: Shapes
    names: list[str | None]  # their identifiers, as text
    numbers: NDArray[np.int64]  # their FIDs


@dataclass(frozen=True)
class IdentifiedLayer:
    layer: Layer
    field: str
    path: str  # the location that reopens this layer

    NOUN: ClassVar[str]
    LAYER_NAMES: ClassVar[str]
    # Usual names of the identifier, best first, in lower case and without separators.
    IDENTIFIERS: ClassVar[tuple[str, ...]]
    FALLBACK: ClassVar[str | None] = None  # the identifier of a layer that has none

    @classmethod
    def open(cls, source: StrPath, field: str | None, extent: Extent | None = None) -> Self:
        """Open the matching layer of a file, and detect its ID field unless one is passed.

        With `extent`, only the part of a large layer that lies there is opened.
        """
        layers, (location, options) = polygon_layers(source, extent), split_options(source, OPTIONS)
        named = len(layers) > 1
        if field:
            layers = [layer for layer in layers if field in _fields(layer)] or layers
        layers = [one for one in layers if re.search(cls.LAYER_NAMES, one.name.lower())] or layers
        if len(layers) > 1:
            layers = [
                one for one in layers if _usual_identifier(one, cls.IDENTIFIERS[:2])
            ] or layers
        if len(layers) > 1:
            raise several_layers(layers)
        layer = prepared(layers[0], source, extent)
        field, names = field or _identifier(layer, cls.IDENTIFIERS) or cls.FALLBACK, _fields(layer)
        if not field or field not in (*names, cls.FALLBACK):
            cause = f"has no field that roofdiff recognises as a unique {cls.NOUN} ID"
            listed = ", ".join(names) or "it has none"
            fix = f"Set `{cls.NOUN}_field` to one of its fields: {listed}."
            raise RoofdiffError(source, cause, fix)
        options = ({"layername": layer.name} if named else {}) | options
        return cls(layer, field, location + "".join(f"|{k}={v}" for k, v in options.items()))

    def checked_on(self, grid: Grid) -> list[str]:
        """Return notes for the user, or raise an error if no polygon lies on the grid."""
        layer, noun = self.layer, self.NOUN
        if not len(self.within(shapely.box(*grid.window), grid, max_features=50).shapes):
            cause = "has no polygon where the images overlap"
            raise RoofdiffError(layer.source, cause, "Check its CRS, and the area that it covers.")
        where = f"layer {layer.name} of {short_name(layer.source)}"
        if subset := split_options(self.path, OPTIONS)[1].get("subset"):
            where += f" where {subset}"
        notes = [f"{noun.capitalize()}s are from {where}, identified by {self.field}."]
        numbers, bounds = pyogrio.read_bounds(layer.location, layer=layer.name)
        if len(broken := numbers[np.isnan(bounds[0])]):
            notes.append(
                f"{len(broken)} {noun}(s) have no usable geometry, such as feature {broken[0]}."
            )
        return notes + datum_notes(layer.info["crs"], grid)

    def within(self, box: shapely.Polygon, grid: Grid, **query: Any) -> Identified:
        """Return the polygons near a box of the grid's pixels."""
        wkb, names, numbers = self.read_near(box, grid, **query)
        shapes = parsed_shapes(wkb)
        kept = np.flatnonzero(shapely.area(shapes) > 0)
        names = [names[index] for index in kept]
        return Identified(self.layer.in_pixels(shapes[kept], grid), names, numbers[kept])

    def read_all(self, **query: Any) -> Identified:
        """Return all features, as WKB in the layer's CRS."""
        return _read(self.layer, self.field, **query)

    def read_near(self, box: shapely.Polygon, grid: Grid, **query: Any) -> Identified:
        """Return the features near a box of the grid's pixels, as WKB in the layer's CRS."""
        edge = shapely.get_coordinates(box.buffer(8).segmentize(box.length / 64 + 1))
        points = self.layer.seen_from(grid).to_map(edge, self.layer.info["crs"])
        if np.isfinite(points).all():
            query["bbox"] = (*points.min(axis=0), *points.max(axis=0))
        return _read(self.layer, self.field, **query)


def is_usual_name(name: str, patterns: tuple[str, ...]) -> bool:
    return any(re.fullmatch(pattern, re.sub("[^a-z]", "", name.lower())) for pattern in patterns)


def _fields(layer: Layer) -> list[str]:
    """Return the field names, plus any named primary key or non-sequential GeoJSON IDs."""
    key = layer.info["fid_column"]
    if not key and layer.info["driver"] == "GeoJSON":
        numbers = layer.read(columns=[], max_features=SAMPLED_FEATURES).numbers
        key = FEATURE_ID if (numbers != np.arange(len(numbers))).any() else None
    return list(dict.fromkeys([*layer.info["fields"], *filter(None, [key])]))


def _identifier(layer: Layer, patterns: tuple[str, ...]) -> str | None:
    fields = list(layer.info["fields"])
    others = [name for name in _fields(layer) if name == FEATURE_ID]
    others += ["Name"] if "KML" in layer.info["driver"] else fields if len(fields) == 1 else []
    usual = _usual_identifier(layer, patterns)
    return usual or next((name for name in others if _can_be_id(layer, name)), None)


def _usual_identifier(layer: Layer, patterns: tuple[str, ...]) -> str | None:
    usual = (name for one in patterns for name in _fields(layer) if is_usual_name(name, (one,)))
    return next((name for name in usual if _can_be_id(layer, name)), None)


def _can_be_id(layer: Layer, field: str) -> bool:
    """Return whether `field` can be an ID, judging by the first 1,000 features.

    Over half must have a value, and at least 70% of those values must be distinct.
    """
    values = _read(layer, field, max_features=SAMPLED_FEATURES).names
    filled = [value for value in values if value and value.strip()]
    return 2 * len(filled) > len(values) and len(set(filled)) >= 0.7 * len(filled)


def _read(layer: Layer, field: str, **query: Any) -> Identified:
    types = dict(zip(layer.info["fields"], layer.info["dtypes"], strict=True))
    if types.get(field, "").startswith("int"):
        # Read integers as text: with any null among them they would become floats, and lose digits.
        query["sql"] = (
            f"SELECT CAST({sql_name(field)} AS character(32)) FROM {sql_name(layer.name)}"
        )
        query["sql_dialect"] = "OGRSQL"
    else:
        query["columns"] = [field] if field in types else []
    shapes, numbers, columns = layer.read_wkb(**query)
    return Identified(shapes, [*map(as_text, columns[0] if len(columns) else numbers)], numbers)


def as_text(value: object) -> str | None:
    if isinstance(value, float | np.floating):
        return None if np.isnan(value) else np.format_float_positional(value, trim="-")
    return None if value is None else str(value)

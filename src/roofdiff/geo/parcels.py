"""A parcel layer, and the field that identifies its parcels."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyogrio
import shapely

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.geo.datums import datum_notes
from roofdiff.geo.grid import Grid
from roofdiff.geo.locations import LAYER, short_name, split_layer
from roofdiff.geo.polygons import SAMPLE, Layer, Shapes, polygon_layers, several_layers

LAYER_NAMES = r"parcel|cadast|kadast|catast|flurst|percel|tax.?lot|(^|_)lots?($|_)"
# Usual names of the identifier, best first, in lower case and without separators.
IDENTIFIERS = (r"parcel(id|no|nr|num|number|numb)?", r"apn|pin|pid|(tax|prop|lot)id", r"id")
FEATURE_ID = "feature id"  # stands for a GeoJSON feature's own id, which is no field


@dataclass(frozen=True)
class Parcels:
    layer: Layer
    field: str
    path: str  # finds this layer again

    @classmethod
    def open(cls, source: StrPath, field: str | None) -> "Parcels":
        """Find the parcels among a file's layers, and their identifier unless one is given."""
        layers = polygon_layers(source)
        chosen = len(layers) > 1 or split_layer(source)[1]
        if field:
            layers = [layer for layer in layers if field in _fields(layer)] or layers
        layers = [one for one in layers if re.search(LAYER_NAMES, one.name.lower())] or layers
        if len(layers) > 1:
            layers = [
                layer for layer in layers if _usual_identifier(layer, IDENTIFIERS[:2])
            ] or layers
        if len(layers) > 1:
            raise several_layers(layers)
        (layer,) = layers
        if (field := field or _identifier(layer)) not in (names := _fields(layer)):
            cause = "has no field that is known to identify a parcel, and that tells them apart"
            fix = f"Give `parcel_field` as one of its fields: {', '.join(names) or 'it has none'}."
            raise RoofdiffError(source, cause, fix)
        return cls(
            layer, str(field), f"{layer.source}{LAYER}{layer.name}" if chosen else layer.source
        )

    def checked_on(self, grid: Grid) -> list[str]:
        """Refuse a layer that has no parcel on the grid. Returns notes for the user."""
        layer = self.layer
        if not len(self.within(shapely.box(*grid.window), grid, max_features=50)[0]):
            cause = "has no polygon where the images overlap"
            raise RoofdiffError(layer.source, cause, "Check its CRS.")
        notes = [f"Parcels are layer {layer.name} of {short_name(layer.source)}, by {self.field}."]
        numbers, bounds = pyogrio.read_bounds(layer.location, layer=layer.name)
        if len(broken := numbers[np.isnan(bounds[0])]):
            notes.append(
                f"{len(broken)} parcel(s) have no usable shape, such as feature {broken[0]}."
            )
        return notes + datum_notes(layer.info["crs"], grid)

    def within(self, box: shapely.Polygon, grid: Grid, **query: Any) -> tuple[Shapes, list[Any]]:
        """The parcels near a box, in the grid's pixels, and their identifiers as text."""
        edge = shapely.get_coordinates(box.buffer(8).segmentize(box.length / 64 + 1))
        points = self.layer.seen_from(grid).to_map(edge, self.layer.info["crs"])
        if np.isfinite(points).all():
            query["bbox"] = (*points.min(axis=0), *points.max(axis=0))
        shapes, names = _read(self.layer, self.field, **query)
        kept = np.flatnonzero(shapely.area(shapes) > 0)
        return self.layer.in_pixels(shapes[kept], grid), [names[index] for index in kept]


def _fields(layer: Layer) -> list[str]:
    """With the primary key, if it has a name; or a GeoJSON's ids, unless they only count."""
    key = layer.info["fid_column"]
    if not key and layer.info["driver"] == "GeoJSON":
        numbers = layer.read(columns=[], max_features=SAMPLE).numbers
        key = FEATURE_ID if (numbers != np.arange(len(numbers))).any() else None
    return list(dict.fromkeys([*layer.info["fields"], *filter(None, [key])]))


def _identifier(layer: Layer) -> str | None:
    fields = list(layer.info["fields"])
    others = [name for name in _fields(layer) if name == FEATURE_ID]
    others += ["Name"] if "KML" in layer.info["driver"] else fields if len(fields) == 1 else []
    usual = _usual_identifier(layer, IDENTIFIERS)
    return usual or next((name for name in others if _tells_apart(layer, name)), None)


def _usual_identifier(layer: Layer, patterns: tuple[str, ...]) -> str | None:
    names = _fields(layer)
    for pattern in patterns:
        for name in names:
            if re.fullmatch(pattern, re.sub("[^a-z]", "", name.lower())) and _tells_apart(
                layer, name
            ):
                return name
    return None


def _tells_apart(layer: Layer, field: str) -> bool:
    """Real layers have a few parcels with no number, and a few in several pieces."""
    values = _read(layer, field, max_features=SAMPLE)[1]
    filled = [value for value in values if value and value.strip()]
    return 2 * len(filled) > len(values) and len(set(filled)) >= 0.7 * len(filled)


def _read(layer: Layer, field: str, **query: Any) -> tuple[Shapes, list[str | None]]:
    types = dict(zip(layer.info["fields"], layer.info["dtypes"], strict=True))
    if types.get(field, "").startswith("int"):
        # With one null among them, integers would arrive as floats, and lose digits.
        query["sql"] = f"SELECT CAST({_quoted(field)} AS character(32)) FROM {_quoted(layer.name)}"
        query["sql_dialect"] = "OGRSQL"
    else:
        query["columns"] = [field] if field in types else []
    shapes, numbers, columns = layer.read(**query)
    return shapes, [_as_text(value) for value in (columns[0] if len(columns) else numbers)]


def _quoted(name: str) -> str:
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _as_text(value: object) -> str | None:
    if isinstance(value, float | np.floating):
        return None if np.isnan(value) else np.format_float_positional(value, trim="-")
    return None if value is None else str(value)

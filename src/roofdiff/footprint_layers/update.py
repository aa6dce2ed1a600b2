"""footprints.gpkg: the user's layer with the accepted changes applied, for the next check."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from roofdiff.buildings.geopackage import STATUS, Feature
from roofdiff.footprint_layers import inventory
from roofdiff.footprint_layers.columns import Columns
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.footprint_layers.layer import LAYER, FootprintLayer
from roofdiff.footprint_layers.links import EAVES_M
from roofdiff.footprint_layers.placed import BATCH, onto_layer
from roofdiff.geo.gpkg import Table, connected
from roofdiff.geo.layer_files import VERSION_KEY, copy_layer
from roofdiff.geo.layout import Layout
from roofdiff.geo.polygons import Layer, Shapes, centres, moved, valid, without_slivers
from roofdiff.imagery.registration import Correction

FORMAT_VERSION = 1
ORDER = "demolished", "changed", "new"  # in which the changes to one footprint are applied


def write_updated(
    layer: FootprintLayer,
    found: Inventory,
    layout: Layout,
    correction: Correction | None,
    dates: Sequence[str | None],
    path: Path,
) -> str:
    """Write the file and return a note. Features with no accepted change keep their geometry."""
    accepted = list(found.layers.buildings(f"{STATUS} = 'accepted'"))
    applied = [change for change in accepted if not change.already_listed]
    columns = Columns.of(layer, max((change.id for change in applied), default=0))
    copy_layer(layer.layer, path, LAYER, columns.metadata | {VERSION_KEY: str(FORMAT_VERSION)})
    frame, by_row = _Frame(layer.layer, layout, correction), _by_row(applied)
    with connected(path, writing=True) as database:
        table = Table(database, LAYER)
        columns.add_to(table)
        for rows in table.row_batches(BATCH):
            shapes = frame.to_pixels(frame.read(table, rows))
            columns.fill_areas(table, rows, shapely.area(shapes) * frame.pixel_m2)
        query = f"SELECT key FROM {inventory.LAYER} WHERE finding IN ('standing', 'extended')"
        seen = (_row_and_part(key)[0] for (key,) in found.layers.database.execute(query))
        columns.fill_dates(table, seen, *dates)
        for row, changes in by_row.items():
            (original,) = frame.read(table, [row])
            if (shape := _edited(original, changes, frame, found)).is_empty:
                table.delete(row)
            else:
                area_m2 = round(frame.to_pixels(np.array([shape]))[0].area * frame.pixel_m2, 2)
                table.update(row, columns.ours({"area_m2": area_m2}), table.conforming(shape))
        for change in applied:
            if not change.named and change.change != "demolished":
                shape = table.conforming(frame.to_map(frame.moved_back(change.outline)))
                table.insert(shape, columns.of_new(change, dates[-1]))
        if layer.layer.info["geometry_type"] != "Unknown":
            table.declare_type()
    waiting = sum(found.layers.statuses(f"{STATUS} NOT IN ('accepted', 'rejected')").values())
    rest = f"; {waiting:,} unreviewed are not applied" if waiting else ""
    return f"{path.name} is the footprint layer with {len(applied):,} accepted change(s){rest}."


@dataclass(frozen=True)
class _Frame:
    """Converts between the layer's coordinates and the run's pixels."""

    layer: Layer
    layout: Layout
    correction: Correction | None

    @property
    def pixel_m2(self) -> float:
        return self.layout.pixel_area(self.layout.output.window)

    def read(self, table: Table, rows: Sequence[int]) -> Shapes:
        """Return the geometries of consecutive rows, with Z values. GDAL linearises any arcs."""
        where = f'"{table.key}" BETWEEN {rows[0]} AND {rows[-1]}'
        wkb, _, _ = self.layer.read_wkb(columns=[], where=where, force_2d=False)
        return np.asarray(shapely.from_wkb(wkb, on_invalid="fix"))

    def to_pixels(self, shapes: Shapes) -> Shapes:
        grid, crs = self.layer.seen_from(self.layout.output), self.layer.info["crs"]
        with np.errstate(invalid="ignore"):
            shapes = shapely.transform(shapes, lambda points: grid.to_pixels(points, crs))
        shapes[~np.isfinite(shapely.length(shapes))] = shapely.Polygon()  # null or unprojectable
        return valid(shapes)

    def to_map(self, shape: shapely.Geometry) -> shapely.Geometry:
        grid, crs = self.layer.seen_from(self.layout.output), self.layer.info["crs"]
        return shapely.orient_polygons(shapely.transform(shape, lambda xy: grid.to_map(xy, crs)))

    def moved_back(self, outline: shapely.Geometry) -> shapely.Geometry:
        """Return an outline shifted from its image position to its layer position, in pixels."""
        shapes = valid(np.array([outline]))
        return moved(shapes, onto_layer(centres(shapes), self.correction))[0]


def _row_and_part(key: str) -> tuple[int, int]:
    row, part = key.split(":")
    return int(row), int(part)


def _by_row(changes: list[Feature]) -> dict[int, list[tuple[str, Feature]]]:
    """Return (footprint key, change) pairs by the layer's row, in the order of application."""
    found = defaultdict(list)
    for change in sorted(changes, key=lambda change: ORDER.index(change.change)):
        for key in change.named:
            found[_row_and_part(key)[0]].append((key, change))
    return found


def _edited(
    original: shapely.Geometry, changes: list[tuple[str, Feature]], frame: _Frame, found: Inventory
) -> shapely.Geometry:
    """Return a feature's geometry with its changes applied. Parts with no change are kept."""
    parts, eaves = shapely.get_parts(original), EAVES_M / frame.layout.pixel_size
    for key, change in changes:
        part = _row_and_part(key)[1]
        (shape,), outline = frame.to_pixels(parts[[part]]), frame.moved_back(change.outline)
        if change.change == "changed":
            shape = outline
        elif change.change == "new":
            others = [
                frame.moved_back(f.outline) for f in found.near(change.outline) if f.key != key
            ]
            shape |= _bridged(outline, shape, eaves) - shapely.union_all(
                [shapely.Polygon(), *others]
            )
        elif change.scope == "part":
            shape = without_slivers(shape - outline, eaves / 4)
        else:
            shape = shapely.Polygon()
        parts[part] = _with_z(frame.to_map(shape), original)
    polygons = [polygon for polygon in shapely.get_parts(parts) if polygon.area]
    single = len(polygons) == 1 and original.geom_type == "Polygon"
    return polygons[0] if single else shapely.MultiPolygon(polygons)


def _bridged(addition: shapely.Polygon, building: shapely.Geometry, gap: float) -> shapely.Geometry:
    """Return an addition together with the narrow gap between it and its building."""
    closed = (addition | building).buffer(gap, join_style="mitre").buffer(-gap, join_style="mitre")
    return addition | (closed & addition.buffer(gap, join_style="mitre"))


def _with_z(shape: shapely.Geometry, original: shapely.Geometry) -> shapely.Geometry:
    """Return the shape with each vertex's Z copied from the original's nearest vertex, if any."""
    if shape.is_empty or not original.has_z:
        return shape
    points, known = (
        shapely.get_coordinates(shape),
        shapely.get_coordinates(original, include_z=True),
    )
    nearest = np.linalg.norm(points[:, None] - known[:, :2], axis=2).argmin(axis=1)
    return shapely.set_coordinates(
        shapely.force_3d(shape), np.column_stack([points, known[nearest, 2]])
    )

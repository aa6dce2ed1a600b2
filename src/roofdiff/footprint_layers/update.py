"""footprints.gpkg: the user's layer with the accepted changes applied, for the next check."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory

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
from roofdiff.geo.wkb import MULTI_POLYGON, MULTI_SURFACE, from_wkb, multi_surface, type_code
from roofdiff.geo.wkb import parts as stored_parts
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
    with TemporaryDirectory(dir=path.parent) as folder:
        whole = layer.whole(Path(folder, "whole.gpkg"))
        note = _write(whole or layer, found, layout, correction, dates, path)
    if not whole:
        note += (
            " It has only the footprints near the imagery, "
            "because the original file has moved or changed."
        )
    return note


def _write(
    layer: FootprintLayer,
    found: Inventory,
    layout: Layout,
    correction: Correction | None,
    dates: Sequence[str | None],
    path: Path,
) -> str:
    accepted = list(found.layers.buildings(f"{STATUS} = 'accepted'"))
    applied = [change for change in accepted if not change.already_listed]
    columns = Columns.of(layer, highest := max((change.id for change in applied), default=0))
    copy_layer(layer.layer, path, LAYER, columns.metadata | {VERSION_KEY: str(FORMAT_VERSION)})
    frame, by_row = _Frame(layer.layer, layout, correction), _by_row(applied)
    with connected(path, writing=True) as database:
        table = Table(database, LAYER)
        columns.add_to(table)
        table.allow_nulls()
        for rows in table.row_batches(BATCH):
            shapes = frame.to_pixels(frame.read(table, rows))
            columns.fill_areas(table, rows, shapely.area(shapes) * frame.pixel_m2)
        query = f"""SELECT key || ' ' || coalesce(duplicates, '') FROM {inventory.LAYER}
            WHERE finding IN ('standing', 'extended')"""
        rows_seen = found.layers.database.execute(query)
        seen = (_row_and_part(key)[0] for (keys,) in rows_seen for key in keys.split())
        columns.fill_dates(table, seen, *dates)
        spare = count(highest + 1)
        for row, changes in by_row.items():
            parts = _edited(frame.read(table, [row])[0], changes, frame, found)
            numbers = chain([changes[0][1].id] if len(changes[0][1].named) == 1 else [], spare)
            _store(table, row, parts, frame, columns, numbers)
        for change in applied:
            if not change.named and change.change != "demolished":
                shape = table.conforming(frame.to_map(frame.moved_back(change.outline)))
                table.insert(shape, columns.of_new(change, dates[-1]))
        if layer.layer.info["geometry_type"] != "Unknown":
            table.declare_type()
    waiting = sum(found.layers.statuses(f"{STATUS} NOT IN ('accepted', 'rejected')").values())
    rest = f"; {waiting:,} unreviewed change(s) are not applied" if waiting else ""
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
        return from_wkb(wkb)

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
) -> list[tuple[shapely.Polygon, int | None]]:
    """Return a feature's polygons after its changes, and the part number of each unchanged one."""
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
    edited = {_row_and_part(key)[1] for key, _ in changes}
    polygons, owners = shapely.get_parts(parts, return_index=True)
    return [
        (p, None if n in edited else int(n))
        for p, n in zip(polygons, owners, strict=True)
        if p.area
    ]


def _store(
    table: Table,
    row: int,
    parts: list[tuple[shapely.Polygon, int | None]],
    frame: _Frame,
    columns: Columns,
    numbers: Iterator[int],
) -> None:
    """Replace a feature's geometry, or delete the feature if nothing is left of it.

    In a layer of single polygons, further pieces become copies of it, identified by `numbers`.
    """

    def area(shape: shapely.Geometry) -> dict[str, object]:
        pixels = frame.to_pixels(np.array([shape]))[0].area
        return columns.ours({"area_m2": round(pixels * frame.pixel_m2, 2)})

    if not parts:
        return table.delete(row)
    stored, polygons = table.stored_wkb(row), [polygon for polygon, _ in parts]
    if table.is_single_part:
        shape, *others = sorted(polygons, key=shapely.area, reverse=True)
        for other, number in zip(others, numbers, strict=False):
            table.insert(other, table.attributes(row) | columns.identity(number) | area(other))
    else:
        was_single = type_code(stored) % 1000 not in (MULTI_POLYGON, MULTI_SURFACE)
        shape = polygons[0] if was_single and len(parts) == 1 else shapely.MultiPolygon(polygons)
    table.update(row, area(shape), table.conforming(shape))
    if type_code(stored) % 1000 == MULTI_SURFACE:  # restore the arcs of the unchanged parts
        own = stored_parts(stored)
        wkb = [shapely.to_wkb(p, flavor="iso") if n is None else own[n] for p, n in parts]
        table.update(row, {table.geometry: table.as_blob(shape, multi_surface(wkb))})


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

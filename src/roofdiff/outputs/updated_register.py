"""footprints.gpkg: the user's register with the accepted changes applied, for the next flight."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from roofdiff.buildings.register import PlacedRegister
from roofdiff.buildings.register_change import EAVES_M
from roofdiff.buildings.register_links import MOST
from roofdiff.geo.gpkg import Table, connected, quoted
from roofdiff.geo.grid import Grid
from roofdiff.geo.keyed import FEATURE_ID, FOOTPRINTS, as_text
from roofdiff.geo.layout import Layout
from roofdiff.geo.polygons import Shapes, valid
from roofdiff.runs.comparison import has_registered_outline
from roofdiff.runs.geopackage import CHANGE, NOT_REJECTED, STATUS, Feature, GeoPackage
from roofdiff.runs.record import Record

FORMAT_VERSION = 1
LAST_ID = "ROOFDIFF_LAST_ID"  # the highest number that was ever given, so none is given twice
COLUMNS = {"area_m2": "REAL", "confidence": "REAL", "first_seen": "TEXT", "last_seen": "TEXT"}


def write_updated(
    placed: PlacedRegister, layers: GeoPackage, layout: Layout, record: Record, path: Path
) -> str:
    """Write the file from all the buildings of `layers`, whatever their status. Returns a note."""
    register, accepted = placed.register, list(layers.buildings(f"{STATUS} = 'accepted'"))
    with connected(Path(register.layer.location)) as database:
        key, *_ = columns = Table(database, FOOTPRINTS).columns()
        field = key if register.field == FEATURE_ID else register.field
        query = f"SELECT max({quoted(field)}) FROM {FOOTPRINTS}"
        numbered = not columns[field].startswith("TEXT")
        last = int(database.execute(query).fetchone()[0] or 0) if numbered else 0
    earlier = (register.layer.info["layer_metadata"] or {}).get(LAST_ID)
    last = max(last, int(earlier or 0))
    given = last + max((feature.id for feature in accepted), default=0)
    metadata = {"ROOFDIFF_FORMAT_VERSION": str(FORMAT_VERSION), LAST_ID: str(given)}
    register.layer.copy(path, FOOTPRINTS, metadata)

    with connected(path, writing=True) as database:
        table = Table(database, FOOTPRINTS)
        # A column `id` is ours, unless the user's own file came with one.
        ours = earlier is not None or "id" not in map(str.lower, columns)
        identifiers = [field, "id"] if ours else [field]
        table.add_columns({"id": "TEXT"} | COLUMNS)
        database.create_function("as_text", 1, as_text)
        query = f"UPDATE {FOOTPRINTS} SET id = as_text({quoted(field)}) WHERE id IS NULL AND ?"
        database.execute(query, [ours])
        grid, crs = register.layer.seen_from(placed.grid), register.layer.info["crs"]
        editor = _Editor(table, placed, grid, crs, layout, record.inputs.after.date)
        editor.date_all(layers, record.inputs.before.date)
        # Demolitions go first, so that a house may be built where one stood.
        for feature in sorted(accepted, key=lambda feature: feature.change != "demolished"):
            number = last + feature.id
            editor.apply(
                feature, dict.fromkeys(identifiers, number if numbered else f"new-{number}")
            )
    waiting = sum(layers.statuses(f"{STATUS} != 'accepted' AND {NOT_REJECTED}").values())
    rest = f"; {waiting:,} unreviewed are not applied" if waiting else ""
    return f"{path.name} is the register with {len(accepted):,} accepted change(s){rest}."


@dataclass(frozen=True)
class _Editor:
    """Edits the layer through shapes in the run's pixels, placed as the register has them."""

    table: Table
    placed: PlacedRegister
    grid: Grid
    crs: str | None
    layout: Layout
    date: str | None

    def date_all(self, layers: GeoPackage, earlier: str | None) -> None:
        """A footprint was seen if it lies on assessed ground, with no demolition in question."""
        blobs = [blob for (blob,) in layers.database.execute("SELECT geom FROM assessed")]
        ground = shapely.union_all(layers.in_pixels(blobs))
        doubted = layers.buildings(f"{CHANGE} = 'demolished' AND {NOT_REJECTED}")
        doubts = shapely.STRtree([self._outline(f) for f in doubted if f.scope != "part"])
        shapely.prepare(ground)
        pixel_m2 = self.layout.pixel_area(self.grid.window)
        for keys, shapes in self.table.batches():
            shapes = self._in_pixels(shapes)
            inside, seen = shapely.point_on_surface(shapes), np.zeros(len(keys), bool)
            usable = shapely.area(shapes) > 0
            seen[usable] = shapely.intersects(ground, self.placed.onto_imagery(inside[usable]))
            seen[doubts.query(inside, "within")[0]] = False
            areas = shapely.area(shapes) * pixel_m2
            self.table.database.executemany(
                f"""UPDATE {FOOTPRINTS} SET area_m2 = coalesce(area_m2, round(?1, 2)),
                first_seen = coalesce(first_seen, ?2, ?3), last_seen = coalesce(?3, last_seen, ?2)
                WHERE rowid = ?4""",
                (
                    (area or None, earlier, self.date if is_seen else None, key)
                    for area, is_seen, key in zip(areas.tolist(), seen, keys, strict=True)
                ),
            )

    def apply(self, feature: Feature, identifiers: Mapping[str, object]) -> None:
        outline, slack = self._outline(feature), EAVES_M / self.layout.pixel_size
        stored = self.table.near(self._on_the_map(outline.buffer(slack)))
        near = dict(zip(stored, self._in_pixels(np.array([*stored.values()], object)), strict=True))
        shared = {key: (shape & outline).area for key, shape in near.items()}
        beside = {key: (shape & outline.buffer(slack)).area for key, shape in near.items()}
        if feature.change == "demolished":
            for key in filter(shared.get, near):
                self._demolish(key, near[key], outline, has_registered_outline(feature))
        elif sum(shared.values()) >= MOST * outline.area:  # the register has it already
            if feature.change == "changed":
                self._reshape(max(near, key=shared.__getitem__), outline)
        elif feature.scope == "part" and any(beside.values()):
            key = max(near, key=beside.__getitem__)
            others = shapely.union_all([shape for other, shape in near.items() if other != key])
            self._reshape(key, near[key] | (_bridged(outline, near[key], slack) - others))
        else:
            facts = {"area_m2": self.layout.area_m2(outline), "confidence": feature.confidence}
            dates = {"first_seen": self.date, "last_seen": self.date}
            self.table.insert(self._on_the_map(outline), {**identifiers, **facts, **dates})

    def _demolish(
        self, key: int, shape: shapely.Geometry, outline: shapely.Polygon, own: bool
    ) -> None:
        """Remove the parts that lie under the outline. A detected one also cuts into others."""
        parts = shapely.get_parts(shape)
        shares = shapely.area(shapely.intersection(parts, outline)) / shapely.area(parts)
        left = parts[shares < (0.95 if own else 1 - MOST / 2)]
        if not own:
            left = np.where(
                shares[shares < 1 - MOST / 2] > 0.05, shapely.difference(left, outline), left
            )
        if not len(left):
            self.table.delete(key)
        elif not (rest := shapely.union_all(left)).equals(shape):
            self._reshape(key, rest)

    def _reshape(self, key: int, shape: shapely.Geometry) -> None:
        self.table.update(key, {"area_m2": self.layout.area_m2(shape)}, self._on_the_map(shape))

    def _outline(self, feature: Feature) -> shapely.Polygon:
        outline = valid(np.array([feature.outline]))
        return (outline if has_registered_outline(feature) else self.placed.onto_register(outline))[
            0
        ]

    def _in_pixels(self, shapes: Shapes) -> Shapes:
        with np.errstate(invalid="ignore"):
            shapes = shapely.transform(shapes, lambda points: self.grid.to_pixels(points, self.crs))
        shapes[~np.isfinite(shapely.length(shapes))] = shapely.Polygon()  # missing, or off the CRS
        return valid(shapes)

    def _on_the_map(self, shape: shapely.Geometry) -> shapely.Geometry:
        placed = shapely.transform(shape, lambda points: self.grid.to_map(points, self.crs))
        return shapely.orient_polygons(placed)


def _bridged(addition: shapely.Polygon, building: shapely.Geometry, gap: float) -> shapely.Geometry:
    """An addition with the narrow ground between it and its building."""
    closed = (addition | building).buffer(gap, join_style="mitre").buffer(-gap, join_style="mitre")
    return addition | (closed & addition.buffer(gap, join_style="mitre"))

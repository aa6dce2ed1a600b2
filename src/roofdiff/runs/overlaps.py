"""Removing overlaps between buildings, so that no area is counted twice."""

import shapely

from roofdiff.buildings.geopackage import NOT_REJECTED, Feature, GeoPackage
from roofdiff.geo.layout import Layout
from roofdiff.geo.polygons import without_slivers

SLIVER_RADIUS_PX = 1.5  # remainders narrower than twice this are dropped
MAX_ROUNDING_AREA_PX = 0.01  # overlap in square pixels that rounding alone can cause


def remove_overlaps(layers: GeoPackage, where: str, layout: Layout, min_area: float) -> None:
    """Clip the lower-priority building in each overlap of those that `where` selects.

    Rejected buildings are ignored.
    """
    for suspect in list(layers.buildings(f"({where}) AND {NOT_REJECTED}")):
        near, bounds = layers.near(suspect.outline)
        around = sorted(layers.buildings(f"{near} AND {NOT_REJECTED}", bounds), key=_priority)
        outlines = [shapely.make_valid(feature.outline) for feature in around]
        for index, feature in enumerate(around[:-1]):
            stronger = zip(around[index + 1 :], outlines[index + 1 :], strict=True)
            ground = [outline for other, outline in stronger if compete(feature, other)]
            give_way(layers, feature, shapely.union_all(ground), layout, min_area)


def compete(one: Feature, other: Feature) -> bool:
    """Return whether two changes must not overlap.

    A new building may stand where one was demolished, and demolished footprints may be nested.
    """
    if one.change == other.change == "demolished" and one.named and other.named:
        return not set(one.named).isdisjoint(other.named)
    return {one.change, other.change} != {"new", "demolished"}


def give_way(
    layers: GeoPackage, feature: Feature, ground: shapely.Geometry, layout: Layout, min_area: float
) -> None:
    """Subtract `ground` from a building in the file, keeping only parts of at least `min_area`."""
    outline = shapely.make_valid(feature.outline)
    if (outline & ground).area <= MAX_ROUNDING_AREA_PX:
        return
    solid = without_slivers(outline - ground, SLIVER_RADIUS_PX)
    fields, key = layers.fields_of(feature.id), {"fid": feature.id}
    layers.delete("buildings", feature.id)
    for part in shapely.get_parts(solid):
        if part.area and (area := layout.area_m2(part)) >= min_area:
            layers.insert("buildings", part, fields | key | {"area_m2": area})
            key = {}  # only the first part keeps the id


def _priority(feature: Feature) -> tuple[bool, bool, int]:
    """Return a sort key that ranks accepted buildings highest, then drawn or edited, then by ID."""
    return feature.status == "accepted", feature.source in ("drawn", "edited"), feature.id

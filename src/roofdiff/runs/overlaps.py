"""No ground is counted twice: where buildings overlap, the better founded one keeps it."""

import shapely

from roofdiff.buildings.geopackage import NOT_REJECTED, Feature, GeoPackage
from roofdiff.geo.layout import Layout
from roofdiff.geo.polygons import without_slivers

SLIVER = 1.5  # pixels; a remainder that is under twice as wide is only a rim
TOUCHING = 0.01  # square pixels that rounding alone can make two neighbours share


def remove_overlaps(layers: GeoPackage, where: str, layout: Layout, min_area: float) -> None:
    """Settle the overlaps of the buildings that `where` selects. Rejected ones hold no ground."""
    for suspect in list(layers.buildings(f"({where}) AND {NOT_REJECTED}")):
        near, bounds = layers.near(suspect.outline)
        around = sorted(layers.buildings(f"{near} AND {NOT_REJECTED}", bounds), key=_standing)
        outlines = [shapely.make_valid(feature.outline) for feature in around]
        for index, feature in enumerate(around[:-1]):
            stronger = zip(around[index + 1 :], outlines[index + 1 :], strict=True)
            ground = [outline for other, outline in stronger if compete(feature, other)]
            give_way(layers, feature, shapely.union_all(ground), layout, min_area)


def compete(one: Feature, other: Feature) -> bool:
    """Return whether two changes may not share ground.

    A new building may stand where one was demolished, and demolished footprints may be nested.
    """
    if one.change == other.change == "demolished" and one.named and other.named:
        return not set(one.named).isdisjoint(other.named)
    return {one.change, other.change} != {"new", "demolished"}


def give_way(
    layers: GeoPackage, feature: Feature, ground: shapely.Geometry, layout: Layout, min_area: float
) -> None:
    """Cut this ground out of a building. What is left stays if it is large enough to be one."""
    outline = shapely.make_valid(feature.outline)
    if (outline & ground).area <= TOUCHING:
        return
    solid = without_slivers(outline - ground, SLIVER)
    fields, key = layers.fields_of(feature.id), {"fid": feature.id}
    layers.delete("buildings", feature.id)
    for part in shapely.get_parts(solid):
        if part.area and (area := layout.area_m2(part)) >= min_area:
            layers.insert("buildings", part, fields | key | {"area_m2": area})
            key = {}  # only the first part keeps the id


def _standing(feature: Feature) -> tuple[bool, bool, int]:
    """Accepted over unreviewed, a person's outline over the model's, the later over the earlier."""
    return feature.status == "accepted", feature.source in ("drawn", "edited"), feature.id

"""The layout of a synthetic suburb. Coordinates are metres from its north-west corner."""

from dataclasses import dataclass, replace

import numpy as np
import shapely
from numpy.random import Generator
from shapely import affinity

Colour = tuple[float, float, float]

SIDE = 384.0
BEFORE, BETWEEN, AFTER = 0.0, 0.5, 1.0  # the times of the three images
EXTENDED_SHARE = 0.08  # of the houses that stand throughout
ROTATION_DEG = 17  # so that walls are not aligned with the pixel grid
LOT_WIDTH_M = 25.0
ROOF_COLOURS = (
    (112, 108, 104),
    (96, 94, 96),
    (128, 116, 102),
    (140, 136, 130),
    (116, 98, 86),
    (88, 88, 86),
)


@dataclass(frozen=True)
class House:
    wings: tuple[shapely.Polygon, ...]  # rectangles, each under a hipped roof
    drive: shapely.Polygon
    yard: shapely.Polygon
    roof: Colour
    fate: str  # unchanged, new, demolished or extended
    addition: shapely.Polygon  # a further wing, which is only built if its fate is "extended"
    changed_at: float = AFTER  # the time of the first image that shows its fate

    @property
    def footprint(self) -> shapely.Polygon:
        return shapely.union_all(self.wings)

    @property
    def change(self) -> shapely.Polygon:
        """The roof that appears or disappears."""
        return self.addition - self.footprint if self.fate == "extended" else self.footprint

    def has_changed(self, time: float) -> bool:
        return time >= self.changed_at

    def stands(self, time: float) -> bool:
        return self.fate != ("demolished" if self.has_changed(time) else "new")

    def wings_at(self, time: float) -> tuple[shapely.Polygon, ...]:
        is_extended = self.fate == "extended" and self.has_changed(time)
        return (self.addition, *self.wings) if is_extended else self.wings


@dataclass(frozen=True)
class Town:
    streets: tuple[shapely.LineString, ...]
    new_street: shapely.LineString
    houses: tuple[House, ...]
    trees: tuple[tuple[float, float, float], ...]  # x, y, radius
    seed: int  # also decides the texture of the ground


def plan_town(seed: int) -> Town:
    rng = np.random.default_rng(seed)
    along = np.linspace(-80, SIDE + 80, 60)
    *old, new = (
        _tilted(shapely.LineString(zip(along, y + 9 * np.sin(along / 75 + y / 300), strict=True)))
        for y in (20, 112, 296, 204)
    )
    avenue = _tilted(shapely.LineString([(130, -80), (130, SIDE + 80)]))
    ground = shapely.box(6, 6, SIDE - 6, SIDE - 6)
    houses = []
    for street in (*old, new):
        for distance in np.arange(LOT_WIDTH_M, street.length - LOT_WIDTH_M, LOT_WIDTH_M):
            for side in (0, 180):
                fate = rng.choice(["unchanged", "new", "demolished"], p=[0.86, 0.05, 0.09])
                house = _house(rng, street, distance, side, "new" if street is new else str(fate))
                free = house.footprint.distance(avenue) > 10 and rng.random() > 0.08
                if free and ground.contains(house.footprint):
                    houses.append(house)
    for index, house in enumerate(houses):
        if house.fate == "unchanged" and rng.random() < EXTENDED_SHARE:
            house = replace(house, fate="extended") if ground.contains(house.addition) else house
        houses[index] = replace(house, changed_at=rng.choice([BETWEEN, AFTER]))

    taken = shapely.union_all(
        [
            *(street.buffer(4) for street in (*old, new, avenue)),
            *(shapely.union_all([h.drive, *h.wings_at(AFTER)]) for h in houses),
        ]
    )
    places, radii = rng.uniform(0, SIDE, (1500, 2)), rng.uniform(2, 5.5, 1500)
    clear = shapely.distance(shapely.points(places), taken) > radii + 1
    trees = tuple((x, y, r) for (x, y), r in zip(places[clear], radii[clear], strict=True))
    return Town((*old, avenue), new, tuple(houses), trees, seed)


def _tilted(line: shapely.LineString) -> shapely.LineString:
    return affinity.rotate(line, -ROTATION_DEG, origin=(SIDE / 2, SIDE / 2))


def _house(
    rng: Generator, street: shapely.LineString, distance: float, side: int, fate: str
) -> House:
    kerb, ahead = street.interpolate(distance), street.interpolate(distance + 1)
    heading = np.degrees(np.arctan2(ahead.y - kerb.y, ahead.x - kerb.x)) + side
    hand = rng.choice([-1, 1])

    def placed(left: float, front: float, right: float, back: float) -> shapely.Polygon:
        box = shapely.box(hand * left, front, hand * right, back)
        return affinity.translate(affinity.rotate(box, heading, origin=(0, 0)), kerb.x, kerb.y)

    half, front, depth = rng.uniform(7, 9), rng.uniform(16, 19), rng.uniform(10, 13)
    wings = [placed(half - 7, front - rng.uniform(3, 5), half, front + 5)]
    if rng.random() < 0.5:
        wings.append(placed(-half, front + 4, -half + rng.uniform(6, 9), front + depth + 3.5))
    wings.append(placed(-half, front, half, front + depth))
    addition = placed(half - 8, front + depth - 2, half, front + depth + 8)
    drive = placed(half - 6.2, 3, half - 0.8, front)
    yard = placed(-LOT_WIDTH_M / 2, 6, LOT_WIDTH_M / 2, 43)
    red, green, blue = np.multiply(
        ROOF_COLOURS[rng.integers(len(ROOF_COLOURS))], rng.uniform(0.92, 1.12)
    )
    return House(tuple(wings), drive, yard, (red, green, blue), fate, addition)

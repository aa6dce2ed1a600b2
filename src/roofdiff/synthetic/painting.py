"""Rendering a synthetic town as an aerial image."""

import cv2
import numpy as np
import shapely
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from shapely import affinity

from roofdiff.buildings.outlines import covered
from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pixels import Image, Mask
from roofdiff.synthetic.town import BEFORE, SIDE, House, Town

PIXEL_SIZE = 0.5
PIXELS_PER_M = 4  # canvas pixels per metre: twice the final resolution
CANVAS_PX = int(SIDE * PIXELS_PER_M)
IMAGE_PX = int(SIDE / PIXEL_SIZE)

Canvas = NDArray[np.float32]


def paint(town: Town, time: float) -> Image:
    """Return the image at a time. Images also differ in season, sun angle and parked cars."""
    land, day = (np.random.default_rng([town.seed, n]) for n in (0, 1 + int(2 * time)))
    shadow = np.array([0.55 - 1.05 * time, -0.7 - 0.15 * time])  # per metre of height
    later = time > BEFORE
    standing = [house for house in town.houses if house.stands(time)]
    streets = [*town.streets, town.new_street] if later else town.streets

    grass, soil = ((92, 102, 70), (138, 126, 100)) if later else ((106, 110, 74), (152, 138, 108))
    dryness = (0.45 + 0.2 * _noise(land, 40) + 0.13 * _noise(day, 9) + 0.1 * _noise(day, 2)).clip(
        0, 1
    )
    canvas = (grass + np.subtract(soil, grass) * dryness).astype(np.float32)
    for house in town.houses:
        if house.stands(time):
            _fill(canvas, house.yard, np.multiply(grass, day.uniform(0.8, 1.1)), opacity=0.6)
            _fill(canvas, house.yard.exterior.buffer(0.15), (84, 74, 62), opacity=0.5)
        elif later:
            _fill(canvas, house.footprint.buffer(5).simplify(2), soil, opacity=0.45)
    canvas *= 1 + 0.04 * _noise(day, 0.8) + 0.03 * _noise(day, 3)

    for street in streets:
        _fill(canvas, street.buffer(5.6), (168, 163, 152))
    for house in standing:
        _fill(canvas, house.drive, (182, 176, 164))
    for street in streets:
        _fill(canvas, street.buffer(4.2), (112, 111, 110))
    for house in standing:
        if day.random() < 0.4:
            car = affinity.scale(house.drive, 0.36, 0.36)
            _fill(canvas, car, day.choice([40, 90, 220]) + day.uniform(-20, 20, 3))
        _paint_house(canvas, house, time, shadow)
    _paint_trees(canvas, town, shadow, land)

    photo = cv2.resize(
        cv2.GaussianBlur(canvas, (0, 0), 0.9), (IMAGE_PX, IMAGE_PX), interpolation=cv2.INTER_AREA
    )
    exposed = photo * (0.94 if later else 1.04) + day.normal(0, 2.2, (IMAGE_PX, IMAGE_PX, 1))
    return np.asarray(exposed.clip(8, 247), np.uint8)


def roofs_of(town: Town, fate: str) -> Mask:
    """Return the mask of the new or demolished roofs, on the grid of the painted images."""
    fates = (fate, "extended") if fate == "new" else (fate,)
    footprints = [house.change for house in town.houses if house.fate in fates]
    shapes = shapely.transform(footprints, lambda points: points / PIXEL_SIZE)
    return covered(shapes, PixelBox(0, 0, IMAGE_PX, IMAGE_PX))


def _paint_house(canvas: Canvas, house: House, time: float, shadow: NDArray[np.float64]) -> None:
    for wing in house.wings_at(time):
        cast = (wing | affinity.translate(wing, *shadow * 2.6)).convex_hull
        _fill(canvas, cast, (22, 26, 32), opacity=0.75)
    for wing in house.wings_at(time):
        corners = shapely.get_coordinates(wing)[:4]
        if np.hypot(*(corners[1] - corners[0])) < np.hypot(*(corners[2] - corners[1])):
            corners = np.roll(corners, 1, axis=0)
        a, b, c, d = corners  # a to b is a long side
        inward = (b - a) / np.hypot(*(b - a)) * np.hypot(*(c - b)) / 2
        start, end = (a + d) / 2 + inward, (b + c) / 2 - inward
        for face in ([a, b, end, start], [b, c, end], [c, d, start, end], [d, a, start]):
            slope = (face[0] + face[1]) / 2 - corners.mean(axis=0)
            light = 1 - 0.24 * slope @ shadow / np.hypot(*slope)
            _fill(canvas, shapely.Polygon(face), np.multiply(house.roof, light))


def _paint_trees(canvas: Canvas, town: Town, shadow: NDArray[np.float64], rng: Generator) -> None:
    crowns = np.zeros(canvas.shape[:2], np.float32)
    for x, y, radius in town.trees:
        for clump in (x, y) + rng.uniform(-0.45, 0.45, (6, 2)) * radius:
            cv2.circle(
                crowns,
                (clump * PIXELS_PER_M).astype(int),
                int(0.55 * radius * PIXELS_PER_M),
                (1,),
                -1,
            )
    cover = np.asarray(cv2.GaussianBlur(crowns, (0, 0), 1.5))[..., None]
    shift = np.column_stack([np.eye(2), shadow * 3 * PIXELS_PER_M])
    cast = np.asarray(cv2.warpAffine(cover, shift, (CANVAS_PX, CANVAS_PX)))[..., None]
    canvas *= 1 - 0.6 * cast
    leaves = (52, 68, 44) * (1.15 - 0.3 * cast + 0.18 * _noise(rng, 1.2) + 0.1 * _noise(rng, 12))
    canvas += (leaves - canvas) * cover


def _noise(rng: Generator, metres: float) -> Canvas:
    """Return smooth random noise with features about `metres` wide."""
    cells = int(SIDE / metres)
    coarse = rng.standard_normal((cells, cells), np.float32)
    return np.asarray(
        cv2.resize(coarse, (CANVAS_PX, CANVAS_PX), interpolation=cv2.INTER_CUBIC), np.float32
    )[..., None]


def _fill(canvas: Canvas, shape: shapely.Polygon, colour: ArrayLike, opacity: float = 1) -> None:
    rings = [
        (shapely.get_coordinates(r) * PIXELS_PER_M).astype(np.int32)
        for r in shapely.get_rings(shape)
    ]
    left, top = rings[0].min(axis=0).clip(0)
    right, bottom = (rings[0].max(axis=0) + 1).clip(0)
    patch = canvas[top:bottom, left:right]
    if patch.size:
        cover = np.zeros(patch.shape[:2], np.uint8)
        cv2.fillPoly(cover, rings, (255,), cv2.LINE_AA, offset=(-int(left), -int(top)))
        patch += (np.asarray(colour, np.float32) - patch) * (
            cover[..., None] * np.float32(opacity / 255)
        )

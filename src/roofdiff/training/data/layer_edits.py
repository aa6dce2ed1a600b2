"""Outdated footprint layers, made by editing a crop's true roofs, with the findings to expect.

A real layer differs from the roofs even where nothing changed: it is offset, it follows the walls
and not the eaves, and tall buildings lean away from it. The edits imitate that too.
"""

import math
from typing import Generic, NamedTuple, TypeVar

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from roofdiff.imagery.pixels import Image, Mask, disc
from roofdiff.training.data import emphasis
from roofdiff.training.data.crops import Buildings, Crop, Shares, grown, moved
from roofdiff.training.data.retouching import wing

T = TypeVar("T")

MIN_HIDDEN_SHARE = 0.85  # a footprint is hidden if trees or shade cover this share of it
MAX_VISIBLE_SHARE = 0.65  # and visible up to this share; in between, its finding is not taught
MIN_LEANING_PIXELS = 1000  # smaller buildings are taken to be low
MAX_SMALL_WEIGHT = 4  # in the loss, so that a shed or an addition counts nearly like a house


class LayerCheck(NamedTuple, Generic[T]):
    """A footprint layer, and what a network should find when it is checked against an image."""

    layer: T  # 1 on footprints
    findings: T  # three bands: roof missing from the layer, footprint gone, footprint hidden
    weight: T  # in the loss, for each of those bands


def no_check(size: int) -> LayerCheck[Shares]:
    """Return a check that teaches nothing, for a crop whose roofs are not labelled."""
    return LayerCheck(*(np.zeros((bands, size, size), np.float32) for bands in (1, 3, 3)))


def edited_layer(rng: Generator, crop: Crop) -> LayerCheck[Shares]:
    """Return an outdated layer for the crop's later image, which must still have its colours."""
    roofs, known = crop.roofs[1] > 0.5, crop.roofs_weight[1] > 0
    missing = _missing_roofs(rng, Buildings(crop.roofs[1]))
    built = (grown(roofs, 1) > 0) | ~known
    # Buildings that really went stay in the layer, beside the invented ones.
    gone = (crop.direction < -0.5) & (rng.random() < 0.8)
    for _ in range(rng.integers(5)):
        gone |= _absent_building(rng, built | gone)
    standing = _as_surveyed(rng, roofs & ~missing)
    offset = rng.triangular(-1, 0, 1, 2) * rng.choice([1.5, 2.5, 5])
    standing, gone = (moved(mask.view(np.uint8), offset).view(bool) for mask in (standing, gone))
    gone &= ~standing

    cover = tree_or_shade(crop.images[1])
    covered = _covered_share(standing, cover) + _covered_share(gone, cover)
    hidden, visible = covered >= MIN_HIDDEN_SHARE, covered <= MAX_VISIBLE_SHARE
    layer = standing | gone
    on_footprints = layer * (hidden | visible) * emphasis.small_components(layer, MAX_SMALL_WEIGHT)
    on_roofs = emphasis.small_components(missing, MAX_SMALL_WEIGHT)
    return LayerCheck(
        layer[None].astype(np.float32),
        np.stack([missing, gone & ~hidden, hidden]).astype(np.float32),
        (np.stack([on_roofs, on_footprints, on_footprints]) * known).astype(np.float32),
    )


def tree_or_shade(image: Image) -> Mask:
    """Return where a colour image shows tree crowns or deep shade. Lawns are too even to count."""
    red, green, blue = cv2.split(cv2.GaussianBlur(image, (0, 0), 1).astype(np.float32))
    leafy = (green > 1.05 * red) & (green > 0.95 * blue) & (green < 125)
    candidates = (leafy | (green < 35)).astype(np.float32)
    count, total, squares = (cv2.blur(candidates * green**power, (19, 19)) for power in range(3))
    mean = total / (count + 1e-3)
    uneven = squares / (count + 1e-3) - mean**2 > (0.07 * mean + 2) ** 2
    return np.asarray((candidates > 0) & uneven)


def _missing_roofs(rng: Generator, buildings: Buildings) -> Mask:
    """Choose whole buildings, additions and units of row houses for the layer to lack."""
    dropped = buildings.at_random(
        rng, rng.choice([0, 0.1, 0.25, 0.45, 1], p=[0.1, 0.3, 0.35, 0.2, 0.05])
    )
    missing = buildings.where(dropped)
    for house in buildings.some_houses(rng, ~dropped & buildings.at_random(rng, 0.3), 5):
        part = wing(rng, house) if rng.random() < 0.85 else _row_house(rng, house)
        # A narrow strip along a large building is far more often its lean than an addition.
        radius = 7 if house.sum() >= MIN_LEANING_PIXELS else 2
        missing |= part & cv2.erode(part.view(np.uint8), disc(radius)).any()
    return missing


def _row_house(rng: Generator, building: Mask) -> Mask:
    """Return a slice 5 to 9 m wide across the building's length."""
    points = np.argwhere(building)
    along = points @ np.linalg.eigh(np.cov(points.T)).eigenvectors[:, -1]
    inside = np.abs(along - rng.uniform(along.min(), along.max())) < rng.uniform(5, 9)
    unit = np.zeros_like(building)
    unit[*points[inside].T] = True
    return unit


def _absent_building(rng: Generator, built: Mask) -> Mask:
    """Return a rectangular or L-shaped footprint on free ground, or nothing if none was found."""
    size = len(built)
    for _ in range(4):
        side = math.exp(rng.uniform(*np.log([9, 32 if rng.random() < 0.85 else 90])))
        centre, angle = rng.uniform(0, size, 2), rng.uniform(0, 180)
        shape = np.zeros(built.shape, np.uint8)
        for shift in (0, 0.4)[: rng.integers(1, 3)]:
            box = centre + shift * side * rng.uniform(-1, 1, 2), side * rng.uniform(0.7, 1.5, 2)
            corners = cv2.boxPoints((box[0].tolist(), box[1].tolist(), angle))
            cv2.fillPoly(shape, [corners.round().astype(np.int32)], (1,))
        # One that adjoins a standing building is the demolished end of a row.
        free = cv2.morphologyEx(shape * ~built, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)) > 0
        if free.sum() >= rng.choice([0.95, 0.6], p=[0.7, 0.3]) * shape.sum():
            return np.asarray(free)
    return np.zeros_like(built)


def _as_surveyed(rng: Generator, roofs: Mask) -> Mask:
    """Return the footprints of these roofs: smaller by their eaves, and displaced if tall."""
    buildings = Buildings(roofs)
    tall = (buildings.areas >= MIN_LEANING_PIXELS) & buildings.at_random(
        rng, rng.choice([0.1, 0.8])
    )
    careless = buildings.at_random(rng, 0.3) & ~tall
    groups = [(~tall & ~careless, 0), (careless, 1.3), (tall, 5)]  # with their spread in pixels
    parts = [
        moved(buildings.where(chosen).view(np.uint8), rng.normal(0, spread, 2))
        for chosen, spread in groups
    ]
    eaves = int(rng.choice([0, 1, 2], p=[0.55, 0.35, 0.1]))
    return np.asarray(cv2.erode(np.maximum.reduce(parts), disc(eaves)) > 0)


def _covered_share(footprints: Mask, cover: Mask) -> NDArray[np.float64]:
    """Return, at each pixel of a footprint, the share of that footprint that is covered."""
    buildings = Buildings(footprints)
    covered = np.bincount(buildings.numbers[cover & footprints], minlength=len(buildings.areas))
    return np.asarray((covered / buildings.areas.clip(1)).take(buildings.numbers))

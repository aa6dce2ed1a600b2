"""Editing the buildings in one image: removing, trimming, re-roofing and tilting them."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from roofdiff.imagery.pixels import Image, Mask
from roofdiff.training.data.crops import blended, grown, moved, smooth_noise
from roofdiff.training.recipe import ADDITION_DEPTH

# Slate, concrete, white sheet, tile, rust, blue sheet, green sheet, brown shingle.
MATERIALS = np.array(
    [
        *[(60, 62, 68), (135, 135, 135), (225, 225, 225), (180, 100, 75)],
        *[(125, 80, 60), (80, 125, 180), (85, 125, 105), (120, 105, 90)],
    ]
)


def bare(rng: Generator, image: Image, built: Mask) -> Image:
    """The image with its built pixels replaced by ground from elsewhere in it."""
    filled, ground = image.copy(), ~built
    missing = built.copy()
    for _ in range(6):
        if not missing.any():
            return filled
        offset = rng.uniform(-0.5, 0.5, 2) * len(image)
        found = missing & moved(ground.view(np.uint8), offset).view(bool)
        cv2.copyTo(moved(image, offset), found.view(np.uint8), filled)
        missing &= ~found
    filled[missing] = cv2.mean(image, ground.view(np.uint8))[:3]
    return filled


def wing(rng: Generator, building: Mask, depth: tuple[float, float] = ADDITION_DEPTH) -> Mask:
    """One end or corner of a building, cut square to its walls: what an addition would be."""
    points = np.asarray(cv2.findNonZero(building.view(np.uint8))).reshape(-1, 2)
    turn = rng.integers(4) * math.tau / 4
    # A cut along the image's axes sometimes, as an addition need not follow the old walls.
    angle = turn + math.radians(cv2.minAreaRect(points)[2]) * (rng.random() < 0.8)
    cos, sin = math.cos(angle), math.sin(angle)
    along, across = (points @ np.array([[cos, -sin], [sin, cos]])).T
    # A corner is narrower than an end, and so is deeper.
    width = rng.uniform(0.3, 0.7) if rng.random() < 0.4 else 1
    inside = along > along.max() - rng.uniform(*depth) / math.sqrt(width) * np.ptp(along)
    inside &= across >= across.max() - width * np.ptp(across)
    part = np.zeros_like(building)
    part[points[inside, 1], points[inside, 0]] = True
    return part


def reroofed(rng: Generator, image: Image, roofs: Mask) -> Image:
    """The same roofs in another material, and sometimes with the sun on their other slopes."""
    if not roofs.any():
        return image
    own = np.array(cv2.mean(image, roofs.view(np.uint8))[:3])
    material, ground = MATERIALS[rng.integers(len(MATERIALS))], np.array(cv2.mean(image)[:3])
    colour = (material, own, ground)[rng.choice(3, p=[0.45, 0.25, 0.3])]
    colour = colour * np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.04, 3))
    shading = np.full((3, 3), rng.uniform(0.5, 1.6) * (1 if rng.random() < 0.8 else -0.6) / 3)
    painted = cv2.transform(image, np.column_stack([shading, colour - shading @ own]))
    return blended(image, np.asarray(painted, np.uint8), roofs)


def with_solar_panels(rng: Generator, image: Image, building: Mask) -> Image:
    """Rows of dark panels on a part of the roof, clear of its edge."""
    inner = grown(~building, 2) == 0
    if not inner.any():
        return image
    panels = np.full(image.shape, rng.uniform(0.6, 1.6) * np.array([35, 45, 70]), np.uint8)
    panels[:: rng.integers(3, 9)] += np.uint8(rng.integers(50))
    return blended(image, panels, wing(rng, inner) | wing(rng, inner), feather=0.4)


def with_trees(rng: Generator, image: Image) -> Image:
    """Crowns and their shadows here and there, as another season or angle puts them over roofs."""
    size = len(image)
    crowns = smooth_noise(rng, size, size // int(rng.integers(7, 14))) > rng.uniform(0.6, 0.8)
    leaves = (smooth_noise(rng, size, size // 3) * 90 + 80).astype(np.uint8)
    green = rng.uniform(0.3, 0.9) * np.exp(rng.normal([-0.25, 0, -0.45], 0.1))
    foliage = cv2.transform(cv2.cvtColor(leaves, cv2.COLOR_GRAY2RGB), np.diag(green))
    shadows = moved(crowns.view(np.uint8), rng.uniform(-5, 5, 2))
    shaded = blended(image, image // np.uint8(2), shadows, feather=1)
    return blended(shaded, np.asarray(foliage, np.uint8), crowns, feather=1)


def with_car_park(rng: Generator, image: Image, free: Mask) -> Image:
    """Rows of cars, vans or lorries on the free ground, which is often paved for them."""
    size, scale = len(image), 2  # drawn at twice the size, for smooth edges
    park = np.zeros((size * scale, size * scale, 4), np.uint8)  # RGBA
    width, length = scale * rng.uniform(3.6, 5.2), scale * rng.choice([9, 9, 13, 18, 26])
    across, aisle = width + scale * rng.uniform(0.8, 3), length + scale * rng.uniform(2, 12)
    columns, rows = int(rng.integers(3, 16)), int(rng.integers(1, 5))
    if rng.random() < 0.6:
        paving = (rng.uniform(60, 190) * np.exp(rng.normal(0, 0.03, 3))).clip(0, 255)
        park[: int(rows * aisle) + 24, : int(columns * across) + 24] = (
            *paving,
            rng.uniform(170, 255),
        )
    white, taken = rng.random(), rng.uniform(0.5, 1)
    for place in np.argwhere(rng.random((columns, rows)) < taken):
        x, y = (place * (across, aisle) + 12 + rng.normal(0, (0.7, 3))).astype(int).clip(3)
        right, bottom = x + int(width), y + int(length * rng.uniform(0.8, 1.1))
        colour = rng.uniform(25, 190) * np.exp(rng.normal(0, 0.25, 3))
        colour = np.full(3, rng.uniform(205, 255)) if rng.random() < white else colour.clip(0, 255)
        park[y - 3 : bottom - 1, x - 2 : right - 1] = 25, 25, 30, 255  # its shadow
        park[y:bottom, x:right] = *colour, 255
        park[y + 4 : y + 6, x:right, :3] //= 2  # its windscreen
    middle = np.array([columns * across, rows * aisle]) / 2 / scale
    turn = cv2.getRotationMatrix2D(middle.tolist(), rng.uniform(0, 360), 1)
    turn[:, 2] += rng.uniform(0.2, 0.8, 2) * size - middle
    small = cv2.resize(park, (size, size), interpolation=cv2.INTER_AREA)
    placed = np.asarray(cv2.warpAffine(small, turn, (size, size)), np.uint8)
    return blended(image, np.ascontiguousarray(placed[..., :3]), free * placed[..., 3] / 255, 0.3)


def with_walls(rng: Generator, image: Image, roofs: Mask, foot: NDArray[np.float64]) -> Image:
    """The walls that an oblique view shows, from the roofs to their feet at this offset."""
    storeys = max(round(math.hypot(*foot) / 1.5), 1)
    wall = rng.uniform(35, 215) * np.exp(rng.normal([0.03, 0, -0.03], 0.04))
    windows = rng.uniform(0.6, 1)
    shades = np.zeros(roofs.shape, np.uint8)
    for storey in range(storeys, 0, -1):
        outline = moved(roofs.view(np.uint8), foot * storey / storeys)
        cv2.copyTo(outline * np.uint8(255 * windows ** (storey % 2)), outline, shades)
    walls = cv2.transform(cv2.cvtColor(shades, cv2.COLOR_GRAY2RGB), np.diag(wall / 255))
    return blended(
        image, np.asarray(walls, np.uint8), ((shades > 0) & ~roofs) * rng.uniform(0.7, 1)
    )

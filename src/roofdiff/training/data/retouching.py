"""Editing the buildings in one image: removing, trimming, re-roofing and tilting them."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from roofdiff.imagery.pixels import Image, Mask
from roofdiff.training.data.crops import blended, grown, moved, smooth_noise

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


def wing(rng: Generator, building: Mask) -> Mask:
    """One end or corner of a building, cut square to its walls: what an addition would be."""
    points = np.asarray(cv2.findNonZero(building.view(np.uint8))).reshape(-1, 2)
    turn = rng.integers(4) * math.tau / 4
    # A cut along the image's axes sometimes, as an addition need not follow the old walls.
    angle = turn + math.radians(cv2.minAreaRect(points)[2]) * (rng.random() < 0.8)
    cos, sin = math.cos(angle), math.sin(angle)
    along, across = (points @ np.array([[cos, -sin], [sin, cos]])).T
    inside = along > along.max() - rng.uniform(0.18, 0.45) * np.ptp(along)
    if rng.random() < 0.25:
        inside &= across > across.max() - rng.uniform(0.5, 0.7) * np.ptp(across)
    part = np.zeros_like(building)
    part[points[inside, 1], points[inside, 0]] = True
    return part


def reroofed(rng: Generator, image: Image, roofs: Mask) -> Image:
    """The same roofs in another material, and sometimes with the sun on their other slopes."""
    if not roofs.any():
        return image
    own = np.array(cv2.mean(image, roofs.view(np.uint8))[:3])
    colour = MATERIALS[rng.integers(len(MATERIALS))] if rng.random() < 0.6 else own
    colour = colour * np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.04, 3))
    shading = np.full((3, 3), rng.uniform(0.4, 1.2) * (1 if rng.random() < 0.8 else -0.6) / 3)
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

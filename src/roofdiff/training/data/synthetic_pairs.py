"""Changes that never happened, made of real roofs and real ground. Each edits a crop in place."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from roofdiff.imagery.pixels import Mask, disc
from roofdiff.training.data.crops import HOUSE, Buildings, Crop, blended, grown, moved, smooth_noise
from roofdiff.training.data.retouching import (
    bare,
    reroofed,
    wing,
    with_car_park,
    with_solar_panels,
    with_trees,
    with_walls,
)

YARD = 3  # pixels around a roof that take in its walls and some shadow
LEAN = 4, 30  # pixels between a tall building's roofs on the two dates
DRAWN_EDGE = 0.3  # the weight of a footprint's edge, which is often a pixel or two off


def from_footprints(rng: Generator, crop: Crop, other: Crop, shift: float, lean: float) -> None:
    """Invent changes in the later image of an unchanged crop whose labels mark every building.

    Some buildings go and some lose a wing. Those that stand may get a new roof or solar panels, or
    lean. A random part of the ground becomes that of `other`, and may bring its buildings along.
    """
    image, roofs, buildings = crop.images[0], crop.roofs[0], Buildings(crop.roofs[0])
    stands = ~buildings.at_random(rng, rng.choice([0, 0.15, 0.4, 0.9]))
    standing, wings = buildings.where(stands), np.zeros(roofs.shape, bool)
    if rng.random() < 0.35:
        for house in buildings.some_houses(rng, stands, 3):
            wings |= wing(rng, house)
    standing &= ~wings
    demolished = roofs * (grown(standing, 1) == 0) + wings * grown(standing, 1)
    tall, offset = _leaning(rng, buildings, stands & ~buildings.touching(wings), lean)

    # The later ground, and the buildings that come with it.
    vacated = grown((demolished > 0.5) | tall, YARD + int(rng.integers(3))) > 0
    built = grown(roofs > 0.5, YARD) > 0
    restyled = crop.images[1]
    later = blended(restyled, bare(rng, restyled, built | vacated), vacated)
    foreign = smooth_noise(rng, crop.size, 3) > rng.uniform(-0.4, 0.9)
    theirs = Buildings(other.roofs[0])
    occupied = built | moved(tall.view(np.uint8), offset).view(bool)
    new = theirs.where(~theirs.touching(occupied | ~foreign))
    unwanted = (grown((other.roofs[0] > 0.5) & ~new, YARD + 1) > 0) & (grown(new, 1) == 0)
    later = blended(later, bare(rng, other.images[0], unwanted), foreign, feather=1.5)

    # The buildings that stand on both dates.
    if rng.random() < 0.5:
        restyled = reroofed(rng, restyled, buildings.where(buildings.at_random(rng, 0.5)))
    if rng.random() < 0.15:
        for house in buildings.some_houses(rng, stands, 2):
            restyled = with_solar_panels(rng, restyled, house)
    low = standing & ~tall
    yards = np.maximum(low, grown(low, YARD) * (1 - grown(demolished + new, YARD).clip(0, 1)))
    later = blended(later, restyled, yards)
    later_roofs = np.maximum(roofs * grown(low, 1) * ~wings, new)
    if tall.any():
        displaced = moved(tall.view(np.uint8), offset).view(bool)
        later = with_walls(rng, later, displaced, -offset * rng.uniform(0.4, 1))
        later = blended(later, moved(restyled, offset), grown(displaced, 1))
        if rng.random() < 0.5:
            crop.images[0] = with_walls(rng, image, tall, offset * rng.uniform(0.2, 0.6))
        later_roofs = np.maximum(later_roofs, displaced)
        crop.weight *= 1 - displaced * demolished
    if rng.random() < 0.5:
        crop.images[0] = reroofed(rng, crop.images[0], wings)
    if rng.random() < 0.2:
        later = with_trees(rng, later)

    misregistration = rng.triangular(-1, 0, 1, 2) * shift
    crop.images[1], crop.roofs[1] = (
        moved(later, misregistration),
        moved(later_roofs, misregistration),
    )
    appeared = moved(new.astype(np.float32), misregistration)
    crop.changed, crop.direction = np.maximum(appeared, demolished), appeared - demolished
    known = crop.roofs_weight[0] * other.roofs_weight[0]  # an unlabelled roof may have come or gone
    edge = cv2.morphologyEx(crop.changed, cv2.MORPH_GRADIENT, disc(1))
    crop.weight *= (1 - (1 - DRAWN_EDGE) * edge) * np.where(foreign, known, 1)
    crop.roofs_weight[1] = 0.5 * crop.roofs_weight[0]  # it repeats the earlier date


def _leaning(
    rng: Generator, buildings: Buildings, among: NDArray[np.bool_], chance: float
) -> tuple[Mask, NDArray[np.float64]]:
    """The roofs of buildings that are to be tall, and how far they move."""
    length, angle = math.exp(rng.uniform(*np.log(LEAN))), rng.uniform(0, math.tau)
    # A roof that moved by more than its own width would be another building.
    chosen = among & (buildings.areas > max(length**2, HOUSE)) & buildings.at_random(rng, 0.7)
    offset = length * np.array([math.cos(angle), math.sin(angle)])
    return buildings.where(chosen & (rng.random() < chance)), offset


def demolish(rng: Generator, crop: Crop) -> None:
    """Remove standing buildings from the later date of a real pair whose roofs are labelled."""
    standing = crop.roofs.min(axis=0) > 0.5
    buildings = Buildings(crop.roofs[0])
    chosen = buildings.touching(standing) & ~buildings.touching(crop.changed > 0.5)
    gone = buildings.where(chosen & buildings.at_random(rng, 0.35))
    # Outlines fit the earlier date, so the later roof is taken with a wide margin.
    cleared = grown(gone, 2 * YARD) * (1 - grown((crop.roofs[0] > 0.5) & ~gone, 1))
    built = grown(crop.roofs.max(axis=0) > 0.5, 2 * YARD) > 0
    crop.images[1] = blended(crop.images[1], bare(rng, crop.images[1], built), cleared)
    crop.roofs[1] *= 1 - cleared
    crop.changed, crop.direction = np.maximum(crop.changed, gone), crop.direction - gone


def make_additions(rng: Generator, crop: Crop, depth: tuple[float, float]) -> None:
    """Copy most of some new houses into the earlier date, so that only a wing of each is new."""
    buildings = Buildings(crop.changed * (crop.direction >= 0))
    houses, wings = np.zeros((2, crop.size, crop.size), bool)
    for house in buildings.some_houses(rng, buildings.at_random(rng, 0.7), 6):
        houses |= house
        wings |= wing(rng, house, depth) & (rng.random() < 0.8)  # the others stood whole
    old = houses & ~wings
    copied = np.maximum(old, grown(old, int(rng.integers(YARD))) * (1 - grown(wings, YARD)))
    source = reroofed(rng, crop.images[1], old) if rng.random() < 0.4 else crop.images[1]
    offset = rng.triangular(-2.5, 0, 2.5, 2)
    crop.images[0] = blended(crop.images[0], moved(source, offset), moved(copied, offset), 0.5)
    near = grown(houses, 1)
    crop.roofs[0] = np.maximum(crop.roofs[0], moved(old.astype(np.float32), offset))
    crop.roofs[1] = np.maximum(crop.roofs[1], crop.changed * near)
    crop.roofs_weight = np.maximum(crop.roofs_weight, 0.5 * near)
    crop.changed = crop.changed * (1 - near) + wings
    crop.direction = crop.direction * (1 - near) + wings


def park_vehicles(rng: Generator, crop: Crop) -> None:
    """Add a car park to one date, clear of the known buildings. It is no change."""
    date = rng.integers(2)
    free = grown(np.maximum(crop.changed, crop.roofs.max(axis=0)), YARD) < 0.5
    crop.images[date] = with_car_park(rng, crop.images[date], free)


def paste(rng: Generator, crop: Crop, donor: Crop) -> None:
    """Put the donor's changed buildings, as they were on both dates, on the crop's ground."""
    yards = grown(donor.changed, YARD + int(rng.integers(4)))
    # Components of like shape come from its other ground too, or a seam would give a change away.
    yards = np.maximum(yards, yards.T) * (donor.weight > 0)
    for date in range(2):
        crop.images[date] = blended(crop.images[date], donor.images[date], yards)
    for name in ("changed", "weight", "direction", "roofs", "roofs_weight"):
        own = getattr(crop, name)
        own += (getattr(donor, name) - own) * yards

"""The roofs of one date against a register, as the maps of change that two images would give."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from roofdiff.buildings.outlines import covered
from roofdiff.buildings.register import PlacedRegister
from roofdiff.buildings.tracing import Rules
from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.pixels import Image, Mask, disc
from roofdiff.inference.maps import NOT_ASSESSED, ROOF, Maps, Percent

MARGIN_M = 32  # around a block; trees hide no building that is longer
EAVES_M = 2  # a roof reaches this far past the registered walls, with its lean and the offset left
THINNEST_M = 2.5  # what a roof has beyond that must be this wide
GLIMPSED = 4  # a faint roof counts this many times, as trees and shade hide parts of many
CANOPY = 0.95  # the share of a footprint that trees must cover to hide its building
SHADE, LEAVES = 35, 125  # levels: nothing shows under the first, and no crown exceeds the second

# Weights of `roofdiff.buildings.confidence`, fitted on edited registers of xBD val. Only large
# buildings were gone from those, so GONE weighs size less than its fit, or no shed would count.
UNREGISTERED = {"bias": -4.6, "change": 2.3, "size": 0.1, "part": -0.4}
GONE = {"bias": -5.7, "roofs": 7.5, "size": 1.2}
SURE = 0.45  # the least confidence of an unregistered building, at a threshold of 0.5

Bands = NDArray[np.uint8]


def register_rules(rules: Rules) -> Rules:
    """The rules for roofs that a register lacks. A lower threshold asks for more of them."""
    least = SURE * min(2 * rules.threshold, 1)
    return replace(rules, calibration=UNREGISTERED, min_confidence=least, part_share=1)


def against_nothing(roofs: Bands) -> Percent:
    """With no register, every roof is new."""
    nothing = np.where(roofs == NOT_ASSESSED, roofs, 0)
    return Maps(np.stack([roofs, nothing]), np.stack([nothing, roofs]))


def only_new(percent: Percent) -> Percent:
    """The maps without demolition, which is decided by footprint and not by pixel."""
    return Maps(against_nothing(percent.change[0]).change, percent.roofs)


def against(
    placed: PlacedRegister, read_roofs: Callable[[PixelBox], Bands], pair: Pair, block: PixelBox
) -> Percent | None:
    """A block's maps, or None if none of it was assessed."""
    size = pair.layout.pixel_size
    context = block.grown(round(MARGIN_M / size)).clipped(placed.grid.window)
    stored, inside = read_roofs(context), block.within(context)
    if (missing := stored == NOT_ASSESSED)[inside].all():
        return None
    roofs, shapes = stored * ~missing, placed.within(context).shapes
    registered = covered(shapes, context)
    nearby = cv2.dilate(roofs, disc(round(1 / size)))
    gone = (100 - GLIMPSED * nearby.astype(np.int16)).clip(0).astype(np.uint8) * registered
    change = np.stack([_unregistered(roofs, registered, size), gone])
    change[:, missing | _under_trees(shapes, gone, pair, context)] = NOT_ASSESSED
    earlier = np.where(missing, stored, registered * np.uint8(100))
    return Maps(change, np.stack([earlier, stored])).part(inside)


def _unregistered(roofs: Bands, registered: Mask, pixel_size: float) -> Bands:
    """The probability of the roofs that no footprint accounts for."""
    eaves, half = disc(round(EAVES_M / pixel_size)), disc(round(THINNEST_M / pixel_size / 2))
    beyond = roofs * (cv2.dilate(registered.view(np.uint8), eaves) == 0)
    solid = cv2.morphologyEx(beyond, cv2.MORPH_OPEN, half)
    # What is left grows back over its own roof: to its corners, and up to the registered wall.
    return np.asarray(np.minimum(cv2.dilate(solid, eaves), roofs) * ~registered, np.uint8)


def _under_trees(shapes: NDArray[np.object_], gone: Bands, pair: Pair, context: PixelBox) -> Mask:
    """The footprints that show no roof, and that lie under trees or in deep shade."""
    hidden, view = np.zeros(context.shape, bool), pair.later.on(pair.layout.output)
    shapes = shapely.intersection(shapes, shapely.box(*pair.layout.output.window))
    shapes = shapes[shapely.area(shapes) >= 1]
    x, y = (shapely.get_coordinates(shapely.point_on_surface(shapes)) - context[:2]).astype(int).T
    whole = np.flatnonzero(shapely.contains(shapely.box(*context), shapes))
    for shape in shapes[whole[gone[y[whole], x[whole]] >= ROOF]]:
        box = PixelBox.around(*shape.bounds)
        own = covered([shape], box)
        if own.any() and _is_canopy(view.read(box).rgb, own):
            hidden[box.within(context)] |= own
    return hidden


def _is_canopy(image: Image, where: Mask) -> bool:
    """Whether it is all leaves and deep shade. A lawn is green too, but evenly lit."""
    red, green, blue = np.moveaxis(cv2.blur(image, (3, 3))[where].astype(np.float32), -1, 0)
    is_grey = np.array_equal(red, green)
    leaves = (green < LEAVES) & (is_grey | (green > 1.04 * np.maximum(red, blue)))
    uneven = green.std() > 0.15 * green.mean()
    return bool(((leaves & uneven) | (green < SHADE)).mean() >= CANOPY)

"""Footprint regularisation: fitting right-angled polygons to outlines that follow pixel edges.

Each outline is rotated to its main direction, and split into walls that run along or across it. A
wall lies at the mean position of its stretch of outline, which preserves the area. All outlines are
processed at once, as one array of complex numbers.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

REACH_PX = 3  # pixel edges on each side of a point that determine its direction
MIN_STEP_AREA_PX = 10  # a wall is split where its cumulative area error exceeds this
MIN_AGREEMENT = 0.25  # of the edges on one direction: near 1 for a rectangle, 0 for a circle
MAX_MISFIT = 0.2  # the area between the two outlines, as a share of the building's

Array = NDArray[Any]


@dataclass(frozen=True)
class Rings:
    """The ring index of each item in a flat array that holds closed rings one after another."""

    owner: Array

    def shifted(self, steps: int | Array) -> Array:
        """Return the index of the item `steps` further along each item's ring, wrapping around."""
        counts = np.bincount(self.owner)
        start = (counts.cumsum() - counts)[self.owner]
        places = np.arange(len(self.owner)) - start
        return np.asarray(start + (places + steps) % counts[self.owner])

    def sums(self, values: Array) -> Array:
        return np.bincount(self.owner, values)


def squared(outlines: Array, ground: shapely.Geometry) -> Array:
    """Return regularised outlines, clipped to `ground`.

    An outline is returned unchanged if its regularised form fits badly or would touch another.
    """
    if not len(outlines):
        return outlines
    shells, fits = _fitted(outlines)
    fitted = np.where(fits, shells, outlines)
    for index in np.flatnonzero(fits & (shapely.get_num_interior_rings(outlines) > 0)):
        fitted[index] = shapely.Polygon(shells[index].exterior, outlines[index].interiors)
    fits &= shapely.is_valid(fitted)
    shapely.prepare(ground)
    beyond = fits & ~shapely.covers(ground, fitted)
    fitted[beyond] = shapely.intersection(fitted[beyond], ground)
    fits &= shapely.get_type_id(fitted) == shapely.GeometryType.POLYGON
    fits &= np.abs(shapely.area(fitted) / shapely.area(outlines) - 1) < MAX_MISFIT / 2
    fits &= shapely.get_num_coordinates(fitted) < shapely.get_num_coordinates(outlines)
    while True:
        shapes = np.where(fits, fitted, outlines)
        one, other = shapely.STRtree(shapes).query(shapes)
        suspects = (one != other) & fits[one]
        one, other = one[suspects], other[suspects]
        if not (clash := shapely.intersects(shapes[one], shapes[other])).any():
            return shapes
        fits[one[clash]] = False


def _fitted(outlines: Array) -> tuple[Array, Array]:
    """Return a right-angled polygon for each outline, and whether it fits well."""
    points, edges = _edge_middles(outlines)
    heading = points[edges.shifted(REACH_PX)] - points[edges.shifted(-REACH_PX)]
    folded = heading**4 / (np.abs(heading) ** 3 + 1e-9)  # the same for all four walls
    main = (edges.sums(folded.real) + 1j * edges.sums(folded.imag)) / (
        edges.sums(np.abs(folded)) + 1e-9
    )
    turn = np.exp(0.25j * np.angle(main))
    points, heading = (values / turn[edges.owner] for values in (points, heading))
    leaning = np.sign(np.abs(heading.imag) - np.abs(heading.real))
    upright = np.sum([leaning[edges.shifted(n)] for n in range(1 - REACH_PX, REACH_PX)], 0) > 0
    begins = upright != upright[edges.shifted(-1)]
    usable = (edges.sums(begins) >= 4) & (np.abs(main) > MIN_AGREEMENT)

    # Start each ring at a corner, so that a wall is one stretch of the arrays.
    starts = np.flatnonzero(np.diff(edges.owner, prepend=-1))
    order = edges.shifted((_first(begins, starts) - starts)[edges.owner])
    points, heading, upright, begins = (a[order] for a in (points, heading, upright, begins))
    begins[starts] = True
    along, across = np.where(upright, [points.imag, points.real], [points.real, points.imag])
    length = np.abs(np.where(upright, heading.imag, heading.real)) / (2 * REACH_PX) + 1e-9

    level, gap, begins = _walls(across, length, begins)
    walls, upright, along = Rings(edges.owner[begins]), upright[begins], along[begins]
    earlier = walls.shifted(-1)
    stepped = upright == upright[earlier]
    # Two joints where a wall begins; they coincide unless it steps from a parallel one.
    along, across = (
        np.where(stepped, along, level[earlier]),
        np.where(stepped, level[earlier], level),
    )
    joints = np.where(upright, [across, level] + 1j * along, along + 1j * np.array([across, level]))
    kept = np.column_stack([stepped, np.ones_like(stepped)]) & usable[walls.owner, None]
    owner = np.repeat(walls.owner, 2)[kept.ravel()]
    joints = joints.T[kept] * turn[owner]

    shells = outlines.copy()
    if usable.any():
        corners = np.column_stack([joints.real, joints.imag]).round(2)
        rings = shapely.linearrings(corners, indices=np.unique(owner, return_inverse=True)[1])
        shells[usable] = shapely.polygons(rings)
    misfit = edges.sums(np.abs(gap) * length) / shapely.area(outlines)
    return shells, usable & (misfit < MAX_MISFIT)


def _edge_middles(outlines: Array) -> tuple[Array, Rings]:
    rings = shapely.segmentize(shapely.get_exterior_ring(outlines), 1)
    corners, owner = shapely.get_coordinates(rings, return_index=True)
    corners, in_ring = corners[:, 0] + 1j * corners[:, 1], owner[1:] == owner[:-1]
    return ((corners[1:] + corners[:-1]) / 2)[in_ring], Rings(owner[1:][in_ring])


def _walls(across: Array, length: Array, begins: Array) -> tuple[Array, Array, Array]:
    """Split crooked walls. Return wall positions, each point's offset, and wall-start flags."""
    while True:
        wall, starts = begins.cumsum() - 1, np.flatnonzero(begins)
        level = np.bincount(wall, across * length) / np.bincount(wall, length)
        gap = across - level[wall]
        # The area on one side of the wall so far, which returns to zero at each wall's end.
        drift = np.abs((gap * length).cumsum()).round(3)
        worst = np.maximum.reduceat(drift, starts)
        if not (crooked := worst > MIN_STEP_AREA_PX).any():
            return level, gap, begins
        begins = begins.copy()
        begins[_first(drift == worst[wall], starts)[crooked] + 1] = True


def _first(flags: Array, starts: Array) -> Array:
    """Return the index of the first true flag in each segment that begins at one of `starts`."""
    return np.minimum.reduceat(np.where(flags, np.arange(len(flags)), len(flags)), starts)

"""Co-registration: measuring the offset between two images, and fitting a smooth correction."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray

from roofdiff._support.parallel import on_threads
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Points, apply
from roofdiff.imagery.coarse_search import search
from roofdiff.imagery.matching import Match, match
from roofdiff.imagery.scene import View

MAX_OFFSET_M = 28
MAX_ALIGNED_OFFSET_M = 4.5  # models tolerate this much, because their training pairs have it
WINDOW_PX = 256  # side of each matched window
MIN_CLARITY, MIN_LONE_CLARITY = 1.25, 2.0  # limits on `Match.clarity`
NEIGHBOURS = 8
MIN_CONFIDENCE = 0.15  # the share of matched windows that must be trusted
MIN_UNREFERENCED_CONFIDENCE = 0.6  # non-georeferenced images below this get a wide search
MIN_WINDOWS, MAX_WINDOWS = 12, 5000  # add windows until 12 match, or there are over 5,000


@dataclass(frozen=True)
class Offset:
    """The before image's offset from the after image, and whether it was corrected."""

    outcome: str  # corrected, aligned, unreliable, unrelated or off
    median_m: float | None = None
    max_m: float | None = None
    confidence: float | None = None  # the share of windows that gave a trusted offset
    windows: int = 0

    @property
    def corrected(self) -> bool:
        return self.outcome == "corrected"

    @property
    def summary(self) -> str:
        gap = f"{self.median_m} m apart (at most {self.max_m} m; confidence {self.confidence})"
        return {
            "corrected": f"The images were {gap}, so the before image was aligned to the after "
            "image.",
            "aligned": f"The images are {gap}, which needs no correction.",
            "unreliable": (
                "The offset between the images could not be measured reliably, so neither was "
                "moved. If they are misaligned, unchanged buildings will be reported as changed."
            ),
            "unrelated": "No part of the two images matches.",
            "off": "The offset between the images was not measured.",
        }[self.outcome]


NOT_MEASURED = Offset("off")


@dataclass(frozen=True)
class Correction:
    """A displacement field: pixel offsets at the nodes of a regular grid, bilinear in between."""

    nodes: Points
    cell: tuple[float, float]
    origin: tuple[float, float] = (0, 0)  # of the first cell

    def from_corner(self, left: float, top: float) -> "Correction":
        """Return the same correction for a grid whose origin is at this pixel."""
        return replace(self, origin=(self.origin[0] - left, self.origin[1] - top))

    def __call__(self, points: Points) -> Points:
        last = np.array(self.nodes.shape[1::-1]) - 1
        position = ((points - self.origin) / self.cell).clip(0, last)
        corner = np.minimum(position.astype(int), last - 1)
        column, row = np.moveaxis(corner, -1, 0)
        across, down = np.split(position - corner, 2, axis=-1)
        top, bottom = (
            self.nodes[line, column] * (1 - across) + self.nodes[line, column + 1] * across
            for line in (row, row + 1)
        )
        return np.asarray(points + top * (1 - down) + bottom * down)


def register(
    before: View, after: View, overlap: shapely.Geometry, pixel_size: float, threads: int
) -> tuple[Offset, Correction | None]:
    """Return the measured offset, and its correction (None if unnecessary or unreliable).

    Matches windows across `overlap`, in the views' pixels, and searches widely if too few match.
    """
    near = _by_windows(before, after, overlap, pixel_size, threads, Affine.identity())
    confidence = near[0].confidence or 0
    # Central windows of non-georeferenced images match even if the scales differ, so require more.
    if confidence >= (MIN_CONFIDENCE if before.scene.is_placed else MIN_UNREFERENCED_CONFIDENCE):
        return near
    move, unrelated = search(before, after, overlap, pixel_size)
    if move is None:
        unrelated &= confidence == 0
        return (replace(near[0], outcome="unrelated"), None) if unrelated else near
    corners = np.reshape(after.grid.window, (2, 2))[[[[0, 0], [1, 0]], [[0, 1], [1, 1]]], [0, 1]]
    nodes = apply(move, corners) - corners
    metres = np.hypot(*nodes.T) * pixel_size
    if metres.max() > MAX_ALIGNED_OFFSET_M:
        far = _by_windows(before, after, overlap, pixel_size, threads, move)
        if (far[0].confidence or 0) >= max(confidence, MIN_CONFIDENCE):
            return far
    if confidence >= MIN_CONFIDENCE:
        return near
    # Too few windows match clearly, so use the coarse search's transform of the whole image.
    offset = _offset(
        metres.ravel(), metres.max() > MAX_ALIGNED_OFFSET_M, confidence, near[0].windows
    )
    return offset, Correction(nodes, after.grid.window[2:]) if offset.corrected else None


def _by_windows(
    before: View,
    after: View,
    overlap: shapely.Geometry,
    pixel_size: float,
    threads: int,
    guess: Affine,
) -> tuple[Offset, Correction | None]:
    """Return the offset and correction from matching windows, starting at transform `guess`."""
    whole, reach = after.grid.window, math.ceil(MAX_OFFSET_M / pixel_size)
    if not guess.is_identity:
        before = before.scene.on(before.grid, partial(apply, guess))

    def measure(middle: Points) -> Match | None:
        x, y = middle.astype(int).tolist()
        window = PixelBox(x, y, x, y).grown(WINDOW_PX // 2).clipped(whole)
        if not (patch := after.read(window)).valid.any():
            return None
        return match(before.read(window.grown(reach)), patch)

    rows, columns = (_window_count(side) for side in whole.shape)
    while True:  # use a denser grid of windows while too few of them match
        cell = whole.right / columns, whole.bottom / rows
        middles = (_lattice(columns, rows).reshape(-1, 2) + 0.5) * cell
        middles = middles[shapely.dwithin(overlap, shapely.points(middles), WINDOW_PX / 4)]
        matches = on_threads(measure, middles, threads)
        found = [(*middle, *best) for middle, best in zip(middles, matches, strict=True) if best]
        if (
            len(found) >= min(MIN_WINDOWS, rows * columns / 2)
            or max(cell) < 1.5 * WINDOW_PX
            or rows * columns > MAX_WINDOWS
        ):
            break
        columns, rows = (
            n * (2 if side > 1.5 * WINDOW_PX else 1)
            for n, side in zip((columns, rows), cell, strict=True)
        )
    places, offsets, clarity = np.hsplit(np.reshape(found, (-1, 5)), [2, 4])
    trusted = _trusted(places, offsets, clarity[:, 0])
    confidence = round(float(trusted.sum() / max(len(found), 1)), 2)
    if confidence < MIN_CONFIDENCE:
        return Offset("unreliable", confidence=confidence, windows=len(found)), None

    places, offsets = places[trusted], offsets[trusted]
    nodes = _lattice(columns + 1, rows + 1) * cell
    fitted = [_fit(node, places, offsets, max(cell)) for node in nodes.reshape(-1, 2)]
    shifts = np.reshape(fitted, nodes.shape)
    correction = Correction(
        shifts if guess.is_identity else apply(guess, nodes + shifts) - nodes, cell
    )
    metres = np.hypot(*(correction(places) - places).T) * pixel_size
    needed = (metres > MAX_ALIGNED_OFFSET_M).sum() >= min(3, len(metres) / 2)
    return _offset(metres, needed, confidence, len(found)), correction if needed else None


def _offset(metres: NDArray[np.float64], needed: bool, confidence: float, windows: int) -> Offset:
    median, most = np.round([np.median(metres), metres.max()], 2).tolist()
    return Offset("corrected" if needed else "aligned", median, most, confidence, windows)


def _window_count(side: int) -> int:
    """Return the number of windows along a side: dense on a small image, and at most 48."""
    return max(1, min(round(side / WINDOW_PX), 6), min(side // 1536, 48))


def _lattice(columns: int, rows: int) -> Points:
    return np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1).astype(float)


def _trusted(places: Points, offsets: Points, clarity: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return which matches are clear and agree with at least two of their neighbours.

    With four windows or fewer, a very clear match is trusted without neighbours.
    """
    clear = np.flatnonzero(clarity >= MIN_CLARITY)
    trusted = np.zeros(len(places), bool)
    for index in clear:
        distances = np.hypot(*(places[clear] - places[index]).T)
        nearest = np.argsort(distances, kind="stable")[1 : NEIGHBOURS + 1]
        gaps = np.hypot(*(offsets[clear[nearest]] - offsets[index]).T)
        agreeing = (gaps <= 3 + np.minimum(0.02 * distances[nearest], 8)).sum()
        trusted[index] = agreeing >= 2 or (len(places) <= 4 and clarity[index] >= MIN_LONE_CLARITY)
    return trusted


def _fit(node: Points, places: Points, offsets: Points, spacing: float) -> Points:
    """Return the offset at `node`, from a distance-weighted plane fit to the measured offsets."""
    distances = np.hypot(*(places - node).T)
    radius = max(spacing, distances.min())
    weights = np.exp(-0.5 * (distances / radius) ** 2)
    terms = np.column_stack([np.ones(len(places)), (places - node) / radius])
    level = np.diag([0, 0.05, 0.05])  # ridge penalty on the slopes, for sparse measurements
    plane = np.linalg.solve((terms.T * weights) @ terms + level, (terms.T * weights) @ offsets)
    return np.asarray(plane[0], np.float64)

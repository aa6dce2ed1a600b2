"""Measuring the offset between the dates, and a smooth correction for it."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from roofdiff._support.parallel import on_threads
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Points
from roofdiff.imagery.matching import Match, match
from roofdiff.imagery.scene import View

REACH_M = 28
ALIGNED_M = 4.5  # training pairs differ by up to this much, so models overlook it
PATCH = 256
CLEAR, UNMISTAKABLE = 1.25, 2.0  # times as strong as the second-best match
NEIGHBOURS = 8
MIN_CONFIDENCE = 0.15


@dataclass(frozen=True)
class Offset:
    """How far the earlier date lies from the later one, and what was done about it."""

    outcome: str  # corrected, aligned, unreliable or off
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
            "corrected": f"The dates were {gap}, so the earlier was moved onto the later.",
            "aligned": f"The dates are {gap}, which needs no correction.",
            "unreliable": "No reliable offset between the dates was found, so neither was moved.",
            "off": "The offset between the dates was not measured.",
        }[self.outcome]


NOT_MEASURED = Offset("off")


@dataclass(frozen=True)
class Correction:
    """Offsets in pixels at the corners of equal cells, interpolated between them."""

    nodes: Points
    cell: tuple[float, float]
    origin: tuple[float, float] = (0, 0)  # of the first cell

    def from_corner(self, left: float, top: float) -> "Correction":
        """The same correction, on a grid that starts at this pixel."""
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
    before: View, after: View, pixel_size: float, threads: int
) -> tuple[Offset, Correction | None]:
    """Match windows across the scene. The correction is None if it is needless or unreliable."""
    whole = after.grid.window
    rows, columns = (_count(side) for side in whole.shape)
    cell = whole.right / columns, whole.bottom / rows
    middles = (_lattice(columns, rows).reshape(-1, 2) + 0.5) * cell

    def measure(middle: Points) -> Match | None:
        x, y = middle.astype(int).tolist()
        window = PixelBox(x, y, x, y).grown(PATCH // 2).clipped(whole)
        reach = math.ceil(REACH_M / pixel_size)
        return match(before.read(window.grown(reach)), after.read(window))

    matches = on_threads(measure, middles, threads)
    found = [(*middle, *best) for middle, best in zip(middles, matches, strict=True) if best]
    places, offsets, clarity = np.hsplit(np.reshape(found, (-1, 5)), [2, 4])
    trusted = _trusted(places, offsets, clarity[:, 0])
    confidence = round(float(trusted.sum() / max(len(found), 1)), 2)
    if confidence < MIN_CONFIDENCE:
        return Offset("unreliable", confidence=confidence, windows=len(found)), None

    nodes = _lattice(columns + 1, rows + 1) * cell
    fitted = [
        _fit(node, places[trusted], offsets[trusted], max(cell)) for node in nodes.reshape(-1, 2)
    ]
    correction = Correction(np.reshape(fitted, nodes.shape), cell)
    metres = np.hypot(*(correction(places[trusted]) - places[trusted]).T) * pixel_size
    needed = (metres > ALIGNED_M).sum() >= min(3, len(metres) / 2)
    median, most = np.round([np.median(metres), metres.max()], 2).tolist()
    offset = Offset("corrected" if needed else "aligned", median, most, confidence, len(found))
    return offset, correction if needed else None


def _count(side: int) -> int:
    """Windows along one side: close together on a small scene, up to 48 on a county."""
    return max(1, min(round(side / PATCH), 6), min(side // 1536, 48))


def _lattice(columns: int, rows: int) -> Points:
    return np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1).astype(float)


def _trusted(places: Points, offsets: Points, clarity: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Clear matches that their neighbours bear out. Changed and featureless ground gives none."""
    clear = np.flatnonzero(clarity >= CLEAR)
    trusted = np.zeros(len(places), bool)
    for index in clear:
        distances = np.hypot(*(places[clear] - places[index]).T)
        nearest = np.argsort(distances, kind="stable")[1 : NEIGHBOURS + 1]
        gaps = np.hypot(*(offsets[clear[nearest]] - offsets[index]).T)
        agreeing = (gaps <= 3 + np.minimum(0.02 * distances[nearest], 8)).sum()
        trusted[index] = agreeing >= 2 or (len(places) <= 4 and clarity[index] >= UNMISTAKABLE)
    return trusted


def _fit(node: Points, places: Points, offsets: Points, spacing: float) -> Points:
    """The offset at one place, from a plane through the measurements around it."""
    distances = np.hypot(*(places - node).T)
    radius = max(spacing, distances.min())
    weights = np.exp(-0.5 * (distances / radius) ** 2)
    terms = np.column_stack([np.ones(len(places)), (places - node) / radius])
    level = np.diag([0, 0.05, 0.05])  # keeps the plane level where few measurements hold it
    plane = np.linalg.solve((terms.T * weights) @ terms + level, (terms.T * weights) @ offsets)
    return np.asarray(plane[0], np.float64)

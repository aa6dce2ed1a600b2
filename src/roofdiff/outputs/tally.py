"""What the record and the report need to know of the buildings, gathered as they stream by."""

import heapq
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
import shapely

from roofdiff.buildings.building import CODES, Building
from roofdiff.buildings.tracing import Strip
from roofdiff.imagery.grid import Grid

LARGEST = 12
OVERVIEW_SIDE = 1400


class Tally:
    def __init__(self, grid: Grid) -> None:
        self.counts = dict.fromkeys(CODES, 0)
        self.areas_m2 = dict.fromkeys(CODES, 0.0)
        self.assessed_m2 = 0.0
        self.largest: list[tuple[int, Building]] = []  # with their ids
        self.overview = grid.resized(min(OVERVIEW_SIDE / max(grid.window.shape), 1))
        self.marks = np.zeros(self.overview.window.shape, np.uint8)  # class codes on that grid
        self._scale = np.divide(self.overview.window[2:], grid.window[2:])

    def watch(self, strips: Iterable[Strip]) -> Iterator[Strip]:
        for strip in strips:
            numbered = enumerate(strip.buildings, start=sum(self.counts.values()) + 1)
            candidates = [*self.largest, *numbered]
            self.largest = heapq.nlargest(LARGEST, candidates, key=lambda entry: entry[1].area_m2)
            self.assessed_m2 += strip.assessed_m2
            for building in strip.buildings:
                self.counts[building.change] += 1
                self.areas_m2[building.change] += building.area_m2
                # However small the scale, this fills at least one pixel.
                points = shapely.get_coordinates(building.outline.exterior) * self._scale
                cv2.fillPoly(self.marks, [points.astype(np.int32)], (CODES[building.change],))
            yield strip

"""Building statistics for the record and the report, accumulated in batches."""

import heapq
from collections import Counter
from collections.abc import Iterable

import cv2
import numpy as np
import shapely

from roofdiff.buildings.geopackage import Feature
from roofdiff.geo.grid import Grid
from roofdiff.inference.preview import overview_grid
from roofdiff.kinds import CODES

N_LARGEST = 12


class Tally:
    def __init__(self, batches: Iterable[list[Feature]], grid: Grid) -> None:
        self.counts = dict.fromkeys(CODES, 0)
        self.areas_m2 = dict.fromkeys(CODES, 0.0)
        self.statuses: Counter[str] = Counter()
        self.largest: list[Feature] = []
        overview = overview_grid(grid).window
        self.marks = np.zeros(overview.shape, np.uint8)  # class codes on the overview's grid
        scale = np.divide(overview[2:], grid.window[2:])
        for batch in batches:
            self.largest = heapq.nlargest(N_LARGEST, self.largest + batch, key=lambda f: f.area_m2)
            for feature in batch:
                self.counts[feature.change] += 1
                self.areas_m2[feature.change] += feature.area_m2
                self.statuses[feature.status] += 1
                # However small the scale, this fills at least one pixel.
                points = shapely.get_coordinates(feature.outline) * scale
                cv2.fillPoly(self.marks, [points.astype(np.int32)], (CODES[feature.change],))

"""xBD's damage grades as labels of demolition, and of the roofs on both dates."""

from pathlib import Path

import numpy as np

from roofdiff.datasets.examples import UNKNOWN, Label
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.imagery.access import read_file
from roofdiff.imagery.bands import extent
from roofdiff.kinds import CODES

# By grade: no building, intact, minor damage, major damage, destroyed, unclassified.
CLASSES = np.array([0, 0, 0, UNKNOWN, CODES["demolished"], UNKNOWN], np.uint8)
ROOFS = np.array([[0, 1, 1, 1, 1, 1], [0, 1, 1, UNKNOWN, 0, UNKNOWN]], np.uint8)


def read_damage(path: Path, window: PixelBox | None) -> Label:
    grades = read_file(path, lambda file: file.read(1, window=(window or extent(file)).ranges))
    if not np.isin(grades, range(len(CLASSES))).all():
        cause = f"is not a mask of damage grades: it holds {np.unique(grades)[:8].tolist()}"
        raise RoofdiffError(path, cause, "Use 0 for no building, and xBD's grades from 1 to 5.")
    grades = grades.astype(np.uint8)
    return Label(CLASSES[grades], "damage grades", ROOFS[:, grades])

"""xBD's damage grades as labels of demolition, and of the roofs on both dates."""

import json
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from roofdiff.buildings.outlines import painted
from roofdiff.datasets.examples import UNKNOWN, Label
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.imagery.access import read_file
from roofdiff.kinds import CODES

# By grade: no building, intact, minor damage, major damage, destroyed, unclassified.
CLASSES = np.array([0, 0, 0, UNKNOWN, CODES["demolished"], UNKNOWN], np.uint8)
ROOFS = np.array([[0, 1, 1, 1, 1, 1], [0, 1, 1, UNKNOWN, 0, UNKNOWN]], np.uint8)
GRADES = {"no-damage": 1, "minor-damage": 2, "major-damage": 3, "destroyed": 4, "un-classified": 5}


def read_damage(path: Path, window: PixelBox) -> Label:
    """From a mask of grades, or from xBD's own JSON."""
    if path.suffix == ".json":
        grades = _from_outlines(path, window)
    else:
        grades = read_file(path, lambda file: file.read(1, window=window.ranges))
    if not np.isin(grades, range(len(CLASSES))).all():
        cause = f"is not a mask of damage grades: it holds {np.unique(grades)[:8].tolist()}"
        raise RoofdiffError(path, cause, "Use 0 for no building, and xBD's grades from 1 to 5.")
    grades = grades.astype(np.uint8)
    return Label(CLASSES[grades], "damage grades", ROOFS[:, grades])


def _from_outlines(path: Path, window: PixelBox) -> NDArray[np.uint8]:
    try:
        buildings = json.loads(path.read_bytes())["features"]["xy"]
        outlines = [shapely.from_wkt(building["wkt"]) for building in buildings]
        return painted(outlines, [GRADES[b["properties"]["subtype"]] for b in buildings], window)
    except (OSError, ValueError, KeyError, TypeError, shapely.errors.GEOSException) as error:
        cause = f"is not one of xBD's labels ({type(error).__name__}: {error})"
        raise RoofdiffError(path, cause, "Download it again.") from error

"""Masks of class numbers that label the roofs in both images, and so the change between them."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from roofdiff.buildings.outlines import painted
from roofdiff.datasets.examples import UNKNOWN, Label
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.imagery.access import read_file
from roofdiff.kinds import CODES


class Legend(NamedTuple):
    """What the class numbers of a mask mean, from 0 upwards."""

    name: str
    classes: dict[str, tuple[int, int, int]]  # class name: change code, roof before, roof after

    def number(self, name: str) -> int:
        return list(self.classes).index(name)


DAMAGE_GRADES = Legend(  # xBD's
    "damage grades",
    {
        "no building": (0, 0, 0),
        "no-damage": (0, 1, 1),
        "minor-damage": (0, 1, 1),
        "major-damage": (UNKNOWN, 1, UNKNOWN),
        "destroyed": (CODES["demolished"], 1, 0),
        "un-classified": (UNKNOWN, 1, UNKNOWN),
    },
)
ROOF_CLASSES = Legend(  # what `roofdiff label` writes
    "roof classes",
    {
        "no building": (0, 0, 0),
        "new": (CODES["new"], 0, 1),
        "demolished": (CODES["demolished"], 1, 0),
        "standing": (0, 1, 1),
        "unchanged": (0, UNKNOWN, UNKNOWN),
        "unknown": (UNKNOWN, UNKNOWN, UNKNOWN),
    },
)


def read_classes(path: Path, window: PixelBox, legend: Legend) -> Label:
    """Read a window of a mask of class numbers, or of one of xBD's JSON files."""
    if path.suffix == ".json":
        numbers = _from_outlines(path, window)
    else:
        numbers = read_file(path, lambda file: file.read(1, window=window.ranges))
    if not np.isin(numbers, range(len(legend.classes))).all():
        cause = f"is not a mask of {legend.name}: it holds {np.unique(numbers)[:8].tolist()}"
        meanings = ", ".join(f"{number} for {name}" for number, name in enumerate(legend.classes))
        raise RoofdiffError(path, cause, f"Use {meanings}.")
    bands = np.array(list(legend.classes.values()), np.uint8).T[:, numbers.astype(np.uint8)]
    return Label(bands[0], legend.name, bands[1:])


def _from_outlines(path: Path, window: PixelBox) -> NDArray[np.uint8]:
    try:
        buildings = json.loads(path.read_bytes())["features"]["xy"]
        outlines = [shapely.from_wkt(building["wkt"]) for building in buildings]
        grades = [DAMAGE_GRADES.number(building["properties"]["subtype"]) for building in buildings]
        return painted(outlines, grades, window)
    except (OSError, ValueError, KeyError, TypeError, shapely.errors.GEOSException) as error:
        cause = f"is not one of xBD's labels ({type(error).__name__}: {error})"
        raise RoofdiffError(path, cause, "Download it again.") from error

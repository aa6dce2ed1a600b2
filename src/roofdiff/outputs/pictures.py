"""The report's pictures."""

import base64
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import shapely
from affine import Affine

from roofdiff.buildings.geopackage import Feature
from roofdiff.buildings.outlines import draw_lines
from roofdiff.geo.grid import Grid, apply
from roofdiff.imagery.access import read_file
from roofdiff.imagery.pixels import Colour, Image, jpeg
from roofdiff.inference.maps import NOT_ASSESSED
from roofdiff.kinds import CODES
from roofdiff.outputs.style import COLOURS, NOT_ASSESSED_COLOUR
from roofdiff.outputs.tally import Tally
from roofdiff.runs.baseline import Comparison

CLOSE_UP_PX = 320  # the side of a picture
CLOSE_UP_RANGE_M = 48, 512  # the minimum and maximum width that a close-up shows


def overview(later: Path, change: Path, tally: Tally) -> Image:
    """Return the later image with buildings in colour and unanalysed areas hatched."""
    classes = read_file(change, lambda file: file.read(1, out_shape=tally.marks.shape))
    missing = classes == NOT_ASSESSED
    picture = np.asarray(cv2.imdecode(np.fromfile(later, np.uint8), cv2.IMREAD_COLOR_RGB))
    hatch = sum(np.nonzero(missing)) % 10 < 2
    picture[missing] = np.where(np.reshape(hatch, (-1, 1)), NOT_ASSESSED_COLOUR, 40)
    for kind, colour in COLOURS.items():
        marked = tally.marks == CODES[kind]
        picture[marked] = picture[marked] * 0.3 + np.multiply(colour, 0.7)
    return picture


def close_ups(
    comparison: Comparison,
    around: shapely.Geometry,
    buildings: Sequence[Feature],
    lines: Sequence[shapely.Geometry] = (),
    side: int = CLOSE_UP_PX,
) -> list[Image]:
    """Return before and after pictures around a shape, with the buildings and `lines` drawn."""
    grid, (low, high) = comparison.imagery.layout.output, np.reshape(around.bounds, (2, 2))
    least, most = (metres / comparison.imagery.layout.pixel_size for metres in CLOSE_UP_RANGE_M)
    ground = min(max((high - low).max() * 1.4, least), most, max(grid.window))
    corner = ((low + high - ground) / 2).clip(0, np.subtract(grid.window[2:], ground).clip(0))
    to_run = Affine.translation(*corner) @ Affine.scale(ground / side)
    square = Grid(side, side, grid.transform @ to_run, grid.crs)

    def draw(
        picture: Image, shapes: Sequence[shapely.Geometry], colour: Colour, width: int
    ) -> None:
        placed = shapely.transform(list(shapes), lambda points: apply(~to_run, points))
        draw_lines(picture, placed, square.window, colour, width)

    pictures = [view.read(square.window).rgb for view in comparison.on(square)]
    for picture in pictures:
        draw(picture, lines, (0, 0, 0), 3)
        draw(picture, lines, (255, 255, 255), 1)
        for building in buildings:
            draw(picture, [building.outline], COLOURS[building.change], 2)
    return pictures


def data_uri(picture: Image) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg(picture)).decode()

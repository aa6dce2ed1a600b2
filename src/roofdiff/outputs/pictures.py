"""The pictures of the report and the parcel sheets."""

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
from roofdiff.runs.baseline import Comparison, Picture

CLOSE_UP_PX = 320  # the side of a picture
CLOSE_UP_RANGE_M = 48, 512  # the minimum and maximum width that a close-up shows


def overview(later: Path, change: Path, tally: Tally) -> Image:
    """Return the later image with buildings in colour and unanalysed areas hatched."""
    classes = read_file(change, lambda file: file.read(1, out_shape=tally.marks.shape))
    missing = classes == NOT_ASSESSED
    picture = np.asarray(cv2.imdecode(np.fromfile(later, np.uint8), cv2.IMREAD_COLOR_RGB))
    stripes = np.add.outer(range(10), range(10))[..., None] % 10 < 2
    hatch = np.where(stripes, NOT_ASSESSED_COLOUR, 40).astype(np.uint8)
    hatch = np.pad(hatch, [(0, side) for side in (*missing.shape, 0)], "wrap")[10:, 10:]
    cv2.copyTo(hatch, missing.view(np.uint8), picture)
    for kind, colour in COLOURS.items():
        marked = tally.marks == CODES[kind]
        picture[marked] = picture[marked] * 0.3 + np.multiply(colour, 0.7)
    return picture


def frame(comparison: Comparison, around: shapely.Geometry, side: int) -> Grid:
    """Return the square grid of a close-up around a shape."""
    grid, (low, high) = comparison.imagery.layout.output, np.reshape(around.bounds, (2, 2))
    least, most = (metres / comparison.imagery.layout.pixel_size for metres in CLOSE_UP_RANGE_M)
    ground = min(max((high - low).max() * 1.4, least), most, max(grid.window))
    corner = ((low + high - ground) / 2).clip(0, np.subtract(grid.window[2:], ground).clip(0))
    to_run = Affine.translation(*corner) @ Affine.scale(ground / side)
    return Grid(side, side, grid.transform @ to_run, grid.crs)


def close_ups(
    comparison: Comparison,
    around: shapely.Geometry,
    buildings: Sequence[Feature],
    lines: Sequence[shapely.Geometry] = (),
    side: int = CLOSE_UP_PX,
) -> list[Image]:
    """Return before and after pictures around a shape, with the buildings and `lines` drawn."""
    square, grid = frame(comparison, around, side), comparison.imagery.layout.output
    return [_outlined(view, square, grid, buildings, lines) for view in comparison.on(square)]


def strip(
    comparison: Comparison,
    around: shapely.Geometry,
    buildings: Sequence[Feature],
    side: int = CLOSE_UP_PX,
) -> list[tuple[str, Image]]:
    """Return the title and a close-up of each of a run's images, oldest first."""
    square, grid = frame(comparison, around, side), comparison.imagery.layout.output
    views = comparison.strip(square)
    return [(title, _outlined(view, square, grid, buildings, ())) for title, view in views]


def _outlined(
    view: Picture,
    square: Grid,
    grid: Grid,
    buildings: Sequence[Feature],
    lines: Sequence[shapely.Geometry],
) -> Image:
    """Return a view of `square`, with buildings and lines that are in the pixels of `grid`."""
    picture, to_square = view.read(square.window).rgb, ~square.transform @ grid.transform

    def draw(shapes: Sequence[shapely.Geometry], colour: Colour, width: int) -> None:
        placed = shapely.transform(list(shapes), lambda points: apply(to_square, points))
        draw_lines(picture, placed, square.window, colour, width)

    draw(lines, (0, 0, 0), 3)
    draw(lines, (255, 255, 255), 1)
    for building in buildings:
        draw([building.outline], COLOURS[building.change], 2 if square.width >= CLOSE_UP_PX else 1)
    return picture


def data_uri(picture: Image) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg(picture)).decode()

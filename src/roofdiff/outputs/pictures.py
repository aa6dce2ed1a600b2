"""The report's pictures."""

import base64
from pathlib import Path

import cv2
import numpy as np
import shapely

from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import apply
from roofdiff.imagery.access import read_file
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.pixels import Image, jpeg
from roofdiff.inference.maps import NOT_ASSESSED
from roofdiff.kinds import CODES
from roofdiff.outputs.style import COLOURS, NOT_ASSESSED_COLOUR
from roofdiff.outputs.tally import Tally
from roofdiff.runs.geopackage import Feature

CLOSE_UP = 320


def overview(later: Path, change: Path, tally: Tally) -> Image:
    """The later date, with buildings in colour and unassessed ground hatched."""
    classes = read_file(change, lambda file: file.read(1, out_shape=tally.marks.shape))
    missing = classes == NOT_ASSESSED
    picture = np.asarray(cv2.imdecode(np.fromfile(later, np.uint8), cv2.IMREAD_COLOR_RGB))
    hatch = sum(np.nonzero(missing)) % 10 < 2
    picture[missing] = np.where(np.reshape(hatch, (-1, 1)), NOT_ASSESSED_COLOUR, 40)
    for kind, colour in COLOURS.items():
        marked = tally.marks == CODES[kind]
        picture[marked] = picture[marked] * 0.3 + np.multiply(colour, 0.7)
    return picture


def close_ups(pair: Pair, building: Feature) -> list[Image]:
    """Both dates around one building, with its outline."""
    outline = shapely.transform(building.outline, lambda points: apply(~pair.to_output, points))
    whole = pair.layout.working.window
    low, high = np.reshape(outline.bounds, (2, 2))
    side = int(min(max((high - low).max() * 1.6, 96), 1024, *whole.shape))
    corner = ((low + high - side) / 2).clip(0, np.subtract(whole[2:], side)).astype(int)
    ring = (
        (shapely.get_coordinates(shapely.get_parts(outline)[0].exterior.simplify(0.4)) - corner)
        * CLOSE_UP
        / side
    )
    pictures = []
    for image in pair.read(PixelBox(*corner.tolist(), *(corner + side).tolist()))[:2]:
        method = cv2.INTER_AREA if side > CLOSE_UP else cv2.INTER_CUBIC
        picture = cv2.resize(image, (CLOSE_UP, CLOSE_UP), interpolation=method)
        cv2.polylines(
            picture, [ring.astype(np.int32)], True, COLOURS[building.change], 2, cv2.LINE_AA
        )
        pictures.append(np.asarray(picture, np.uint8))
    return pictures


def data_uri(picture: Image) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg(picture)).decode()

"""Feature vectors that describe a building's appearance in each image."""

from contextlib import suppress

import cv2
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray

from roofdiff.buildings.outlines import covered
from roofdiff.errors import RoofdiffError
from roofdiff.geo.grid import Grid, apply
from roofdiff.imagery.single import Imagery
from roofdiff.inference.model import Model

CROP_SIDE_PX = 64  # of the network's input
MIN_CROP_SIDE_M = 32


def describer(model: str) -> Model:
    """Return the run's model if it loads and outputs features, or else the `open` model."""
    with suppress(RoofdiffError):
        if (own := Model.load(model, task="roofs")).description.features:
            return own
    return Model.load("open", task="roofs")


def descriptor(model: Model, imagery: Imagery, outline: shapely.Polygon) -> NDArray[np.float32]:
    """Return the network's mean features within the outline, concatenated over the images."""
    grid, (low, high) = imagery.layout.output, np.reshape(outline.bounds, (2, 2))
    ground = max((high - low).max() * 1.3, MIN_CROP_SIDE_M / imagery.layout.pixel_size)
    to_run = Affine.translation(*(low + high - ground) / 2) @ Affine.scale(ground / CROP_SIDE_PX)
    square = Grid(CROP_SIDE_PX, CROP_SIDE_PX, grid.transform @ to_run, grid.crs)
    views = imagery.on(square)
    features = np.concatenate([model.features(view.read(square.window).rgb) for view in views])
    inside = covered([shapely.transform(outline, lambda xy: apply(~to_run, xy))], square.window)
    shares = cv2.resize(inside + np.float32(1e-4), features.shape[1:], interpolation=cv2.INTER_AREA)
    return np.asarray(np.tensordot(features, shares / np.sum(shares)), np.float32)

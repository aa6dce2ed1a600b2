"""What a building looks like to the network on both dates, as a row of numbers."""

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

SIDE = 64  # pixels of the picture that the network sees
GROUND_M = 32  # the least that it shows


def describer(model: str) -> Model:
    """The run's own model, if it is still there and can; else the one that anyone may use."""
    with suppress(RoofdiffError):
        if (own := Model.load(model, task="roofs")).description.features:
            return own
    return Model.load("open", task="roofs")


def descriptor(model: Model, imagery: Imagery, outline: shapely.Polygon) -> NDArray[np.float32]:
    """For each date, the mean of the network's features within the outline."""
    grid, (low, high) = imagery.layout.output, np.reshape(outline.bounds, (2, 2))
    ground = max((high - low).max() * 1.3, GROUND_M / imagery.layout.pixel_size)
    to_run = Affine.translation(*(low + high - ground) / 2) @ Affine.scale(ground / SIDE)
    square = Grid(SIDE, SIDE, grid.transform @ to_run, grid.crs)
    views = imagery.on(square)
    features = np.concatenate([model.features(view.read(square.window).rgb) for view in views])
    inside = covered([shapely.transform(outline, lambda xy: apply(~to_run, xy))], square.window)
    shares = cv2.resize(inside + np.float32(1e-4), features.shape[1:], interpolation=cv2.INTER_AREA)
    return np.asarray(np.tensordot(features, shares / np.sum(shares)), np.float32)

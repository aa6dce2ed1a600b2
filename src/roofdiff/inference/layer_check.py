"""Checking a footprint layer against one image, with any model that finds roofs."""

from typing import Any, Protocol

import cv2
import numpy as np
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import rasterize

from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import apply
from roofdiff.geo.polygons import Shapes
from roofdiff.imagery.pixels import Image, Mask, disc
from roofdiff.inference.description import Description
from roofdiff.inference.maps import Maps, Probabilities
from roofdiff.inference.model import Predictor

TOLERANCE = 4  # pixels by which a roof and its footprint may differ, with no layer network


class Footprints(Protocol):
    """Footprints in the pixels of the output grid."""

    def within(self, window: PixelBox) -> Shapes: ...

    def digest(self) -> str: ...


def for_layers(description: Description) -> Description:
    """Return a network's description with the maps that `check_layer` makes of its outputs."""
    outputs = tuple(dict.fromkeys(("change", "roofs", *description.outputs)))
    return description.model_copy(update={"directions": ("new", "demolished"), "outputs": outputs})


def drawn(footprints: Footprints, window: PixelBox, to_output: Affine) -> Image:
    """Return the footprints rasterised as an RGB image, for a window of the working grid."""
    corners = apply(to_output, np.reshape(window, (2, 2)))
    shapes, mask = (
        footprints.within(PixelBox.around(*corners.ravel())),
        np.zeros(window.shape, np.uint8),
    )
    if len(shapes):
        rasterize(shapes, out=mask, transform=to_output @ Affine.translation(*window[:2]))
    return layer_picture(mask > 0)


def layer_picture(footprints: Mask) -> Image:
    """Return a mask of footprints as the RGB picture that a network takes."""
    return np.stack([footprints * np.uint8(255)] * 3, axis=-1)


def check_layer(model: Predictor, layer: Image, image: Image) -> Probabilities:
    """Return change maps for `image`, with the rasterised `layer` as the before image.

    A model with no network for layers uses a general rule: a roof is new where no footprint lies
    near it, and a footprint is gone where no roof does.
    """
    listed: NDArray[Any] = layer[..., 0] / np.float32(255)
    if model.description.task == "layer":
        maps = model(layer, image)
        assert maps.roofs is not None and maps.obscured is not None
        (new, gone), roofs, obscured = maps.change, maps.roofs[0], maps.obscured * listed
    else:
        maps, near = model(image, image), disc(TOLERANCE)
        roofs, obscured = maps.change[0], None
        beyond = cv2.morphologyEx(roofs * (1 - cv2.dilate(listed, near)), cv2.MORPH_OPEN, disc(2))
        # What is left grows back over its own roof, up to the listed wall.
        new, gone = np.minimum(cv2.dilate(beyond, near), roofs), 1 - cv2.dilate(roofs, near)
    change = np.stack([new * (1 - listed), gone * listed])
    return Maps(change, np.stack([listed, roofs]), maps.hidden, obscured)

"""Flat fill that stands for missing imagery: collars, holes and blank dates, of any colour.

Shadows and bright roofs clip to flat black and white too. So a flat patch is fill only if it runs
along the edge of the imagery, or is larger than any shadow or clipped roof.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pixels import NEAR, Colour, Mask, Pixels, dilated, label_components
from roofdiff.imagery.scene import View

CONTEXT = 316  # pixels read around a window: more than the largest square that a rule needs
FRINGE = 2
STEP = 4  # pixels between those that are searched for a flat colour


class Fill(NamedTuple):
    """A colour, and when a patch of it is fill. Sizes are in pixels of about half a metre."""

    colour: Colour
    edge_contact: int
    solid_radius: int  # of a square that it holds
    noise: int = 1  # most of its pixels lie this close to the colour,
    halo: int = NEAR  # and compression leaves the rest this close


BLACK = Fill((0, 0, 0), 48, 40)
WHITE = Fill((255, 255, 255), 128, 150)  # an overexposed warehouse is larger than any shadow
# Less is needed where a file declares the colour as its nodata value.
DECLARED = {
    0: BLACK._replace(edge_contact=8, solid_radius=8),
    255: WHITE._replace(edge_contact=8, solid_radius=100),
}


def without_collars(view: View, window: PixelBox) -> Pixels:
    """Read a window, with its fill marked as missing."""
    pixels, declared = view.read(window), view.scene.fill_levels
    fills = [
        DECLARED[fill.colour[0]] if fill.colour[0] in declared else fill for fill in (BLACK, WHITE)
    ]
    suspects = [fill for fill in fills + _other_flat_colours(pixels) if _may_fill(pixels, fill)]
    if not suspects:
        return pixels
    first = suspects[0]
    if min(window.shape) > 2 * first.solid_radius and pixels.near(first.colour, first.noise).all():
        return Pixels.missing(window)
    wide = window.grown(CONTEXT)
    context, valid = view.read(wide), pixels.valid
    for fill in suspects:
        valid = valid & ~_filled(context, fill)[window.within(wide)]
    return Pixels(pixels.rgb, valid)


def _other_flat_colours(pixels: Pixels) -> list[Fill]:
    """The commonest colours, apart from black and white, that hold still over some distance."""
    red, green, blue = np.moveaxis(pixels.rgb[::STEP, ::STEP].astype(np.int32), -1, 0)
    codes = np.where(pixels.valid[::STEP, ::STEP], red << 16 | green << 8 | blue, 0)
    inner = codes[1:, 1:]
    flat = inner[(inner == codes[:-1, 1:]) & (inner == codes[1:, :-1]) & (inner == codes[:-1, :-1])]
    found, counts = np.unique(flat[(flat > 0) & (flat < 0xFFFFFF)], return_counts=True)
    commonest = [int(found[index]) for index in np.argsort(-counts)[:2] if counts[index] >= 32]
    colours = [(code >> 16, code >> 8 & 255, code & 255) for code in commonest]
    return [Fill(c, 128, WHITE.solid_radius if min(c) > 240 else 80, 0, 2) for c in colours]


def _may_fill(pixels: Pixels, fill: Fill) -> bool:
    """A quick test. Fill is never enclosed by imagery within a window, unless it is large."""
    pure, least = pixels.near(fill.colour, fill.noise), min(16, fill.edge_contact)
    if (count := np.count_nonzero(pure)) < least:
        return False
    beside_edge = dilated(~pixels.valid, 1)
    beside_edge[[0, -1]] = beside_edge[:, [0, -1]] = True
    return bool(
        count > (2 * fill.solid_radius) ** 2 or np.count_nonzero(pure & beside_edge) >= least
    )


def _filled(pixels: Pixels, fill: Fill) -> Mask:
    blank = pixels.near(fill.colour, fill.halo)
    patches, count = label_components(blank)

    def per_patch(mask: Mask) -> NDArray[np.intp]:
        return np.bincount(patches[mask & blank], minlength=count)

    flat = 2 * per_patch(pixels.near(fill.colour, fill.noise)) > per_patch(blank)
    along_edge = per_patch(dilated(~pixels.valid, 1)) >= fill.edge_contact
    if not (flat & (along_edge | (per_patch(blank) > (2 * fill.solid_radius) ** 2))).any():
        return np.zeros_like(blank)
    others = np.pad(~blank, 1, constant_values=True)
    solid = per_patch(~dilated(others, fill.solid_radius)[1:-1, 1:-1]) > 0
    return dilated((flat & (along_edge | solid))[patches], FRINGE)

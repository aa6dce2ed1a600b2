"""Masking uniform fill of any colour: nodata borders (collars), holes and blank images.

Shadows and bright roofs also clip to uniform black and white. So a uniform region counts as fill
only if it runs along the edge of the imagery, or is larger than any shadow or clipped roof.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pixels import NEAR, Colour, Mask, Pixels, dilated, label_components
from roofdiff.imagery.scene import View

CONTEXT_PX = 416  # margin read around a window; exceeds every limit of a `Fill`
FRINGE_PX = 2  # detected fill is dilated by this much
SAMPLE_STEP_PX = 4  # subsampling step when searching for wide regions of one colour


class Fill(NamedTuple):
    """A colour, and the limits at which a region of it is fill. Sizes are in pixels of ~0.5 m."""

    colour: Colour
    edge_contact: int  # it is fill if this many of its pixels touch the edge of the imagery,
    solid_radius: int  # or if it contains a square of this radius
    noise: int = 1  # over half of its pixels must be within this many levels of the colour
    halo: int = NEAR  # the tolerance for the others, which allows for compression artefacts
    straight_contact: int = 0  # a higher `edge_contact` for a region that one straight edge cuts


BLACK = Fill((0, 0, 0), 48, 40)
# An overexposed warehouse is larger than any shadow, and the edge of the imagery may cut it.
WHITE = Fill((255, 255, 255), 128, 150, straight_contact=400)
# Lower limits apply when a file declares the colour as its nodata value.
DECLARED_NODATA = {
    0: BLACK._replace(edge_contact=8, solid_radius=8),
    255: WHITE._replace(edge_contact=8, solid_radius=110, straight_contact=220),
}


def without_collars(view: View, window: PixelBox) -> Pixels:
    """Read a window, and mark its uniform fill as invalid."""
    pixels = view.read(window)
    if not (suspects := _suspects(view, pixels)):
        return pixels
    first = suspects[0]
    if min(window.shape) > 2 * first.solid_radius and pixels.near(first.colour, first.noise).all():
        return Pixels.missing(window)
    wide = window.grown(CONTEXT_PX)
    context, valid = view.read(wide), pixels.valid
    for fill in suspects:
        valid = valid & ~_fill_mask(context, fill)[window.within(wide)]
    return Pixels(pixels.rgb, valid)


def may_have_fill(view: View, pixels: Pixels, reduction: int) -> bool:
    """Return whether pixels, read at a fraction of the resolution, may hold any fill."""
    return bool(_suspects(view, pixels, reduction))


def _suspects(view: View, pixels: Pixels, reduction: int = 1) -> list[Fill]:
    """Return the colours that may be fill: they touch an edge or nodata, or are widespread."""
    declared, step = view.scene.fill_levels, SAMPLE_STEP_PX // reduction
    fills = [
        DECLARED_NODATA[fill.colour[0]] if fill.colour[0] in declared else fill
        for fill in (BLACK, WHITE)
    ]
    beside_edge = dilated(~pixels.valid, 1)
    beside_edge[[0, -1]] = beside_edge[:, [0, -1]] = True
    places = np.flatnonzero(beside_edge & pixels.valid)
    if not len(places):
        return []
    edge = Pixels(
        pixels.rgb[np.divmod(places, beside_edge.shape[1])][None], np.ones((1, len(places)), bool)
    )
    sample = Pixels(pixels.rgb[::step, ::step].copy(), pixels.valid[::step, ::step])

    def may_fill(fill: Fill) -> bool:
        along, inside = (np.count_nonzero(p.near(fill.colour, fill.noise)) for p in (edge, sample))
        return bool(
            along * reduction >= min(16, fill.edge_contact)
            or inside >= (2 * fill.solid_radius // SAMPLE_STEP_PX) ** 2
        )

    return list(filter(may_fill, fills + _other_uniform_colours(sample)))


def _other_uniform_colours(pixels: Pixels) -> list[Fill]:
    """Return up to two of the commonest colours of uniform regions, except black and white."""
    red, green, blue = np.moveaxis(pixels.rgb.astype(np.int32), -1, 0)
    codes = np.where(pixels.valid, red << 16 | green << 8 | blue, 0)
    inner = codes[1:, 1:]
    flat = inner[(inner == codes[:-1, 1:]) & (inner == codes[1:, :-1]) & (inner == codes[:-1, :-1])]
    found, counts = np.unique(flat[(flat > 0) & (flat < 0xFFFFFF)], return_counts=True)
    commonest = [int(found[index]) for index in np.argsort(-counts)[:2] if counts[index] >= 32]
    colours = [(code >> 16, code >> 8 & 255, code & 255) for code in commonest]
    fills = (WHITE._replace(colour=c) if min(c) > 240 else Fill(c, 128, 80) for c in colours)
    return [fill._replace(noise=0, halo=2) for fill in fills]


def _fill_mask(pixels: Pixels, fill: Fill) -> Mask:
    """Return the mask of the connected components that count as this fill, slightly dilated."""
    blank = pixels.near(fill.colour, fill.halo)
    patches, count = label_components(blank)

    def per_patch(mask: Mask) -> NDArray[np.intp]:
        return np.bincount(patches[mask & blank], minlength=count)

    flat = 2 * per_patch(pixels.near(fill.colour, fill.noise)) > per_patch(blank)
    beside_edge = dilated(~pixels.valid, 1) & blank
    contact = per_patch(beside_edge)
    along_edge = contact >= fill.edge_contact
    for patch in np.flatnonzero(along_edge & (contact < fill.straight_contact)):
        along_edge[patch] = _turns_a_corner(beside_edge & (patches == patch))
    if not (flat & (along_edge | (per_patch(blank) > (2 * fill.solid_radius) ** 2))).any():
        return np.zeros_like(blank)
    others = np.pad(~blank, 1, constant_values=True)
    solid = per_patch(~dilated(others, fill.solid_radius)[1:-1, 1:-1]) > 0
    return dilated((flat & (along_edge | solid))[patches], FRINGE_PX)


def _turns_a_corner(contact: Mask) -> bool:
    """Return whether the pixels along the edge of the imagery do not lie on one straight line."""
    _, sides, _ = cv2.minAreaRect(np.argwhere(contact).astype(np.float32))
    return min(sides) > 2 * FRINGE_PX

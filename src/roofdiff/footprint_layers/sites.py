"""Polygons that only the image shows to be no buildings: open ground around whole roofs."""

from dataclasses import replace

import numpy as np
import shapely

from roofdiff.buildings.outlines import covered
from roofdiff.buildings.polygonisation import Reader
from roofdiff.errors import RoofdiffError
from roofdiff.footprint_layers.findings import Observations
from roofdiff.footprint_layers.links import EAVES_M
from roofdiff.geo.box import PixelBox
from roofdiff.geo.layout import Layout
from roofdiff.imagery.pixels import dilated, label_components
from roofdiff.inference.maps import NOT_ASSESSED, ROOF, Maps, Percent

MIN_SITE_M2 = 250
MAX_ROOFED = 0.5  # share of a site that roofs cover
MIN_ROOF_M2, MIN_ROOF_PERCENT = 50, 80  # the size and mean probability of a roof in a site
MAX_ON_RIM = 0.02  # share of that roof that may lie within RIM_M of the polygon's edge, or outside
RIM_M = 1
MAX_SAMPLE_PX = 2048


def without_sites(seen: Observations, read: Reader, layout: Layout, name: str) -> Observations:
    """Return the observations with such polygons moved to `sites`. A layer of them is an error."""
    footprints = seen.footprints
    suspects = np.flatnonzero((seen.roofed < MAX_ROOFED) & (seen.findings != "not assessed"))
    is_site = np.zeros(len(footprints), bool)
    for index, outline in zip(suspects, footprints.outlines(suspects), strict=True):
        if outline.area * layout.pixel_size**2 >= MIN_SITE_M2:
            # Alignment to the roofs may have moved a parcel until its house touches its edge.
            places = outline, shapely.from_wkb(footprints.wkb[index])
            is_site[index] = any(_surrounds_a_roof(place, read, layout) for place in places)
    if not (count := is_site.sum()):
        return seen
    if count > (buildings := np.count_nonzero(seen.roofed >= MAX_ROOFED)):
        share = f"{count:,} of the {count + buildings:,} polygons with a roof"
        cause = f"is not a layer of buildings: {share} are mostly open ground, as parcels are"
        raise RoofdiffError(
            name, cause, "Pass building footprints here, and pass the parcel layer as `parcels`."
        )
    keys = set(map(footprints.key, np.flatnonzero(is_site)))
    return replace(
        seen,
        footprints=footprints.only(~is_site),
        findings=seen.findings[~is_site],
        roofed=seen.roofed[~is_site],
        demolitions=[one for one in seen.demolitions if one.footprint not in keys],
        sites=footprints.only(is_site),
    )


def with_roofs_in_sites(
    percent: Percent, window: PixelBox, seen: Observations, layout: Layout
) -> Percent:
    """Return the maps with the unlisted roofs in sites as new. The model took those for listed."""
    if not seen.sites or percent.roofs is None or not len(sites := seen.sites.within(window)):
        return percent
    eaves = round(EAVES_M / layout.pixel_size)
    wide = window.grown(eaves)
    listed = covered(seen.footprints.within(wide), wide)
    inside = covered(sites, window) & (percent.change[0] != NOT_ASSESSED)
    change, roofs = percent.change.copy(), percent.roofs.copy()
    change[0][inside] = (roofs[1] * ~dilated(listed, eaves)[window.within(wide)])[inside]
    roofs[0][inside] = 100 * listed[window.within(wide)][inside]
    return Maps(change, roofs)


def _surrounds_a_roof(outline: shapely.Polygon, read: Reader, layout: Layout) -> bool:
    """Return whether a clear roof lies wholly inside an outline, and away from its edge."""
    inner = outline.buffer(-RIM_M / layout.pixel_size) & shapely.box(*layout.output.window)
    if not inner.area:
        return False
    middle = PixelBox.around(*inner.point_on_surface().bounds).grown(MAX_SAMPLE_PX // 2)
    window = PixelBox.around(*outline.bounds).clipped(middle).clipped(layout.output.window)
    if (roofs := read(window).roofs) is None:
        return False
    is_roof = (roofs[1] >= ROOF) & (roofs[1] != NOT_ASSESSED)
    labels, _ = label_components(is_roof)
    weights = None, roofs[1][is_roof], ~covered(shapely.get_parts(inner), window)[is_roof]
    pixels, total, on_rim = (np.bincount(labels[is_roof], own) for own in weights)
    is_clear = (pixels * layout.pixel_size**2 >= MIN_ROOF_M2) & (total >= MIN_ROOF_PERCENT * pixels)
    return bool((is_clear & (on_rim <= MAX_ON_RIM * pixels)).any())

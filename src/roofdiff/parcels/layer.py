"""A user's parcel layer, and whether it shares the offset of the footprints."""

import numpy as np
import shapely

from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.footprint_layers.placed import onto_image, onto_layer
from roofdiff.geo.grid import Grid
from roofdiff.geo.identifiers import Identified, IdentifiedLayer
from roofdiff.geo.polygons import Shapes, centres, moved
from roofdiff.imagery.registration import Correction

SAMPLED_FOOTPRINTS = 500
MIN_FIT_GAIN = 0.002  # in the mean share of a footprint that lies on one parcel


class Parcels(IdentifiedLayer):
    NOUN = "parcel"
    LAYER_NAMES = r"parcel|cadast|kadast|catast|flurst|percel|tax.?lot|(^|_)lots?($|_)"
    IDENTIFIERS = r"parcel(id|no|nr|num|number|numb)?", r"apn|pin|pid|(tax|prop|lot)id", r"id"

    def labels(self) -> list[str | None]:
        """Return the number of every parcel in the layer."""
        return self.read_all(read_geometry=False).names

    def on_image(
        self, box: shapely.Polygon, grid: Grid, correction: Correction | None, **query: int
    ) -> Identified:
        """Return the parcels near a box of the grid's pixels, moved by any correction."""
        reach = np.abs(correction.nodes).max() if correction else 0
        found = self.within(box.buffer(reach, join_style="mitre"), grid, **query)
        shifts = onto_image(centres(found.shapes), correction)
        return found._replace(shapes=moved(found.shapes, shifts))

    def shared_offset(
        self, inventory: Inventory | None, grid: Grid, correction: Correction | None
    ) -> Correction | None:
        """Return `correction` if the unaligned footprints fit the parcels better, else None."""
        if inventory is None or correction is None:
            return None
        sample = inventory.near(shapely.box(*grid.window), SAMPLED_FOOTPRINTS)
        aligned = np.array([footprint.outline for footprint in sample], object)
        if not len(aligned):
            return None
        given = moved(aligned, onto_layer(centres(aligned), correction))
        parcels = self.within(shapely.box(*shapely.total_bounds([*aligned, *given])), grid).shapes
        return correction if _fit(given, parcels) > _fit(aligned, parcels) + MIN_FIT_GAIN else None


def overlaps(shapes: Shapes, parcels: Shapes) -> list[tuple[int, int, float]]:
    """Return (shape index, parcel index, share of the shape on it) for each intersecting pair."""
    shape, parcel = shapely.STRtree(parcels).query(shapes, "intersects")
    shared = shapely.area(shapely.intersection(shapes[shape], parcels[parcel]))
    shares = shared / shapely.area(shapes[shape])
    return list(zip(shape.tolist(), parcel.tolist(), shares.tolist(), strict=True))


def _fit(footprints: Shapes, parcels: Shapes) -> float:
    """Return the mean share of a footprint that lies on its best parcel."""
    best = np.zeros(len(footprints))
    for footprint, _, share in overlaps(footprints, parcels):
        best[footprint] = max(best[footprint], share)
    return float(best.mean())

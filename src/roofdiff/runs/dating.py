"""Dating changes: `absent_in` and `present_in`, from the run's images and any further flights."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from roofdiff._support.dates import first_day
from roofdiff._support.parallel import on_threads
from roofdiff._support.types import Device, StrPath
from roofdiff.buildings.geopackage import CHANGE, Feature, GeoPackage
from roofdiff.errors import NoRoofsError
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import apply
from roofdiff.imagery.contrast import Contrast
from roofdiff.imagery.pixels import Mask
from roofdiff.inference.clouds import under_cloud, under_trees
from roofdiff.inference.layer_check import check_layer, layer_picture
from roofdiff.inference.maps import ROOF, in_percent
from roofdiff.inference.model import Model
from roofdiff.runs.flights import Flight
from roofdiff.runs.record import Inputs

CELL_PX = 256  # the changes in a square of this side are examined together
CONTEXT_PX = 32
MIN_PLACES, CHANGES_PER_PLACE = 5, 50  # a flight is co-registered at a sample of the changes
# Shares of an outline. Between the first two, an image is no evidence either way.
MAX_ABSENT_SHARE, MIN_PRESENT_SHARE, MIN_VISIBLE_SHARE = 0.25, 0.5, 0.9

Sightings = dict[str, bool]  # whether a building stands, by the date of each image that shows it


class DatingModel(NamedTuple):
    """Two networks of one model file."""

    change: Model  # compares a flight with the after image
    layer: Model  # finds where trees or shade hide an outline


def dating_model(name: StrPath, device: Device) -> DatingModel:
    """Load the model that looks for buildings in further images."""
    model = Model.load(name, device, first_look=False)
    if "roofs" not in model.description.outputs:
        fix = "Pass a bundled model or a roofnet, or omit `history`."
        raise NoRoofsError(
            name, "only detects change, and cannot segment the buildings in each image", fix
        )
    return DatingModel(model, Model.load(name, device, task="layer"))


def aligned_to_changes(
    layers: GeoPackage, flights: Sequence[Flight], threads: int
) -> tuple[list[Flight], list[str]]:
    """Return the flights co-registered around a run's changes, and notes."""
    places = [change.outline.centroid for change in layers.buildings()] if flights else []
    places = places[:: math.ceil(len(places) / (MIN_PLACES + len(places) / CHANGES_PER_PLACE)) or 1]
    aligned, notes = [flight.aligned_around(places, threads) for flight in flights], list[str]()
    for flight in aligned:
        notes += flight.pair.notes
        if flight.pair.offset.outcome in ("unreliable", "unrelated"):
            notes.append(
                f"The {flight.date} image could not be aligned, "
                "so check the dates that depend on it."
            )
    return aligned, notes


def date_changes(
    layers: GeoPackage,
    inputs: Inputs,
    flights: Sequence[Flight] = (),
    model: DatingModel | None = None,
    where: str = "1",
    threads: int = 1,
) -> None:
    """Date the buildings that the SQL `where` selects. `model` looks for them in the flights."""
    layers.update_all({"absent_in": None, "present_in": None}, where)
    for kind in ("new", "demolished"):
        fields = _bounds(kind, _in_inputs(kind, inputs))
        layers.update_all(fields, f"({where}) AND {CHANGE} = '{kind}'")
    if not flights or model is None:
        return
    contrasts = [tuple(map(Contrast.of, flight.pair.at_most_native())) for flight in flights]

    def dated(changes: list[Feature]) -> dict[int, dict[str, str | None]]:
        sightings = [_in_inputs(change.change, inputs) for change in changes]
        for flight, contrast in zip(flights, contrasts, strict=True):
            for own, stands in zip(
                sightings, _stand(changes, flight, contrast, model), strict=True
            ):
                own |= {} if stands is None else {flight.date: stands}
        return {c.id: _bounds(c.change, own) for c, own in zip(changes, sightings, strict=True)}

    cells = defaultdict(list)
    for change in layers.buildings(f"({where}) AND {CHANGE} != 'changed'"):
        cells[tuple(np.floor_divide(change.outline.bounds[:2], CELL_PX))].append(change)
    for found in on_threads(dated, cells.values(), threads):
        for number, fields in found.items():
            layers.update(number, fields)


def _in_inputs(kind: str, inputs: Inputs) -> Sightings:
    """Return what the run's own images show. A footprint layer is no evidence of a date."""
    earlier = inputs.before.date if inputs.before and inputs.has_earlier_image else None
    both = (earlier, kind != "new"), (inputs.after.date, kind == "new")
    return {date: stands for date, stands in both if date}


def _bounds(kind: str, sightings: Mapping[str, bool]) -> dict[str, str | None]:
    """Return the dates on either side of the latest time that the change happened."""
    dates, is_new = sorted(sightings, key=first_day), kind == "new"
    done = [date for date in dates if sightings[date] == is_new]
    dates = dates[: dates.index(done[-1]) + 1] if done else dates
    last = next((date for date in reversed(dates) if sightings[date] != is_new), None)
    first = next(iter(dates[dates.index(last) + 1 :] if last else dates), None)
    return {"absent_in": last if is_new else first, "present_in": first if is_new else last}


def _stand(
    changes: list[Feature], flight: Flight, contrasts: Sequence[Contrast], model: DatingModel
) -> list[bool | None]:
    """Return whether each building stands in a flight, or None where that is not clear."""
    pair, description = flight.pair, model.change.description
    outlines = shapely.transform([c.outline for c in changes], partial(apply, ~pair.to_output))
    window = PixelBox.around(*shapely.total_bounds(outlines)).grown(CONTEXT_PX)
    window = window.snapped(description.stride)
    then, now, valid = pair.read(window)
    if not valid.any():
        return [None] * len(changes)
    then = contrasts[0](then)
    maps = in_percent(model.change(then, contrasts[1](now)))
    assert maps.roofs is not None
    # Comparing with the after image finds more than the roofs alone, and tolerates an offset.
    gained, lost = maps.change >= 100 * description.threshold
    roof_then, roof_now = (maps.roofs[0] >= ROOF) & ~gained | lost, (maps.roofs[1] >= ROOF) | gained
    visible, roofs = valid & ~under_cloud(maps), [_pixels(one, window) for one in outlines]

    @cache
    def hidden() -> Mask:
        """The pixels at which trees or shade could hide these roofs."""
        listed = np.zeros(window.shape, bool)
        listed[*np.hstack(roofs)] = True
        padding = [(0, -side % model.layer.description.stride) for side in window.shape]
        images = (np.pad(one, [*padding, (0, 0)], "edge") for one in (layer_picture(listed), then))
        return under_trees(in_percent(check_layer(model.layer, *images)))

    def stands(change: Feature, roof: NDArray[np.intp]) -> bool | None:
        if not roof.size or visible[*roof].mean() < MIN_VISIBLE_SHARE:
            return None
        if (share := roof_then[*roof].mean()) >= MIN_PRESENT_SHARE:
            return True
        # A roof that the model misses in the after image could be missed in this one too.
        is_missed = change.change == "new" and roof_now[*roof].mean() < MIN_PRESENT_SHARE
        if share > MAX_ABSENT_SHARE or is_missed or hidden()[*roof].mean() >= MIN_PRESENT_SHARE:
            return None
        return False

    return list(map(stands, changes, roofs))


def _pixels(outline: shapely.Polygon, window: PixelBox) -> NDArray[np.intp]:
    """Return the rows and the columns of a window's pixels within an outline."""
    box = PixelBox.around(*outline.bounds)
    y, x = np.mgrid[box.top : box.bottom, box.left : box.right]
    inside = shapely.contains_xy(outline, x + 0.5, y + 0.5)
    return np.stack([y[inside] - window.top, x[inside] - window.left])

"""Tying changed buildings to the registered ones that they concern."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import shapely

from roofdiff.buildings.building import Building, Evidence
from roofdiff.buildings.confidence import confidence
from roofdiff.buildings.outlines import covered
from roofdiff.buildings.register import PlacedRegister
from roofdiff.buildings.register_change import EAVES_M, GONE
from roofdiff.buildings.tracing import BLOCK, Reader, Rules, Strip
from roofdiff.geo.box import PixelBox
from roofdiff.geo.keyed import Keyed
from roofdiff.geo.layout import Layout
from roofdiff.inference.maps import NOT_ASSESSED

MOST = 0.5  # the share of an outline that makes it the same building as another
SEEN = 0.8  # the share of a footprint that must be assessed to call it gone
NEIGHBOUR_M2 = 40  # what is left of a demolition beside its footprints is a building from this size


def gone(read: Reader, placed: PlacedRegister, layout: Layout, rules: Rules) -> Iterator[Strip]:
    """The footprints whose chance of being gone reaches the threshold."""
    for block in filter(layout.covers, layout.output.window.blocks(BLOCK)):
        if not ((values := read(block).change[1]) % NOT_ASSESSED).any():
            continue
        shapes, names, _ = placed.within(block)
        x, y = (shapely.get_coordinates(shapely.point_on_surface(shapes)) - block[:2]).T
        own = np.flatnonzero((x >= 0) & (y >= 0) & (x < block.shape[1]) & (y < block.shape[0]))
        suspects = own[values[y[own].astype(int), x[own].astype(int)] % NOT_ASSESSED > 0]
        found = (_if_gone(read, shapes[i], names[i], placed, layout, rules) for i in suspects)
        yield Strip(list(filter(None, found)), [], 0)


def _if_gone(
    read: Reader,
    shape: shapely.Polygon,
    name: str | None,
    placed: PlacedRegister,
    layout: Layout,
    rules: Rules,
) -> Building | None:
    box = PixelBox.around(*shape.bounds).clipped(layout.output.window)
    values = read(box).change[1][covered([shape], box)]
    values = values[values != NOT_ASSESSED]
    if len(values) < max(SEEN * shape.area, 1) or not values.any():
        return None
    count, total = len(values), int(values.sum())
    evidence = Evidence(count, count, 0, count, total, 0, roof_percent=total, edge_pixels=1)
    building = _as_registered(Building(shape, 0, evidence), shape, name, placed, layout)
    building = replace(building, confidence=confidence(building, GONE))
    return building if rules.is_large(building) and building.confidence >= rules.threshold else None


def linked(strips: Iterable[Strip], placed: PlacedRegister, layout: Layout) -> Iterator[Strip]:
    """Give each building its footprint, and each demolished footprint its registered outline."""
    slack, taken = EAVES_M / layout.pixel_size, set[bytes]()
    for strip in strips:
        if not (outlines := [building.outline for building in strip.buildings]):
            yield strip
            continue
        near = placed.within(PixelBox.around(*shapely.total_bounds(outlines)))
        index, found = shapely.STRtree(near.shapes), []
        for building in strip.buildings:
            close = index.query(building.outline, "dwithin", slack)
            own = Keyed(near.shapes[close], [near.names[i] for i in close], near.numbers[close])
            if building.change == "demolished" and (under := _under(building, own, slack)):
                for shape, name in under:
                    if (key := shapely.to_wkb(shape)) not in taken:
                        taken.add(key)
                        found.append(_as_registered(building, shape, name, placed, layout))
                found += _beside(building, [shape for shape, _ in under], layout)
            else:
                found.append(replace(building, footprint=_concerned(building, own)))
        yield strip._replace(buildings=found)


def _under(
    building: Building, near: Keyed, slack: float
) -> list[tuple[shapely.Polygon, str | None]]:
    """The footprints that a demolition takes away whole."""
    reach = building.outline if building.scope == "part" else building.outline.buffer(slack / 2)
    shares = shapely.area(shapely.intersection(near.shapes, reach)) / shapely.area(near.shapes)
    least = SEEN if building.scope == "part" else MOST
    return [(near.shapes[i], near.names[i]) for i in np.flatnonzero(shares >= least)]


def _beside(
    building: Building, footprints: list[shapely.Polygon], layout: Layout
) -> list[Building]:
    """Unregistered buildings that fell with these."""
    slack = EAVES_M / layout.pixel_size
    rest = building.outline - shapely.union_all(footprints).buffer(slack, join_style="mitre")
    solid = rest.buffer(-slack, join_style="mitre").buffer(slack, join_style="mitre") & rest
    parts = ((part, layout.area_m2(part)) for part in shapely.get_parts(solid) if part.area)
    return [replace(building, outline=p, area_m2=area) for p, area in parts if area >= NEIGHBOUR_M2]


def _concerned(building: Building, near: Keyed) -> str | None:
    """The footprint that it lies on or, for a part, the one that it adjoins most."""
    outline = building.outline
    if building.scope == "part":
        outline = outline.buffer(outline.area**0.5)
    shared = shapely.area(shapely.intersection(near.shapes, outline))
    least = 0 if building.scope == "part" else MOST * outline.area
    return near.names[shared.argmax()] if (shared > least).any() else None


def _as_registered(
    building: Building,
    shape: shapely.Polygon,
    name: str | None,
    placed: PlacedRegister,
    layout: Layout,
) -> Building:
    """The demolition of one whole footprint, whose outline goes back where the register has it."""
    (outline,) = placed.onto_register(np.array([shape]))
    evidence = building.evidence._replace(attached_pixels=0)
    # An empty identifier still tells the register's outline from a detected one.
    return Building(outline, layout.area_m2(outline), evidence, building.confidence, name or "")

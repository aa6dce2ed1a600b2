"""Linking each change to footprints by overlap. Export applies a change only to those linked."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import shapely

from roofdiff.buildings.building import Building
from roofdiff.buildings.geopackage import Feature
from roofdiff.buildings.polygonisation import Strip
from roofdiff.footprint_layers.placed import PlacedFootprints
from roofdiff.geo.box import PixelBox
from roofdiff.geo.layout import Layout
from roofdiff.geo.polygons import without_slivers

EAVES_M = 2  # how far a roof may extend past its footprint, including residual misalignment
MIN_WHOLE_SHARE = 0.75  # of a footprint that a demolition must cover to remove all of it
MIN_PART_SHARE = 0.25  # of a footprint that a demolition must cover to remove part of it
MIN_NEIGHBOUR_M2 = 40  # smallest demolished area outside the footprints that is a building
MIN_ADDITION_M2 = 5  # smallest area beyond a footprint that a drawn outline adds to it


class Footprint(NamedTuple):
    key: str
    label: str | None
    outline: shapely.Polygon
    finding: str | None = None
    duplicates: str = ""  # the keys of its copies and parts

    @property
    def keys(self) -> list[str]:
        return [self.key, *self.duplicates.split()]


def link(change: Feature, near: Sequence[Footprint], pixel_size: float) -> dict[str, object]:
    """Return the field values that link a change to those nearby footprints that it affects."""
    outline, eaves = shapely.make_valid(change.outline), EAVES_M / pixel_size
    scope, listed = change.scope, False

    def shared(footprint: Footprint, reach: float = 0) -> float:
        return float((footprint.outline & (outline.buffer(reach) if reach else outline)).area)

    if change.change == "demolished":
        # A footprint inside one that it names already, such as a cellar, is a separate matter.
        own = (
            shapely.union_all([f.outline for f in near if f.key in change.named])
            or shapely.Polygon()
        )
        near = [
            f for f in near if f.key in change.named or (f.outline & own).area < f.outline.area / 2
        ]
        wholes = _wholly_covered(outline, near, change.named, eaves, MIN_WHOLE_SHARE)
        named = wholes or [
            f for f in near if shared(f) >= min(MIN_PART_SHARE * f.outline.area, outline.area / 2)
        ]
        scope = "whole" if wholes else "part" if named else scope
    else:
        standing = [footprint for footprint in near if footprint.finding != "gone"]
        named = sorted(standing, key=lambda f: (shared(f), shared(f, eaves)))[-1:]
        covers = any(shared(f) >= f.outline.area / 2 for f in named)
        replaces = change.change == "changed" and covers
        listed = not replaces and sum(map(shared, standing)) >= outline.area / 2
        extends = scope == "part" and any(shared(f, eaves) for f in named)
        # A person's outline is exact, so what it has beyond the footprints is an addition. Only a
        # tracing of a footprint's own roof has eaves to allow for.
        if change.change == "new" and change.source in ("drawn", "edited") and (listed or covers):
            known = shapely.union_all([f.outline for f in standing])
            beyond = outline - known.buffer(eaves if covers else 0, join_style="mitre")
            if beyond.area * pixel_size**2 >= MIN_ADDITION_M2:
                scope, listed, extends = "whole" if covers else "part", False, True
        extends = extends and change.change == "new"
        named = named if replaces or listed or extends else []
    keys = [k for f in named for k in (f.keys if change.change == "demolished" else [f.key])]
    return {
        "footprint": named[0].label if named else None,
        "footprint_keys": " ".join(keys) or None,
        "already_listed": listed,
        "scope": scope,
    }


def with_footprint_outlines(
    strips: Iterable[Strip], footprints: PlacedFootprints, layout: Layout
) -> Iterator[Strip]:
    """Yield the strips with each demolition replaced by the footprints that it covers.

    Remainders of at least MIN_NEIGHBOUR_M2 outside those footprints stay as separate demolitions.
    """
    eaves, taken = EAVES_M / layout.pixel_size, set[str]()

    def replaced(building: Building) -> list[Building]:
        indices = footprints.near(PixelBox.around(*building.outline.bounds))
        outlines = footprints.outlines(indices)
        near = [
            Footprint(footprints.key(i), None, o) for i, o in zip(indices, outlines, strict=True)
        ]
        share = MIN_WHOLE_SHARE if building.scope == "part" else 0.5
        if not (gone := _wholly_covered(building.outline, near, (), eaves, share)):
            return [building]
        whole = replace(building, evidence=building.evidence._replace(attached_pixels=0))
        found = [
            replace(whole, outline=f.outline, footprint=f.key) for f in gone if f.key not in taken
        ]
        taken.update(footprint.key for footprint in gone)
        listed = shapely.union_all([f.outline for f in gone]).buffer(eaves, join_style="mitre")
        for part in shapely.get_parts(without_slivers(building.outline - listed, eaves)):
            if part.area * layout.pixel_size**2 >= MIN_NEIGHBOUR_M2:
                found.append(replace(building, outline=part))
        return [replace(one, area_m2=layout.area_m2(one.outline)) for one in found]

    for strip in strips:
        each = (replaced(b) if b.change == "demolished" else [b] for b in strip.buildings)
        yield strip._replace(buildings=[building for own in each for building in own])


def _wholly_covered(
    outline: shapely.Geometry,
    near: Sequence[Footprint],
    named: Collection[str],
    eaves: float,
    min_share: float,
) -> list[Footprint]:
    """Return the footprints that an outline covers, trying those with keys in `named` first.

    Each match is subtracted from the outline, so a footprint nested in a match is not returned.
    """
    found, wider = [], outline.buffer(eaves / 2, join_style="mitre")
    for footprint in sorted(near, key=lambda f: (f.key not in named, -f.outline.area)):
        shares = [
            (footprint.outline & one).area / footprint.outline.area for one in (outline, wider)
        ]
        if shares[0] >= min_share / 2 and shares[1] >= min_share:
            found.append(footprint)
            outline, wider = outline - footprint.outline, wider - footprint.outline
    return found

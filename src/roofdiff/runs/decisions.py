"""What a reviewer can change in a run's layers. Each step is undone by another of them."""

from typing import NamedTuple

import shapely

from roofdiff.errors import DecisionError, MissingBuildingError
from roofdiff.geo.layout import Layout
from roofdiff.kinds import Kind, Status
from roofdiff.runs.geopackage import Feature, GeoPackage


class Verdict(NamedTuple):
    status: Status
    change: Kind


def decide(layers: GeoPackage, number: int, verdict: Verdict, seen: tuple[str, str]) -> bool:
    """Give a building a verdict, unless it has changed since the reviewer saw it as `seen`.

    Returns whether the verdict was stored. To undo it, decide again with the two exchanged.
    """
    current = building(layers, number)
    if (current.status, current.change) not in (seen, verdict):
        return False
    layers.update(number, verdict._asdict())
    return True


def draw_building(
    layers: GeoPackage, outline: shapely.Polygon, change: Kind, layout: Layout
) -> int:
    """Add a building that the model missed, and return its id."""
    shape = _on_the_grid(layers, outline)
    area = layout.area_m2(shape)
    fields = {"change": change, "area_m2": area, "status": "accepted", "source": "drawn"}
    return layers.insert("buildings", shape, fields)


def erase_building(layers: GeoPackage, number: int) -> None:
    if building(layers, number).source != "drawn":
        raise DecisionError(
            f"Building {number}", "was not drawn, so it stays", "Reject it instead."
        )
    layers.delete("buildings", number)


def mark_checked(layers: GeoPackage, outline: shapely.Polygon) -> int:
    """Add an area in which every change is marked, and return its id."""
    return layers.insert("checked", _on_the_grid(layers, outline), {})


def unmark_checked(layers: GeoPackage, number: int) -> None:
    layers.delete("checked", number)


def building(layers: GeoPackage, number: int) -> Feature:
    for feature in list(layers.buildings("fid = ?", [number])):
        return feature
    raise MissingBuildingError(
        f"Building {number}", "is no longer in the layer", "Reload the page."
    )


def _on_the_grid(layers: GeoPackage, outline: shapely.Polygon) -> shapely.Polygon:
    if not outline.is_valid:
        raise DecisionError("That outline", "crosses itself", "Draw it again.")
    shape = outline & shapely.box(*layers.grid.window)
    if shape.geom_type != "Polygon" or shape.area < 1:
        raise DecisionError("That outline", "is too small, or off the imagery", "Draw it again.")
    return shape

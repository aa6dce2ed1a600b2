"""What a reviewer can change in the layer."""

from typing import Annotated, Any

import shapely
from pydantic import BaseModel, Field, FiniteFloat
from starlette.exceptions import HTTPException

from roofdiff.geo.grid import PixelBox
from roofdiff.imagery.layout import Layout
from roofdiff.reviewing.queries import as_json
from roofdiff.runs.geopackage import Feature, GeoPackage, Kind, Status

Id = Annotated[int, Field(ge=0, lt=2**63)]


class Verdict(BaseModel):
    id: Id
    status: Status
    change: Kind
    seen: tuple[str, str]  # the status and kind that the reviewer was looking at


class Drawing(BaseModel):
    points: Annotated[list[tuple[FiniteFloat, FiniteFloat]], Field(min_length=3, max_length=2000)]
    change: Kind | None = None  # none for an area that was fully checked


class Erasure(BaseModel):
    id: Id
    area: bool


def decide(layers: GeoPackage, verdict: Verdict) -> dict[str, Any]:
    """A tab that has not seen another's decision does not overwrite it."""
    building, wanted = _building(layers, verdict.id), (verdict.status, verdict.change)
    if (building.status, building.change) not in (verdict.seen, wanted):
        return {"building": as_json(building), "conflict": True}
    layers.update(verdict.id, {"status": verdict.status, "change": verdict.change})
    return {"building": as_json(_building(layers, verdict.id))}


def draw(layers: GeoPackage, drawing: Drawing, layout: Layout) -> dict[str, Any]:
    shape = shapely.Polygon(drawing.points)
    if not shape.is_valid:
        raise HTTPException(400, "That outline crosses itself. Draw it again.")
    shape &= shapely.box(*layers.grid.window)
    if shape.geom_type != "Polygon" or shape.area < 1:
        raise HTTPException(400, "That outline is too small, or off the imagery. Draw it again.")
    if drawing.change is None:
        return {"area": layers.insert("checked", shape, {})}
    area = round(shape.area * layout.pixel_area(PixelBox.around(*shape.bounds)), 4)
    fields = {"change": drawing.change, "area_m2": area, "status": "accepted", "source": "drawn"}
    return {"building": as_json(_building(layers, layers.insert("buildings", shape, fields)))}


def erase(layers: GeoPackage, erasure: Erasure) -> dict[str, Any]:
    if not erasure.area and _building(layers, erasure.id).source != "drawn":
        raise HTTPException(400, "Only drawn buildings can be erased. Reject this one.")
    layers.delete("checked" if erasure.area else "buildings", erasure.id)
    return {}


def _building(layers: GeoPackage, number: int) -> Feature:
    for feature in list(layers.buildings("fid = ?", [number])):
        return feature
    raise HTTPException(404, "That building is no longer in the layer.")

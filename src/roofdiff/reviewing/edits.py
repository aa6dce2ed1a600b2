"""The page's requests to change the layers, and the replies to them."""

from typing import Annotated, Any

import shapely
from pydantic import BaseModel, Field, FiniteFloat

from roofdiff.geo.layout import Layout
from roofdiff.kinds import Kind, Status
from roofdiff.reviewing.queries import as_json
from roofdiff.runs import decisions
from roofdiff.runs.geopackage import GeoPackage

Id = Annotated[int, Field(ge=0, lt=2**63)]


class Decision(BaseModel):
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


def decide(layers: GeoPackage, wanted: Decision) -> dict[str, Any]:
    verdict = decisions.Verdict(wanted.status, wanted.change)
    stored = decisions.decide(layers, wanted.id, verdict, wanted.seen)
    return _reply(layers, wanted.id) | ({} if stored else {"conflict": True})


def draw(layers: GeoPackage, drawing: Drawing, layout: Layout) -> dict[str, Any]:
    outline = shapely.Polygon(drawing.points)
    if drawing.change is None:
        return {"area": decisions.mark_checked(layers, outline)}
    return _reply(layers, decisions.draw_building(layers, outline, drawing.change, layout))


def erase(layers: GeoPackage, erasure: Erasure) -> dict[str, Any]:
    (decisions.unmark_checked if erasure.area else decisions.erase_building)(layers, erasure.id)
    return {}


def _reply(layers: GeoPackage, number: int) -> dict[str, Any]:
    return {"building": as_json(decisions.building(layers, number))}

"""The review queue: filtering, sorting and paging the buildings, and counting progress."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal

import shapely
from pydantic import BaseModel, Field, FiniteFloat

from roofdiff.buildings.geopackage import Feature, GeoPackage
from roofdiff.kinds import Kind, Status
from roofdiff.reviewing.ranking import Ranking
from roofdiff.runs.precision import random_rank

PAGE_SIZE = 40
FILTER_BATCH = 2000  # ranked buildings that are tried against a filter at once
ORDERS = {
    "most-confident": "-coalesce(confidence, 1)",
    "least-confident": "coalesce(confidence, 1)",
    "largest": "-coalesce(area_m2, 0)",
    "smallest": "coalesce(area_m2, 0)",
}
LEARNED = {"likely-real": -1, "likely-false": 1}  # the sign that sorts the scores


class Filter(BaseModel):
    change: Kind | None = None
    status: Status | None = None
    listed: Literal["yes", "no"] | None = None  # whether the footprint layer has it already
    below: FiniteFloat | None = None  # an upper limit on the area, in square metres
    text: Annotated[str, Field(max_length=200)] = ""  # an id, or the start of a parcel or footprint

    def condition(self) -> str:
        """Return the filter as an SQL condition, whose named parameters are its fields."""
        tests = {
            "change": "change = :change",
            "status": "status = :status",
            "listed": "(already_listed IS 1) = (:listed = 'yes')",
            "below": "area_m2 < :below",
            "text": """(CAST(fid AS TEXT) = :text OR instr(lower(parcel), lower(:text)) = 1
                OR instr(lower(footprint), lower(:text)) = 1)""",
        }
        return " AND ".join([test for name, test in tests.items() if getattr(self, name)] or "1")

    def numbers(self, layers: GeoPackage) -> list[int]:
        query = f"SELECT fid FROM buildings WHERE {self.condition()}"
        return [number for (number,) in layers.database.execute(query, self.model_dump())]


class Queue(Filter):
    order: Literal[
        "likely-real",
        "likely-false",
        "most-confident",
        "least-confident",
        "largest",
        "smallest",
        "random",
    ] = "likely-real"
    rank: FiniteFloat = -1e300  # with `id`, the paging cursor: the last building already sent
    id: int = 0


def prepare(layers: GeoPackage) -> None:
    """Create a covering index for the queue and totals queries."""
    columns = "status, change, source, confidence, area_m2"
    layers.database.execute(f"CREATE INDEX IF NOT EXISTS review_queue ON buildings ({columns})")


def among(numbers: Iterable[int]) -> str:
    """Return an SQL condition that selects the buildings with these ids."""
    return f"fid IN ({', '.join(map(str, numbers))})"


def rings(shape: shapely.Geometry) -> list[list[list[float]]]:
    simple = shape.geom_type == "Polygon" and not shapely.get_num_interior_rings(shape)
    parts = [shape] if simple else shapely.get_rings(shapely.get_parts(shape))
    return [shapely.get_coordinates(ring)[:-1].round(2).tolist() for ring in parts]


def as_json(feature: Feature) -> dict[str, Any]:
    return feature._asdict() | {"outline": rings(feature.outline)}


def by_id(layers: GeoPackage, numbers: Iterable[int]) -> dict[int, Any]:
    found = layers.buildings(among(numbers))
    return {feature.id: as_json(feature) for feature in found}


def queue(layers: GeoPackage, wanted: Queue, run: str, ranking: Ranking) -> dict[str, Any]:
    if wanted.order in LEARNED:
        ranks = dict(_learned(layers, wanted, ranking))
    else:
        rank = ORDERS.get(wanted.order) or random_rank(layers, run)
        query = f"""SELECT fid, {rank} FROM buildings WHERE ({rank}, fid) > (:rank, :id)
            AND {wanted.condition()} ORDER BY {rank}, fid LIMIT {PAGE_SIZE}"""
        ranks = dict(layers.database.execute(query, wanted.model_dump()))
    found = by_id(layers, ranks)
    items = [found[fid] | {"rank": ranks[fid]} for fid in ranks if fid in found]
    return {"buildings": items, "more": len(ranks) == PAGE_SIZE}


def _learned(layers: GeoPackage, wanted: Queue, ranking: Ranking) -> Iterator[tuple[int, float]]:
    numbers, ranks = ranking.after(layers, LEARNED[wanted.order], wanted.rank, wanted.id)
    left = PAGE_SIZE
    for start in range(0, len(numbers), FILTER_BATCH):
        chunk = dict(
            zip(*(a[start : start + FILTER_BATCH].tolist() for a in (numbers, ranks)), strict=True)
        )
        query = f"""SELECT fid FROM buildings NOT INDEXED
            WHERE {among(chunk)} AND {wanted.condition()}"""
        kept = {number for (number,) in layers.database.execute(query, wanted.model_dump())}
        yield from [pair for pair in chunk.items() if pair[0] in kept][:left]
        if (left := left - len(kept)) <= 0:
            return


def totals(layers: GeoPackage) -> list[dict[str, Any]]:
    query = "SELECT status, change, source, count(*) FROM buildings GROUP BY 1, 2, 3"
    names = "status", "change", "source", "count"
    return [dict(zip(names, row, strict=True)) for row in layers.database.execute(query)]

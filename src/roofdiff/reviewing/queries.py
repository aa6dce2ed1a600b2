"""The review queue: filtering and sorting the buildings, and counting progress."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Annotated, Any, Literal

import numpy as np
import shapely
from pydantic import BaseModel, Field, FiniteFloat

from roofdiff.buildings.geopackage import Feature, GeoPackage
from roofdiff.kinds import Kind, Scope, Status
from roofdiff.reviewing.ranking import Ranking
from roofdiff.runs.decisions import digest, state_of
from roofdiff.runs.precision import random_rank

FIRST_RANKED = 2000  # a filter is tried on these buildings first, which is mostly enough
ORDERS = {
    "most-confident": "-coalesce(confidence, 1)",
    "least-confident": "coalesce(confidence, 1)",
    "largest": "-coalesce(area_m2, 0)",
    "smallest": "coalesce(area_m2, 0)",
}
LEARNED = {"likely-real": -1, "likely-false": 1}  # the sign that sorts the scores

Id = Annotated[int, Field(ge=0, lt=2**63)]
Ring = list[list[float]]  # corners as [x, y], with the first one not repeated
Text = Annotated[str, Field(max_length=200)]


class Filter(BaseModel):
    change: Kind | None = None
    status: Status | None = None
    scope: Scope | None = None
    listed: Literal["yes", "no"] | None = None  # whether the footprint layer has it already
    permitted: Literal["yes", "exceeds", "no", "no exceeds"] | None = None
    below: FiniteFloat | None = None  # an upper limit on the area, in square metres

    def condition(self) -> str:
        """Return the filter as an SQL condition, whose named parameters are its fields."""
        tests = {
            "change": "change = :change",
            "status": "status = :status",
            "scope": "coalesce(scope, 'whole') = :scope",
            "listed": "(already_listed IS 1) = (:listed = 'yes')",
            "permitted": "instr(:permitted, permitted)",
            "below": "area_m2 < :below",
        }
        given = [test for name, test in tests.items() if getattr(self, name) is not None]
        return " AND ".join(given or "1")

    def numbers(self, layers: GeoPackage, rest: str = "", table: str = "buildings") -> list[int]:
        """Return the IDs that match. `rest` continues the SQL query after this condition."""
        query = f"SELECT fid FROM {table} WHERE {self.condition()} {rest}"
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
    count: Annotated[int, Field(gt=0, le=2000)] = 40
    held: list[Id] = []  # the buildings that keep their place in the page's list
    passed: list[Id] = []  # those that the reviewer has been shown


def prepare(layers: GeoPackage, run: str) -> None:
    """Create the indexes for the queue and totals, for parcels, and for the random order."""
    indexes = {
        "queue": "status, change, source, confidence, area_m2",
        "parcel": "parcel",
        "random": random_rank(layers, run),
    }
    for name, keys in indexes.items():
        layers.database.execute(f"CREATE INDEX IF NOT EXISTS review_{name} ON buildings ({keys})")


def among(numbers: Iterable[int]) -> str:
    """Return an SQL condition that selects the buildings with these ids."""
    return f"fid IN ({', '.join(map(str, numbers))})"


def rings(shapes: Sequence[shapely.Geometry]) -> list[list[Ring]]:
    """Return each shape's rings. One call for all shapes is many times faster than one for each."""
    parts, shape_of = shapely.get_parts(np.array(shapes, object), return_index=True)
    outlines, part_of = shapely.get_rings(parts, return_index=True)
    corners = iter(shapely.get_coordinates(outlines).round(2).tolist())
    found: list[list[Ring]] = [[] for _ in shapes]
    for owner, count in zip(shape_of[part_of], shapely.get_num_coordinates(outlines), strict=True):
        found[owner].append(list(islice(corners, count))[:-1])
    return found


def as_json(features: Iterable[Feature]) -> list[dict[str, Any]]:
    buildings = list(features)
    outlines = rings([one.outline for one in buildings])
    return [
        one._asdict() | {"outline": outline, "seen": state_of(one)}
        for one, outline in zip(buildings, outlines, strict=True)
    ]


def by_id(layers: GeoPackage, numbers: Iterable[int]) -> dict[int, Any]:
    return {one["id"]: one for one in as_json(layers.buildings(among(numbers)))}


def queue(layers: GeoPackage, wanted: Queue, run: str, ranking: Ranking) -> dict[str, Any]:
    """Return the `held` buildings by ID, and the first others that are `ahead` in the order."""
    skipped = [*wanted.held, *wanted.passed]
    if wanted.order in LEARNED:
        ranked = ranking.in_order(layers, LEARNED[wanted.order])
        ranked = ranked[~np.isin(ranked, skipped)]
        for limit in (f"AND {among(ranked[:FIRST_RANKED].tolist())}", ""):
            if len(kept := wanted.numbers(layers, limit, "buildings NOT INDEXED")) >= wanted.count:
                break
        numbers = ranked[np.isin(ranked, kept)][: wanted.count].tolist()
    else:
        rank = ORDERS.get(wanted.order) or random_rank(layers, run)
        rest = f"AND NOT {among(skipped)} ORDER BY {rank}, fid LIMIT {wanted.count}"
        numbers = wanted.numbers(layers, rest)
    found = by_id(layers, numbers)
    ahead = [found[number] for number in numbers if number in found]
    return {"held": by_id(layers, wanted.held), "ahead": ahead}


def selection(layers: GeoPackage, wanted: Filter) -> tuple[list[int], str]:
    """Return the IDs that a bulk verdict applies to, and a digest of their state.

    Decided buildings are included only if the filter asks for their status.
    """
    wanted = wanted.model_copy(update={"status": wanted.status or "unreviewed"})
    query = f"SELECT fid, change, reviewed_at FROM buildings WHERE {wanted.condition()} ORDER BY 1"
    rows = layers.database.execute(query, wanted.model_dump()).fetchall()
    return [row[0] for row in rows], digest((wanted.status, rows))


def totals(layers: GeoPackage) -> list[dict[str, Any]]:
    query = "SELECT status, change, source, count(*) FROM buildings GROUP BY 1, 2, 3"
    names = "status", "change", "source", "count"
    return [dict(zip(names, row, strict=True)) for row in layers.database.execute(query)]

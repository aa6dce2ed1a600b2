"""report.html: a self-contained page that needs no internet access."""

import heapq
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
import shapely

from roofdiff._support.formatting import format_area
from roofdiff.buildings.geopackage import Feature, GeoPackage
from roofdiff.geo.gpkg import Table, has_table, quoted
from roofdiff.geo.grid import LONGITUDE_LATITUDE, Grid
from roofdiff.geo.locations import short_name
from roofdiff.imagery.pixels import Image
from roofdiff.kinds import CODES
from roofdiff.outputs.pictures import close_ups, data_uri
from roofdiff.outputs.style import COLOURS
from roofdiff.outputs.tally import Tally
from roofdiff.outputs.zone_map import count_changes, zone_map
from roofdiff.parcels import totals
from roofdiff.parcels.areas import Unit
from roofdiff.parcels.zones import Zone
from roofdiff.runs import summary
from roofdiff.runs.baseline import Comparison
from roofdiff.runs.record import Record

MAX_ROWS = 1000  # in the report's tables of parcels and of zones
ADDRESS = re.compile(r"(?i)(site|situs|prop(erty)?|full)?[ _]?(addr(ess)?|adresse)|situs")


class ChangedParcel(NamedTuple):
    """A row of the `parcels` layer."""

    row: int
    fields: dict[str, Any]
    address: str | None

    @property
    def where(self) -> str:
        """An SQL condition that selects its buildings."""
        return f"fid IN ({self.fields['building_ids'].replace(' ', ', ')})"

    @property
    def changed_m2(self) -> float:
        return float(sum(self.fields[f"{kind}_m2"] for kind in CODES))


def changed_parcels(layers: GeoPackage, limit: int) -> tuple[list[ChangedParcel], int]:
    """Return the `limit` parcels with the largest changed area, by number, and the count of all."""
    header, rows = totals.table_rows(layers, totals.LAYER, totals.TOTALS)
    address = next(filter(ADDRESS.fullmatch, header), "")
    records = ((row, dict(zip(header, values, strict=True))) for row, *values in rows)
    query = f"SELECT rowid FROM {totals.LAYER} WHERE {_is_real(layers)}"
    real = {row for (row,) in layers.database.execute(query)}
    parcels = (ChangedParcel(row, own, own.get(address)) for row, own in records if row in real)
    largest = heapq.nlargest(limit, enumerate(parcels), key=lambda both: both[1].changed_m2)
    return [parcel for _, parcel in sorted(largest)], len(real)


def write_report(
    record: Record,
    layers: GeoPackage,
    comparison: Comparison | None,
    tally: Tally,
    zones: Sequence[Zone],
    overview: Image,
    unit: Unit,
    path: Path,
) -> None:
    def entry(building: Feature) -> dict[str, object]:
        pictures = close_ups(comparison, building.outline, [building]) if comparison else []
        place = place_of(building.outline, layers.grid)
        return {"building": building, "place": place, "pictures": list(map(data_uri, pictures))}

    has_parcels = has_table(layers.database, totals.LAYER)
    parcels, count = changed_parcels(layers, MAX_ROWS) if has_parcels else ([], 0)
    is_filtered = bool(record.left_out.keys() - {"rejected"})
    rows = [zone.fields for zone in zones]
    rows.sort(key=lambda z: (z["zone"] is None, -count_changes(z), -(z["assessed_share"] or 0)))
    # The close-ups are made while the template compiles, which takes about as long.
    with ThreadPoolExecutor(record.settings.threads) as pool:
        write_page(
            path.name,
            path,
            record,
            overview=data_uri(overview),
            largest=pool.map(entry, tally.largest),
            parcels=sorted(parcels, key=lambda parcel: -parcel.changed_m2),
            parcel_count=count,
            off_parcels=_off_parcels(layers) if has_parcels else 0,
            zones=rows[:MAX_ROWS],
            zone_count=len(rows),
            map=zone_map(zones, layers.grid, is_filtered) if zones else None,
            notes=list(filter(None, map(_without_advice, record.notes))),
            unit=unit,
        )


def _off_parcels(layers: GeoPackage) -> int:
    """Return the number of changes in the parcel table's row for no parcel."""
    query = f"SELECT total({' + '.join(CODES)}) FROM {totals.LAYER} WHERE NOT ({_is_real(layers)})"
    return int(layers.database.execute(query).fetchone()[0])


def _is_real(layers: GeoPackage) -> str:
    """Return an SQL condition that excludes the row which totals the changes on no parcel."""
    return f"parcel NOT NULL OR {quoted(Table(layers.database, totals.LAYER).geometry)} NOT NULL"


def _without_advice(note: str) -> str:
    """Return a note without the clauses that name options, which mean nothing to its readers."""
    clauses = re.split(r"(?<=[.;]) ", note)
    kept = " ".join(clause for clause in clauses if not re.search("`|--[a-z]", clause))
    return re.sub(";$", ".", kept)


def place_of(shape: shapely.Geometry, grid: Grid) -> str:
    x, y = grid.to_map(np.array(shape.centroid.coords[0]), LONGITUDE_LATITUDE)
    return f"{y:.5f}, {x:.5f}" if grid.crs else f"x {x:.0f}, y {y:.0f}"


def write_page(template: str, path: Path, record: Record, **values: object) -> None:
    """Render a template, streaming it into a file."""
    run, page = record.as_dict(), _templates().get_template(template)
    lines = {"findings": summary.findings(run), "licence": summary.licence(run)}
    stream = page.stream(run=run, colours=COLOURS, titles=record.inputs.titles, **lines, **values)
    stream.dump(str(path), "utf-8", errors="replace")


@cache
def _templates() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("roofdiff.outputs", "pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters |= {"area": format_area, "name": short_name}  # `name` hides local paths
    pages.filters["n"] = "{:,}".format
    return pages

"""parcels.html: an index of the parcels with a change, and one page to print for each."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from roofdiff._support.parallel import on_threads, usable_cores
from roofdiff.buildings.geopackage import Feature, GeoPackage
from roofdiff.geo.grid import LONGITUDE_LATITUDE, Grid
from roofdiff.geo.polygons import Layer
from roofdiff.outputs import pictures
from roofdiff.outputs.report import ChangedParcel, changed_parcels, place_of, write_page
from roofdiff.outputs.sheet_layout import fitting_layout
from roofdiff.parcels import totals
from roofdiff.parcels.areas import COVERAGE, Unit, measured_tolerances, tolerance_m2
from roofdiff.parcels.permits import EXCESS_FACTOR, EXCESS_M2, Permit, permits_of
from roofdiff.runs.baseline import Comparison
from roofdiff.runs.names import LAYERS
from roofdiff.runs.record import Record

SHEETS_PER_FILE, MAX_FILES = 250, 40
FILES = "parcels.html", *(f"parcels-{number}.html" for number in range(2, MAX_FILES + 1))
PICTURE_SIDE_PX, STRIP_SIDE_PX = 480, 320
MAX_SIDE_M = 360  # of a larger parcel, only the changes are shown, or only the largest one
OUR_COLUMNS = (totals.TOTALS | totals.DETAILS | totals.OPTIONAL).keys() - {"stacked_with"}


def write_sheets(
    layers: GeoPackage, record: Record, comparison: Comparison | None, unit: Unit, folder: Path
) -> list[str]:
    """Write the files, and return notes. `layers` must be in `folder`, with all edits committed."""
    file, grid = str(folder / LAYERS), layers.grid
    shapes, rows, _ = Layer(file, file, totals.LAYER).read(columns=[])
    borders = dict(zip(rows, shapely.transform(shapes, grid.to_pixels), strict=True))
    parcels, count = changed_parcels(layers, SHEETS_PER_FILE * MAX_FILES)

    def sheet(
        contents: tuple[int, ChangedParcel, list[Feature], list[Permit]],
    ) -> dict[str, object]:
        number, parcel, changes, permits = contents
        changes = sorted(changes, key=lambda change: -change.area_m2)
        border = borders[parcel.row] or shapely.Polygon()
        around = shapely.GeometryCollection([change.outline for change in changes])
        choices = [shapely.GeometryCollection([around, border]), around]
        fitting = (one for one in choices if _side(one) * record.grid.pixel_size_m <= MAX_SIDE_M)
        around = next(fitting, changes[0].outline)
        text = _text(parcel, changes, permits, unit, record)
        numbered = len(text["buildings"])
        return text | {
            "number": number,
            "parcel": parcel,
            "place": place_of(around, grid),
            "view": comparison and _view(comparison, around, changes, numbered, border, unit),
        }

    numbered = list(enumerate(parcels, start=1))
    index = [(FILES[(n - 1) // SHEETS_PER_FILE], n, parcel) for n, parcel in numbered]
    for name, start in zip(FILES, range(0, len(parcels) or 1, SHEETS_PER_FILE), strict=False):
        contents = (
            (n, p, list(layers.buildings(p.where)), permits_of(layers, p.fields["parcel"]))
            for n, p in numbered[start : start + SHEETS_PER_FILE]
        )
        write_page(
            FILES[0],
            folder / name,
            record,
            sheets=on_threads(sheet, contents, usable_cores()),
            index=index if name == FILES[0] else None,
            omitted=max(count - SHEETS_PER_FILE * MAX_FILES, 0),
            unit=unit,
            coverage=COVERAGE,
            excess_factor=EXCESS_FACTOR,
            excess_m2=EXCESS_M2,
            is_measured=record.model.sha256 in measured_tolerances(),
            checked=totals.is_checked_for_permits(layers),
        )
    if count > SHEETS_PER_FILE * MAX_FILES:
        return [
            f"Of {count:,} parcels, only the {len(parcels):,} with the most change have a sheet."
        ]
    return []


def _side(shape: shapely.Geometry) -> float:
    return float(np.ptp(np.reshape(shape.bounds, (2, 2)), axis=0).max())


def _view(
    comparison: Comparison,
    around: shapely.Geometry,
    changes: list[Feature],
    numbered: int,
    border: shapely.Geometry,
    unit: Unit,
) -> dict[str, object]:
    """Return a sheet's pictures, and what is drawn over them, in percent of a picture's side."""
    grid, frame = comparison.imagery.layout.output, pictures.frame(comparison, around, 100)
    corners = [min(shapely.get_coordinates(c.outline), key=sum) for c in changes[:numbered]]
    marks = frame.to_pixels(grid.to_map(np.array(corners)))  # at each one's top left corner
    side = 100 * frame.resolution[0] / grid.resolution[0] * _pixel_m(changes[0]) / unit.metres
    power = 10 ** math.floor(math.log10(side / 3))
    bar = max(step * power for step in (1, 2, 5) if step * power <= side / 3)
    pair = pictures.close_ups(comparison, around, changes, [border], PICTURE_SIDE_PX)
    strip = pictures.strip(comparison, around, changes, STRIP_SIDE_PX) if comparison.flights else []
    return {
        "pair": list(map(pictures.data_uri, pair)),
        "strip": [(title, pictures.data_uri(picture)) for title, picture in strip],
        "marks": {
            number: (mark - 1.5).clip(3, 97).round(1).tolist()
            for number, mark in enumerate(marks, start=1)
            if number == 1 or np.abs(mark - 50).max() <= 50.1
        },
        "bar": {"length": bar, "width": round(100 * bar / side, 2)},
        "north": _north_deg(frame),
    }


def _north_deg(grid: Grid) -> float | None:
    """Return the angle of true north, clockwise from up; None for a non-georeferenced image."""
    if not grid.crs:
        return None
    middle = np.divide(grid.window[2:], 2)
    north = grid.to_map(middle, LONGITUDE_LATITUDE) + np.array([0, 1e-4])
    right, down = grid.to_pixels(north, LONGITUDE_LATITUDE) - middle
    return round(math.degrees(math.atan2(right, -down)), 1)


def _pixel_m(change: Feature) -> float:
    """Return the size of a pixel at a building. It varies across Web Mercator."""
    return math.sqrt(change.area_m2 / change.outline.area)


def _text(
    parcel: ChangedParcel,
    changes: list[Feature],
    permits: list[Permit],
    unit: Unit,
    record: Record,
) -> dict[str, Any]:
    """Return a sheet's tables, as far as they fit on one page."""
    fields, notes = parcel.fields.items(), [change.note or "" for change in changes]
    columns = {n: str(v) for n, v in fields if n not in OUR_COLUMNS and v not in (None, "")}
    layout = fitting_layout(notes, len(permits), columns, bool(record.history))
    buildings = [
        {
            "change": change,
            "note": layout.note(change.note or ""),
            "sides": _sides(change, unit),
            "tolerance": _tolerance(change, unit, record),
        }
        for change in changes[: layout.rows]
    ]
    signs = [{"new": not c.already_listed, "demolished": -1}.get(c.change, 0) for c in changes]
    return {
        "buildings": buildings,
        # The sum of the rounded areas, so that a reader who adds them up gets the same figure.
        "net": sum(sign * unit.area(c.area_m2) for sign, c in zip(signs, changes, strict=True)),
        "permits": sorted(permits, key=lambda permit: bool(permit.excluded))[: layout.permits],
        "columns": layout.columns(columns),
        "more": {
            "change": len(changes) - len(buildings),
            "permit": max(len(permits) - layout.permits, 0),
            "column": len(columns) - len(layout.columns(columns)),
        },
        "font_pt": layout.font_pt,
        "strip_mm": 45 if layout.text_mm(notes, len(permits), columns) < 70 else 24,
    }


def _tolerance(change: Feature, unit: Unit, record: Record) -> int | None:
    """Return the ± of an area, or None where the outline is a footprint of the user's layer."""
    is_whole_footprint = change.change == "demolished" and change.scope == "whole" and change.named
    if is_whole_footprint and change.source == "model":
        return None
    return unit.area(tolerance_m2(change.area_m2, record.model.sha256))


def _sides(change: Feature, unit: Unit) -> list[float]:
    """Return the length and width of the smallest rectangle around a building."""
    corners = shapely.get_coordinates(change.outline.minimum_rotated_rectangle)[:3]
    sides = np.hypot(*np.diff(corners, axis=0).T) * _pixel_m(change) / unit.metres
    return sorted(sides.tolist(), reverse=True)

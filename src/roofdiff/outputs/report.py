"""report.html: a self-contained page that needs no internet access."""

from pathlib import Path

import jinja2
import numpy as np
import shapely

from roofdiff._support.formatting import format_area
from roofdiff._support.parallel import on_threads
from roofdiff.buildings.geopackage import Feature
from roofdiff.geo.grid import LONGITUDE_LATITUDE, Grid
from roofdiff.geo.locations import short_name
from roofdiff.imagery.pixels import Image
from roofdiff.outputs.pictures import close_ups, data_uri
from roofdiff.outputs.style import COLOURS
from roofdiff.outputs.tally import Tally
from roofdiff.runs import summary
from roofdiff.runs.baseline import Comparison
from roofdiff.runs.record import Record


def write_report(
    record: Record,
    grid: Grid,
    comparison: Comparison | None,
    tally: Tally,
    overview: Image,
    path: Path,
) -> None:
    def entry(building: Feature) -> dict[str, object]:
        pictures = close_ups(comparison, building.outline, [building]) if comparison else []
        place = place_of(building.outline, grid)
        return {"building": building, "place": place, "pictures": list(map(data_uri, pictures))}

    largest = list(on_threads(entry, tally.largest, record.settings.threads))
    write_page(path, record, overview=data_uri(overview), largest=largest)


def place_of(shape: shapely.Geometry, grid: Grid) -> str:
    x, y = grid.to_map(np.array(shape.centroid.coords[0]), LONGITUDE_LATITUDE)
    return f"{y:.5f}, {x:.5f}" if grid.crs else f"x {x:.0f}, y {y:.0f}"


def write_page(path: Path, record: Record, **values: object) -> None:
    """Render the template that has the same name as `path`, streaming it into that file."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("roofdiff.outputs", "pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters |= {"area": format_area, "name": short_name}  # `name` hides local paths
    run = record.as_dict()
    lines = {"findings": summary.findings(run), "licence": summary.licence(run)}
    page = pages.get_template(path.name).stream(
        run=run, colours=COLOURS, titles=record.inputs.titles, **lines, **values
    )
    page.dump(str(path), "utf-8", errors="replace")

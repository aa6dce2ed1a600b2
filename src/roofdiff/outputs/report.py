"""report.html: one file that needs no network."""

from pathlib import Path

import jinja2
import numpy as np

from roofdiff._support.formatting import format_area
from roofdiff.geo.grid import LONGITUDE_LATITUDE, Grid
from roofdiff.geo.locations import short_name
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.pixels import Image
from roofdiff.outputs.pictures import close_ups, data_uri
from roofdiff.outputs.style import COLOURS
from roofdiff.outputs.tally import Tally
from roofdiff.runs.record import Record


def write_report(
    record: Record, grid: Grid, pair: Pair | None, tally: Tally, overview: Image, path: Path
) -> None:
    largest = []
    for building in tally.largest:
        x, y = grid.to_map(np.array(building.outline.centroid.coords[0]), LONGITUDE_LATITUDE)
        place = f"{y:.5f}, {x:.5f}" if grid.crs else f"x {x:.0f}, y {y:.0f}"
        pictures = [data_uri(picture) for picture in close_ups(pair, building)] if pair else []
        largest.append({"building": building, "place": place, "pictures": pictures})
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("roofdiff", "outputs"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters |= {"area": format_area, "name": short_name}  # a report is sent to others
    page = pages.get_template("report.html").render(
        run=record.as_dict(), colours=COLOURS, overview=data_uri(overview), largest=largest
    )
    path.write_text(page, "utf-8", errors="replace")

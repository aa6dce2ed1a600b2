"""parcels.html: a page to print for each parcel that has a change."""

from collections import defaultdict
from pathlib import Path

import shapely

from roofdiff._support.parallel import on_threads, usable_cores
from roofdiff.buildings.geopackage import Feature, GeoPackage
from roofdiff.geo.polygons import Layer
from roofdiff.outputs.pictures import close_ups, data_uri
from roofdiff.outputs.report import place_of, write_page
from roofdiff.parcels.totals import DETAILS, LAYER, TOTALS, parcel_rows
from roofdiff.runs.baseline import Comparison
from roofdiff.runs.names import LAYERS
from roofdiff.runs.record import Record

PICTURE_SIDE_PX = 480
MAX_SIDE_M = 250  # of a larger parcel, only the part with the changes is shown
NET = {"net_m2": "m²", "net_ft2": "sq ft"}


def write_sheets(
    layers: GeoPackage, record: Record, comparison: Comparison | None, path: Path
) -> None:
    """Write the pages. `layers` must be in the folder of `path`, with all edits committed."""
    file = str(path.with_name(LAYERS))
    shapes, numbers, _ = Layer(file, file, LAYER).read(columns=[])
    borders = dict(zip(numbers, shapely.transform(shapes, layers.grid.to_pixels), strict=True))
    buildings: dict[object, list[Feature]] = defaultdict(list)
    for feature in layers.buildings():
        buildings[feature.parcel_row].append(feature)
    header, rows = parcel_rows(layers)

    def sheet(row: tuple[object, ...]) -> dict[str, object]:
        fields = dict(zip(header, row[1:], strict=True))
        own, lines = buildings[row[0]], [borders[row[0]] or shapely.Polygon()]
        around = shapely.GeometryCollection([feature.outline for feature in own])
        if lines[0] and lines[0].envelope.length * record.grid.pixel_size_m <= 4 * MAX_SIDE_M:
            around = shapely.GeometryCollection([around.envelope, lines[0].envelope])
        pictures = close_ups(comparison, around, own, lines, PICTURE_SIDE_PX) if comparison else []
        return {
            "parcel": fields["parcel"],
            "place": place_of(around, layers.grid),
            "pictures": list(map(data_uri, pictures)),
            "buildings": own,
            "net": {unit: fields[name] for name, unit in NET.items() if name in fields},
            "attributes": {
                name: value
                for name, value in fields.items()
                if name not in (TOTALS | NET | DETAILS).keys() - {"stacked_with"}
                and value not in (None, "")
            },
        }

    on_parcels = (row for row in rows if borders[row[0]] or row[1])
    write_page(path, record, sheets=on_threads(sheet, on_parcels, usable_cores()))

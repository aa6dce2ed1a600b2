"""parcels.html: a page to print for each parcel that has a change."""

from collections import defaultdict
from pathlib import Path

import shapely

from roofdiff._support.parallel import on_threads, usable_cores
from roofdiff.geo.gpkg import Table, quoted
from roofdiff.outputs.by_parcel import LAYER, TOTALS, parcel_rows
from roofdiff.outputs.pictures import close_ups, data_uri
from roofdiff.outputs.report import place_of, write_page
from roofdiff.runs.comparison import Compared
from roofdiff.runs.geopackage import Feature, GeoPackage
from roofdiff.runs.record import Record

SIDE = 480  # pixels of each picture
LARGEST_M = 250  # of a larger parcel, only the part with the changes is shown
NET = {"net_m2": "m²", "net_ft2": "sq ft"}


def write_sheets(layers: GeoPackage, record: Record, compared: Compared | None, path: Path) -> None:
    geometry = quoted(Table(layers.database, LAYER).geometry)
    blobs = dict(layers.database.execute(f"SELECT parcel, {geometry} FROM {LAYER}"))
    buildings: dict[object, list[Feature]] = defaultdict(list)
    for feature in layers.buildings("parcel NOT NULL"):
        buildings[feature.parcel].append(feature)
    header, rows = parcel_rows(layers)

    def sheet(row: tuple[object, ...]) -> dict[str, object]:
        fields = dict(zip(header, row, strict=True))
        own, lines = buildings[fields["parcel"]], layers.in_pixels([blobs[fields["parcel"]]])
        around = shapely.GeometryCollection([feature.outline for feature in own])
        if lines[0] and lines[0].envelope.length * record.grid.pixel_size_m <= 4 * LARGEST_M:
            around = shapely.GeometryCollection([around.envelope, lines[0].envelope])
        pictures = close_ups(compared, around, own, lines, SIDE) if compared else []
        return {
            "parcel": fields["parcel"],
            "place": place_of(around, layers.grid),
            "pictures": list(map(data_uri, pictures)),
            "buildings": own,
            "net": {unit: fields[name] for name, unit in NET.items() if name in fields},
            "attributes": {
                name: value
                for name, value in fields.items()
                if name not in TOTALS | NET and value not in (None, "")
            },
        }

    write_page(path, record, sheets=on_threads(sheet, rows, usable_cores()))

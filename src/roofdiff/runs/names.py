"""The names of a run's files."""

from roofdiff._support.workspace import Results

PROBABILITY = "probability.tif"
ROOFS = "roofs.tif"
CHANGE = "change.tif"
CHANGE_COLOURS = f"{CHANGE}.aux.xml"
LAYERS = "buildings.gpkg"
GEOJSON = "buildings.geojson"
PARCELS = "parcels.csv"
WORKBOOK = "parcels.xlsx"
ZONES = "zones.csv"
LAYER_COPY = "register.gpkg"  # the run's copy of the footprint layer
# The maps that check a footprint layer, in a run that also compares two images.
LAYER_RASTERS = {"change": "layer_probability.tif", "roofs": "layer_roofs.tif"}
FOOTPRINTS = "footprints.gpkg"
OVERVIEW = "overview.jpg"
REPORT = "report.html"
ITEM = "item.json"
RECORD = "run.json"

# `export` writes these too.
TABLES = PARCELS, WORKBOOK, ZONES
DELIVERABLES = CHANGE, CHANGE_COLOURS, LAYERS, GEOJSON, *TABLES, OVERVIEW, REPORT, ITEM
RESULTS = Results(
    (PROBABILITY, ROOFS, *LAYER_RASTERS.values(), LAYER_COPY, *DELIVERABLES),
    RECORD,
    mark='"roofdiff"',
    lists_files=True,
)

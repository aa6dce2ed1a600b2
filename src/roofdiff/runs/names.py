"""The names of a run's files."""

from roofdiff._support.workspace import Results

PROBABILITY = "probability.tif"
ROOFS = "roofs.tif"
CHANGE = "change.tif"
LAYERS = "buildings.gpkg"
GEOJSON = "buildings.geojson"
PARCELS = "parcels.csv"
OVERVIEW = "overview.jpg"
REPORT = "report.html"
ITEM = "item.json"
RECORD = "run.json"

DELIVERABLES = CHANGE, LAYERS, GEOJSON, PARCELS, OVERVIEW, REPORT, ITEM  # `export` writes them too
RESULTS = Results((PROBABILITY, ROOFS, *DELIVERABLES), RECORD)

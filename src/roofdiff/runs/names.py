"""The names of a run's files."""

PROBABILITY, CHANGE, LAYERS, GEOJSON, PARCELS, OVERVIEW, REPORT, ITEM, RECORD = FILES = (
    "probability.tif",
    "change.tif",
    "buildings.gpkg",
    "buildings.geojson",
    "parcels.csv",
    "overview.jpg",
    "report.html",
    "item.json",
    "run.json",
)

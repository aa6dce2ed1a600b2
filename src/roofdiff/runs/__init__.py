"""A run on disk: its folder, its record, its GeoPackage and the decisions in it."""

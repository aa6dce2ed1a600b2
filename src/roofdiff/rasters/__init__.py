"""Rasters of bytes as compressed tiles: cutting them, storing them, and writing them as COGs."""

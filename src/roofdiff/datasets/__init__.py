"""Labelled pairs, from folders, rasters and layers as people have them."""

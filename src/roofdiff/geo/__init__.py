"""Pixel boxes, grids and polygon layers."""

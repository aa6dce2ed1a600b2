"""Reading labelled image pairs from folders, large rasters and polygon layers."""

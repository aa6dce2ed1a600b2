"""From a trained network to the files that users keep."""

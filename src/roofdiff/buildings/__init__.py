"""From probabilities to typed building polygons."""

"""One set of colours for the raster and the report, distinct to colour-blind eyes too."""

COLOURS = {"new": (0, 200, 255), "demolished": (255, 90, 30), "changed": (240, 225, 60)}
NOT_ASSESSED_COLOUR = (128, 128, 128)

import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from roofdiff.buildings.outlines import outlines, painted
from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pixels import label_components

WINDOW = PixelBox(7, 3, 31, 23)


@given(st.integers(0, 999), st.floats(0, 1))
def test_outlines_are_valid_polygons_of_exactly_their_pixels(seed, share):
    mask = np.random.default_rng(seed).random(WINDOW.shape) < share
    (labels, _), shapes = label_components(mask), outlines(mask, WINDOW)
    assert all(shape.geom_type == "Polygon" and shape.is_valid for shape in shapes)
    assert np.array_equal(painted(shapes, range(1, len(shapes) + 1), WINDOW), labels)
    assert shapely.area(shapes).sum() == np.count_nonzero(labels)

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely.affinity import rotate
from support import ground

from roofdiff.buildings.outlines import outlines, painted
from roofdiff.buildings.regularisation import squared
from roofdiff.geo.box import PixelBox

WHOLE = PixelBox(0, 0, 128, 128)
GROUND = shapely.box(*WHOLE)
BOX = shapely.box(40, 50, 90, 80)
ELL = BOX | shapely.box(40, 25, 62, 50)


def traced(mask):
    return np.array(outlines(mask, WHOLE), object)


def in_pixels(shape):
    return traced(painted([shape], [1], WHOLE) > 0)


@pytest.mark.parametrize("degrees", [0, 7, 22, 45, 71])
@pytest.mark.parametrize(("shape", "corners"), [(BOX, 4), (ELL, 6)], ids=["box", "ell"])
def test_a_turned_house_gets_its_corners_back(shape, corners, degrees):
    truth = rotate(shape, degrees)
    (found,) = squared(in_pixels(truth), GROUND)
    walls = np.diff(found.exterior.coords, axis=0) @ [1, 1j]
    assert len(walls) == corners
    assert np.allclose((walls / np.roll(walls, 1)).real, 0, atol=0.01)
    assert (found & truth).area / (found | truth).area > 0.95


@pytest.mark.parametrize(
    "shape", [shapely.Point(64, 64).buffer(25), shapely.Point(64, 64).buffer(9)]
)
def test_a_round_tank_is_left_alone(shape):
    assert squared(outline := in_pixels(shape), GROUND)[0] is outline[0]


def test_a_courtyard_is_kept():
    (found,) = squared(in_pixels(rotate(BOX - shapely.box(58, 60, 72, 70), 20)), GROUND)
    assert (len(found.exterior.coords), len(found.interiors)) == (5, 1)


@given(st.integers(0, 999), st.integers(95, 125))
def test_any_mask_gives_valid_separate_shapes_on_the_ground(seed, level):
    before = traced(ground((128, 128), seed)[..., 0] > level)
    after = squared(before, GROUND)
    assert shapely.is_valid(after).all()
    assert shapely.covers(GROUND, after).all()
    assert np.isclose(shapely.union_all(after).area, shapely.area(after).sum())
    assert np.allclose(shapely.area(after), shapely.area(before), rtol=0.1)

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pixels import Pixels, dilated, islands, mosaic, shrunk


@given(st.sets(st.tuples(st.integers(0, 59), st.integers(0, 79)), max_size=12), st.integers(0, 5))
def test_islands_hold_every_pixel_and_its_margin_once(places, margin):
    mask, held = np.zeros((60, 80), bool), np.zeros((60, 80), int)
    for place in places:
        mask[place] = True
    for box in islands(mask, margin):
        held[where := box.within(PixelBox(0, 0, 80, 60))] += 1
        assert mask[where].any()
    assert held.max() <= 1
    assert held[dilated(mask, margin)].all()


def test_islands_leave_out_the_ground_between_them():
    mask = np.zeros((60, 80), bool)
    mask[10, 10] = mask[12, 70] = mask[59, 0] = True
    assert list(islands(mask, 2)) == [(8, 8, 13, 15), (68, 8, 73, 15), (0, 57, 3, 60)]


def test_shrinking_averages_fine_stripes_away():
    stripes = np.tile(np.uint8([0, 200])[:, None], (128, 64, 3))
    small = shrunk(stripes, (24, 48))
    assert small.shape == (48, 24, 3)
    assert (small == 100).all()


@given(st.lists(st.tuples(*[st.integers(0, 5)] * 2, *[st.integers(1, 6)] * 2), max_size=5))
def test_in_a_mosaic_the_first_part_with_a_pixel_that_is_not_blank_gives_it(boxes):
    window, rng, tiles = PixelBox(0, 0, 6, 6), np.random.default_rng(0), []
    wanted = Pixels.missing(window)
    for x, y, width, height in boxes:
        box = PixelBox(x, y, x + width, y + height).clipped(window)
        rgb = rng.choice(np.uint8([0, 0, 80]), (*box.shape, 3))
        tiles.append((box, tile := Pixels(rgb, rng.random(box.shape) < 0.7)))
        for row, column in np.argwhere(tile.valid):
            if not wanted.rgb[place := (y + row, x + column)].any():
                wanted.rgb[place], wanted.valid[place] = rgb[row, column], True
    found = mosaic(window, [(box, lambda _, tile=tile: tile) for box, tile in tiles])
    assert np.array_equal(found.valid, wanted.valid)
    assert np.array_equal(found.rgb[found.valid], wanted.rgb[wanted.valid])

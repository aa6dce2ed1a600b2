import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import dates, save, save_warped

from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pixels import mirror_into_gaps
from roofdiff.imagery.scene import Scene


@given(st.integers(-50, 50), st.integers(1, 200), st.integers(1, 200), st.integers(7, 300))
def test_blocks_cover_a_window_once(corner, width, height, size):
    whole = PixelBox(corner, -corner, corner + width, height - corner)
    covered = np.zeros(whole.shape, int)
    for block in whole.blocks(size):
        covered[block.within(whole)] += 1
        assert max(block.shape) <= size
    assert (covered == 1).all()


def test_warped_pixels_do_not_depend_on_the_window(tmp_path):
    grid = Scene.open(save(tmp_path / "a.tif", dates()[0])).grid.resized(0.43)
    view = Scene.open(save_warped(tmp_path / "b.tif", dates()[0], "EPSG:2277", nodata=0)).on(grid)
    whole = view.read(grid.window)
    for block in grid.window.blocks(37):
        part, expected = view.read(block), whole.part(block.within(grid.window))
        assert np.array_equal(part.valid, expected.valid)
        assert np.abs(part.rgb.astype(int) - expected.rgb).max() <= 1


def test_gaps_are_filled_with_the_mirrored_ground():
    image = np.tile(np.arange(10, dtype=np.uint8)[:, None], (4, 1, 3))
    mirror_into_gaps(image[..., 0] < 7, image)
    assert (image[..., 0] == [0, 1, 2, 3, 4, 5, 6, 5, 4, 3]).all()

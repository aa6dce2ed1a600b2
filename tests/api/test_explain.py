import cv2
import pytest
from support import dates, save

import roofdiff


def test_heat_maps_are_hot_on_change_alone(toy, pair, tmp_path):
    def hot(before, name):
        picture = cv2.imread(roofdiff.explain(before, pair[1], tmp_path / name, model=toy))
        blue, green, red = picture[:, : picture.shape[1] * 9 // 10].astype(int).transpose(2, 0, 1)
        return ((red > 100) & (red > 2 * green) & (red > 2 * blue)).sum()

    assert hot(pair[0], "changed.png") > 2000 + hot(pair[1], "same.png")
    with pytest.raises(roofdiff.RoofdiffError, match="already exists"):
        hot(pair[0], "same.png")


def test_it_takes_the_bands_that_detect_takes(toy, pair, tmp_path):
    wide = save(tmp_path / "wide.tif", dates()[1][..., [1, 1, 1, 0, 1, 2]])
    chosen = roofdiff.explain(pair[0], wide, tmp_path / "a.png", model=toy, after_bands=(4, 5, 6))
    assert (
        chosen.read_bytes() == roofdiff.explain(*pair, tmp_path / "b.png", model=toy).read_bytes()
    )

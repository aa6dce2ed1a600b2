import numpy as np
import pytest
from affine import Affine
from support import ORIGIN, UTM, ground, save

from roofdiff.geo.grid import Grid
from roofdiff.imagery.contrast import Contrast
from roofdiff.imagery.scene import Scene

CLEAR = ((ground((600, 600)) - 100.0) * 1.5 + 100).clip(0, 255)


def restored(image, folder):
    image = image.astype(np.uint8)
    view = Scene.open(save(folder / "a.tif", image)).on(Grid(*image.shape[1::-1], ORIGIN, UTM))
    return Contrast.of(view)(image)


@pytest.mark.parametrize("dull", [CLEAR / 2 + 105, (CLEAR + 3 * CLEAR.mean(axis=(0, 1))) / 4])
def test_a_dull_date_regains_its_contrast_and_gains_no_colour_cast(tmp_path, dull):
    collared = np.pad(dull, [(0, 80), (0, 0), (0, 0)])
    result = restored(collared, tmp_path)[:600].astype(float)
    assert result[..., 0].std() == pytest.approx(CLEAR[..., 0].std(), rel=0.2)
    assert np.abs(result - CLEAR).mean() < 0.6 * np.abs(dull - CLEAR).mean()
    assert (result[..., 1] - result[..., 0]).mean() < 24


def test_a_clear_date_and_a_small_field_are_left(tmp_path):
    for image in (CLEAR, CLEAR[:256, :256] / 4 + 60):
        assert np.array_equal(restored(image, tmp_path), image.astype(np.uint8))


def test_scattered_tiles_are_sampled_where_they_lie(tmp_path):
    dull = (CLEAR / 2 + 105).astype(np.uint8)
    for shift in 0, 20_000:
        save(tmp_path / f"{shift}.tif", dull, ORIGIN @ Affine.translation(shift, shift))
    alone = Scene.open(tmp_path / "0.tif")
    scattered = Contrast.of(Scene.open(tmp_path).on(Grid(20_600, 20_600, ORIGIN, UTM)))
    assert scattered.gain == pytest.approx(Contrast.of(alone.on(alone.grid)).gain, rel=0.05)
    assert scattered.gain > 1.2

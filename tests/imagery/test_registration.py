import cv2
import numpy as np
import pytest
from affine import Affine
from support import ORIGIN, SIZES, built, ground, save

from roofdiff.imagery.pair import ImageryOptions, open_pair

SHAPE = (1024, 1024)
LAND = built(
    ground(SHAPE), [(r, c, 24, 32) for r in range(60, 960, 170) for c in range(60, 960, 130)]
)


def opened(tmp_path, before, place=ORIGIN):
    paths = save(tmp_path / "a.tif", before, place), save(tmp_path / "b.tif", LAND)
    return open_pair(*paths, SIZES, ImageryOptions())


def residual(pair):
    before, after, valid = pair.read(pair.layout.working.window)
    return np.abs(before.astype(int) - after)[valid].mean()


@pytest.mark.parametrize("shift", [(19.2, -14.4), (-11, 0), (34, 36)])
def test_a_constant_offset_is_measured_and_removed(tmp_path, shift):
    pair = opened(tmp_path, LAND, ORIGIN @ Affine.translation(*shift))
    assert pair.offset.corrected
    assert pair.offset.median_m == pytest.approx(np.hypot(*shift) / 2, abs=0.1)
    assert residual(pair) < 1.5
    assert pair.read(pair.layout.working.window)[2].sum() > 1022**2  # the whole scene


def test_an_offset_that_varies_across_the_scene_is_removed(tmp_path):
    y, x = np.indices(SHAPE, np.float32)
    bent = cv2.remap(
        LAND, x + 4 + x / 90, y - 10 + y / 80, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    assert residual(opened(tmp_path, bent)) < 3


def test_changed_and_featureless_ground_does_not_mislead(tmp_path):
    before = built(LAND, [(0, 0, 300, 1024)], 90)
    before[300:, :300] = ground(SHAPE, seed=1)[300:, :300]
    offset = opened(tmp_path, before, ORIGIN @ Affine.translation(24, 0)).offset
    assert offset.corrected
    assert (offset.median_m, offset.max_m) == pytest.approx((12, 12), abs=0.3)
    assert offset.confidence < 1


def test_an_aligned_pair_is_left_exactly_as_it_is(tmp_path):
    before = np.roll(LAND, 2, axis=1)
    pair = opened(tmp_path, before)
    assert pair.offset.outcome == "aligned"
    assert np.array_equal(pair.read(pair.layout.working.window)[0], before)


def test_unrelated_ground_is_not_moved(tmp_path):
    assert opened(tmp_path, ground(SHAPE, seed=1)).offset.outcome == "unreliable"


def test_an_offset_invents_buildings_only_with_registration_off(detect, tmp_path):
    paths = (
        save(tmp_path / "a.tif", LAND, ORIGIN @ Affine.translation(24, 0)),
        save(tmp_path / "b.tif", LAND),
    )
    assert not any(detect(*paths).record["counts"].values())
    assert detect(*paths, register=False).record["counts"]["new"] > 30

import cv2
import numpy as np
import pytest
from affine import Affine
from support import ORIGIN, SIZES, built, ground, save, save_plain

from roofdiff import RoofdiffError
from roofdiff.imagery.pair import open_pair
from roofdiff.imagery.single import ImageryOptions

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


def test_another_place_is_refused_unless_registration_is_off(detect, tmp_path):
    paths = save(tmp_path / "a.tif", ground(SHAPE, seed=1)), save(tmp_path / "b.tif", LAND)
    with pytest.raises(RoofdiffError, match=r"nothing in common.*register=False"):
        detect(*paths)
    assert detect(*paths, register=False).record["counts"]["new"] == 42


@pytest.mark.parametrize("furrows", [0, 40])
def test_a_field_that_was_built_over_is_assessed_with_a_warning(tmp_path, furrows):
    rows = (np.indices(SHAPE)[0, ..., None] // 12 % 2 * furrows).astype(np.uint8)
    offset = opened(tmp_path, ground(SHAPE, seed=1) // 8 + 90 + rows).offset
    assert offset.outcome == "unreliable"
    assert "could not be measured reliably" in offset.summary


@pytest.mark.parametrize("shift", [(70, 0), (-90, 80), (300, -280)])
def test_dates_far_apart_are_found_by_a_coarse_search(tmp_path, shift):
    pair = opened(tmp_path, LAND, ORIGIN @ Affine.translation(*shift))
    assert pair.offset.median_m == pytest.approx(np.hypot(*shift) / 2, abs=0.1)
    assert residual(pair) < 1.5
    assert pair.read(pair.layout.working.window)[2].sum() > 1020**2


def test_windows_go_to_the_sites_of_a_sparse_mosaic(tmp_path):
    for date, shift in enumerate((24, 0)):
        for site, corner in enumerate((0, 10_000)):
            place = ORIGIN @ Affine.translation(corner + shift, corner)
            save(tmp_path / str(date) / f"{site}.tif", ground((700, 700), site), place)
    offset = open_pair(tmp_path / "0", tmp_path / "1", SIZES, ImageryOptions()).offset
    assert (offset.outcome, offset.median_m) == ("corrected", pytest.approx(12, abs=0.2))


@pytest.mark.parametrize(
    ("zoom", "turn", "size"), [(1.1, 0, 1024), (1, 3, 1024), (0.93, -5, 1024), (1, 0, 1017)]
)
def test_screenshots_are_fitted_in_zoom_turn_and_size(tmp_path, zoom, turn, size):
    shot = cv2.warpAffine(LAND, cv2.getRotationMatrix2D((500, 520), turn, zoom), (size, size))
    paths = save_plain(tmp_path / "a.png", shot), save_plain(tmp_path / "b.png", LAND)
    pair = open_pair(*paths, SIZES, ImageryOptions())
    assert pair.layout.output.window.shape == SHAPE
    assert residual(pair) < 3


@pytest.mark.parametrize(
    ("sides", "fitted"), [((256, 256), False), ((250, 256), True), ((400, 400), True)]
)
def test_only_chips_of_one_size_are_taken_to_share_their_zoom(tmp_path, sides, fitted):
    zoomed = cv2.resize(LAND, None, fx=1.15, fy=1.15)
    paths = [
        save_plain(tmp_path / f"{name}.png", image[:side, :side])
        for name, image, side in zip("ab", (zoomed, LAND), sides, strict=True)
    ]
    assert (residual(open_pair(*paths, SIZES, ImageryOptions())) < 5) == fitted


def test_screenshots_of_other_sizes_that_do_not_fit_are_refused(tmp_path):
    other = save_plain(tmp_path / "a.png", ground((250, 310), seed=1))
    with pytest.raises(RoofdiffError, match="does not match"):
        open_pair(other, save_plain(tmp_path / "b.png", ground()), SIZES, ImageryOptions())


def test_an_offset_invents_buildings_only_with_registration_off(detect, tmp_path):
    paths = (
        save(tmp_path / "a.tif", LAND, ORIGIN @ Affine.translation(24, 0)),
        save(tmp_path / "b.tif", LAND),
    )
    assert not any(detect(*paths).record["counts"].values())
    assert detect(*paths, register=False).record["counts"]["new"] > 30


@pytest.mark.parametrize("pitch", [14, 24])
def test_one_unchanged_hamlet_shows_that_a_replanted_orchard_is_one_place(tmp_path, pitch):
    paths = []
    for start in (0, pitch // 2):
        rows, columns = (np.indices(SHAPE) - start) % pitch
        orchard = np.where((np.hypot(rows - 4, columns - 4) < 4)[..., None], 50, 120 + 0 * LAND)
        orchard += np.random.default_rng(start).integers(9, size=orchard.shape, dtype=np.uint8)
        orchard[480:680, 100:300] = LAND[480:680, 100:300]
        paths.append(save(tmp_path / f"{start}.tif", orchard))
    assert not open_pair(*paths, SIZES, ImageryOptions()).offset.corrected


def test_another_place_is_refused_in_haze_too(tmp_path):
    with pytest.raises(RoofdiffError, match="nothing in common"):
        opened(tmp_path, ground(SHAPE, seed=1) // 2 + 100)

from dataclasses import dataclass

import numpy as np
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from support import (
    ORIGIN,
    built,
    classes,
    dates,
    ground,
    save,
    save_plain,
    toy_model,
    with_prescreen,
)

from roofdiff.geo.box import PixelBox
from roofdiff.inference.maps import in_percent
from roofdiff.inference.model import Model
from roofdiff.inference.prescreening import add_second_pass, examined, screened
from roofdiff.inference.rectangles import CELL, CONTEXT, cover


def all_of(image):
    return np.ones(image.shape[:2], bool)


@dataclass
class Watched:
    model: Model
    shapes: list

    @property
    def description(self):
        return self.model.description

    def __call__(self, before, after):
        self.shapes.append(before.shape[:2])
        return self.model(before, after)


@given(st.sets(st.tuples(st.integers(0, 39), st.integers(0, 29)), min_size=1, max_size=80))
def test_rectangles_hold_each_wanted_cell_once_and_never_cost_more_than_the_whole(cells):
    wanted, whole = np.zeros((40, 30), bool), PixelBox(0, 0, 30, 40)
    wanted[tuple(np.transpose(list(cells)))] = True
    held, boxes = np.zeros(wanted.shape, int), cover(wanted, whole)
    for box in boxes:
        held[box.within(whole)] += 1
    assert held.max() == held[wanted].min() == 1
    assert sum(box.grown(CONTEXT).area for box in boxes) <= whole.grown(CONTEXT).area


@pytest.mark.parametrize("stride", [16, 32])
def test_the_network_sees_little_of_a_quiet_pair_and_finds_all(toy, tmp_path, stride):
    model = Model.load(toy_model(tmp_path / "model.onnx", stride=stride))
    shapes, before = [], ground((1024, 1024))
    after = built(before, [(0, 0, 20, 20), (500, 310, 24, 32), (1004, 990, 20, 34)])
    look = Model.load(with_prescreen(toy, tmp_path, blind=False)).prescreen
    found = screened(Watched(model, shapes), look, before, after, all_of(before))
    assert np.array_equal(found.change >= 50, model(before, after).change >= 0.5)
    assert np.prod(shapes, axis=1).sum() < 0.1 * 1024**2
    assert np.gcd.reduce(shapes, axis=None) == stride


@pytest.mark.parametrize(("side", "context"), [(12, 32), (60, 48)])
def test_a_large_roof_gets_more_context_than_a_shed(toy, tmp_path, side, context):
    model, shapes = Model.load(toy_model(tmp_path / "model.onnx", stride=16)), []
    look, before = (
        Model.load(with_prescreen(toy, tmp_path, blind=False)).prescreen,
        ground((384, 384)),
    )
    after = built(before, [(162, 162, side, side)])
    screened(Watched(model, shapes), look, before, after, all_of(before))
    assert shapes == [(side + 4 + 2 * context,) * 2]


def test_a_roof_that_the_look_saw_in_part_is_followed_to_its_end(toy):
    model, before = Model.load(toy), ground((256, 320))
    after = built(before, [(40, 30, 150, 250)])
    wanted = np.zeros((256 // CELL, 320 // CELL), bool)
    wanted[3, 3] = True
    found = examined(model, wanted, before, after, all_of(wanted))
    assert np.array_equal(found.change >= 50, model(before, after).change >= 0.5)


@pytest.mark.parametrize("block_size", [96, 1024])
def test_a_model_with_a_first_look_gives_the_same_map(detect, toy, pair, tmp_path, block_size):
    run = detect(*pair, model=with_prescreen(toy, tmp_path, blind=False), block_size=block_size)
    assert run.record["model"]["first_look"]
    assert np.array_equal(run.raster(), classes())


def test_blocks_leave_no_seam_in_resampled_probabilities(detect, toy, tmp_path):
    paths = [save_plain(tmp_path / f"{i}.png", image) for i, image in enumerate(dates())]
    options = {
        "model": with_prescreen(toy, tmp_path, blind=False),
        "pixel_size": 0.8,
        "block_size": 64,
    }
    quick, full = (
        detect(*paths, first_look=used, **options).raster("probability.tif")
        for used in (True, False)
    )
    assert full.max() > 90
    assert np.abs(quick.astype(int) - full).max() <= 10


def test_turning_off_a_blind_look_runs_the_network_again(detect, toy, tmp_path):
    paths = [save(tmp_path / f"{i}.tif", image) for i, image in enumerate(dates())]
    model = with_prescreen(toy, tmp_path, blind=True)
    blind = detect(*paths, model=model)
    assert not blind.raster().any()
    run = detect(*paths, blind.folder, model=model, first_look=False, overwrite=True)
    assert np.array_equal(run.raster(), classes())


def test_only_doubtful_changes_get_a_second_pass_on_flipped_images(tmp_path):
    model, calls = Model.load(toy_model(tmp_path / "toy.onnx")), []
    before = ground((256, 256))
    after = built(built(before, [(20, 20, 24, 32)]), [(180, 150, 24, 32)], (182, 120, 100))

    class Hesitant:
        description = model.description

        def __call__(self, *images):
            calls.append(images[1])
            return model(*images).map(lambda bands: 0 * bands)

    percent = in_percent(model(before, after))
    doubtful = int(percent.change[0, 190, 160])
    add_second_pass(Hesitant(), percent, before, after, all_of(before))
    assert (percent.change[0, 30, 30], percent.change[0, 190, 160]) == (99, doubtful // 2)
    (seen,) = calls
    assert np.array_equal(seen[::-1, ::-1], after[128:, 96:224])


def test_scattered_tiles_are_run_without_the_space_between_them(detect, tmp_path, monkeypatch):
    shapes, call = [], Model.__call__
    monkeypatch.setattr(
        Model,
        "__call__",
        lambda model, *images: shapes.append(images[0].shape) or call(model, *images),
    )
    for name, image in zip(("before", "after"), dates(), strict=True):
        (tmp_path / name).mkdir()
        for x, y in (0, 0), (650, 700), (5000, 3000):
            save(tmp_path / name / f"{x}.tif", image, ORIGIN @ Affine.translation(x, y))
    found = detect(tmp_path / "before", tmp_path / "after").raster()
    height, width = classes().shape
    for x, y in (0, 0), (650, 700), (5000, 3000):
        assert np.array_equal(found[y : y + height, x : x + width], classes())
    assert np.count_nonzero(found != 255) == 3 * height * width
    assert sum(rows * columns for rows, columns, _ in shapes) < 3 * 3 * height * width
